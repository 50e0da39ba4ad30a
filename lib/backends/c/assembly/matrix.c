/* Convolutions and dense layers as matrix products. For each tile, the patches are gathered if need
 * be, and then each block of channels walks along them. */
#include "backends/c/assembly/kernel.h"

bool dnn_patches_take_turns(const dnn_tiling *tiling)
{
    return !tiling->is_in_place &&
           (tiling->method == DNN_MULTIPLY_SINGLES || tiling->method == DNN_MULTIPLY_PAIRS);
}

int64_t dnn_patch_distance(const dnn_tiled_conv *conv)
{
    if (!conv->tiling.is_in_place)
        return dnn_patch_bytes(conv->op, &conv->tiling);
    return dnn_conv_of(conv->op)->window.x.stride * dnn_pixel_step(conv->op->inputs[0]);
}

static void list_blocks(dnn_listing *code, int pixels)
{
    static int64_t (*const sum[])(dnn_listing *, dnn_block *) = {
        [DNN_MULTIPLY_SINGLES] = dnn_sum_singles,
        [DNN_MULTIPLY_PAIRS] = dnn_sum_pairs,
        [DNN_MULTIPLY_VECTORS] = dnn_sum_vectors,
        [DNN_MULTIPLY_SPARSE] = dnn_sum_sparse,
    };
    const dnn_tiling *tiling = &code->conv->tiling;
    const dnn_op *op = code->conv->op;
    dnn_cursor records = {DNN_RECORDS};
    dnn_load_slot(code, DNN_RECORDS, DNN_SLOT_RECORDS);
    dnn_loop loop = {
        dnn_conv_group_outputs(op), tiling->block, DNN_IN_SLOT(DNN_SLOT_COUNTERS), {&records}};
    while (dnn_next_part(code, &loop)) {
        dnn_block block = {loop.count, pixels, .records = &records,
                           .out_step = dnn_pixel_step(op->outputs[0])};
        int64_t weight_bytes = sum[tiling->method](code, &block);
        dnn_finish_block(code, &block, weight_bytes, DNN_SOURCE,
                         loop.count * dnn_level_bytes(op->outputs[0]));
    }
}

static void fill_frame(dnn_listing *code)
{
    const dnn_machine *machine = code->machine;
    const dnn_op *op = code->conv->op;
    const dnn_window *window = &dnn_conv_of(op)->window;
    dnn_store_slot(code, DNN_RECORDS, DNN_SLOT_RECORDS);
    if (code->conv->epilogue.form == DNN_EPILOGUE_CALL)
        dnn_store_slot(code, 3, DNN_SLOT_FUNCTION);
    if (code->conv->tiling.is_in_place)
        machine->load(code, DNN_INT32, 2, 1, 0);
    dnn_store_slot(code, 2, DNN_SLOT_PATCHES);
    machine->load(code, DNN_INT32, DNN_LEVEL, 1, INT64_C(4) * window->y.size);
    dnn_store_slot(code, DNN_LEVEL, DNN_SLOT_OUTPUT);
    if (code->conv->tiling.is_in_place)
        return;
    dnn_store_slot(code, 1, DNN_SLOT_ROWS);
    machine->load(code, DNN_INT32, DNN_LEVEL, 1, INT64_C(4) * window->y.size + 4);
    dnn_store_slot(code, DNN_LEVEL, DNN_SLOT_PADDING);
    machine->constant(code, DNN_LEVEL, -window->x.pad_before * dnn_pixel_step(op->inputs[0]));
    dnn_store_slot(code, DNN_LEVEL, DNN_SLOT_COLUMN);
}

void dnn_list_matrix(dnn_listing *code)
{
    const dnn_tiled_conv *conv = code->conv;
    const dnn_tensor *output = conv->op->outputs[0];
    int64_t group_bytes = dnn_conv_group_outputs(conv->op) * dnn_level_bytes(output);
    code->machine->enter(code, DNN_MATRIX_FRAME);
    fill_frame(code);
    int first = 0;
    dnn_loop loop = {output->width, conv->tiling.tile, DNN_IN_SLOT(DNN_SLOT_TILES)};
    while (dnn_next_part(code, &loop)) {
        if (!conv->tiling.is_in_place)
            dnn_gather_tile(code, loop.count, first, (int)loop.turns);
        list_blocks(code, loop.count);
        first += loop.count * (int)loop.turns;
        if (loop.turns == 1 && loop.left == 0)
            break;
        dnn_add_to_slot(code, DNN_SLOT_OUTPUT, loop.count * dnn_pixel_step(output) - group_bytes);
        if (conv->tiling.is_in_place)
            dnn_add_to_slot(code, DNN_SLOT_PATCHES, loop.count * dnn_patch_distance(conv));
    }
    code->machine->leave(code, DNN_MATRIX_FRAME);
}
