/* Weights in compact forms, which are unpacked as they are read. These allocate in `heap`, borrow
 * the rest, and pass a NULL on. */
#ifndef DNN_TENSOR_PACKED_H
#define DNN_TENSOR_PACKED_H

#include "tensor/data.h"

/* `count` integers of 4 bits, two to a byte with the lower half first. They have the type of the
 * bytes, int8 or uint8. */
const dnn_data *dnn_data_nibbles(dnn_heap *heap, const dnn_data *bytes, size_t count,
                                 dnn_error *error);

bool dnn_data_has_nibbles(const dnn_data *data);

/* The bytes that such data is unpacked from. */
const dnn_data *dnn_data_nibble_bytes(const dnn_data *nibbles);

/* Such data of its own, from levels of -8 to 7. Zeros if `levels` is NULL. */
const dnn_data *dnn_data_pack_nibbles(dnn_heap *heap, const int16_t *levels, size_t count,
                                      dnn_error *error);

/* An axis of `length`, with `inner` elements after it, is cut into blocks of `size`. The scales
 * have the array's shape, but with one entry per block along that axis. */
typedef struct dnn_block_scales {
    size_t length, inner, size;
    const float *scales;
    const float *zero_points;
} dnn_block_scales;

/* The floats (level - zero point) * scale. */
const dnn_data *dnn_data_block_scaled(dnn_heap *heap, const dnn_data *levels,
                                      dnn_block_scales blocks, dnn_error *error);

#endif
