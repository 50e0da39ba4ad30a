#include "cpu/floats/floats.h"
#include "cpu/kernels.h"

const dnn_kernel *const DNN_PER_ISA(dnn_float_kernels)[] = {
    &DNN_PER_ISA(dnn_depthwise_float),
    &DNN_PER_ISA(dnn_conv_float),
    &DNN_PER_ISA(dnn_pool_float),
    &DNN_PER_ISA(dnn_arithmetic_float),
    NULL,
};
