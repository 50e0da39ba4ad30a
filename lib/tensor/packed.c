#include "tensor/packed.h"

#include "base/numbers.h"

enum { CHUNK_BYTES = 2048 };

typedef struct packed_data {
    dnn_data data;
    const dnn_data *base;
    dnn_block_scales blocks;
} packed_data;

static bool read_nibbles(const dnn_data *data, size_t first, size_t count, void *elements,
                         dnn_error *error)
{
    const dnn_data *base = ((const packed_data *)data)->base;
    int sign_bit = data->type == DNN_INT8 ? 8 : 0;
    uint8_t *out = elements;
    size_t end = first + count;
    for (size_t at = first; at < end;) {
        uint8_t bytes[CHUNK_BYTES];
        size_t start = at / 2;
        size_t length = dnn_min_size(CHUNK_BYTES, (end + 1) / 2 - start);
        if (!dnn_data_read(base, start, length, base->type, bytes, error))
            return false;
        for (; at < end && at / 2 < start + length; at++) {
            int nibble = bytes[at / 2 - start] >> (at % 2 * 4) & 15;
            *out++ = (uint8_t)((nibble ^ sign_bit) - sign_bit);
        }
    }
    return true;
}

const dnn_data *dnn_data_nibbles(dnn_heap *heap, const dnn_data *bytes, size_t count,
                                 dnn_error *error)
{
    if (!bytes)
        return NULL;
    if (bytes->count != (count + 1) / 2) {
        dnn_error_set(error, "%zu bytes do not hold %zu integers of 4 bits", bytes->count, count);
        return NULL;
    }
    packed_data packed = {
        .data = {.type = bytes->type, .count = count, .read = read_nibbles},
        .base = bytes,
    };
    return dnn_heap_copy(heap, &packed, 1, sizeof packed, error);
}

bool dnn_data_has_nibbles(const dnn_data *data)
{
    return data && data->read == read_nibbles;
}

const dnn_data *dnn_data_nibble_bytes(const dnn_data *nibbles)
{
    return ((const packed_data *)nibbles)->base;
}

const dnn_data *dnn_data_pack_nibbles(dnn_heap *heap, const int16_t *levels, size_t count,
                                      dnn_error *error)
{
    size_t size = (count + 1) / 2;
    uint8_t *bytes = dnn_heap_alloc(heap, size, 1, error);
    for (size_t i = 0; bytes && levels && i < count; i++)
        bytes[i / 2] |= (uint8_t)((levels[i] & 15) << (i % 2 * 4));
    return dnn_data_nibbles(heap, dnn_data_in_memory(heap, DNN_INT8, size, bytes, error), count,
                            error);
}

static bool read_blocks(const dnn_data *data, size_t first, size_t count, void *elements,
                        dnn_error *error)
{
    const packed_data *packed = (const packed_data *)data;
    const dnn_block_scales *blocks = &packed->blocks;
    if (!dnn_data_read(packed->base, first, count, DNN_FLOAT32, elements, error))
        return false;
    size_t block_count = (blocks->length + blocks->size - 1) / blocks->size;
    float *values = elements;
    for (size_t i = 0; i < count; i++) {
        size_t line = (first + i) / blocks->inner;
        size_t block = line / blocks->length * block_count + line % blocks->length / blocks->size;
        size_t entry = block * blocks->inner + (first + i) % blocks->inner;
        values[i] = (values[i] - blocks->zero_points[entry]) * blocks->scales[entry];
    }
    return true;
}

const dnn_data *dnn_data_block_scaled(dnn_heap *heap, const dnn_data *levels,
                                      dnn_block_scales blocks, dnn_error *error)
{
    if (!levels || !blocks.scales || !blocks.zero_points)
        return NULL;
    packed_data packed = {
        .data = {.type = DNN_FLOAT32, .count = levels->count, .read = read_blocks},
        .base = levels,
        .blocks = blocks,
    };
    return dnn_heap_copy(heap, &packed, 1, sizeof packed, error);
}
