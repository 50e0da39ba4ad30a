/* The weights of direct float convolution. A block is its bias, its slopes, then its weights by
 * pass, tap and input channel. */
#ifndef DNN_CPU_F32_CONV_H
#define DNN_CPU_F32_CONV_H

#include "backends/cpu/f32/tile.h"

/* A deep layer takes its input channels in several passes, whose weights fit the cache. */
int DNN_PER_ISA(dnn_conv_pass_channels)(const dnn_op *op);

/* The tile's fold that suits the layer. */
int DNN_PER_ISA(dnn_conv_fold)(const dnn_op *op);

dnn_blocking DNN_PER_ISA(dnn_conv_blocking)(const dnn_op *op);
bool DNN_PER_ISA(dnn_conv_pack)(const dnn_op *op, int block, void *packed, void *staging,
                                dnn_error *error);

#endif
