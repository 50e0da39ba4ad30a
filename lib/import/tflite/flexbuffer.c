#include "import/tflite/flexbuffer.h"

#include <string.h>

enum { NOTHING, SIGNED, UNSIGNED, REAL, MAP = 9, TRUTH = 26 };
enum { MAX_KEYS = 256 };

static void damaged(dnn_flat_vector bytes)
{
    dnn_build_fail(bytes.file->builder, "damaged: its options are no map of numbers");
}

static uint64_t unsigned_at(dnn_flat_vector bytes, int64_t place, uint64_t width)
{
    bool is_width = width == 1 || width == 2 || width == 4 || width == 8;
    if (!is_width || place < 0 || place > bytes.count - (int64_t)width) {
        damaged(bytes);
        return 0;
    }
    uint64_t number = 0;
    for (int i = 0; i < (int)width; i++)
        number |= (uint64_t)dnn_flat_integer_at(bytes, place + i) << (8 * i);
    return number;
}

/* Offsets count backwards from their own place. */
static int64_t follow(dnn_flat_vector bytes, int64_t place, uint64_t width)
{
    uint64_t offset = unsigned_at(bytes, place, width);
    return offset <= (uint64_t)bytes.count ? place - (int64_t)offset : -1;
}

static bool is_key(dnn_flat_vector bytes, int64_t place, const char *key)
{
    for (int64_t i = 0; i <= (int64_t)strlen(key); i++) {
        if (unsigned_at(bytes, place + i, 1) != (uint8_t)key[i])
            return false;
    }
    return true;
}

static double number_of(dnn_flat_vector bytes, uint64_t type, uint64_t bits, int width)
{
    static const dnn_type integers[] = {
        [1] = DNN_INT8, [2] = DNN_INT16, [4] = DNN_INT32, [8] = DNN_INT64};
    if (type == UNSIGNED || type == TRUTH)
        return (double)bits;
    if (type != SIGNED && (type != REAL || width < 4)) {
        damaged(bytes);
        return 0;
    }
    union {
        uint64_t bits;
        double real;
        float single;
    } stored = {.bits = bits};
    if (type == REAL)
        return width == 4 ? stored.single : stored.real;
    return dnn_element_real(integers[width], &stored, 0);
}

/* The file ends with the root, its type and its width. A map's values follow the offset of its
 * keys, their width and their count, and are followed by their types. */
double dnn_flex_number(dnn_flat_vector bytes, const char *key, double fallback)
{
    const dnn_builder *builder = bytes.file->builder;
    uint8_t root_width = (uint8_t)unsigned_at(bytes, bytes.count - 1, 1);
    uint64_t root_type = unsigned_at(bytes, bytes.count - 2, 1);
    int64_t width = 1 << (root_type & 3);
    int64_t values = follow(bytes, bytes.count - 2 - root_width, root_width);
    int64_t keys = follow(bytes, values - 3 * width, (uint64_t)width);
    uint8_t key_width = (uint8_t)unsigned_at(bytes, values - 2 * width, (uint64_t)width);
    uint64_t count = unsigned_at(bytes, values - width, (uint64_t)width);
    if (root_type >> 2 != MAP || count > MAX_KEYS)
        damaged(bytes);
    for (int64_t i = 0; !builder->failed && i < (int64_t)count; i++) {
        if (!is_key(bytes, follow(bytes, keys + i * key_width, key_width), key))
            continue;
        uint64_t type = unsigned_at(bytes, values + (int64_t)count * width + i, 1) >> 2;
        if (type == NOTHING)
            break;
        uint64_t bits = unsigned_at(bytes, values + i * width, (uint64_t)width);
        double number = number_of(bytes, type, bits, (int)width);
        return builder->failed ? fallback : number;
    }
    return fallback;
}
