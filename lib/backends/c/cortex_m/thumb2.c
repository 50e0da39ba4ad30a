/* The Cortex-M3 and later. The timing is the M3's, or with the DSP extension the M4's. */
#include "backends/c/cortex_m/thumb.h"

enum { REACH = 4095, NARROW_BRANCH_REACH = 250, M3_LONG_MULTIPLY_CYCLES = 4 };

/* An instruction of 32 bits that takes one cycle. */
#define PUT(...) dnn_put(code, 4, 1, __VA_ARGS__)

static int bytes_for(int data)
{
    return data < DNN_LOW_REGISTERS ? 2 : 4;
}

/* With the nine registers that are pushed, this keeps the stack aligned to 8. */
static int frame_bytes(int frame)
{
    return (int)dnn_round_up((size_t)frame + 4, 8) - 4;
}

static bool uses_q4_to_q7(const dnn_listing *code)
{
    const dnn_tiling *tiling = &code->conv->tiling;
    return tiling->kind == DNN_TILING_DEPTHWISE && tiling->method == DNN_MULTIPLY_VECTORS;
}

static void enter(dnn_listing *code, int frame)
{
    dnn_put(code, 4, 10, "push {r4-r11, lr}");
    if (uses_q4_to_q7(code))
        dnn_put(code, 4, 8, "vpush {d8-d15}");
    dnn_put(code, 2, 1, "sub sp, #%d", frame_bytes(frame));
}

static void leave(dnn_listing *code, int frame)
{
    dnn_put(code, 2, 1, "add sp, #%d", frame_bytes(frame));
    if (uses_q4_to_q7(code))
        dnn_put(code, 4, 8, "vpop {d8-d15}");
    dnn_put(code, 4, 10 + DNN_REFILL_CYCLES, "pop {r4-r11, pc}");
}

static void branch(dnn_listing *code, dnn_condition condition, int a, int b, dnn_label label)
{
    const char *test = dnn_thumb_compare(code, condition, a, b);
    bool is_near = label.position < 0 || code->bytes - label.position <= NARROW_BRANCH_REACH;
    dnn_put(code, is_near ? 2 : 4, 1, "b%s %d%c", test, label.number, dnn_label_direction(label));
}

/* No kernel has a literal pool, which unrolled code would put out of reach. */
static void constant(dnn_listing *code, int to, int64_t value)
{
    uint32_t bits = (uint32_t)value;
    uint32_t inverse = ~bits;
    if (bits <= UINT8_MAX) {
        dnn_put(code, bytes_for(to), 1, "movs %s, #%" PRIu32, R(to), bits);
    } else if (bits == (bits & 0xff) * 0x10001) {
        PUT("mov %s, #0x%" PRIx32, R(to), bits);
    } else if (inverse <= UINT8_MAX || inverse == (inverse & 0xff) * 0x10001) {
        PUT("mvn %s, #0x%" PRIx32, R(to), inverse);
    } else {
        PUT("movw %s, #%" PRIu32, R(to), bits & 0xffff);
        if (bits > UINT16_MAX)
            PUT("movt %s, #%" PRIu32, R(to), bits >> 16);
    }
}

/* An instruction adds any 8 adjacent bits, or the lowest 12. */
static void add_to(dnn_listing *code, int to, int from, int64_t amount)
{
    const char *name = amount < 0 ? "sub" : "add";
    for (int64_t left = amount < 0 ? -amount : amount; left > 0; from = to) {
        int shift = left <= REACH ? 0 : dnn_bit_length((uint64_t)left) - 8;
        int part = (int)(left >> shift << shift);
        if (part <= UINT8_MAX && to == from)
            dnn_put(code, bytes_for(to), 1, "%ss %s, #%d", name, R(to), part);
        else
            PUT("%s%s %s, %s, #%d", name, part <= REACH ? "w" : "", R(to), R(from), part);
        left -= part;
    }
}

static void add_constant(dnn_listing *code, int to, int64_t amount)
{
    add_to(code, to, to, amount);
}

