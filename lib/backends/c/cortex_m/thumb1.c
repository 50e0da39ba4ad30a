/* The Cortex-M0, with its timing. Only r0 to r7 can do arithmetic, but the others can be added to,
 * so they hold the sums. r6 takes products, and r7 offsets that no instruction reaches. */
#include "backends/c/cortex_m/thumb.h"

enum { PRODUCT = 6, OFFSET = 7, BRANCH_REACH = 250, JUMP_REACH = 2040 };

/* An instruction that takes one cycle. */
#define PUT(...) dnn_put(code, 2, 1, __VA_ARGS__)

/* With the nine registers that are pushed, this keeps the stack aligned to 8. */
static int frame_bytes(int frame)
{
    return (int)dnn_round_up((size_t)frame + 4, 8) - 4;
}

static void enter(dnn_listing *code, int frame)
{
    dnn_put(code, 2, 6, "push {r4-r7, lr}");
    for (int i = 0; i < 4; i++)
        dnn_thumb_move(code, 4 + i, 8 + i);
    dnn_put(code, 2, 5, "push {r4-r7}");
    PUT("sub sp, #%d", frame_bytes(frame));
}

static void leave(dnn_listing *code, int frame)
{
    PUT("add sp, #%d", frame_bytes(frame));
    dnn_put(code, 2, 5, "pop {r4-r7}");
    for (int i = 0; i < 4; i++)
        dnn_thumb_move(code, 8 + i, 4 + i);
    dnn_put(code, 2, 6 + DNN_REFILL_CYCLES, "pop {r4-r7, pc}");
}

/* Only BL reaches far. No loop that is so long keeps anything in lr from one turn to the next. */
static void branch(dnn_listing *code, dnn_condition condition, int a, int b, dnn_label label)
{
    const char *test = dnn_thumb_compare(code, condition, a, b);
    int64_t distance = label.position < 0 ? JUMP_REACH : code->bytes - label.position;
    if (condition == DNN_ALWAYS || distance <= BRANCH_REACH) {
        PUT("b%s %d%c", test, label.number, dnn_label_direction(label));
        return;
    }
    dnn_put(code, 2, label.position < 0 ? 2 : 1, "b%s 1f",
            condition == DNN_IF_NOT_BELOW ? "lo" : "eq");
    if (distance <= JUMP_REACH)
        PUT("b %d%c", label.number, dnn_label_direction(label));
    else
        dnn_put(code, 4, 2, "bl %db", label.number);
    dnn_put(code, 0, 0, "1:");
}

/* A byte at a time. No kernel has a literal pool, which unrolled code would put out of reach. */
static void constant(dnn_listing *code, int to, int64_t value)
{
    int64_t magnitude = value < 0 ? -value : value;
    int shift = dnn_max(dnn_bit_length((uint64_t)magnitude) - 8, 0);
    PUT("movs %s, #%d", R(to), (int)(magnitude >> shift));
    while (shift > 0) {
        int64_t rest = magnitude & ((INT64_C(1) << shift) - 1);
        int next = dnn_max(dnn_bit_length((uint64_t)rest) - 8, 0);
        PUT("lsls %s, %s, #%d", R(to), R(to), shift - next);
        if (rest > 0)
            PUT("adds %s, #%d", R(to), (int)(rest >> next));
        shift = next;
    }
    if (value < 0)
        PUT("negs %s, %s", R(to), R(to));
}

static void add_constant(dnn_listing *code, int to, int64_t amount)
{
    const char *name = amount < 0 ? "subs" : "adds";
    int64_t magnitude = amount < 0 ? -amount : amount;
    if (magnitude > INT64_C(2) * UINT8_MAX) {
        constant(code, OFFSET, magnitude);
        code->far_offset = magnitude;
        PUT("%s %s, %s, r7", name, R(to), R(to));
        return;
    }
    for (; magnitude > 0; magnitude -= UINT8_MAX)
        PUT("%s %s, #%d", name, R(to), dnn_min((int)magnitude, UINT8_MAX));
}

static void seek(dnn_listing *code, int64_t offset)
{
    int64_t step = offset - code->far_offset;
    if (code->far_offset >= 0 && step >= -UINT8_MAX && step <= UINT8_MAX)
        add_constant(code, OFFSET, step);
    else
        constant(code, OFFSET, offset);
    code->far_offset = offset;
}

