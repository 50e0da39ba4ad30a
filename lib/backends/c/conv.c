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

static bool write_portable(dnn_writer *self, const void *filters, dnn_type filter_type,
                           bool is_wide)
{
    const dnn_op *op = self->op;
    size_t channels = (size_t)op->outputs[0]->channels;
    int32_t *bias = dnn_heap_alloc(&self->work, channels, sizeof *bias, self->error);
    if (!bias || !dnn_begin_layer(self, "conv"))
        return false;
    dnn_window_field(self, &dnn_conv_of(op)->window);
    dnn_field(self, "groups", "%d", dnn_conv_of(op)->groups);
    if (dnn_conv_of(op)->is_transposed)
        dnn_field(self, "is_transposed", "true");
    if (filters) {
        dnn_field(self, "filter_type", "%s", dnn_kernel_type(filter_type));
        dnn_array_field(self, "filters",
                        (dnn_array){NULL, filter_type, filters, dnn_conv_filters(op)->count});
    }
    dnn_convert(DNN_INT64, dnn_conv_of(op)->integer_bias, DNN_INT32, bias, channels);
    if (is_wide)
        dnn_array_field(self, "wide_bias",
                        (dnn_array){NULL, DNN_INT64, dnn_conv_of(op)->integer_bias, channels});
    else
        dnn_array_field(self, "bias", (dnn_array){NULL, DNN_INT32, bias, channels});
    if (!dnn_requant_field(self))
        return false;
    dnn_end_layer(self, "conv");
    return true;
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

static bool write_untiled(dnn_writer *self, const int32_t *filters, const dnn_sum_range *ranges)
{
    const dnn_op *op = self->op;
    size_t depth = dnn_conv_depth(op);
    dnn_type type = dnn_filter_bytes(op) == 1 ? DNN_INT8 : DNN_INT16;
    void *ordered =
        dnn_heap_alloc(&self->work, dnn_conv_filters(op)->count, dnn_type_size(type), self->error);
    if (!ordered)
        return false;
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        for (size_t i = 0; i < depth; i++)
            dnn_level_set(type, ordered, c * depth + i, dnn_patch_weight(op, filters, c, i));
    }
    return write_portable(self, ordered, type, needs_wide_sums(op, ranges));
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
    dnn_channel_epilogue *channels = dnn_heap_alloc(heap, count, sizeof *channels, self->error);
    if (!filters || !ranges || !channels ||
        !dnn_conv_read_filters(op, 0, count, filters, self->error))
        return false;
    for (int c = 0; c < count; c++)
        ranges[c] = range_of(op, filters, c);

    dnn_tiled_conv conv = {op, filters, dnn_tiling_for(self->program->target, op),
                           .channels = channels};
    /* The kernels pad with the zero point, as a level. */
    if (conv.tiling.kind == DNN_TILING_NONE ||
        !is_level(op->inputs[0]->type, op->formats[0].zero_point))
        return write_untiled(self, filters, ranges);
    conv.epilogue = dnn_choose_epilogue(&op->epilogue.requant, ranges, count, channels);
    if (conv.epilogue.form == DNN_EPILOGUE_CALL && conv.tiling.kind == DNN_TILING_DEPTHWISE &&
        conv.tiling.method == DNN_MULTIPLY_VECTORS)
        conv.tiling = dnn_depthwise_tiling(op, DNN_MULTIPLY_PAIRS);
    if (conv.epilogue.form != DNN_EPILOGUE_NONE && conv.tiling.kind != DNN_TILING_NONE)
        return dnn_write_tiled(self, &conv);
    return write_untiled(self, filters, ranges);
}
