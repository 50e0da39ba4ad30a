#include "backends/c/assembly/listing.h"

#include <stdarg.h>

enum { FIRST_LABEL = 2 }; /* a machine's instructions may use the label 1 among themselves */

static void put_line(dnn_listing *code, const char *indent, const char *line)
{
    for (const char *at = line; *at; at++)
        code->hash = (code->hash ^ (uint8_t)*at) * UINT64_C(0x100000001b3);
    if (code->file)
        fprintf(code->file, "%s%s\n", indent, line);
}

void dnn_put(dnn_listing *code, int bytes, double cycles, const char *format, ...)
{
    code->bytes += bytes;
    code->cycles += cycles * code->times;
    code->just_loaded = DNN_NO_REGISTER;
    if (!code->file && !code->is_hashed)
        return;
    char line[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    put_line(code, bytes > 0 ? "    " : "", line);
}

dnn_label dnn_new_label(dnn_listing *code)
{
    return (dnn_label){FIRST_LABEL + code->label_count++, -1};
}

void dnn_place_label(dnn_listing *code, dnn_label *label)
{
    label->position = code->bytes;
    code->far_offset = -1;
    dnn_put(code, 0, 0, "%d:", label->number);
}

void dnn_count_taken(dnn_listing *code, double share)
{
    code->cycles += share * code->times * DNN_REFILL_CYCLES;
}

void dnn_load_slot(dnn_listing *code, int to, int slot)
{
    code->machine->load(code, DNN_INT32, to, DNN_STACK, slot);
}

void dnn_store_slot(dnn_listing *code, int from, int slot)
{
    code->machine->store(code, DNN_INT32, from, DNN_STACK, slot);
}

void dnn_add_to_slot(dnn_listing *code, int slot, int64_t amount)
{
    if (amount == 0)
        return;
    dnn_load_slot(code, DNN_LEVEL, slot);
    code->machine->add_constant(code, DNN_LEVEL, amount);
    dnn_store_slot(code, DNN_LEVEL, slot);
}

void dnn_set_lag(dnn_listing *code, dnn_cursor *cursor, int64_t lag)
{
    if (cursor->lag != lag)
        code->machine->add_constant(code, cursor->base, cursor->lag - lag);
    cursor->lag = lag;
}

int64_t dnn_reach(dnn_listing *code, dnn_cursor *cursor, dnn_type type, int64_t offset)
{
    int64_t size = (int64_t)dnn_type_size(type);
    int64_t reach = code->machine->reach * (code->machine->scales_offsets ? size : 1);
    int64_t place = cursor->lag + offset;
    if (place < 0 || (place > reach && offset <= reach))
        dnn_set_lag(code, cursor, 0);
    if (code->machine->scales_offsets && (cursor->lag + offset) % size != 0)
        dnn_set_lag(code, cursor, -offset);
    return cursor->lag + offset;
}

void dnn_read(dnn_listing *code, dnn_type type, int to, dnn_cursor *cursor, int64_t offset)
{
    code->machine->load(code, type, to, cursor->base, dnn_reach(code, cursor, type, offset));
}

void dnn_write(dnn_listing *code, dnn_type type, int from, dnn_cursor *cursor, int64_t offset)
{
    code->machine->store(code, type, from, cursor->base, dnn_reach(code, cursor, type, offset));
}

static int slot_of(const dnn_loop *loop)
{
    return loop->counter - DNN_IN_SLOT(0);
}

static void open_loop(dnn_listing *code, dnn_loop *loop)
{
    bool is_in_slot = slot_of(loop) >= 0;
    code->machine->constant(code, is_in_slot ? DNN_LEVEL : loop->counter, loop->turns);
    if (is_in_slot)
        dnn_store_slot(code, DNN_LEVEL, slot_of(loop));
    for (int i = 0; i < DNN_COUNT(loop->cursors) && loop->cursors[i]; i++)
        loop->lags[i] = loop->cursors[i]->lag;
    loop->start = dnn_new_label(code);
    dnn_place_label(code, &loop->start);
    code->times *= (double)loop->turns;
}

static void close_loop(dnn_listing *code, dnn_loop *loop)
{
    bool is_in_slot = slot_of(loop) >= 0;
    int counter = is_in_slot ? DNN_LEVEL : loop->counter;
    for (int i = 0; i < DNN_COUNT(loop->cursors) && loop->cursors[i]; i++)
        dnn_set_lag(code, loop->cursors[i], loop->lags[i]);
    if (is_in_slot)
        dnn_load_slot(code, counter, slot_of(loop));
    code->machine->add_constant(code, counter, -1);
    if (is_in_slot)
        dnn_store_slot(code, counter, slot_of(loop));
    code->machine->branch(code, DNN_IF_COUNT_REMAINS, counter, DNN_NO_REGISTER, loop->start);
    dnn_count_taken(code, 1 - 1 / (double)loop->turns);
    code->times /= (double)loop->turns;
}

bool dnn_next_part(dnn_listing *code, dnn_loop *loop)
{
    if (loop->turns > 1)
        close_loop(code, loop);
    if (loop->left == 0)
        return false;
    loop->count = loop->left < loop->unroll ? (int)loop->left : loop->unroll;
    loop->turns = loop->left / loop->count;
    loop->left %= loop->count;
    if (loop->turns > 1)
        open_loop(code, loop);
    return true;
}
