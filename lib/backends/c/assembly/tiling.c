#include "backends/c/assembly/tiling.h"

#include "backends/c/assembly/machine.h"

enum {
    /* A depthwise kernel is unrolled, and keeps a step for each window row in its frame. */
    MOST_UNROLLED_PRODUCTS = 2048,
    MOST_DEPTHWISE_ROWS = 32,
    MOST_COLUMN_STEP = 64,
    MOST_WINDOW_ROWS = 64, /* as in portable/assembly.h */
    /* With one input channel and more outputs than this, gathering patches pays. */
    MOST_LONE_MULTIPLIER = 16,
    WANTED_SCRATCH = 2560, /* tiles shrink to keep their patches within this */
};

const dnn_machine *dnn_machine_for(const dnn_target *target)
{
    if (dnn_target_has(target, DNN_HAS_HELIUM))
        return &dnn_thumb2_helium;
    if (dnn_target_has(target, DNN_HAS_PAIRED_MULTIPLY))
        return &dnn_thumb2_dsp;
    if (dnn_target_has(target, DNN_HAS_THUMB2))
        return &dnn_thumb2;
    if (dnn_target_has(target, DNN_HAS_THUMB1_ONLY))
        return &dnn_thumb1;
    return dnn_target_has(target, DNN_HAS_RV32IM) ? &dnn_rv32 : NULL;
}

dnn_tile_counts dnn_count_tiles(const dnn_op *op, int tile)
{
    const dnn_window_axis *axis = &dnn_conv_of(op)->window.x;
    dnn_tile_counts counts = {0};
    for (int i = 0; i < op->outputs[0]->width / tile; i++) {
        int last = dnn_window_position(axis, (i + 1) * tile - 1, axis->size - 1);
        if (dnn_window_position(axis, i * tile, 0) < 0)
            counts.left++;
        else if (last < op->inputs[0]->width)
            counts.inner++;
    }
    return counts;
}

bool dnn_can_unroll(const dnn_op *op, int tile)
{
    size_t tiles = dnn_divide_up(op->outputs[0]->width, tile);
    size_t shared = (size_t)dnn_max(dnn_count_tiles(op, tile).inner - 1, 0);
    return (tiles - shared) * (size_t)tile * dnn_conv_taps(op) <= MOST_UNROLLED_PRODUCTS;
}

bool dnn_suits_depthwise(const dnn_op *op)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    int channels = op->inputs[0]->channels;
    return dnn_conv_of(op)->groups == channels &&
           (channels > 1 || dnn_conv_group_outputs(op) <= MOST_LONE_MULTIPLIER) &&
           window->y.size <= MOST_DEPTHWISE_ROWS && window->x.stride <= MOST_COLUMN_STEP &&
           window->x.dilation <= MOST_COLUMN_STEP && dnn_can_unroll(op, 1);
}

static bool is_of_moderate_size(const dnn_op *op)
{
    const dnn_window_axis *axis = &dnn_conv_of(op)->window.x;
    int64_t columns = (int64_t)op->outputs[0]->width * axis->stride + dnn_window_reach(axis);
    return columns <= DNN_MOST_KERNEL_BYTES / dnn_pixel_step(op->inputs[0]) &&
           op->outputs[0]->width * dnn_pixel_step(op->outputs[0]) <= DNN_MOST_KERNEL_BYTES &&
           dnn_conv_filters(op)->count <= DNN_MOST_KERNEL_BYTES;
}

dnn_tiling_kind dnn_tiling_kind_for(const dnn_target *target, const dnn_op *op)
{
    if (!dnn_machine_for(target) || op->family != &dnn_conv_family || !dnn_op_is_quantized(op) ||
        dnn_conv_of(op)->is_transposed || dnn_conv_of(op)->window.y.size > MOST_WINDOW_ROWS ||
        !is_of_moderate_size(op))
        return DNN_TILING_NONE;
    return dnn_suits_depthwise(op) ? DNN_TILING_DEPTHWISE : DNN_TILING_MATRIX;
}