/* A load overlaps the one before it, unless it needs that one's result. */
static void load(dnn_listing *code, dnn_type type, int to, int base, int64_t offset)
{
    if (offset > REACH) {
        add_to(code, to, base, offset & ~REACH);
        base = to;
        offset &= REACH;
    }
    bool overlaps = code->just_loaded != DNN_NO_REGISTER && code->just_loaded != base;
    dnn_put(code, dnn_thumb_is_narrow(type, true, to, base, offset) ? 2 : 4, overlaps ? 1 : 2,
            "ldr%s %s, [%s, #%d]", dnn_thumb_suffix(type, true), R(to), R(base), (int)offset);
    code->just_loaded = to;
}

static void store(dnn_listing *code, dnn_type type, int from, int base, int64_t offset)
{
    int64_t near = offset & REACH;
    add_constant(code, base, offset - near);
    dnn_put(code, dnn_thumb_is_narrow(type, false, from, base, near) ? 2 : 4, 1,
            "str%s %s, [%s, #%d]", dnn_thumb_suffix(type, false), R(from), R(base), (int)near);
    add_constant(code, base, near - offset);
}

static void load_nibble(dnn_listing *code, int to, int base, int64_t offset, bool is_high)
{
    load(code, DNN_UINT8, to, base, offset);
    PUT("sbfx %s, %s, #%d, #4", R(to), R(to), is_high ? 4 : 0);
}

static void multiply_add(dnn_listing *code, int sum, int addend, int level, int weight,
                         bool is_last_use)
{
    (void)is_last_use;
    dnn_put(code, 4, code->machine->has_pairs ? 1 : 2, "mla %s, %s, %s, %s", R(sum), R(level),
            R(weight), R(addend));
}

static void shift_right(dnn_listing *code, int sum, int bits)
{
    PUT("asr %s, %s, #%d", R(sum), R(sum), bits);
}

static void keep_larger(dnn_listing *code, int largest, int level)
{
    dnn_put(code, 2, 1, "cmp %s, %s", R(largest), R(level));
    dnn_put(code, 2, 1, "it lt");
    dnn_put(code, 2, 1, "movlt %s, %s", R(largest), R(level));
}

static void begin_finish(dnn_listing *code, dnn_finish_place place)
{
    const dnn_tiled_epilogue *epilogue = &code->conv->epilogue;
    for (int i = 0; i < epilogue->word_count; i++)
        load(code, DNN_INT32, DNN_MULTIPLIER + i, DNN_RECORDS, place.words + INT64_C(4) * i);
    if (epilogue->shift == DNN_SHIFT_PER_CHANNEL)
        load(code, DNN_UINT8, DNN_SHIFT, DNN_RECORDS, place.shift);
    if (epilogue->form == DNN_EPILOGUE_SHIFTS &&
        code->conv->op->epilogue.requant.rounding == DNN_ROUND_EVEN)
        dnn_put(code, 2, 1, "adds r3, r5, #1");
}

static void limit(dnn_listing *code, int sum, int32_t bound, const char *condition)
{
    constant(code, DNN_LEVEL, bound);
    dnn_put(code, 2, 1, "cmp %s, r2", R(sum));
    dnn_put(code, 2, 1, "it %s", condition);
    dnn_put(code, 2, 1, "mov%s %s, r2", condition, R(sum));
}

/* Saturates to the fewest bits that hold the range, and limits what is then left outside. */
static void shift_and_clamp(dnn_listing *code, int sum, int shift)
{
    const dnn_requant *requant = &code->conv->op->epilogue.requant;
    bool is_signed = requant->low < 0;
    int bits = dnn_bit_length((uint64_t)dnn_max(requant->high, is_signed ? -requant->low - 1 : 0));
    char kind = is_signed ? 's' : 'u';
    if (shift > 0)
        PUT("%csat %s, #%d, %s, asr #%d", kind, R(sum), bits + is_signed, R(sum), shift);
    else
        PUT("%csat %s, #%d, %s", kind, R(sum), bits + is_signed, R(sum));
    if (requant->low > (is_signed ? -(1 << bits) : 0))
        limit(code, sum, requant->low, "lt");
    if (requant->high < (1 << bits) - 1)
        limit(code, sum, requant->high, "gt");
}

