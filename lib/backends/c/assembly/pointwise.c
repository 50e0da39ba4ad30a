#include "backends/c/assembly/pointwise.h"

#include "backends/c/assembly/kernel.h"

enum { OUTPUT = 2, OPERANDS };

static const int SLOTS[OPERANDS] = {DNN_SLOT_ROWS, DNN_SLOT_PATCHES, DNN_SLOT_OUTPUT};
static const int POINTERS[] = {DNN_SOURCE, DNN_SHIFT};

/* A loop over a row's elements, and the bytes by which a turn moves each operand. */
typedef struct axis {
    int64_t count, steps[OPERANDS];
} axis;

/* The inner loop is the longer one, or takes the whole row if that has no gaps. */
static void find_axes(const dnn_op *op, axis *outer, axis *inner)
{
    axis pixels = {op->outputs[0]->width};
    axis channels = {op->outputs[0]->channels};
    bool is_gapless = true;
    for (int i = 0; i < OPERANDS; i++) {
        const dnn_tensor *tensor =
            i == OUTPUT ? op->outputs[0] : op->inputs[i % dnn_pointwise_inputs(op)];
        pixels.steps[i] = tensor->width > 1 ? dnn_pixel_step(tensor) : 0;
        channels.steps[i] = tensor->channels > 1 ? dnn_level_bytes(tensor) : 0;
        is_gapless = is_gapless && pixels.steps[i] == channels.count * channels.steps[i];
    }
    if (is_gapless) {
        channels.count *= pixels.count;
        pixels.count = 1;
    }
    bool is_by_channels = channels.count >= DNN_MOST_TILE || channels.count >= pixels.count;
    *outer = is_by_channels ? pixels : channels;
    *inner = is_by_channels ? channels : pixels;
}

static bool is_weighted(const dnn_listing *code, int input)
{
    dnn_arithmetic arithmetic = dnn_pointwise_of(code->conv->op);
    return arithmetic.term_shift == 0 && arithmetic.function != DNN_BINARY_MUL &&
           (arithmetic.weights[input] != 1 || code->conv->tiling.dropped_bits > 0);
}

/* Its register gets the input's weight, or the place of the term for a level of 0. */
static void prepare_input(dnn_listing *code, int input, int bias_word)
{
    const dnn_op *op = code->conv->op;
    int held = DNN_FIRST_WEIGHT + input;
    dnn_arithmetic arithmetic = dnn_pointwise_of(op);
    if (arithmetic.term_shift != 0) {
        code->machine->move(code, held, DNN_RECORDS);
        code->machine->add_constant(
            code, held,
            4 * (DNN_TABLE_WORD + input * DNN_TABLE_TERMS - dnn_type_min(op->inputs[input]->type)));
    } else if (is_weighted(code, input)) {
        code->machine->load(code, DNN_INT32, held, DNN_RECORDS,
                            INT64_C(4) * (bias_word + DNN_WEIGHT_WORD + input));
    }
}

static void add_term(dnn_listing *code, int sum, int input, int64_t offset)
{
    const dnn_machine *machine = code->machine;
    const dnn_op *op = code->conv->op;
    dnn_arithmetic arithmetic = dnn_pointwise_of(op);
    machine->load(code, op->inputs[input]->type, DNN_LEVEL, POINTERS[input], offset);
    if (arithmetic.term_shift != 0) {
        machine->add(code, DNN_LEVEL, DNN_LEVEL);
        machine->add(code, DNN_LEVEL, DNN_LEVEL);
        machine->add(code, DNN_LEVEL, DNN_FIRST_WEIGHT + input);
        machine->load(code, DNN_INT32, DNN_LEVEL, DNN_LEVEL, 0);
    }
    if (!is_weighted(code, input))
        machine->add(code, sum, DNN_LEVEL);
    else
        machine->multiply_add(code, sum, sum, DNN_LEVEL, DNN_FIRST_WEIGHT + input, true);
}

