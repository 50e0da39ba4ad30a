/* Softmax and its logarithm from levels to levels, for any formats. The work has about 30 bits, so
 * the epilogue's is the one rounding that shows. TFLite's coarser one is in integer_softmax.h. */
#ifndef DNN_OPS_LEVEL_SOFTMAX_H
#define DNN_OPS_LEVEL_SOFTMAX_H

#include "program/kernel.h"

/* The epilogue gets shares in units of 2^-DNN_SHARE_OF_ONE_BITS, or their logarithms in units of
 * the input's step / 2^DNN_LOG_STEP_BITS. */
enum { DNN_SHARE_OF_ONE_BITS = 30, DNN_LOG_STEP_BITS = 14 };

enum { DNN_LOG2_BITS = 24, DNN_BYTE_VALUES = 256 };

/* A level's distance is how far it lies below the largest of its pixel. */
typedef struct dnn_level_softmax {
    /* As shares of one, exp(-step * distance) for each value of the distance's low byte and then,
     * for 16-bit inputs, of its high byte. */
    const int32_t *powers;
    bool is_log;
    dnn_factor log_factor; /* from a binary logarithm with DNN_LOG2_BITS to the epilogue's units */
} dnn_level_softmax;

extern const dnn_family dnn_level_softmax_family;

static inline dnn_level_softmax *dnn_level_softmax_of(const dnn_op *op)
{
    return op->parameters;
}

/* For inputs with that step. */
const int32_t *dnn_new_powers(double step, dnn_heap *heap, dnn_error *error);

static inline size_t dnn_power_count(const dnn_op *op)
{
    return DNN_BYTE_VALUES * dnn_type_size(op->inputs[0]->type);
}

/* What turns a power into its share of `total`: their product, over 2^31. */
static inline int64_t dnn_inverse_total(int64_t total)
{
    const int64_t one = 1 << DNN_SHARE_OF_ONE_BITS; /* the largest level's power */
    return (one << 31) / (total > one ? total : one);
}

#endif
