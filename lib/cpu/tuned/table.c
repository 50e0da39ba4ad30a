#include "cpu/kernels.h"
#include "cpu/tuned/tuned.h"

const dnn_kernel *const DNN_PER_ISA(dnn_kernels)[] = {
    &DNN_PER_ISA(dnn_depthwise_float),
    &DNN_PER_ISA(dnn_depthwise_integer),
    &DNN_PER_ISA(dnn_conv_float),
    &DNN_PER_ISA(dnn_conv_integer),
    &DNN_PER_ISA(dnn_pool),
    &DNN_PER_ISA(dnn_arithmetic_float),
    &DNN_PER_ISA(dnn_arithmetic_integer),
    NULL,
};
