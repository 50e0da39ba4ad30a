#include "cpu/kernels.h"
#include "cpu/tuned/tuned.h"

const dnn_kernel *const DNN_PER_ISA(dnn_kernels)[] = {
    &DNN_PER_ISA(dnn_depthwise_integer),
    &DNN_PER_ISA(dnn_conv_integer),
    &DNN_PER_ISA(dnn_pool_integer),
    &DNN_PER_ISA(dnn_arithmetic_integer),
    NULL,
};
