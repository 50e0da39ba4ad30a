/* Convolutions: with an assembly kernel where the core has one and 32-bit sums are enough, and
 * otherwise in portable C. */
#include "ops/conv.h"

#include "backends/c/writer.h"

/* Padding counts as the zero point, so that each product's range includes 0. */
static dnn_sum_range range_of(const dnn_op *op, const int32_t *filters, int channel)
{
    size_t depth = dnn_conv_depth(op);
    int64_t least = dnn_type_min(op->inputs[0]->type) - op->formats[0].zero_point;
    int64_t most = dnn_type_max(op->inputs[0]->type) - op->formats[0].zero_point;
    least = least < 0 ? least : 0;
    most = most > 0 ? most : 0;
    dnn_sum_range range = {dnn_conv_of(op)->integer_bias[channel],
                           dnn_conv_of(op)->integer_bias[channel]};
    for (size_t i = 0; i < depth; i++) {
        int64_t weight = filters[channel * depth + i];
        range.low += weight * (weight > 0 ? least : most);
        range.high += weight * (weight > 0 ? most : least);
    }
    return range;
}

/* The least of 4, 8 and 16 that holds every weight. */
static int weight_bits(const dnn_op *op, const int32_t *filters)
{
    uint32_t magnitudes = 0;
    for (size_t i = 0; i < dnn_conv_filters(op)->count; i++)
        magnitudes |= (uint32_t)(filters[i] < 0 ? -(filters[i] + 1) : filters[i]);
    if (magnitudes < 8)
        return 4;
    return magnitudes < 128 ? 8 : 16;
}

/* The fields that both kinds of layer in C end with. */
static bool end_portable(dnn_writer *self, const char *kind, bool is_wide)
{
    const int64_t *wide_bias = dnn_conv_of(self->op)->integer_bias;
    size_t channels = (size_t)self->op->outputs[0]->channels;
    int32_t *bias = dnn_heap_alloc(&self->work, channels, sizeof *bias, self->error);
    if (!bias)
        return false;
    dnn_convert(DNN_INT64, wide_bias, DNN_INT32, bias, channels);
    if (is_wide)
        dnn_array_field(self, "wide_bias", (dnn_array){NULL, DNN_INT64, wide_bias, channels});
    else
        dnn_array_field(self, "bias", (dnn_array){NULL, DNN_INT32, bias, channels});
    if (!dnn_requant_field(self))
        return false;
    return dnn_end_layer(self, kind);
}

static bool write_portable(dnn_writer *self, const void *filters, dnn_type filter_type,
                           bool is_wide)
{
    const dnn_op *op = self->op;
    if (!dnn_begin_layer(self, "conv"))
        return false;
    dnn_window_field(self, &dnn_conv_of(op)->window);
    dnn_field(self, "groups", "%d", dnn_conv_of(op)->groups);
    if (dnn_conv_of(op)->is_transposed)
        dnn_field(self, "is_transposed", "true");
    if (dnn_conv_of(op)->has_flipped_right)
        dnn_field(self, "is_flipped", "true");
    if (dnn_conv_of(op)->batch > 1)
        dnn_field(self, "batch", "%d", dnn_conv_of(op)->batch);
    if (filters) {
        dnn_field(self, "filter_type", "%s", dnn_kernel_type(filter_type));
        dnn_array_field(self, "filters",
                        (dnn_array){NULL, filter_type, filters, dnn_conv_filters(op)->count});
    }
    dnn_count_plain_conv(self->cost, is_wide);
    return end_portable(self, "conv", is_wide);
}

bool dnn_write_matmul(dnn_writer *self)
{
    return write_portable(self, NULL, DNN_INT8, dnn_conv_of(self->op)->sum_bits > 32);
}

/* A product must fit a word too, which one of 16-bit levels and 16-bit weights may not. */
static bool needs_wide_sums(const dnn_op *op, const dnn_sum_range *ranges)
{
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        int64_t bias = dnn_conv_of(op)->integer_bias[c];
        if (!dnn_range_fits_word(ranges[c]) ||
            !dnn_range_fits_word((dnn_sum_range){ranges[c].low - bias, ranges[c].high - bias}))
            return true;
    }
    return false;
}

static bool write_plain(dnn_writer *self, const int32_t *filters, bool is_wide)
{
    const dnn_op *op = self->op;
    size_t depth = dnn_conv_depth(op);
    dnn_type type = weight_bits(op, filters) <= 8 ? DNN_INT8 : DNN_INT16;
    void *ordered =
        dnn_heap_alloc(&self->work, dnn_conv_filters(op)->count, dnn_type_size(type), self->error);
    if (!ordered)
        return false;
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        for (size_t i = 0; i < depth; i++)
            dnn_level_set(type, ordered, c * depth + i, dnn_patch_weight(op, filters, c, i));
    }
    return write_portable(self, ordered, type, is_wide);
}

/* Orders a block's weights as portable/blocks.h says, and returns the index after them. */
static size_t put_block(const dnn_op *op, const int32_t *filters, dnn_rows block, int bits,
                        void *ordered, size_t index)
{
    for (size_t place = 0; place < dnn_conv_depth(op); place++) {
        for (int c = block.begin; c < block.end; c += bits == 4 ? 2 : 1) {
            int32_t weight = dnn_patch_weight(op, filters, c, place);
            if (bits == 4 && c + 1 < block.end)
                weight = (weight & 15) + 16 * dnn_patch_weight(op, filters, c + 1, place);
            dnn_level_set(bits == 16 ? DNN_INT16 : DNN_INT8, ordered, index++, weight);
        }
    }
    return index;
}

