/* Casts, comparisons, arithmetic and reductions in any type, on numbers that are not levels. */
#ifndef DNN_OPS_TYPED_H
#define DNN_OPS_TYPED_H

#include "program/kernel.h"
#include "tensor/typed.h"

extern const dnn_family dnn_function_family, dnn_reduce_family, dnn_running_sum_family;

/* The second input is a binary function's. An input whose rows, width or channels number 1 is
 * repeated along that axis. */
static inline dnn_function *dnn_function_of(const dnn_op *op)
{
    return op->parameters;
}

/* Reduces the channels of each pixel to one. */
typedef struct dnn_reducing {
    dnn_reduction reduction;
    bool finds_position; /* of the extreme, as int64 */
    bool takes_last;     /* of equal extremes */
} dnn_reducing;

static inline dnn_reducing *dnn_reducing_of(const dnn_op *op)
{
    return op->parameters;
}

/* Along the channels. */
static inline dnn_running_sum *dnn_running_sum_of(const dnn_op *op)
{
    return op->parameters;
}

#endif
