/* A layer with an assembly kernel: the kernel's constants and the use of its macro, then the
 * description in C that calls it. */
#include <inttypes.h>

#include "backends/c/writer.h"
#include "ops/conv.h"

static void set(const dnn_writer *self, const char *name, int64_t value)
{
    fprintf(self->assembly, "    .set %s, %" PRId64 "\n", name, value);
}

static int64_t level_bytes(const dnn_tensor *tensor)
{
    return (int64_t)dnn_type_size(tensor->type);
}

static void set_common(const dnn_writer *self, const dnn_tiled_conv *conv)
{
    static const char *const methods[] = {"SINGLES", "PAIRS", "VECTORS"};
    static const char *const forms[] = {"LINEAR", "TWICE", "SHIFTS", "CALL"};
    const dnn_op *op = conv->op;
    fprintf(self->assembly, "\n/* %s */\n    .set METHOD, %s\n    .set FINISH, %s\n",
            dnn_comment_on(op->name).text, methods[conv->tiling.method],
            forms[conv->epilogue.form]);
    set(self, "SHIFT", conv->epilogue.shift);
    set(self, "OUT_ZERO", op->epilogue.requant.zero_point);
    set(self, "LOW", op->epilogue.requant.low);
    set(self, "HIGH", op->epilogue.requant.high);
    set(self, "WEIGHT_BYTES", conv->tiling.weight_bytes);
    set(self, "IN_BYTES", level_bytes(op->inputs[0]));
    set(self, "IN_SIGNED", dnn_type_min(op->inputs[0]->type) < 0);
    set(self, "OUT_BYTES", level_bytes(op->outputs[0]));
    set(self, "OUT_SIGNED", dnn_type_min(op->outputs[0]->type) < 0);
    set(self, "OUT_PIXEL", op->outputs[0]->pixel_stride * level_bytes(op->outputs[0]));
}

static void assemble_depthwise(const dnn_writer *self, const dnn_tiled_conv *conv, size_t words)
{
    static const char *const methods[] = {"singles", "pairs", "vectors"};
    const dnn_op *op = conv->op;
    const dnn_tensor *input = op->inputs[0];
    const dnn_window *window = &dnn_conv_of(op)->window;
    int lanes = dnn_record_lanes(&conv->tiling);
    set(self, "WINDOW_ROWS", window->y.size);
    set(self, "WINDOW_COLUMNS", window->x.size);
    set(self, "STRIDE", window->x.stride);
    set(self, "DILATION", window->x.dilation);
    set(self, "PADDING", window->x.pad_before);
    set(self, "IN_WIDTH", input->width);
    set(self, "IN_PIXEL", input->pixel_stride * level_bytes(input));
    set(self, "ZERO_POINT", op->formats[0].zero_point);
    set(self, "OUT_WIDTH", op->outputs[0]->width);
    set(self, "LANES", lanes);
    set(self, "BLOCKS", input->channels / lanes);
    set(self, "RECORD_BYTES", (int64_t)words * 4 / (op->outputs[0]->channels / lanes));
    set(self, "OUT_STEP", level_bytes(op->outputs[0]) * lanes * dnn_conv_group_outputs(op));
    set(self, "TILE", conv->tiling.tile);
    set(self, "LEFT_TILES", conv->tiling.left_tiles);
    set(self, "INNER_TILES", conv->tiling.inner_tiles);
    fprintf(self->assembly, "    depthwise %s_layer%d_kernel, %s\n", self->name, self->layer,
            methods[conv->tiling.method]);
    fprintf(self->source, "mcu_depthwise_kernel %s_layer%d_kernel;\n\n", self->name, self->layer);
}

static void assemble_tile(const dnn_writer *self, const dnn_tiling *tiling, const char *part,
                          int pixels)
{
    static const char *const steps[] = {"elements", "words", "runs"};
    fprintf(self->assembly, "    matrix %s_layer%d_%s, %s, %d\n", self->name, self->layer, part,
            steps[tiling->method], pixels);
    fprintf(self->source, "mcu_matrix_kernel %s_layer%d_%s;\n", self->name, self->layer, part);
}

static int last_tile(const dnn_tiled_conv *conv)
{
    return conv->op->outputs[0]->width % conv->tiling.tile;
}

