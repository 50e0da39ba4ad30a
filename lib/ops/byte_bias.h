/* PipeCNN's bias, from int16 sums to int8: a sum beyond -128..127 saturates and ignores it, and any
 * other gets it, and wraps. */
#ifndef DNN_OPS_BYTE_BIAS_H
#define DNN_OPS_BYTE_BIAS_H

#include "program/op.h"

typedef struct dnn_wrapping_bias {
    const int8_t *biases; /* per channel */
} dnn_wrapping_bias;

extern const dnn_family dnn_byte_bias_family;

static inline dnn_wrapping_bias *dnn_wrapping_bias_of(const dnn_op *op)
{
    return op->parameters;
}

#endif