static bool write_blocks(dnn_writer *self, const int32_t *filters)
{
    const dnn_op *op = self->op;
    int bits = weight_bits(op, filters);
    int channels = op->outputs[0]->channels;
    int groups = dnn_conv_is_depthwise(op) ? 1 : dnn_conv_of(op)->groups;
    dnn_type type = bits == 16 ? DNN_INT16 : DNN_INT8;
    void *ordered =
        dnn_heap_alloc(&self->work, dnn_conv_filters(op)->count, dnn_type_size(type), self->error);
    if (!ordered || !dnn_begin_layer(self, "blocks"))
        return false;
    size_t count = 0;
    for (int end = channels / groups; end <= channels; end += channels / groups) {
        for (int first = end - channels / groups; first < end; first += DNN_PORTABLE_BLOCK)
            count =
                put_block(op, filters, (dnn_rows){first, dnn_min(first + DNN_PORTABLE_BLOCK, end)},
                          bits, ordered, count);
    }
    dnn_window_field(self, &dnn_conv_of(op)->window);
    dnn_field(self, "groups", "%d", groups);
    if (dnn_conv_is_depthwise(op))
        dnn_field(self, "is_depthwise", "true");
    dnn_field(self, "weight_bits", "%d", bits);
    dnn_array_field(self, "filters", (dnn_array){NULL, type, ordered, count});
    dnn_count_blocks(self->cost, bits);
    return end_portable(self, "blocks", false);
}

/* Takes the better of the fastest epilogue and the one with the fewest constants. The epilogue is
 * DNN_EPILOGUE_NONE if no kernel has one. */
static bool choose_kernel(dnn_writer *self, const dnn_sum_range *ranges, dnn_kernel_terms terms,
                          dnn_tiled_conv *conv)
{
    const dnn_requant *requant = &self->op->epilogue.requant;
    int count = self->op->outputs[0]->channels;
    dnn_channel_epilogue *channels =
        dnn_heap_alloc(&self->work, count, 2 * sizeof *channels, self->error);
    if (!channels)
        return false;
    dnn_tiled_conv smaller = *conv;
    conv->channels = channels;
    conv->epilogue = dnn_choose_epilogue(requant, ranges, count, channels);
    if (conv->epilogue.form == DNN_EPILOGUE_NONE)
        return true;
    int bits = weight_bits(self->op, conv->filters);
    double cost = dnn_choose_tiling(&terms, ranges, bits, conv);
    if (conv->epilogue.form != DNN_EPILOGUE_LINEAR)
        return true;
    smaller.channels = channels + count;
    smaller.epilogue = dnn_twice_epilogue(requant, ranges, count, channels + count);
    if (smaller.epilogue.form != DNN_EPILOGUE_NONE &&
        dnn_choose_tiling(&terms, ranges, bits, &smaller) < cost)
        *conv = smaller;
    return true;
}

/* The strips of a layer are to share their records. So the second, which is an inner one if there
 * are any, chooses for all, as if it were run once for each. */
static bool choose_for_strip(dnn_writer *self, const dnn_sum_range *ranges, dnn_tiled_conv *conv)
{
    const dnn_program *program = self->program;
    dnn_tiled_conv *packing = &self->packings[dnn_find_strip(program, self->op, 0)];
    dnn_kernel_terms terms = dnn_kernel_terms_of(self);
    dnn_tiled_conv unchosen = *conv;
    if (!packing->op) {
        dnn_kernel_terms for_all = terms;
        *packing = unchosen;
        packing->op = program->ops[dnn_find_strip(program, self->op, 1)];
        for_all.byte_price *= (double)dnn_op_width(packing->op) / dnn_op_width(self->op->whole);
        if (!choose_kernel(self, ranges, for_all, packing))
            return false;
    }
    terms.packing = packing;
    if (!choose_kernel(self, ranges, terms, conv))
        return false;
    if (conv->tiling.kind != DNN_TILING_NONE)
        return true;
    *conv = unchosen; /* that method does not suit this strip's shape */
    return choose_kernel(self, ranges, dnn_kernel_terms_of(self), conv);
}

static bool is_level(dnn_type type, int64_t value)
{
    return value >= dnn_type_min(type) && value <= dnn_type_max(type);
}

bool dnn_write_conv(dnn_writer *self)
{
    const dnn_op *op = self->op;
    int count = op->outputs[0]->channels;
    dnn_heap *heap = &self->work;
    int32_t *filters =
        dnn_heap_alloc(heap, dnn_conv_filters(op)->count, sizeof *filters, self->error);
    dnn_sum_range *ranges = dnn_heap_alloc(heap, count, sizeof *ranges, self->error);
    if (!filters || !ranges || !dnn_conv_read_filters(op, 0, count, filters, self->error))
        return false;
    for (int c = 0; c < count; c++)
        ranges[c] = range_of(op, filters, c);

    /* The kernels pad with the zero point, as a level. */
    if (dnn_tiling_kind_for(self->program->target, op) != DNN_TILING_NONE &&
        is_level(op->inputs[0]->type, op->formats[0].zero_point)) {
        dnn_tiled_conv conv = {op, filters};
        if (!(op->whole ? choose_for_strip(self, ranges, &conv)
                        : choose_kernel(self, ranges, dnn_kernel_terms_of(self), &conv)))
            return false;
        if (conv.epilogue.form != DNN_EPILOGUE_NONE)
            return dnn_write_tiled(self, &conv);
    }
    bool is_wide = needs_wide_sums(op, ranges);
    if (is_wide || dnn_conv_of(op)->is_transposed)
        return write_plain(self, filters, is_wide);
    return write_blocks(self, filters);
}
