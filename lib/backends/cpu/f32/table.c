#include "backends/cpu/f32/floats.h"
#include "backends/cpu/kernels.h"

_Alignas(vfloat) const float DNN_PER_ISA(dnn_zeros)[ZEROS] = {0};

const dnn_kernel *const DNN_PER_ISA(dnn_float_kernels)[] = {
    &DNN_PER_ISA(dnn_conv_bf16),
    &DNN_PER_ISA(dnn_winograd_float),
    &DNN_PER_ISA(dnn_winograd_rows_float), /* the first that accepts an operation runs it */
    &DNN_PER_ISA(dnn_depthwise_float),
    &DNN_PER_ISA(dnn_dense_float),
    &DNN_PER_ISA(dnn_conv_float),
    &DNN_PER_ISA(dnn_pool_float),
    &DNN_PER_ISA(dnn_accumulate_float),
    &DNN_PER_ISA(dnn_unpool_float),
    &DNN_PER_ISA(dnn_arithmetic_float),
    &DNN_PER_ISA(dnn_unary_float),
    &DNN_PER_ISA(dnn_lrn_float),
    &DNN_PER_ISA(dnn_softmax_float),
    &DNN_PER_ISA(dnn_interpolate_float),
    &DNN_PER_ISA(dnn_gather_any),
    &DNN_PER_ISA(dnn_copy_any),
    &DNN_PER_ISA(dnn_transpose_any),
    &DNN_PER_ISA(dnn_matmul_float),
    &DNN_PER_ISA(dnn_compare_words),
    &DNN_PER_ISA(dnn_mask_to_float),
    &DNN_PER_ISA(dnn_where_float),
    &DNN_PER_ISA(dnn_layer_norm_float),
    NULL,
};
