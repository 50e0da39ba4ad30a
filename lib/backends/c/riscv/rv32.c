/* RV32IM. Its cores differ too much for a timing table, so an instruction counts as a cycle. Sizes
 * are those with the C extension. t6 takes products, and whatever does not fit an instruction. */
#include <inttypes.h>

#include "backends/c/assembly/listing.h"

enum {
    LOW = 6, /* while finishing, the range of levels is in this register and the next */
    HIGH,
    OUTPUT,
    CALLER_SAVED = 14,
    REGISTERS = 26,
    SPARE = REGISTERS,
    REACH = 2047,
    BRANCH_REACH = 3000, /* with room for code that is not compressed */
    STACK_ALIGNMENT = 16,
};

/* Compressed instructions can name the first six, and s0 and s1. */
static const char *const NAMES[] = {"a0", "a1", "a2", "a3", "a4", "a5", "a6",  "a7",  "t0",
                                    "t1", "t2", "t3", "t4", "t5", "s0", "s1",  "s2",  "s3",
                                    "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t6"};

#define R(number) dnn_register_name(code, number)
#define PUT(is_compressed, ...) dnn_put(code, (is_compressed) ? 2 : 4, 1, __VA_ARGS__)

static bool is_short(int number)
{
    return (number >= 0 && number < LOW) || number == CALLER_SAVED || number == CALLER_SAVED + 1;
}

static bool fits(int64_t value, int bits)
{
    return value >= -(INT64_C(1) << (bits - 1)) && value < INT64_C(1) << (bits - 1);
}

static void constant(dnn_listing *code, int to, int64_t value)
{
    int64_t low = (value & 0x7ff) - (value & 0x800);
    if (value == low) {
        PUT(fits(low, 6), "li %s, %d", R(to), (int)low);
        return;
    }
    PUT(fits((value - low) >> 12, 6), "lui %s, %d", R(to), (int)((value - low) >> 12 & 0xfffff));
    if (low != 0)
        PUT(fits(low, 6), "addi %s, %s, %d", R(to), R(to), (int)low);
}

static void move(dnn_listing *code, int to, int from)
{
    PUT(true, "mv %s, %s", R(to), R(from));
}

static void add(dnn_listing *code, int to, int other)
{
    PUT(true, "add %s, %s, %s", R(to), R(to), R(other));
}

static void subtract(dnn_listing *code, int to, int a, int b)
{
    PUT(to == a && is_short(to) && is_short(b), "sub %s, %s, %s", R(to), R(a), R(b));
}

static void add_constant(dnn_listing *code, int to, int64_t amount)
{
    if (!fits(amount, 12)) {
        constant(code, SPARE, amount);
        add(code, to, SPARE);
    } else if (amount != 0) {
        PUT(fits(amount, 6) || to == DNN_STACK, "addi %s, %s, %d", R(to), R(to), (int)amount);
    }
}

static void transfer(dnn_listing *code, const char *name, int data, int base, int64_t offset)
{
    if (offset > REACH) {
        int64_t near = (offset & 0x7ff) - (offset & 0x800);
        constant(code, SPARE, offset - near);
        add(code, SPARE, base);
        base = SPARE;
        offset = near;
    }
    bool is_near =
        base == DNN_STACK ? offset < 256 : is_short(data) && is_short(base) && offset < 128;
    PUT(name[1] == 'w' && offset % 4 == 0 && is_near, "%s %s, %d(%s)", name, R(data), (int)offset,
        R(base));
}

static void load(dnn_listing *code, dnn_type type, int to, int base, int64_t offset)
{
    static const char *const names[] = {[DNN_INT8] = "lb",
                                        [DNN_UINT8] = "lbu",
                                        [DNN_INT16] = "lh",
                                        [DNN_UINT16] = "lhu",
                                        [DNN_INT32] = "lw"};
    transfer(code, names[type], to, base, offset);
}

static void store(dnn_listing *code, dnn_type type, int from, int base, int64_t offset)
{
    static const char *const names[] = {[1] = "sb", [2] = "sh", [4] = "sw"};
    transfer(code, names[dnn_type_size(type)], from, base, offset);
}