static void transfer(dnn_listing *code, bool is_load, dnn_type type, int data, int base,
                     int64_t offset)
{
    const char *name = is_load ? "ldr" : "str";
    const char *suffix = dnn_thumb_suffix(type, is_load);
    if (dnn_thumb_is_narrow(type, is_load, data, base, offset)) {
        dnn_put(code, 2, 2, "%s%s %s, [%s, #%d]", name, suffix, R(data), R(base), (int)offset);
        return;
    }
    seek(code, offset);
    dnn_put(code, 2, 2, "%s%s %s, [%s, r7]", name, suffix, R(data), R(base));
}

static void load(dnn_listing *code, dnn_type type, int to, int base, int64_t offset)
{
    transfer(code, true, type, to < DNN_LOW_REGISTERS ? to : PRODUCT, base, offset);
    if (to >= DNN_LOW_REGISTERS)
        dnn_thumb_move(code, to, PRODUCT);
}

static void store(dnn_listing *code, dnn_type type, int from, int base, int64_t offset)
{
    if (from >= DNN_LOW_REGISTERS)
        dnn_thumb_move(code, PRODUCT, from);
    transfer(code, false, type, from < DNN_LOW_REGISTERS ? from : PRODUCT, base, offset);
}

static void load_nibble(dnn_listing *code, int to, int base, int64_t offset, bool is_high)
{
    load(code, DNN_UINT8, to, base, offset);
    PUT("lsls %s, %s, #%d", R(to), R(to), is_high ? 24 : 28);
    PUT("asrs %s, %s, #28", R(to), R(to));
}

static void multiply_add(dnn_listing *code, int sum, int addend, int level, int weight,
                         bool is_last_use)
{
    int product = is_last_use ? level : PRODUCT;
    if (!is_last_use)
        dnn_thumb_move(code, product, level);
    PUT("muls %s, %s, %s", R(product), R(weight), R(product));
    if (sum != addend)
        dnn_thumb_move(code, sum, addend);
    dnn_thumb_add(code, sum, product);
}

static void shift_right(dnn_listing *code, int sum, int bits)
{
    dnn_thumb_move(code, PRODUCT, sum);
    PUT("asrs r6, r6, #%d", bits);
    dnn_thumb_move(code, sum, PRODUCT);
}

/* The branch is mostly taken. */
static void keep_larger(dnn_listing *code, int largest, int level)
{
    PUT("cmp %s, %s", R(largest), R(level));
    dnn_put(code, 2, 1.75, "bge 1f");
    dnn_thumb_move(code, largest, level);
    dnn_put(code, 0, 0, "1:");
}

/* A multiplier is cut into signed halves in r3 and r4, and r5 has the addend or else the shift. */
static void begin_finish(dnn_listing *code, dnn_finish_place place)
{
    dnn_epilogue_form form = code->conv->epilogue.form;
    if (form != DNN_EPILOGUE_SHIFTS)
        load(code, DNN_INT32, DNN_MULTIPLIER, DNN_RECORDS, place.words);
    if (form == DNN_EPILOGUE_LINEAR)
        load(code, DNN_INT32, 5, DNN_RECORDS, place.words + 4);
    else if (form != DNN_EPILOGUE_CALL)
        load(code, DNN_UINT8, DNN_SHIFT, DNN_RECORDS, place.shift);
    if (form == DNN_EPILOGUE_LINEAR || form == DNN_EPILOGUE_TWICE) {
        PUT("sxth r4, r3");
        PUT("subs r3, r3, r4");
        PUT("lsrs r3, r3, #16");
    }
}

/* The high word of r2 times the multiplier. With signed halves, and r2 below 2^30, the three lower
 * products add up without a carry. */
static void multiply_high(dnn_listing *code, bool is_rounded)
{
    static const char *const lower_products[] = {
        "sxth r6, r2",     "subs r2, r2, r6",  "asrs r2, r2, #16", "movs r7, r6",
        "muls r7, r4, r7", "asrs r7, r7, #16", "muls r6, r3, r6",  "adds r7, r7, r6",
        "movs r6, r2",     "muls r6, r4, r6",  "adds r7, r7, r6",
    };
    for (int i = 0; i < DNN_COUNT(lower_products); i++)
        PUT("%s", lower_products[i]);
    if (is_rounded) {
        PUT("asrs r7, r7, #15");
        PUT("adds r7, #1");
    }
    PUT("asrs r7, r7, #%d", is_rounded ? 1 : 16);
    PUT("muls r2, r3, r2");
    PUT("adds r2, r2, r7");
    code->far_offset = -1;
}

static void limit(dnn_listing *code, int32_t bound, const char *condition)
{
    constant(code, PRODUCT, bound);
    PUT("cmp r2, r6");
    dnn_put(code, 2, 2, "b%s 1f", condition);
    PUT("movs r2, r6");
    dnn_put(code, 0, 0, "1:");
}

