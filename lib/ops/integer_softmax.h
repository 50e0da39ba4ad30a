/* The parameters of TFLite's integer softmax. */
#ifndef DNN_OPS_INTEGER_SOFTMAX_H
#define DNN_OPS_INTEGER_SOFTMAX_H

#include "program/op.h"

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

#endif
