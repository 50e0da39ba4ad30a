#include "ops/winograd.h"

enum {
    LINE_FLOATS = DNN_CACHE_LINE / sizeof(float),
    LEAST_CHANNELS = 16, /* with fewer, the transforms cost more than they save */
    LEAST_PATCHES = 8,   /* with fewer, reading the larger weights does */
    /* Weights up to this size stay in the cache, so short chunks cost nothing. */
    CACHED_WEIGHT_BYTES = 640 << 10,
    SHORT_CHUNK = 12,
    LONG_CHUNK = 30,
};

static int64_t patch_count(const dnn_op *op, int size)
{
    return dnn_divide_up(op->output->rows, size) * dnn_divide_up(op->output->width, size);
}

static bool suits(const dnn_window_axis *axis)
{
    return (axis->size == 3 || axis->size == 5) && axis->stride == 1 && axis->dilation == 1;
}

int dnn_winograd_size(const dnn_op *op)
{
    const dnn_window *window = &op->conv.window;
    if (!dnn_op_is_float(op) || op->conv.is_transposed || !suits(&window->y) ||
        !suits(&window->x) || window->y.size != window->x.size ||
        dnn_conv_group_inputs(op) < LEAST_CHANNELS || dnn_conv_group_outputs(op) < LEAST_CHANNELS)
        return 0;
    int size = DNN_WINOGRAD_SIDE + 1 - window->x.size;
    int64_t patches = patch_count(op, size);
    int64_t direct = (int64_t)op->output->rows * op->output->width * (int64_t)dnn_conv_taps(op);
    return patches >= LEAST_PATCHES && 2 * patches * DNN_WINOGRAD_POINTS <= direct ? size : 0;
}

dnn_winograd_layout dnn_winograd_layout_of(const dnn_op *op)
{
    size_t inputs = dnn_round_up((size_t)dnn_conv_group_inputs(op), LINE_FLOATS);
    size_t weight_bytes =
        DNN_WINOGRAD_POINTS * inputs * (size_t)op->output->channels * sizeof(float);
    size_t patches = dnn_min_size((size_t)patch_count(op, op->conv.winograd_size),
                                  weight_bytes <= CACHED_WEIGHT_BYTES ? SHORT_CHUNK : LONG_CHUNK);
    /* An odd number of lines per point keeps the points in different cache sets. */
    dnn_winograd_layout layout = {
        .patches = (int)patches,
        .patch_inputs = inputs,
        .point_inputs = patches * inputs | LINE_FLOATS,
        .point_products = patches * DNN_WINOGRAD_BLOCK_CHANNELS | LINE_FLOATS,
    };
    layout.total = DNN_WINOGRAD_POINTS * (layout.point_inputs + layout.point_products) + inputs;
    return layout;
}
