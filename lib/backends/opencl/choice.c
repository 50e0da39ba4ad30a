#include "backends/opencl/choice.h"

#include "ops/elementwise.h"
#include "ops/integer_lstm.h"
#include "ops/integer_softmax.h"
#include "ops/interpolate.h"
#include "ops/level_norm.h"
#include "ops/level_recurrent.h"
#include "ops/level_softmax.h"
#include "ops/matmul.h"
#include "ops/move.h"
#include "ops/normalize.h"
#include "ops/pool.h"
#include "program/port.h"

static bool has_function(const dnn_op *op)
{
    return dnn_unary_of(op)->kind != DNN_UNARY_NONE;
}

static bool is_power(const dnn_op *op)
{
    return dnn_arithmetic_of(op)->function == DNN_BINARY_POW;
}

static bool has_float_weights(const dnn_op *op)
{
    return !dnn_recurs_dynamically(op);
}

static const struct {
    const dnn_family *family;
    const char *name;
    bool (*accepts)(const dnn_op *op); /* optional */
} KERNELS[] = {
    {&dnn_arithmetic_family, "function", is_power},
    {&dnn_arithmetic_family, "arithmetic"},
    {&dnn_conv_family, "depthwise", dnn_conv_is_depthwise},
    {&dnn_conv_family, "conv"},
    {&dnn_convert_family, "arithmetic"},
    {&dnn_copy_family, "move"},
    {&dnn_float_blend_family, "interpolate"},
    {&dnn_gather_family, "move"},
    {&dnn_integer_lstm_family, "integer_lstm"},
    {&dnn_integer_softmax_family, "integer_softmax"},
    {&dnn_interpolate_family, "interpolate"},
    {&dnn_layer_norm_family, "layer_norm"},
    {&dnn_level_length_family, "level_norm"},
    {&dnn_level_norm_family, "level_norm"},
    {&dnn_level_recurrent_family, "level_recurrent"},
    {&dnn_level_softmax_family, "level_softmax"},
    {&dnn_lookup_family, "move"},
    {&dnn_lrn_family, "lrn"},
    {&dnn_matmul_family, "matmul"},
    {&dnn_pool_family, "pool"},
    {&dnn_recurrent_family, "recurrent", has_float_weights},
    {&dnn_softmax_family, "softmax"},
    {&dnn_transpose_family, "move"},
    {&dnn_unary_family, "function", has_function},
    {&dnn_unary_family, "arithmetic"},
    {&dnn_unpool_family, "unpool"},
};

const char *dnn_cl_kernel_name(const dnn_op *op)
{
    for (int i = 0; i < DNN_COUNT(KERNELS); i++) {
        if (KERNELS[i].family == op->family && (!KERNELS[i].accepts || KERNELS[i].accepts(op)))
            return KERNELS[i].name;
    }
    return NULL;
}

/* Kernels keep their working memory on the chip; only loads and stores need the host's. */
dnn_kernel_choice dnn_opencl_choose_kernel(dnn_op *op, const dnn_plan_options *options)
{
    (void)options;
    if (dnn_op_is_port(op))
        return (dnn_kernel_choice){
            .name = "port", .scratch_bytes = dnn_port_scratch_bytes(op), .band_multiple = 1};
    const char *name = dnn_cl_kernel_name(op);
    return (dnn_kernel_choice){.name = name ? name : "host", .band_multiple = 1};
}
