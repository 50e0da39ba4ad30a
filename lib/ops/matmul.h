/* The product of two tensors, neither of them packed in advance. It has the parameters of a
 * convolution: each pair of matrices is one group with a 1x1 window, and a larger window makes it a
 * convolution with computed filters. */
#ifndef DNN_OPS_MATMUL_H
#define DNN_OPS_MATMUL_H

#include "ops/conv.h"

enum {
    DNN_MATMUL_LEFT,
    /* A pixel per row of the window, column of it and input channel of a group, in that order, and
     * a channel per output channel. If it is flipped, which needs a 1x1 window: a pixel per output
     * channel of a group, and a channel per input channel. The pixels may be cut into any rows.
     * A batch, which needs that window too, has several such right sides one after another. Each
     * serves an equal run of the output's rows. */
    DNN_MATMUL_RIGHT,
    DNN_MATMUL_INPUTS,
};

extern const dnn_family dnn_matmul_family;

static inline int dnn_matmul_batch(const dnn_op *op)
{
    return dnn_max(dnn_conv_of(op)->batch, 1);
}

/* The output's rows that share a right side. */
static inline int dnn_matmul_run_rows(const dnn_op *op)
{
    return op->outputs[0]->rows / dnn_matmul_batch(op);
}

/* The first pixel of the right side for the output's row `y`. */
static inline int dnn_right_start(const dnn_op *op, int y)
{
    const dnn_tensor *right = op->inputs[DNN_MATMUL_RIGHT];
    return y / dnn_matmul_run_rows(op) * (right->rows * right->width / dnn_matmul_batch(op));
}

/* The first of the rows from `y` to `end` that has another right side than `y`, or `end`. */
static inline int dnn_matmul_run_end(const dnn_op *op, int y, int end)
{
    return dnn_min(end, (y / dnn_matmul_run_rows(op) + 1) * dnn_matmul_run_rows(op));
}

/* `index` counts the pixels of all the rows. */
static inline const void *dnn_right_pixel(const dnn_op *op, const dnn_call *call, int index)
{
    int width = op->inputs[DNN_MATMUL_RIGHT]->width;
    return dnn_pixel(&call->inputs[DNN_MATMUL_RIGHT], index / width, index % width);
}

#endif
