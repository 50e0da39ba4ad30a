/* What the kernel for bfloat16 shares with the packing of its weights. */
#ifndef DNN_CPU_F32_CONV_BF16_H
#define DNN_CPU_F32_CONV_BF16_H

#include "backends/cpu/f32/tile.h"
#include "backends/cpu/simd/bf16.h"

/* The input channels go in passes. A block is its weights by pass, tap, pair of input channels and
 * vector. An odd last channel is paired with zero. */
enum { PASS_CHANNELS = 64 };

dnn_blocking DNN_PER_ISA(dnn_bf16_blocking)(const dnn_op *op);
bool DNN_PER_ISA(dnn_bf16_pack)(const dnn_op *op, int block, void *packed, void *staging,
                                dnn_error *error);

#endif
