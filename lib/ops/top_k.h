/* The largest or smallest channels of each pixel, best first, and their positions as int64. Of
 * equal values the earlier comes first, and NaN counts as the largest. */
#ifndef DNN_OPS_TOP_K_H
#define DNN_OPS_TOP_K_H

#include "program/kernel.h"

enum { DNN_TOP_K_VALUES, DNN_TOP_K_INDICES, DNN_TOP_K_OUTPUTS };

typedef struct dnn_top_k {
    bool takes_largest;
} dnn_top_k;

extern const dnn_family dnn_top_k_family;

static inline dnn_top_k *dnn_top_k_of(const dnn_op *op)
{
    return op->parameters;
}

#endif
