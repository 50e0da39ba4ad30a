#include "backends/c/cortex_m/thumb.h"

const char *const dnn_thumb_names[] = {"r0", "r1", "r2", "r3",  "r4",  "r5",  "r6",
                                       "r7", "r8", "r9", "r10", "r11", "r12", "lr"};

const char *dnn_thumb_suffix(dnn_type type, bool is_load)
{
    bool extends_sign = is_load && dnn_type_min(type) < 0;
    if (dnn_type_size(type) == 1)
        return extends_sign ? "sb" : "b";
    if (dnn_type_size(type) == 2)
        return extends_sign ? "sh" : "h";
    return "";
}

bool dnn_thumb_is_narrow(dnn_type type, bool is_load, int data, int base, int64_t offset)
{
    int64_t size = (int64_t)dnn_type_size(type);
    if (data >= DNN_LOW_REGISTERS || base >= DNN_LOW_REGISTERS || offset % size != 0)
        return false;
    return offset / size < (base == DNN_STACK ? 256 : 32) &&
           dnn_thumb_suffix(type, is_load)[0] != 's';
}

const char *dnn_thumb_compare(dnn_listing *code, dnn_condition condition, int a, int b)
{
    if (condition == DNN_ALWAYS)
        return "";
    if (condition == DNN_IF_NOT_ZERO)
        dnn_put(code, 2, 1, "cmp %s, #0", R(a));
    else if (condition != DNN_IF_COUNT_REMAINS)
        dnn_put(code, 2, 1, "cmp %s, %s", R(a), R(b));
    return condition == DNN_IF_NOT_BELOW ? "hs" : "ne";
}

void dnn_thumb_move(dnn_listing *code, int to, int from)
{
    dnn_put(code, 2, 1, "mov %s, %s", R(to), R(from));
}

void dnn_thumb_add(dnn_listing *code, int to, int other)
{
    dnn_put(code, 2, 1, "add %s, %s", R(to), R(other));
}

void dnn_thumb_subtract(dnn_listing *code, int to, int a, int b)
{
    dnn_put(code, 2, 1, "subs %s, %s, %s", R(to), R(a), R(b));
}