static void call_finish(dnn_listing *code, int sum)
{
    dnn_put(code, 4, 7, "push {r0-r3, r12, lr}");
    dnn_thumb_move(code, 0, sum);
    dnn_thumb_move(code, 1, DNN_MULTIPLIER);
    dnn_load_slot(code, DNN_LEVEL, 24 + DNN_SLOT_FUNCTION);
    dnn_put(code, 2, 1 + DNN_REFILL_CYCLES, "blx r2");
    dnn_store_slot(code, 0, 8);
    dnn_put(code, 4, 7, "pop {r0-r3, r12, lr}");
}

/* A shift leaves the last bit that it drops in the carry. */
static void round_twice(dnn_listing *code, int sum)
{
    dnn_thumb_add(code, sum, sum);
    if (code->machine->has_pairs) {
        PUT("smmulr %s, %s, r3", R(sum), R(sum));
    } else {
        dnn_put(code, 4, M3_LONG_MULTIPLY_CYCLES, "smull r2, %s, %s, r3", R(sum), R(sum));
        PUT("add %s, %s, r2, lsr #31", R(sum), R(sum));
    }
    PUT("add %s, %s, %s, asr #31", R(sum), R(sum), R(sum));
    dnn_put(code, bytes_for(sum), 1, "asrs %s, %s, r5", R(sum), R(sum));
    int32_t zero = code->conv->op->epilogue.requant.zero_point;
    bool is_small = zero >= -UINT8_MAX && zero <= UINT8_MAX;
    if (is_small && zero < 0)
        PUT("sbc %s, %s, #%d", R(sum), R(sum), ~zero);
    else
        PUT("adc %s, %s, #%d", R(sum), R(sum), is_small ? zero : 0);
    add_constant(code, sum, is_small ? 0 : zero);
}

static void scale_linearly(dnn_listing *code, int sum)
{
    if (code->machine->has_pairs) {
        PUT("smmla %s, %s, r3, r4", R(sum), R(sum));
        return;
    }
    dnn_put(code, 4, M3_LONG_MULTIPLY_CYCLES, "smull r2, %s, %s, r3", R(sum), R(sum));
    dnn_thumb_add(code, sum, DNN_ADDEND);
}

static int finish(dnn_listing *code, int sum, dnn_finish_place place)
{
    (void)place;
    const dnn_tiled_epilogue *epilogue = &code->conv->epilogue;
    if (epilogue->form == DNN_EPILOGUE_CALL) {
        call_finish(code, sum);
        return DNN_LEVEL;
    }
    if (epilogue->form == DNN_EPILOGUE_TWICE) {
        round_twice(code, sum);
    } else if (epilogue->form == DNN_EPILOGUE_LINEAR) {
        scale_linearly(code, sum);
    } else if (code->conv->op->epilogue.requant.rounding == DNN_ROUND_EVEN) {
        PUT("asrs r2, %s, r3", R(sum));
        PUT("adc %s, %s, #0", R(sum), R(sum));
    }
    if (epilogue->shift == DNN_SHIFT_PER_CHANNEL && epilogue->form != DNN_EPILOGUE_TWICE)
        dnn_put(code, bytes_for(sum), 1, "asrs %s, %s, r5", R(sum), R(sum));
    shift_and_clamp(code, sum, epilogue->shift);
    return sum;
}

#define THUMB2(pairs, vectors)                                                                \
    {                                                                                         \
        .names = dnn_thumb_names, .register_count = DNN_THUMB_REGISTERS,                      \
        .free_registers = DNN_THUMB_REGISTERS, .first_sum = DNN_SHIFT + 1, .output = 7,       \
        .reach = REACH, .has_pairs = (pairs), .has_vectors = (vectors),                       \
        .prologue = DNN_THUMB_PROLOGUE, .enter = enter, .leave = leave, .branch = branch,     \
        .constant = constant, .add_constant = add_constant, .move = dnn_thumb_move,           \
        .add = dnn_thumb_add, .subtract = dnn_thumb_subtract, .load = load, .store = store,   \
        .load_nibble = load_nibble, .multiply_add = multiply_add, .shift_right = shift_right, \
        .keep_larger = keep_larger, .begin_finish = begin_finish, .finish = finish            \
    }

const dnn_machine dnn_thumb2 = THUMB2(false, false);
const dnn_machine dnn_thumb2_dsp = THUMB2(true, false);
const dnn_machine dnn_thumb2_helium = THUMB2(true, true);
