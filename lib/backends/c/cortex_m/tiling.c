#include "backends/c/cortex_m/tiling.h"

#include "ops/conv.h"

enum {
    VECTOR_LANES = 4,
    /* A depthwise kernel is unrolled, and keeps a pointer per window row on the stack. */
    MOST_UNROLLED_PRODUCTS = 2048,
    MOST_WINDOW_ROWS = 32,
    MOST_COLUMN_STEP = 64,
    /* With one input channel and more outputs than this, gathering patches pays. */
    MOST_LONE_MULTIPLIER = 16,
    /* Tiles shrink to keep their patches within these bytes, or within reach of one pointer. */
    WANTED_SCRATCH = 2560,
    POINTER_REACH = 4096 - 64,
    /* Any offset or count in a kernel then fits 32 bits. */
    MOST_BYTES = 1 << 24,
};

int dnn_filter_bytes(const dnn_op *op)
{
    dnn_type type = dnn_conv_filters(op)->type;
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        if (dnn_type_min(type) - dnn_conv_of(op)->filter_zero_points[c] != INT8_MIN)
            return 2;
    }
    return 1;
}

static size_t pixel_bytes(const dnn_tensor *tensor)
{
    return (size_t)tensor->pixel_stride * dnn_type_size(tensor->type);
}

/* SMLAD and VMLADAV take signed 16-bit numbers. */
static dnn_multiply_form best_method(const dnn_target *target, const dnn_op *op,
                                     bool allows_vectors)
{
    if (!dnn_target_has(target, DNN_HAS_PAIRED_MULTIPLY) || op->inputs[0]->type == DNN_UINT16)
        return DNN_MULTIPLY_SINGLES;
    return dnn_target_has(target, DNN_HAS_HELIUM) && allows_vectors ? DNN_MULTIPLY_VECTORS
                                                                    : DNN_MULTIPLY_PAIRS;
}

/* Returns the number of tiles that have code of their own. */
static int count_tiles(const dnn_op *op, dnn_tiling *tiling)
{
    const dnn_window_axis *axis = &dnn_conv_of(op)->window.x;
    int whole_tiles = op->outputs[0]->width / tiling->tile;
    tiling->left_tiles = tiling->inner_tiles = 0;
    for (int i = 0; i < whole_tiles; i++) {
        int last = dnn_window_position(axis, (i + 1) * tiling->tile - 1, axis->size - 1);
        if (dnn_window_position(axis, i * tiling->tile, 0) < 0)
            tiling->left_tiles++;
        else if (last < op->inputs[0]->width)
            tiling->inner_tiles++;
    }
    int tiles = (int)dnn_divide_up(op->outputs[0]->width, tiling->tile);
    return tiles - dnn_max(tiling->inner_tiles - 1, 0);
}

dnn_tiling dnn_depthwise_tiling(const dnn_op *op, dnn_multiply_form method)
{
    dnn_tiling tiling = {DNN_TILING_DEPTHWISE, method, .weight_bytes = dnn_filter_bytes(op)};
    int most = dnn_min(method == DNN_MULTIPLY_VECTORS ? 3 : 6, op->outputs[0]->width);
    for (tiling.tile = most; tiling.tile > 0; tiling.tile--) {
        size_t outputs = (size_t)count_tiles(op, &tiling) * (size_t)tiling.tile;
        if (outputs * dnn_conv_taps(op) <= MOST_UNROLLED_PRODUCTS)
            return tiling;
    }
    return (dnn_tiling){0};
}

static dnn_tiling try_depthwise(const dnn_target *target, const dnn_op *op)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    int channels = op->inputs[0]->channels;
    int multiplier = dnn_conv_group_outputs(op);
    if (dnn_conv_of(op)->groups != channels ||
        (channels == 1 && multiplier > MOST_LONE_MULTIPLIER) || window->y.size > MOST_WINDOW_ROWS ||
        window->x.stride > MOST_COLUMN_STEP || window->x.dilation > MOST_COLUMN_STEP)
        return (dnn_tiling){0};
    bool fills_lanes = multiplier == 1 && channels % VECTOR_LANES == 0;
    return dnn_depthwise_tiling(op, best_method(target, op, fills_lanes));
}