static bool stays_inside(const dnn_window_axis *axis, int outputs, int inputs)
{
    return axis->pad_before == 0 && dnn_window_position(axis, outputs - 1, axis->size - 1) < inputs;
}

bool dnn_has_whole_patches(const dnn_op *op)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    const dnn_tensor *input = op->inputs[0];
    bool is_gapless = window->x.dilation == 1 && dnn_conv_group_inputs(op) == input->pixel_stride;
    return window->y.size == 1 && (window->x.size == 1 || is_gapless) &&
           stays_inside(&window->y, op->outputs[0]->rows, input->rows) &&
           stays_inside(&window->x, op->outputs[0]->width, input->width);
}

int64_t dnn_patch_row_length(const dnn_op *op, const dnn_tiling *tiling)
{
    int64_t length = (int64_t)dnn_conv_of(op)->window.x.size * dnn_conv_group_inputs(op);
    return tiling->method == DNN_MULTIPLY_PAIRS ? length + length % 2 : length;
}

int64_t dnn_patch_length(const dnn_op *op, const dnn_tiling *tiling)
{
    int64_t length = dnn_patch_row_length(op, tiling) * dnn_conv_of(op)->window.y.size;
    return (int64_t)dnn_round_up((size_t)length, (size_t)tiling->run);
}

int64_t dnn_patch_bytes(const dnn_op *op, const dnn_tiling *tiling)
{
    bool is_widened = tiling->method == DNN_MULTIPLY_PAIRS;
    return dnn_patch_length(op, tiling) * (is_widened ? 2 : dnn_level_bytes(op->inputs[0]));
}

bool dnn_widens_words(const dnn_op *op, const dnn_tiling *tiling)
{
    return tiling->method == DNN_MULTIPLY_PAIRS && dnn_level_bytes(op->inputs[0]) == 1 &&
           dnn_conv_group_inputs(op) % 4 == 0;
}

/* The tiling that is likely to be the fastest. SMLAD and VMLADAV take signed 16-bit numbers. */
static dnn_tiling likely_tiling(const dnn_machine *machine, const dnn_op *op)
{
    dnn_type type = op->inputs[0]->type;
    dnn_tiling tiling = {.method = DNN_MULTIPLY_SINGLES, .tile = 4, .run = 1};
    if (machine->has_vectors && type != DNN_UINT16)
        return (dnn_tiling){
            .method = DNN_MULTIPLY_VECTORS, .tile = 3, .run = type == DNN_INT8 ? 16 : 8};
    if (!machine->has_pairs || type == DNN_UINT16)
        return tiling;
    /* For a dense layer, widening would triple the memory that a long input takes. */
    dnn_tiling pairs = {.method = DNN_MULTIPLY_PAIRS, .tile = 3, .run = 2};
    bool is_dense = op->outputs[0]->rows == 1 && op->outputs[0]->width == 1;
    return is_dense && dnn_patch_bytes(op, &pairs) > WANTED_SCRATCH ? tiling : pairs;
}

size_t dnn_tiling_scratch(const dnn_target *target, const dnn_op *op)
{
    if (dnn_tiling_kind_for(target, op) != DNN_TILING_MATRIX)
        return 0;
    const dnn_machine *machine = dnn_machine_for(target);
    dnn_tiling tiling = likely_tiling(machine, op);
    size_t patch_bytes = (size_t)dnn_patch_bytes(op, &tiling);
    size_t width = (size_t)op->outputs[0]->width;
    size_t most = dnn_min_size((size_t)tiling.tile, dnn_max_size(WANTED_SCRATCH / patch_bytes, 1));
    size_t tile = dnn_divide_up(width, dnn_divide_up(width, most));
    /* With a short reach, several patches are read faster if their elements take turns. */
    bool is_in_place = tiling.method != DNN_MULTIPLY_PAIRS && dnn_has_whole_patches(op) &&
                       dnn_conv_depth(op) % (size_t)tiling.run == 0 &&
                       (!machine->scales_offsets || tile == 1);
    return is_in_place ? 0 : dnn_round_up(tile * patch_bytes, 4);
}
