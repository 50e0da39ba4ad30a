#include "backends/cpu/int/integers.h"
#include "backends/cpu/kernels.h"

const dnn_kernel *const DNN_PER_VARIANT(dnn_kernels)[] = {
#ifdef BYTE_INPUT
    &DNN_PER_VARIANT(dnn_depthwise_bytes),
#endif
    &DNN_PER_VARIANT(dnn_depthwise_wide),
    &DNN_PER_ISA(dnn_depthwise_integer),
    &DNN_PER_VARIANT(dnn_conv_integer),
    &DNN_PER_VARIANT(dnn_conv_lean),
    &DNN_PER_ISA(dnn_max_pool_integer),
    &DNN_PER_ISA(dnn_mean_pool_integer),
    &DNN_PER_ISA(dnn_accumulate_integer),
    &DNN_PER_ISA(dnn_accumulate_maxima_integer),
    &DNN_PER_ISA(dnn_mean_integer),
    &DNN_PER_ISA(dnn_arithmetic_bytes),
    &DNN_PER_ISA(dnn_arithmetic_integer),
    &DNN_PER_VARIANT(dnn_table_integer),
    &DNN_PER_ISA(dnn_rescale_integer),
    &DNN_PER_VARIANT(dnn_lookup_integer),
    &DNN_PER_ISA(dnn_convert_integer),
    &DNN_PER_ISA(dnn_interpolate_integer),
    &DNN_PER_ISA(dnn_softmax_integer),
    &DNN_PER_ISA(dnn_level_softmax_integer),
    &DNN_PER_ISA(dnn_norm_integer),
    &DNN_PER_ISA(dnn_matmul_integer),
    &DNN_PER_ISA(dnn_matmul_wide),
    &DNN_PER_ISA(dnn_lstm_integer),
    &DNN_PER_VARIANT(dnn_dynamic_product_float),
    &DNN_PER_VARIANT(dnn_recurrent_float),
    &DNN_PER_ISA(dnn_recurrent_integer),
    NULL,
};
