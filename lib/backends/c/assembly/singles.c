/* Products one at a time, which every machine can do. */
#include "backends/c/assembly/kernel.h"

/* How a block shares out the registers that its sums leave. */
typedef struct registers {
    int levels; /* from DNN_LEVEL on. Loads in a row overlap, so more are faster */
    int weights, counter;
} registers;

static int free_count(const dnn_machine *machine, int sums)
{
    return dnn_min(machine->free_registers, machine->register_count - sums) - DNN_LEVEL;
}

bool dnn_singles_fit(const dnn_machine *machine, const dnn_tiling *tiling)
{
    int sums = tiling->block * tiling->tile;
    return sums <= machine->register_count - machine->first_sum &&
           free_count(machine, sums) > tiling->block;
}

static registers share_registers(const dnn_machine *machine, const dnn_block *block,
                                 bool has_counter)
{
    int spare = free_count(machine, block->channels * block->pixels) - block->channels;
    has_counter = has_counter && spare > 1;
    int levels = dnn_min(spare - has_counter, block->pixels);
    int weights = DNN_LEVEL + levels;
    return (registers){levels, weights,
                       has_counter ? weights + block->channels
                                   : DNN_IN_SLOT(DNN_SLOT_COUNTERS + 4)};
}

/* With the weights loaded, and each pixel's input `distance` bytes after the last one's. */
static void multiply_pixels(dnn_listing *code, const dnn_block *block, registers held,
                            dnn_cursor *inputs, int64_t distance)
{
    for (int first = 0; first < block->pixels; first += held.levels) {
        int count = dnn_min(held.levels, block->pixels - first);
        for (int i = 0; i < count; i++)
            dnn_read(code, code->conv->patch_type, DNN_LEVEL + i, inputs, (first + i) * distance);
        for (int i = 0; i < count; i++) {
            bool is_last_pixel = first + i == block->pixels - 1;
            for (int c = 0; c < block->channels; c++) {
                int sum = block->sums[c][first + i];
                int weight = held.weights + c;
                if (is_last_pixel)
                    code->machine->multiply_add(code, sum, sum, weight, DNN_LEVEL + i, true);
                else
                    code->machine->multiply_add(code, sum, sum, DNN_LEVEL + i, weight,
                                                c == block->channels - 1);
            }
        }
    }
}

int64_t dnn_sum_singles(dnn_listing *code, dnn_block *block)
{
    const dnn_tiling *tiling = &code->conv->tiling;
    int64_t length = dnn_patch_length(code->conv->op, tiling);
    int64_t size = dnn_level_bytes(code->conv->op->inputs[0]);
    bool takes_turns = dnn_patches_take_turns(tiling);
    registers held = share_registers(code->machine, block, true);
    dnn_cursor inputs = {DNN_SOURCE};
    dnn_assign_sums(code, block);
    dnn_begin_block(code, block);
    dnn_loop loop = {length, tiling->unroll, held.counter, {block->records, &inputs}};
    while (dnn_next_part(code, &loop)) {
        int64_t index = 0; /* of the next weight, from the cursor */
        for (int step = 0; step < loop.count; step++) {
            for (int c = 0; c < block->channels; c++)
                dnn_read_weight(code, held.weights + c, block->records, index++);
            multiply_pixels(code, block, held, &inputs,
                            takes_turns ? size : dnn_patch_distance(code->conv));
            inputs.lag += takes_turns ? size * block->pixels : size;
            if (index * tiling->weight_bits % 8 == 0 || step == loop.count - 1) {
                block->records->lag += dnn_weight_bytes(tiling, index);
                index = 0;
            }
        }
    }
    return dnn_weight_bytes(tiling, length * block->channels);
}