static void load_nibble(dnn_listing *code, int to, int base, int64_t offset, bool is_high)
{
    load(code, DNN_INT8, to, base, offset);
    if (!is_high)
        PUT(true, "slli %s, %s, 28", R(to), R(to));
    PUT(is_short(to), "srai %s, %s, %d", R(to), R(to), is_high ? 4 : 28);
}

/* The frame is followed by the saved registers and the return address. */
static int frame_bytes(int frame)
{
    return (int)dnn_round_up((size_t)frame + (size_t)4 * (REGISTERS - CALLER_SAVED + 1),
                             STACK_ALIGNMENT);
}

static void transfer_saved(dnn_listing *code, const char *name, int frame)
{
    for (int number = CALLER_SAVED; number < REGISTERS; number++, frame += 4)
        transfer(code, name, number, DNN_STACK, frame);
    if (code->conv->epilogue.form == DNN_EPILOGUE_CALL)
        PUT(true, "%s ra, %d(sp)", name, frame);
}

static void enter(dnn_listing *code, int frame)
{
    add_constant(code, DNN_STACK, -frame_bytes(frame));
    transfer_saved(code, "sw", frame);
}

static void leave(dnn_listing *code, int frame)
{
    transfer_saved(code, "lw", frame);
    add_constant(code, DNN_STACK, frame_bytes(frame));
    PUT(true, "ret");
}

static void branch(dnn_listing *code, dnn_condition condition, int a, int b, dnn_label label)
{
    const char *other = b == DNN_NO_REGISTER ? "zero" : R(b);
    bool is_far = label.position >= 0 && 2 * (code->bytes - label.position) > BRANCH_REACH;
    if (condition == DNN_ALWAYS) {
        PUT(true, "j %d%c", label.number, dnn_label_direction(label));
    } else if (is_far) { /* only loops go back, and none on DNN_IF_NOT_BELOW */
        PUT(false, "beq %s, %s, 1f", R(a), other);
        PUT(false, "j %db", label.number);
        dnn_put(code, 0, 0, "1:");
    } else {
        PUT(false, "%s %s, %s, %d%c", condition == DNN_IF_NOT_BELOW ? "bgeu" : "bne", R(a), other,
            label.number, dnn_label_direction(label));
    }
}

static void multiply_add(dnn_listing *code, int sum, int addend, int level, int weight,
                         bool is_last_use)
{
    (void)is_last_use;
    PUT(false, "mul t6, %s, %s", R(level), R(weight));
    PUT(sum == addend, "add %s, %s, t6", R(sum), R(addend));
}

static void shift_right(dnn_listing *code, int sum, int bits)
{
    PUT(is_short(sum), "srai %s, %s, %d", R(sum), R(sum), bits);
}

static void keep_larger(dnn_listing *code, int largest, int level)
{
    PUT(false, "bge %s, %s, 1f", R(largest), R(level));
    dnn_put(code, 2, 0.5, "mv %s, %s", R(largest), R(level));
    dnn_put(code, 0, 0, "1:");
}

static void begin_finish(dnn_listing *code, dnn_finish_place place)
{
    const dnn_tiled_epilogue *epilogue = &code->conv->epilogue;
    for (int i = 0; i < epilogue->word_count; i++)
        load(code, DNN_INT32, DNN_MULTIPLIER + i, DNN_RECORDS, place.words + INT64_C(4) * i);
    if (epilogue->shift == DNN_SHIFT_PER_CHANNEL)
        load(code, DNN_UINT8, DNN_SHIFT, DNN_RECORDS, place.shift);
    if (epilogue->form == DNN_EPILOGUE_TWICE)
        add_constant(code, DNN_SHIFT, -1);
    if (epilogue->form != DNN_EPILOGUE_CALL) {
        constant(code, LOW, code->conv->op->epilogue.requant.low);
        constant(code, HIGH, code->conv->op->epilogue.requant.high);
    }
}

