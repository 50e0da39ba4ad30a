/* What all kernels do before and after the products of a block. */
#include "backends/c/assembly/kernel.h"

int dnn_assign_sums(const dnn_listing *code, dnn_block *block)
{
    int first = code->machine->register_count - block->channels * block->pixels;
    for (int c = 0; c < block->channels; c++) {
        for (int pixel = 0; pixel < block->pixels; pixel++)
            block->sums[c][pixel] = first + c * block->pixels + pixel;
    }
    return first;
}

void dnn_begin_block(dnn_listing *code, dnn_block *block)
{
    for (int c = 0; c < block->channels; c++) {
        dnn_read(code, DNN_INT32, block->sums[c][0], block->records, 0);
        block->records->lag += 4;
    }
    dnn_load_slot(code, DNN_SOURCE, DNN_SLOT_PATCHES);
    for (int c = 0; c < block->channels; c++) {
        for (int pixel = 1; pixel < block->pixels; pixel++)
            code->machine->move(code, block->sums[c][pixel], block->sums[c][0]);
    }
}

void dnn_read_weight(dnn_listing *code, int to, dnn_cursor *records, int64_t index)
{
    int bits = code->conv->tiling.weight_bits;
    if (bits == 4)
        code->machine->load_nibble(code, to, records->base,
                                   dnn_reach(code, records, DNN_INT8, index / 2), index % 2);
    else
        dnn_read(code, bits == 8 ? DNN_INT8 : DNN_INT16, to, records, index * bits / 8);
}

void dnn_finish_block(dnn_listing *code, dnn_block *block, int64_t weight_bytes, int out,
                      int64_t step)
{
    const dnn_machine *machine = code->machine;
    const dnn_tiled_epilogue *epilogue = &code->conv->epilogue;
    const dnn_tensor *output = code->conv->op->outputs[0];
    int64_t shifts = epilogue->shift == DNN_SHIFT_PER_CHANNEL ? block->channels : 0;
    int64_t words = shifts + (-(weight_bytes + shifts) & 3);
    int64_t channel_bytes = INT64_C(4) * epilogue->word_count;
    if (block->records->lag + shifts > machine->reach ||
        (machine->scales_offsets && (block->records->lag + words) % 4 != 0))
        dnn_set_lag(code, block->records, weight_bytes % 4);
    int64_t start = block->records->lag;
    dnn_load_slot(code, out, DNN_SLOT_OUTPUT);
    for (int c = 0; c < block->channels; c++) {
        dnn_finish_place place = {start + c, start + words + c * channel_bytes};
        machine->begin_finish(code, place);
        for (int pixel = 0; pixel < block->pixels; pixel++) {
            int level = machine->finish(code, block->sums[c][pixel], place);
            machine->store(code, output->type, level, out,
                           pixel * block->out_step + c * dnn_level_bytes(output));
        }
    }
    machine->add_constant(code, out, step);
    dnn_store_slot(code, out, DNN_SLOT_OUTPUT);
    block->records->lag += words + block->channels * channel_bytes;
}