/* One channel, whose list is taken a word at a time, until one starts with a distance of 0. */
int64_t dnn_sum_sparse(dnn_listing *code, dnn_block *block)
{
    const dnn_machine *machine = code->machine;
    const dnn_tiled_conv *conv = code->conv;
    registers held = share_registers(machine, block, false);
    dnn_label start = dnn_new_label(code);
    dnn_label test = dnn_new_label(code);
    dnn_assign_sums(code, block);
    dnn_begin_block(code, block);
    dnn_set_lag(code, block->records, 0);
    machine->add_constant(code, DNN_SOURCE, -dnn_level_bytes(conv->op->inputs[0]));
    machine->branch(code, DNN_ALWAYS, 0, 0, test);
    dnn_count_taken(code, 1);

    double times = code->times;
    code->times *= (double)conv->sparse_words / conv->op->outputs[0]->channels;
    dnn_place_label(code, &start);
    for (int offset = 0; offset < 4; offset += 2) {
        if (offset > 0)
            machine->load(code, DNN_UINT8, DNN_LEVEL, DNN_RECORDS, offset);
        machine->add(code, DNN_SOURCE, DNN_LEVEL);
        machine->load(code, DNN_INT8, held.weights, DNN_RECORDS, offset + 1);
        multiply_pixels(code, block, held, &(dnn_cursor){DNN_SOURCE}, dnn_patch_distance(conv));
    }
    machine->add_constant(code, DNN_RECORDS, 4);
    dnn_count_taken(code, 1);

    code->times += times;
    dnn_place_label(code, &test);
    machine->load(code, DNN_UINT8, DNN_LEVEL, DNN_RECORDS, 0);
    machine->branch(code, DNN_IF_NOT_ZERO, DNN_LEVEL, DNN_NO_REGISTER, start);
    code->times = times;
    block->records->lag = 1;
    return 1;
}

static void load_depthwise_weights(dnn_listing *code, const dnn_sweep *sweep)
{
    const dnn_block *block = sweep->block;
    int64_t width = dnn_conv_of(code->conv->op)->window.x.size;
    if (sweep->is_opening) {
        dnn_read(code, DNN_INT32, block->sums[0][block->pixels - 1], block->records, 0);
        block->records->lag += 4;
    }
    for (int tap = 0; tap < sweep->taps; tap++)
        dnn_read_weight(code, DNN_FIRST_WEIGHT + tap, block->records,
                        sweep->row * width + sweep->first_tap + tap);
}

static void load_depthwise_column(dnn_listing *code, const dnn_sweep *sweep, int64_t offset)
{
    (void)sweep;
    code->machine->load(code, code->conv->op->inputs[0]->type, DNN_LEVEL, DNN_SOURCE, offset);
}

static void load_depthwise_padding(dnn_listing *code)
{
    code->machine->constant(code, DNN_LEVEL, code->conv->op->formats[0].zero_point);
}

static void multiply_depthwise(dnn_listing *code, const dnn_sweep *sweep, int output, int addend,
                               int tap, bool is_last_use)
{
    const int *sums = sweep->block->sums[0];
    code->machine->multiply_add(code, sums[output], sums[addend], DNN_LEVEL, DNN_FIRST_WEIGHT + tap,
                                is_last_use);
}

static void finish_depthwise(dnn_listing *code, dnn_block *block, int64_t step)
{
    int64_t bytes = dnn_weight_bytes(&code->conv->tiling, (int64_t)dnn_conv_taps(code->conv->op));
    bool needs_source = code->machine->output == DNN_SOURCE;
    block->records->lag += bytes;
    if (needs_source)
        dnn_store_slot(code, DNN_SOURCE, DNN_SLOT_PATCHES);
    dnn_finish_block(code, block, bytes, code->machine->output, step);
    if (needs_source)
        dnn_load_slot(code, DNN_SOURCE, DNN_SLOT_PATCHES);
}

const dnn_depthwise_method dnn_depthwise_singles = {
    .rows = 1,
    .load_weights = load_depthwise_weights,
    .load_column = load_depthwise_column,
    .load_padding = load_depthwise_padding,
    .multiply = multiply_depthwise,
    .finish = finish_depthwise,
};
