/* The product of two tensors, neither of them packed in advance. It has the parameters of a
 * convolution: each pair of matrices is one group with a 1x1 window, and a larger window makes it a
 * convolution with computed filters. */
#ifndef DNN_OPS_MATMUL_H
#define DNN_OPS_MATMUL_H

#include "ops/conv.h"

enum {
    DNN_MATMUL_LEFT,
    /* A row per row of the window; in it a pixel per column of the window and input channel of a
     * group, the column outermost; and a channel per output channel. */
    DNN_MATMUL_RIGHT,
    DNN_MATMUL_INPUTS,
};

extern const dnn_family dnn_matmul_family;

#endif
