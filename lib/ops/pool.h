#ifndef DNN_OPS_POOL_H
#define DNN_OPS_POOL_H

#include "program/kernel.h"

/* What the sum of the window for output (y, x) is divided by. */
int64_t dnn_pool_divisor(const dnn_op *op, int y, int x);

#endif
