/* Vectors, with Helium. Arm gives no timing table for it, but an instruction has four beats, of
 * which the M55 does two in a cycle, and one that loads overlaps one that computes. */
#include "backends/c/cortex_m/thumb.h"

enum { VECTOR_BYTES = 16, REACH_ELEMENTS = 127, MATRIX_COUNTER = 5 };

#define PUT(...) dnn_put(code, 4, 1.5, __VA_ARGS__)

/* Widening loads and narrowing stores reach 127 elements. */
static void transfer(dnn_listing *code, const char *name, int vector, int base, int64_t offset,
                     int64_t size)
{
    if (offset > REACH_ELEMENTS * size) {
        code->machine->constant(code, DNN_LEVEL, offset);
        dnn_thumb_add(code, DNN_LEVEL, base);
        base = DNN_LEVEL;
        offset = 0;
    }
    PUT("%s q%d, [%s, #%d]", name, vector, R(base), (int)offset);
}

static void copy_vector(dnn_listing *code, dnn_cursor *from, dnn_cursor *to, int bytes)
{
    const char *predicate = bytes < VECTOR_BYTES ? "t" : "";
    dnn_set_lag(code, from, 0);
    dnn_set_lag(code, to, 0);
    if (bytes < VECTOR_BYTES) {
        code->machine->constant(code, DNN_LEVEL, bytes);
        PUT("vctp.8 r2");
        PUT("vpstt");
    }
    PUT("vldrb%s.u8 q0, [%s], #%d", predicate, R(from->base), bytes);
    PUT("vstrb%s.8 q0, [%s], #%d", predicate, R(to->base), bytes);
}

void dnn_copy_vectors(dnn_listing *code, dnn_cursor *from, dnn_cursor *to, int64_t bytes,
                      int counter)
{
    int unroll = code->conv->tiling.is_compact ? 1 : 8;
    dnn_set_lag(code, to, 0);
    for (dnn_loop loop = {bytes / VECTOR_BYTES, unroll, counter}; dnn_next_part(code, &loop);) {
        for (int i = 0; i < loop.count; i++)
            copy_vector(code, from, to, VECTOR_BYTES);
    }
    if (bytes % VECTOR_BYTES > 0)
        copy_vector(code, from, to, (int)(bytes % VECTOR_BYTES));
}

/* A matrix kernel has two channels of up to three pixels, whose patches are at r1 to r3. A run is
 * 16 if inputs and weights are both signed bytes, and otherwise 8. */

bool dnn_vectors_fit(const dnn_tiling *tiling)
{
    return tiling->block == 2 && tiling->tile <= 3;
}

static void load_run(dnn_listing *code, int vector, int pointer, dnn_type type)
{
    if (code->conv->tiling.run == VECTOR_BYTES)
        PUT("vldrb.u8 q%d, [%s], #16", vector, R(pointer));
    else if (dnn_type_size(type) == 2)
        PUT("vldrh.u16 q%d, [%s], #16", vector, R(pointer));
    else
        PUT("vldrb.%c16 q%d, [%s], #8", type == DNN_INT8 ? 's' : 'u', vector, R(pointer));
}

static void list_step(dnn_listing *code, const dnn_block *block)
{
    const dnn_tiling *tiling = &code->conv->tiling;
    int bits = 8 * VECTOR_BYTES / tiling->run;
    for (int c = 0; c < (tiling->weight_bits == 4 ? 1 : block->channels); c++)
        load_run(code, c, DNN_RECORDS, tiling->weight_bits == 16 ? DNN_INT16 : DNN_INT8);
    if (tiling->weight_bits == 4) {
        PUT("vshr.s%d q1, q0, #4", bits);
        PUT("vshl.i%d q0, q0, #%d", bits, bits - 4);
        PUT("vshr.s%d q0, q0, #%d", bits, bits - 4);
    }
    for (int pixel = 0; pixel < block->pixels; pixel++) {
        load_run(code, 2, DNN_SOURCE + pixel, code->conv->patch_type);
        for (int c = 0; c < block->channels; c++)
            PUT("vmladava.s%d %s, q2, q%d", bits, R(block->sums[c][pixel]), c);
    }
}

int64_t dnn_sum_vectors(dnn_listing *code, dnn_block *block)
{
    static const int sums[2][3] = {{6, 8, 10}, {12, 13, 4}}; /* VMLADAV takes even ones, and lr */
    const dnn_tiling *tiling = &code->conv->tiling;
    for (int c = 0; c < block->channels; c++) {
        for (int pixel = 0; pixel < block->pixels; pixel++)
            block->sums[c][pixel] = sums[c][pixel];
    }
    dnn_begin_block(code, block);
    dnn_set_lag(code, block->records, 0);
    for (int pixel = 1; pixel < block->pixels; pixel++) {
        code->machine->constant(code, DNN_SOURCE + pixel, pixel * dnn_patch_distance(code->conv));
        dnn_thumb_add(code, DNN_SOURCE + pixel, DNN_SOURCE);
    }
    dnn_loop loop = {dnn_patch_length(code->conv->op, tiling) / tiling->run, tiling->unroll,
                     MATRIX_COUNTER};
    while (dnn_next_part(code, &loop)) {
        for (int step = 0; step < loop.count; step++)
            list_step(code, block);
    }
    if (block->channels == 2 && block->pixels == 3) { /* finishing needs r4 */
        dnn_thumb_move(code, 7, sums[1][2]);
        block->sums[1][2] = 7;
    }
    return 0; /* whole words */
}

