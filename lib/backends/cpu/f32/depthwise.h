/* The weights of depthwise float convolution. A block is one vector of output channels: the bias,
 * the slopes, then the weights of each tap. */
#ifndef DNN_CPU_F32_DEPTHWISE_H
#define DNN_CPU_F32_DEPTHWISE_H

#include "backends/cpu/f32/floats.h"

enum { HEADER_VECTORS = 2 };

static inline size_t depthwise_block_bytes(const dnn_op *op)
{
    return dnn_round_up((HEADER_VECTORS + dnn_conv_taps(op)) * sizeof(vfloat), DNN_CACHE_LINE);
}

/* For a layer in which each output needs only the same element of the input. */
void DNN_PER_ISA(dnn_scale_channels)(const dnn_op *op, const dnn_call *call);

#endif