/* A call may destroy the pointers, the channel's number, and sums. */
static void transfer_live(dnn_listing *code, const char *name)
{
    int offset = 0;
    for (int number = 0; number < CALLER_SAVED; number++) {
        if (number <= DNN_SOURCE || number == DNN_MULTIPLIER || number >= OUTPUT) {
            transfer(code, name, number, DNN_STACK, offset);
            offset += 4;
        }
    }
}

static void call_finish(dnn_listing *code, int sum)
{
    enum { LIVE_BYTES = 48 };
    dnn_load_slot(code, DNN_LEVEL, DNN_SLOT_FUNCTION);
    add_constant(code, DNN_STACK, -LIVE_BYTES);
    transfer_live(code, "sw");
    move(code, 0, sum);
    move(code, 1, DNN_MULTIPLIER);
    PUT(true, "jalr a2");
    move(code, DNN_LEVEL, 0);
    transfer_live(code, "lw");
    add_constant(code, DNN_STACK, LIVE_BYTES);
}

/* The shift is one short, so that halves can be rounded up after it. */
static void round_twice(dnn_listing *code, int sum)
{
    PUT(true, "slli %s, %s, 1", R(sum), R(sum));
    PUT(false, "mul t6, %s, a3", R(sum));
    PUT(false, "mulh a2, %s, a3", R(sum));
    PUT(false, "srli t6, t6, 31");
    add(code, DNN_LEVEL, SPARE);
    PUT(false, "srai t6, a2, 31");
    add(code, DNN_LEVEL, SPARE);
    PUT(false, "sra a2, a2, a5");
    add_constant(code, DNN_LEVEL, 1 + INT64_C(2) * code->conv->op->epilogue.requant.zero_point);
    PUT(true, "srai a2, a2, 1");
}

static void scale(dnn_listing *code, int sum)
{
    const dnn_tiled_epilogue *epilogue = &code->conv->epilogue;
    if (epilogue->form == DNN_EPILOGUE_LINEAR) {
        PUT(false, "mulh a2, %s, a3", R(sum));
        add(code, DNN_LEVEL, DNN_ADDEND);
        sum = DNN_LEVEL;
    } else if (code->conv->op->epilogue.requant.rounding == DNN_ROUND_EVEN) {
        PUT(false, "sra a2, %s, a5", R(sum));
        PUT(true, "andi a2, a2, 1");
        add(code, sum, DNN_LEVEL);
    }
    if (epilogue->shift == DNN_SHIFT_PER_CHANNEL)
        PUT(false, "sra a2, %s, a5", R(sum));
    else if (epilogue->shift > 0)
        PUT(true, "srai a2, a2, %d", epilogue->shift);
}

static void limit(dnn_listing *code, const char *test, int bound)
{
    PUT(false, "%s a2, %s, 1f", test, R(bound));
    dnn_put(code, 2, 0, "mv a2, %s", R(bound));
    dnn_put(code, 0, 0, "1:");
}

static int finish(dnn_listing *code, int sum, dnn_finish_place place)
{
    (void)place;
    dnn_epilogue_form form = code->conv->epilogue.form;
    if (form == DNN_EPILOGUE_CALL) {
        call_finish(code, sum);
        return DNN_LEVEL;
    }
    if (form == DNN_EPILOGUE_TWICE)
        round_twice(code, sum);
    else
        scale(code, sum);
    limit(code, "bge", LOW);
    limit(code, "ble", HIGH);
    return DNN_LEVEL;
}

const dnn_machine dnn_rv32 = {
    .names = NAMES,
    .register_count = REGISTERS,
    .free_registers = REGISTERS,
    .first_sum = OUTPUT,
    .output = OUTPUT,
    .reach = REACH,
    .prologue = "    .option norelax\n",
    .enter = enter,
    .leave = leave,
    .branch = branch,
    .constant = constant,
    .add_constant = add_constant,
    .move = move,
    .add = add,
    .subtract = subtract,
    .load = load,
    .store = store,
    .load_nibble = load_nibble,
    .multiply_add = multiply_add,
    .shift_right = shift_right,
    .keep_larger = keep_larger,
    .begin_finish = begin_finish,
    .finish = finish,
};