/* A depthwise kernel has four channels, a 32-bit lane each. q0 to q2 hold the sums, q3 the input,
 * q4 a product and q5 to q7 the weights. */

static void load_depthwise_weights(dnn_listing *code, const dnn_sweep *sweep)
{
    bool is_wide = code->conv->tiling.weight_bits == 16;
    if (sweep->is_opening)
        PUT("vldrw.u32 q%d, [r0], #16", sweep->block->pixels - 1);
    for (int tap = 0; tap < sweep->taps; tap++)
        PUT("vldr%c.s32 q%d, [r0], #%d", is_wide ? 'h' : 'b', 5 + tap, is_wide ? 8 : 4);
}

static void load_depthwise_column(dnn_listing *code, const dnn_sweep *sweep, int64_t offset)
{
    static const char *const names[] = {[DNN_INT8] = "vldrb.s32",
                                        [DNN_UINT8] = "vldrb.u32",
                                        [DNN_INT16] = "vldrh.s32",
                                        [DNN_UINT16] = "vldrh.u32"};
    (void)sweep;
    const dnn_tensor *input = code->conv->op->inputs[0];
    transfer(code, names[input->type], 3, DNN_SOURCE, offset, dnn_level_bytes(input));
}

static void fill_vector(dnn_listing *code, int vector, int32_t value)
{
    code->machine->constant(code, DNN_LEVEL, value);
    PUT("vdup.32 q%d, r2", vector);
}

static void load_depthwise_padding(dnn_listing *code)
{
    fill_vector(code, 3, code->conv->op->formats[0].zero_point);
}

static void multiply_depthwise(dnn_listing *code, const dnn_sweep *sweep, int output, int addend,
                               int tap, bool is_last_use)
{
    (void)sweep;
    (void)is_last_use;
    PUT("vmul.i32 q4, q3, q%d", 5 + tap);
    PUT("vadd.i32 q%d, q%d, q4", output, addend);
}

/* Words go to q5 and q6, limits to q3 and q4, and the negated shifts to q7, as VSHL wants them. */
static void begin_finish(dnn_listing *code)
{
    const dnn_tiled_epilogue *epilogue = &code->conv->epilogue;
    const dnn_requant *requant = &code->conv->op->epilogue.requant;
    if (epilogue->shift == DNN_SHIFT_PER_CHANNEL) {
        PUT("vldrb.s32 q7, [r0], #4");
        PUT("vneg.s32 q7, q7");
    }
    for (int i = 0; i < epilogue->word_count; i++)
        PUT("vldrw.u32 q%d, [r0], #16", 5 + i);
    fill_vector(code, 3, requant->low);
    fill_vector(code, 4, requant->high);
    if (epilogue->form == DNN_EPILOGUE_TWICE)
        code->machine->constant(code, 3, requant->zero_point);
    if (epilogue->form == DNN_EPILOGUE_SHIFTS && requant->rounding == DNN_ROUND_EVEN)
        PUT("vmov.i32 q5, #1");
}

static void scale_vector(dnn_listing *code, int sum)
{
    const dnn_tiled_epilogue *epilogue = &code->conv->epilogue;
    if (epilogue->form == DNN_EPILOGUE_TWICE) {
        PUT("vqrdmulh.s32 q%d, q%d, q5", sum, sum);
        PUT("vshr.s32 q6, q%d, #31", sum);
        PUT("vadd.i32 q%d, q%d, q6", sum, sum);
        PUT("vrshl.s32 q%d, q%d, q7", sum, sum);
        PUT("vadd.i32 q%d, q%d, r3", sum, sum);
        return;
    }
    if (epilogue->form == DNN_EPILOGUE_LINEAR) {
        PUT("vmulh.s32 q%d, q%d, q5", sum, sum);
        PUT("vadd.i32 q%d, q%d, q6", sum, sum);
    } else if (code->conv->op->epilogue.requant.rounding == DNN_ROUND_EVEN) {
        PUT("vshl.s32 q6, q%d, q7", sum);
        PUT("vand q6, q6, q5");
        PUT("vadd.i32 q%d, q%d, q6", sum, sum);
    }
    if (epilogue->shift == DNN_SHIFT_PER_CHANNEL)
        PUT("vshl.s32 q%d, q%d, q7", sum, sum);
    else if (epilogue->shift > 0)
        PUT("vshr.s32 q%d, q%d, #%d", sum, sum, epilogue->shift);
}

static void finish_depthwise(dnn_listing *code, dnn_block *block, int64_t step)
{
    const dnn_tensor *output = code->conv->op->outputs[0];
    int64_t size = dnn_level_bytes(output);
    int out = code->machine->output;
    dnn_load_slot(code, out, DNN_SLOT_OUTPUT);
    begin_finish(code);
    for (int sum = 0; sum < block->pixels; sum++) {
        scale_vector(code, sum);
        PUT("vmax.s32 q%d, q%d, q3", sum, sum);
        PUT("vmin.s32 q%d, q%d, q4", sum, sum);
        transfer(code, size == 1 ? "vstrb.32" : "vstrh.32", sum, out, sum * block->out_step, size);
    }
    code->machine->add_constant(code, out, step);
    dnn_store_slot(code, out, DNN_SLOT_OUTPUT);
}

const dnn_depthwise_method dnn_depthwise_vectors = {
    .rows = 1,
    .load_weights = load_depthwise_weights,
    .load_column = load_depthwise_column,
    .load_padding = load_depthwise_padding,
    .multiply = multiply_depthwise,
    .finish = finish_depthwise,
};
