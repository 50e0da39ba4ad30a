/* The parameters of TFLite's integer softmax. */
#ifndef DNN_OPS_INTEGER_SOFTMAX_H
#define DNN_OPS_INTEGER_SOFTMAX_H

#include "ops/op.h"

/* No sum of this many powers overflows. */
enum { DNN_MAX_SOFTMAX_CHANNELS = 1 << 24 };

/* For inputs of `type`, whose step is `scale`, that are multiplied by `beta` first. */
bool dnn_integer_softmax_prepare(dnn_integer_softmax *softmax, dnn_type type, float scale,
                                 float beta, dnn_pool *pool, dnn_error *error);

#endif