static void add_product(dnn_listing *code, int sum, const axis *inner, int element)
{
    const dnn_op *op = code->conv->op;
    for (int i = 0; i < 2; i++)
        code->machine->load(code, op->inputs[i]->type, DNN_LEVEL + i, POINTERS[i],
                            element * inner->steps[i]);
    for (int i = 0; i < 2; i++)
        code->machine->add_constant(code, DNN_LEVEL + i, -op->formats[i].zero_point);
    code->machine->multiply_add(code, sum, sum, DNN_LEVEL, DNN_LEVEL + 1, true);
}

static void add_terms(dnn_listing *code, const dnn_block *block, const axis *inner, int bias_word)
{
    const dnn_op *op = code->conv->op;
    bool is_product = dnn_pointwise_of(op).function == DNN_BINARY_MUL;
    for (int i = 0; i < dnn_pointwise_inputs(op); i++)
        prepare_input(code, i, bias_word);
    for (int element = 0; element < block->pixels; element++) {
        if (is_product)
            add_product(code, block->sums[0][element], inner, element);
        for (int i = 0; i < dnn_pointwise_inputs(op) && !is_product; i++)
            add_term(code, block->sums[0][element], i, element * inner->steps[i]);
    }
}

static void list_elements(dnn_listing *code, const axis *inner, int count)
{
    const dnn_machine *machine = code->machine;
    const dnn_op *op = code->conv->op;
    int dropped_bits = code->conv->tiling.dropped_bits;
    dnn_cursor records = {DNN_RECORDS, INT64_C(4) * DNN_FINISH_WORD};
    dnn_block block = {1, count, .records = &records, .out_step = inner->steps[OUTPUT]};
    const int *sums = block.sums[0];
    dnn_assign_sums(code, &block);
    machine->load(code, DNN_INT32, sums[0], DNN_RECORDS,
                  dropped_bits > 0 ? 4 * DNN_LOW_BIAS_WORD : 0);
    for (int i = 0; i < dnn_pointwise_inputs(op); i++)
        dnn_load_slot(code, POINTERS[i], SLOTS[i]);
    for (int element = 1; element < count; element++)
        machine->move(code, sums[element], sums[0]);
    if (dropped_bits > 0) {
        add_terms(code, &block, inner, DNN_LOW_BIAS_WORD);
        machine->load(code, DNN_INT32, DNN_LEVEL, DNN_RECORDS, 0);
        for (int element = 0; element < count; element++) {
            machine->shift_right(code, sums[element], dropped_bits);
            machine->add(code, sums[element], DNN_LEVEL);
        }
    }
    add_terms(code, &block, inner, 0);
    for (int i = 0; i < dnn_pointwise_inputs(op); i++) {
        machine->add_constant(code, POINTERS[i], count * inner->steps[i]);
        dnn_store_slot(code, POINTERS[i], SLOTS[i]);
    }
    dnn_finish_block(code, &block, 0, DNN_SOURCE, count * inner->steps[OUTPUT]);
}

void dnn_list_pointwise(dnn_listing *code)
{
    enum { INNER_SLOT = DNN_FIRST_FREE_SLOT, FRAME = INNER_SLOT + 4 };
    const dnn_op *op = code->conv->op;
    axis outer;
    axis inner;
    find_axes(op, &outer, &inner);
    code->machine->enter(code, FRAME);
    for (int i = 0; i < OPERANDS; i++)
        code->machine->load(code, DNN_INT32, DNN_LEVEL + i, 1, INT64_C(4) * i);
    for (int i = 0; i < OPERANDS; i++)
        dnn_store_slot(code, DNN_LEVEL + i, SLOTS[i]);
    for (dnn_loop turns = {outer.count, 1, DNN_IN_SLOT(DNN_SLOT_TILES)};
         dnn_next_part(code, &turns);) {
        dnn_loop loop = {inner.count, code->conv->tiling.tile, DNN_IN_SLOT(INNER_SLOT)};
        while (dnn_next_part(code, &loop))
            list_elements(code, &inner, loop.count);
        for (int i = 0; i < OPERANDS && outer.count > 1; i++) {
            if (i < dnn_pointwise_inputs(op) || i == OUTPUT)
                dnn_add_to_slot(code, SLOTS[i], outer.steps[i] - inner.count * inner.steps[i]);
        }
    }
    code->machine->leave(code, FRAME);
}
