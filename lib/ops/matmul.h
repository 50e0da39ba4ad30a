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
     * channel of a group, and a channel per input channel. The pixels may be cut into any rows. */
    DNN_MATMUL_RIGHT,
    DNN_MATMUL_INPUTS,
};

extern const dnn_family dnn_matmul_family;

/* `index` counts the pixels of all the rows. */
static inline const void *dnn_right_pixel(const dnn_op *op, const dnn_call *call, int index)
{
    int width = op->inputs[DNN_MATMUL_RIGHT]->width;
    return dnn_pixel(&call->inputs[DNN_MATMUL_RIGHT], index / width, index % width);
}

#endif