/* Outside the range of the type, the sign chooses between the highest level and its inverse. The
 * cycles are those of a level within the range, which are about the same. */
static void clamp(dnn_listing *code)
{
    const dnn_requant *requant = &code->conv->op->epilogue.requant;
    dnn_type type = code->conv->op->outputs[0]->type;
    if (requant->low > dnn_type_min(type) || requant->high < dnn_type_max(type)) {
        limit(code, requant->low, "ge");
        limit(code, requant->high, "le");
        return;
    }
    PUT("%cxt%c r6, r2", requant->low < 0 ? 's' : 'u', dnn_type_size(type) == 1 ? 'b' : 'h');
    PUT("cmp r6, r2");
    dnn_put(code, 2, 1 + DNN_REFILL_CYCLES, "beq 1f");
    double cycles = code->cycles;
    PUT("asrs r2, r2, #31");
    constant(code, PRODUCT, requant->high);
    PUT("eors r2, r6");
    dnn_put(code, 0, 0, "1:");
    code->cycles = cycles;
}

static void call_finish(dnn_listing *code)
{
    PUT("mov r6, r12");
    PUT("mov r7, lr");
    dnn_put(code, 2, 5, "push {r0-r3}");
    PUT("movs r0, r2");
    PUT("movs r1, r3");
    dnn_load_slot(code, DNN_LEVEL, 16 + DNN_SLOT_FUNCTION);
    dnn_put(code, 2, 1 + DNN_REFILL_CYCLES, "blx r2");
    dnn_store_slot(code, 0, 8);
    dnn_put(code, 2, 5, "pop {r0-r3}");
    PUT("mov r12, r6");
    PUT("mov lr, r7");
    code->far_offset = -1;
}

/* A shift leaves the last bit that it drops in the carry, which MOVS keeps. */
static void add_carry_of(dnn_listing *code, int shifted)
{
    PUT("asrs %s, r5", R(shifted));
    if (shifted == PRODUCT)
        PUT("asrs r6, r6, #1");
    PUT("movs r6, #0");
    PUT("adcs r2, r6");
}

static void scale_linearly(dnn_listing *code, dnn_finish_place place)
{
    int shift = code->conv->epilogue.shift;
    multiply_high(code, false);
    PUT("adds r2, r2, r5");
    if (shift == DNN_SHIFT_PER_CHANNEL) {
        load(code, DNN_UINT8, PRODUCT, DNN_RECORDS, place.shift);
        PUT("asrs r2, r6");
    } else if (shift > 0) {
        PUT("asrs r2, r2, #%d", shift);
    }
}

static int finish(dnn_listing *code, int sum, dnn_finish_place place)
{
    const dnn_requant *requant = &code->conv->op->epilogue.requant;
    dnn_epilogue_form form = code->conv->epilogue.form;
    dnn_thumb_move(code, DNN_LEVEL, sum);
    if (form == DNN_EPILOGUE_CALL) {
        call_finish(code);
        return DNN_LEVEL;
    }
    if (form == DNN_EPILOGUE_LINEAR) {
        scale_linearly(code, place);
    } else if (form == DNN_EPILOGUE_TWICE) {
        PUT("adds r2, r2, r2");
        multiply_high(code, true);
        PUT("asrs r6, r2, #31");
        PUT("adds r2, r2, r6");
        add_carry_of(code, DNN_LEVEL);
        add_constant(code, DNN_LEVEL, requant->zero_point);
    } else {
        if (requant->rounding == DNN_ROUND_EVEN) {
            dnn_thumb_move(code, PRODUCT, DNN_LEVEL);
            add_carry_of(code, PRODUCT);
        }
        PUT("asrs r2, r5");
    }
    clamp(code);
    return DNN_LEVEL;
}

const dnn_machine dnn_thumb1 = {
    .names = dnn_thumb_names,
    .register_count = DNN_THUMB_REGISTERS,
    .free_registers = PRODUCT,
    .first_sum = DNN_LOW_REGISTERS,
    .output = DNN_SOURCE,
    .reach = 31,
    .scales_offsets = true,
    .prefers_unsigned = true,
    .prologue = DNN_THUMB_PROLOGUE,
    .enter = enter,
    .leave = leave,
    .branch = branch,
    .constant = constant,
    .add_constant = add_constant,
    .move = dnn_thumb_move,
    .add = dnn_thumb_add,
    .subtract = dnn_thumb_subtract,
    .load = load,
    .store = store,
    .load_nibble = load_nibble,
    .multiply_add = multiply_add,
    .shift_right = shift_right,
    .keep_larger = keep_larger,
    .begin_finish = begin_finish,
    .finish = finish,
};
