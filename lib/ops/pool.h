/* Pooling and unpooling, and global pools in two parts. */
#ifndef DNN_OPS_POOL_H
#define DNN_OPS_POOL_H

#include "ops/window.h"
#include "program/kernel.h"

typedef enum dnn_pool_kind {
    DNN_POOL_MAX,
    DNN_POOL_MEAN,
    DNN_POOL_SUM,
    DNN_POOL_ARGMAX, /* uint8 or uint16: the first tap, in row order, that holds the maximum */
} dnn_pool_kind;

typedef struct dnn_pooling {
    dnn_window window;
    dnn_pool_kind kind;
    bool counts_padding;
    bool is_turned; /* its float sums must come out as those of one row would */
} dnn_pooling;

/* Unpooling takes values, and the taps that an argmax pool chose. Accumulating ignores the window.
 */
extern const dnn_family dnn_pool_family, dnn_unpool_family, dnn_accumulate_family;

static inline dnn_pooling *dnn_pooling_of(const dnn_op *op)
{
    return op->parameters;
}

/* What the sum of the window for output (y, x) is divided by. */
int64_t dnn_pool_divisor(const dnn_op *op, int y, int x);

/* Divides accumulated sums. */
typedef struct dnn_mean {
    int64_t count;
} dnn_mean;

extern const dnn_family dnn_mean_family;

static inline dnn_mean *dnn_mean_of(const dnn_op *op)
{
    return op->parameters;
}

#endif
