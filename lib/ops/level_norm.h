/* Layer and instance normalization from levels to levels. The deviations of a pixel's channels
 * from their mean are scaled to a vector of length one, with DNN_UNIT_BITS of fraction. Each is
 * multiplied by a gain, shifted right and added to an offset; the epilogue rounds that. */
#ifndef DNN_OPS_LEVEL_NORM_H
#define DNN_OPS_LEVEL_NORM_H

#include "program/kernel.h"

enum {
    DNN_UNIT_BITS = 30,
    DNN_MEAN_BITS = 14, /* the fraction of the mean and the deviations */
    DNN_MOST_SPREAD_BITS = 16,
    DNN_MAX_NORM_CHANNELS = 1 << 22,
};

/* A pixel's spread is the sum of its squared deviations, plus `epsilon`. It is below 2^62. */
typedef struct dnn_level_norm {
    int spread_bits; /* of its fraction; even */
    int64_t epsilon; /* at least 1 */
    /* `count` of each: one per channel, or else one per pixel, repeating over the tensor. */
    const int32_t *gains;
    const int64_t *offsets;
    int count, gain_shift;
    bool is_per_pixel;
} dnn_level_norm;

extern const dnn_family dnn_level_norm_family;

static inline dnn_level_norm *dnn_level_norm_of(const dnn_op *op)
{
    return op->parameters;
}

/* A level's unit deviation is ((level << DNN_MEAN_BITS) - mean) * inverse >> shift. */
typedef struct dnn_moments {
    int64_t mean, inverse;
    int shift;
} dnn_moments;

/* From the sum of a pixel's levels, and that of their squares. */
dnn_moments dnn_moments_of(const dnn_op *op, int64_t sum, int64_t squares);

/* The length of a pixel's levels, less their zero point: the sum of their magnitudes or of their
 * squares, or the root of that with `root_bits` of fraction. The output has one channel. */
typedef struct dnn_level_length {
    bool squares, takes_root;
    int root_bits; /* the sum stays below 2^62 when it is shifted left twice as far */
} dnn_level_length;

extern const dnn_family dnn_level_length_family;

static inline dnn_level_length *dnn_level_length_of(const dnn_op *op)
{
    return op->parameters;
}

#endif
