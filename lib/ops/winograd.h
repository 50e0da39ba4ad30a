/* When a float convolution goes by Winograd's method, and the memory that it then needs. A patch
 * of 6 by 6 inputs gives a square of outputs, 4 wide for a 3 by 3 window and 2 wide for 5 by 5,
 * with 36 multiplications per pair of channels. The transformed weights are up to 4 times larger.
 */
#ifndef DNN_OPS_WINOGRAD_H
#define DNN_OPS_WINOGRAD_H

#include "ops/conv.h"

enum {
    DNN_WINOGRAD_SIDE = 6,
    DNN_WINOGRAD_POINTS = DNN_WINOGRAD_SIDE * DNN_WINOGRAD_SIDE,
    DNN_WINOGRAD_BLOCK_CHANNELS = 64, /* at most */
};

/* The side of the square of outputs, or 0 where the direct method is as good. */
int dnn_winograd_size(const dnn_op *op);

/* Results do not depend on how an operation's rows are split at multiples of this. */
static inline int dnn_winograd_band_multiple(const dnn_op *op)
{
    return op->family == &dnn_conv_family ? dnn_max(op->conv.winograd_size, 1) : 1;
}

/* The scratch holds a chunk of patches: for each point their inputs, then for each point one block
 * of their products, then a pixel of zeros. Counts are in floats, padded to cache lines. */
typedef struct dnn_winograd_layout {
    int patches;
    size_t patch_inputs;
    size_t point_inputs, point_products;
    size_t total;
} dnn_winograd_layout;

dnn_winograd_layout dnn_winograd_layout_of(const dnn_op *op);

#endif
