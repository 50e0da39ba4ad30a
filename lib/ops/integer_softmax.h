/* TFLite's softmax in integers. */
#ifndef DNN_OPS_INTEGER_SOFTMAX_H
#define DNN_OPS_INTEGER_SOFTMAX_H

#include "program/kernel.h"

/* A level's distance is how far it lies below the largest of its pixel. */
enum { DNN_SOFTMAX_POWERS = 256, DNN_CURVE_POINTS = 513, DNN_CURVE_STEP_BITS = 7 };
typedef struct dnn_integer_softmax {
    const int32_t *powers; /* 8-bit inputs: the exponential of each distance, in units of 2^-31 */
    /* 16-bit inputs: from a negated distance to the first curve's argument, and two curves. */
    dnn_factor factor;
    const int16_t *exponential, *reciprocal;
} dnn_integer_softmax;

extern const dnn_family dnn_integer_softmax_family;

static inline dnn_integer_softmax *dnn_integer_softmax_of(const dnn_op *op)
{
    return op->parameters;
}

/* No sum of this many powers overflows. */
enum { DNN_MAX_SOFTMAX_CHANNELS = 1 << 24 };

/* For inputs of `type`, whose step is `scale`, that are multiplied by `beta` first. */
bool dnn_integer_softmax_prepare(dnn_integer_softmax *softmax, dnn_type type, float scale,
                                 float beta, dnn_heap *heap, dnn_error *error);

/* The powers of 8-bit inputs are summed with this many of their low bits rounded away. */
enum { DNN_SOFTMAX_SUM_SHIFT = 12 };

/* What turns a power into steps of the output: it is multiplied by `inverse` / 2^31 and then
 * divided by 2^`shift`, both rounded half up. */
typedef struct dnn_softmax_divisor {
    int32_t inverse;
    int shift;
} dnn_softmax_divisor;

dnn_softmax_divisor dnn_softmax_divisor_of(uint64_t total, dnn_type output_type);

/* The same for the powers of 16-bit inputs, rounded half up. */
dnn_factor dnn_wide_softmax_factor(const dnn_integer_softmax *softmax, int64_t total);

#endif