static void assemble_matrix(const dnn_writer *self, const dnn_tiled_conv *conv)
{
    const dnn_tiling *tiling = &conv->tiling;
    set(self, "CHANNELS", dnn_conv_group_outputs(conv->op));
    set(self, "BLOCK", tiling->block);
    set(self, "RUN", tiling->run);
    set(self, "DEPTH", tiling->depth);
    set(self, "PATCH_BYTES", (int64_t)tiling->patch_bytes);
    assemble_tile(self, tiling, "kernel", tiling->tile);
    if (last_tile(conv) > 0)
        assemble_tile(self, tiling, "last_kernel", last_tile(conv));
    fputs("\n", self->source);
}

static bool write_epilogue_function(dnn_writer *self)
{
    fprintf(self->source,
            "static int32_t finish_layer%d(int32_t sum, int32_t channel)\n"
            "{\n"
            "    static const mcu_requant requant = ",
            self->layer);
    bool ok = dnn_write_requant(self);
    fputs(";\n    return mcu_requantize(&requant, channel, sum);\n}\n\n", self->source);
    return ok;
}

static size_t padding_length(const dnn_op *op)
{
    const dnn_window_axis *axis = &dnn_conv_of(op)->window.y;
    const dnn_tensor *input = op->inputs[0];
    bool is_padded = axis->pad_before > 0 || dnn_window_position(axis, op->outputs[0]->rows - 1,
                                                                 axis->size - 1) >= input->rows;
    return is_padded ? (size_t)(input->width - 1) * input->pixel_stride + input->channels : 0;
}

/* A layer takes an earlier one's row of padding, if that has the same level and is long enough. */
static bool padding_field(dnn_writer *self)
{
    const dnn_op *op = self->op;
    dnn_pad_row wanted = {op->inputs[0]->type, op->formats[0].zero_point, padding_length(op)};
    if (wanted.length == 0)
        return true;
    for (int i = 0; i < self->layer; i++) {
        const dnn_pad_row *earlier = &self->paddings[i];
        if (earlier->type == wanted.type && earlier->level == wanted.level &&
            earlier->length >= wanted.length) {
            dnn_field(self, "padding_row", "layer%d_padding_row", i);
            return true;
        }
    }
    void *row = dnn_heap_alloc(&self->work, wanted.length, dnn_type_size(wanted.type), self->error);
    if (!row)
        return false;
    for (size_t i = 0; i < wanted.length; i++)
        dnn_level_set(wanted.type, row, i, wanted.level);
    dnn_array_field(self, "padding_row", (dnn_array){NULL, wanted.type, row, wanted.length});
    self->paddings[self->layer] = wanted;
    return true;
}

static void describe_matrix(dnn_writer *self, const dnn_tiled_conv *conv)
{
    const dnn_tiling *tiling = &conv->tiling;
    const char *gathered = tiling->method == DNN_MULTIPLY_PAIRS ? "PAIRED" : "COPIED";
    dnn_field(self, "groups", "%d", dnn_conv_of(conv->op)->groups);
    dnn_field(self, "patches", "MCU_PATCHES_%s", tiling->is_in_place ? "IN_PLACE" : gathered);
    dnn_field(self, "depth", "%d", tiling->depth);
    dnn_field(self, "tile", "%d", tiling->tile);
    if (last_tile(conv) > 0)
        dnn_field(self, "last_kernel", "%s_layer%d_last_kernel", self->name, self->layer);
}

bool dnn_write_tiled(dnn_writer *self, const dnn_tiled_conv *conv)
{
    bool is_depthwise = conv->tiling.kind == DNN_TILING_DEPTHWISE;
    bool calls = conv->epilogue.form == DNN_EPILOGUE_CALL;
    const char *kind = is_depthwise ? "depthwise" : "matrix";
    size_t count = dnn_pack_records(conv, NULL);
    uint32_t *words = dnn_heap_alloc(&self->work, count, sizeof *words, self->error);
    if (!words)
        return false;
    dnn_pack_records(conv, words);

    set_common(self, conv);
    if (is_depthwise)
        assemble_depthwise(self, conv, count);
    else
        assemble_matrix(self, conv);
    if ((calls && !write_epilogue_function(self)) || !dnn_begin_layer(self, kind))
        return false;
    dnn_window_field(self, &dnn_conv_of(conv->op)->window);
    if (is_depthwise && !padding_field(self))
        return false;
    if (is_depthwise)
        dnn_field(self, "record_words", "%zu", count / (size_t)dnn_conv_group_outputs(conv->op));
    else
        describe_matrix(self, conv);
    dnn_array_field(self, "records", (dnn_array){NULL, DNN_UINT32, words, count});
    dnn_field(self, "kernel", "%s_layer%d_kernel", self->name, self->layer);
    if (calls)
        dnn_field(self, "finish", "finish_layer%d", self->layer);
    dnn_end_layer(self, kind);
    return true;
}