static bool stays_inside(const dnn_window_axis *axis, int outputs, int inputs)
{
    return axis->pad_before == 0 && dnn_window_position(axis, outputs - 1, axis->size - 1) < inputs;
}

/* Whether each patch is a run of adjacent inputs. */
static bool has_whole_patches(const dnn_op *op)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    const dnn_tensor *input = op->inputs[0];
    bool is_gapless = window->x.dilation == 1 && dnn_conv_group_inputs(op) == input->pixel_stride;
    return window->y.size == 1 && (window->x.size == 1 || is_gapless) &&
           stays_inside(&window->y, op->outputs[0]->rows, input->rows) &&
           stays_inside(&window->x, op->outputs[0]->width, input->width);
}

static dnn_tiling matrix_tiling(const dnn_target *target, const dnn_op *op,
                                dnn_multiply_form method)
{
    const dnn_tensor *input = op->inputs[0];
    bool has_few_registers = dnn_target_has(target, DNN_HAS_THUMB1_ONLY);
    dnn_tiling tiling = {DNN_TILING_MATRIX, method, .weight_bytes = dnn_filter_bytes(op),
                         .block = has_few_registers ? 1 : 2, .run = 1};
    if (method == DNN_MULTIPLY_PAIRS)
        tiling.run = 4;
    if (method == DNN_MULTIPLY_VECTORS)
        tiling.run = input->type == DNN_INT8 && tiling.weight_bytes == 1 ? 16 : 8;
    tiling.depth = (int)dnn_round_up(dnn_conv_depth(op), (size_t)tiling.run);
    tiling.is_in_place = method != DNN_MULTIPLY_PAIRS && has_whole_patches(op) &&
                         (size_t)tiling.depth == dnn_conv_depth(op);

    size_t level_bytes = method == DNN_MULTIPLY_PAIRS ? 2 : dnn_type_size(input->type);
    tiling.patch_bytes = tiling.is_in_place
                             ? (size_t)dnn_conv_of(op)->window.x.stride * pixel_bytes(input)
                             : (size_t)tiling.depth * level_bytes;
    size_t fitting = tiling.is_in_place ? POINTER_REACH / tiling.patch_bytes + 1
                                        : dnn_max_size(WANTED_SCRATCH / tiling.patch_bytes, 1);
    int most = (int)dnn_min_size(method == DNN_MULTIPLY_SINGLES ? 4 : 3, fitting);
    tiling.tile =
        (int)dnn_divide_up(op->outputs[0]->width, dnn_divide_up(op->outputs[0]->width, most));
    if (!tiling.is_in_place)
        tiling.scratch_bytes = dnn_round_up((size_t)tiling.tile * tiling.patch_bytes, 4);
    return tiling;
}

static bool is_of_moderate_size(const dnn_op *op)
{
    const dnn_window_axis *axis = &dnn_conv_of(op)->window.x;
    int64_t columns = (int64_t)op->outputs[0]->width * axis->stride + dnn_window_reach(axis);
    return columns <= MOST_BYTES / (int64_t)pixel_bytes(op->inputs[0]) &&
           (size_t)op->outputs[0]->width * pixel_bytes(op->outputs[0]) <= MOST_BYTES &&
           dnn_conv_filters(op)->count <= MOST_BYTES;
}

dnn_tiling dnn_tiling_for(const dnn_target *target, const dnn_op *op)
{
    if (!dnn_target_has(target, DNN_HAS_THUMB) || op->family != &dnn_conv_family ||
        !dnn_op_is_quantized(op) || dnn_conv_of(op)->is_transposed || !is_of_moderate_size(op))
        return (dnn_tiling){0};
    dnn_tiling tiling = try_depthwise(target, op);
    if (tiling.kind != DNN_TILING_NONE)
        return tiling;
    tiling = matrix_tiling(target, op, best_method(target, op, true));
    /* For a dense layer, widening would triple the memory that a long input takes. */
    bool is_dense = op->outputs[0]->rows == 1 && op->outputs[0]->width == 1;
    if (is_dense && tiling.method == DNN_MULTIPLY_PAIRS && tiling.scratch_bytes > WANTED_SCRATCH)
        return matrix_tiling(target, op, DNN_MULTIPLY_SINGLES);
    return tiling;
}
