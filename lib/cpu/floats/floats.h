/* The float kernels of one instruction set. */
#ifndef DNN_CPU_FLOATS_FLOATS_H
#define DNN_CPU_FLOATS_FLOATS_H

#include "cpu/tuned/tuned.h"

extern const dnn_kernel DNN_PER_ISA(dnn_conv_float), DNN_PER_ISA(dnn_depthwise_float),
    DNN_PER_ISA(dnn_pool_float), DNN_PER_ISA(dnn_arithmetic_float);

#endif
