/* Arithmetic, activations and changes of type. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "graph/operator.h"

bool dnn_node_unary(const dnn_node *node, dnn_unary *function, dnn_error *error)
{
    *function = node->op->unary;
    function->alpha = dnn_node_float(node, "alpha", function->alpha);
    function->beta = dnn_node_float(node, "beta", dnn_node_float(node, "gamma", function->beta));
    if (strcmp(dnn_node_string(node, "approximate", ""), "tanh") == 0)
        function->kind = DNN_UNARY_GELU_TANH;
    return dnn_node_scalar(node, 1, &function->alpha, error) &&
           dnn_node_scalar(node, 2, &function->beta, error);
}

static const dnn_data *evaluate(const dnn_node *node, int output, dnn_heap *heap, dnn_error *error)
{
    const dnn_value *result = node->outputs[output];
    dnn_unary unary;
    void *elements = dnn_alloc_constant(result, heap, error);
    if (!elements || !dnn_node_unary(node, &unary, error))
        return NULL;
    dnn_heap work = {0};
    const double *numbers = dnn_load_operand(node, 0, DNN_FLOAT64, &work, error);
    size_t count = node->inputs[0]->constant->count;
    bool ok = numbers != NULL;
    for (size_t i = 0; ok && i < count; i++)
        ok = dnn_store_constant(result->type, elements, i, dnn_unary_apply(&unary, numbers[i]),
                                error);
    dnn_heap_release(&work);
    return ok ? dnn_data_in_memory(heap, result->type, count, elements, error) : NULL;
}

static double combine(const dnn_node *node, double a, double b)
{
    return dnn_binary_apply(node->op->binary, a, b);
}

static const dnn_data *evaluate_binary(const dnn_node *node, int output, dnn_heap *heap,
                                       dnn_error *error)
{
    (void)output;
    return dnn_evaluate_pairs(node, combine, heap, error);
}

static bool infer_gelu(const dnn_node *node, dnn_error *error)
{
    const char *form = dnn_node_string(node, "approximate", "none");
    return dnn_text_lists("none tanh", form) ||
           dnn_fail(error, "approximate '%s' is not supported", form);
}

static bool infer_binary(const dnn_node *node, dnn_error *error)
{
    const dnn_value *b = node->inputs[1];
    return (node->op->binary == DNN_BINARY_POW ||
            dnn_expect_same_type(node->inputs[0], b, error)) &&
           dnn_broadcast(&node->outputs[0]->shape, &b->shape, error);
}

static bool binary_mixes_samples(const dnn_node *node)
{
    int rank = node->outputs[0]->shape.rank;
    return dnn_crosses_samples(node->inputs[0], rank) || dnn_crosses_samples(node->inputs[1], rank);
}

static bool infer_cast(const dnn_node *node, dnn_error *error)
{
    int64_t type = dnn_node_int(node, "to", 0);
    if (type < 0 || type > INT8_MAX || !dnn_type_size((dnn_type)type))
        return dnn_fail(error, "a cast to ONNX type %lld is not supported", (long long)type);
    node->outputs[0]->type = (dnn_type)type;
    return true;
}

static const dnn_data *evaluate_cast(const dnn_node *node, int output, dnn_heap *heap,
                                     dnn_error *error)
{
    return dnn_data_converted(heap, node->inputs[0]->constant, node->outputs[output]->type, error);
}

static bool is_per_channel(const dnn_node *node)
{
    return dnn_shape_count(&node->inputs[1]->shape) != 1;
}

static bool check_scales(const dnn_node *node, dnn_error *error)
{
    const dnn_shape *input = &node->inputs[0]->shape;
    const dnn_value *scale = node->inputs[1];
    const dnn_value *zero_point = dnn_node_input(node, 2);
    if (dnn_node_int(node, "block_size", 0) != 0 || scale->shape.rank > 1)
        return dnn_fail(error, "blocked quantization is not supported");
    if (scale->type != DNN_FLOAT32)
        return dnn_fail(error, "scales of type %s are not supported", dnn_type_name(scale->type));
    if (zero_point && dnn_shape_count(&zero_point->shape) != dnn_shape_count(&scale->shape))
        return dnn_fail(error, "the numbers of scales and zero points differ");
    if (!is_per_channel(node))
        return true;
    int axis;
    if (!dnn_resolve_axis(dnn_node_int(node, "axis", 1), input->rank, &axis, error))
        return false;
    return dnn_sizes_agree(input->dims[axis], scale->shape.dims[0]) ||
           dnn_fail(error, "the number of scales does not fit axis %d", axis);
}

static bool infer_quantize(const dnn_node *node, dnn_error *error)
{
    const dnn_value *zero_point = dnn_node_input(node, 2);
    int64_t declared = dnn_node_int(node, "output_dtype", 0);
    dnn_type type = declared > 0 && declared < INT8_MAX ? (dnn_type)declared : DNN_UINT8;
    node->outputs[0]->type = zero_point ? zero_point->type : type;
    if (!dnn_type_is_quantized(node->outputs[0]->type))
        return dnn_fail(error, "only 8- and 16-bit integer results are supported");
    return check_scales(node, error);
}

static bool infer_dequantize(const dnn_node *node, dnn_error *error)
{
    dnn_type type = node->inputs[0]->type;
    if (!dnn_type_is_quantized(type) && type != DNN_INT32)
        return dnn_fail(error, "an input of type %s is not supported", dnn_type_name(type));
    node->outputs[0]->type = DNN_FLOAT32;
    return check_scales(node, error);
}

static bool scales_mix_samples(const dnn_node *node)
{
    return is_per_channel(node) && dnn_node_axis(node, 1) == 0;
}

bool dnn_node_channel_scales(const dnn_node *node, dnn_heap *heap, dnn_channel_scales *channels,
                             dnn_error *error)
{
    const dnn_shape *shape = &node->inputs[0]->shape;
    const dnn_value *scale = node->inputs[1];
    const dnn_value *zero_point = dnn_node_input(node, 2);
    if (!scale->constant || (zero_point && !zero_point->constant))
        return dnn_fail(error, "the scale or zero point '%s' must be a constant",
                        (scale->constant ? zero_point : scale)->name);
    int first_inner = is_per_channel(node) ? dnn_node_axis(node, 1) + 1 : 0;
    *channels = (dnn_channel_scales){
        .run = (size_t)dnn_shape_product(shape, first_inner, shape->rank),
        .count = scale->constant->count,
        .scales = dnn_data_load(scale->constant, DNN_FLOAT64, heap, error),
        .zero_points = zero_point
                           ? dnn_data_load(zero_point->constant, DNN_FLOAT64, heap, error)
                           : dnn_heap_alloc(heap, scale->constant->count, sizeof(double), error),
    };
    return channels->scales && channels->zero_points;
}

static const dnn_data *evaluate_quantize(const dnn_node *node, int output, dnn_heap *heap,
                                         dnn_error *error)
{
    const dnn_value *result = node->outputs[output];
    void *elements = dnn_alloc_constant(result, heap, error);
    dnn_heap work = {0};
    dnn_channel_scales channels;
    const double *reals = elements && dnn_node_channel_scales(node, &work, &channels, error)
                              ? dnn_load_operand(node, 0, DNN_FLOAT64, &work, error)
                              : NULL;
    size_t count = node->inputs[0]->constant->count;
    for (size_t i = 0; reals && i < count; i++) {
        size_t channel = i / channels.run % channels.count;
        double steps = rintf((float)reals[i] / (float)channels.scales[channel]);
        double level =
            fmax(steps + channels.zero_points[channel], (double)dnn_type_min(result->type));
        dnn_element_set_real(result->type, elements, i,
                             fmin(level, (double)dnn_type_max(result->type)));
    }
    bool ok = reals != NULL;
    dnn_heap_release(&work);
    return ok ? dnn_data_in_memory(heap, result->type, count, elements, error) : NULL;
}

static const dnn_data *evaluate_dequantize(const dnn_node *node, int output, dnn_heap *heap,
                                           dnn_error *error)
{
    (void)output;
    dnn_channel_scales channels;
    if (!dnn_node_channel_scales(node, heap, &channels, error))
        return NULL;
    return dnn_data_scaled(heap, node->inputs[0]->constant, channels, error);
}

#define UNARY(name, attributes, ...)                                                  \
    {                                                                                 \
        name, 1, 1, attributes, .evaluate = evaluate, .unary = {.kind = __VA_ARGS__ } \
    }
#define BINARY(name, function)                                                                  \
    {                                                                                           \
        name, 2, 2, NULL, infer_binary, evaluate_binary, .mixes_samples = binary_mixes_samples, \
                                                         .binary = (function)                   \
    }

const dnn_operator dnn_elementwise_operators[] = {
    UNARY("Abs", NULL, DNN_UNARY_ABS),
    UNARY("Ceil", NULL, DNN_UNARY_CEIL),
    UNARY("Celu", "alpha:f", DNN_UNARY_CELU, .alpha = 1),
    UNARY("Cos", NULL, DNN_UNARY_COS),
    UNARY("Elu", "alpha:f", DNN_UNARY_ELU, .alpha = 1),
    UNARY("Erf", NULL, DNN_UNARY_ERF),
    UNARY("Exp", NULL, DNN_UNARY_EXP),
    UNARY("Floor", NULL, DNN_UNARY_FLOOR),
    UNARY("HardSigmoid", "alpha:f beta:f", DNN_UNARY_HARD_SIGMOID, .alpha = 0.2F, .beta = 0.5F),
    UNARY("HardSwish", NULL, DNN_UNARY_HARD_SWISH),
    UNARY("LeakyRelu", "alpha:f", DNN_UNARY_LEAKY_RELU, .alpha = 0.01F),
    UNARY("Log", NULL, DNN_UNARY_LOG),
    UNARY("Mish", NULL, DNN_UNARY_MISH),
    UNARY("Neg", NULL, DNN_UNARY_NEG),
    UNARY("Reciprocal", NULL, DNN_UNARY_RECIPROCAL),
    UNARY("Relu", NULL, DNN_UNARY_RELU),
    UNARY("Round", NULL, DNN_UNARY_ROUND),
    UNARY("Selu", "alpha:f gamma:f", DNN_UNARY_SELU, .alpha = 1.67326319F, .beta = 1.05070102F),
    UNARY("Sigmoid", NULL, DNN_UNARY_SIGMOID),
    UNARY("Sign", NULL, DNN_UNARY_SIGN),
    UNARY("Sin", NULL, DNN_UNARY_SIN),
    UNARY("Softplus", NULL, DNN_UNARY_SOFTPLUS),
    UNARY("Softsign", NULL, DNN_UNARY_SOFTSIGN),
    UNARY("Sqrt", NULL, DNN_UNARY_SQRT),
    UNARY("Swish", NULL, DNN_UNARY_SWISH, .alpha = 1), /* of opset 24: written as two nodes */
    UNARY("Tanh", NULL, DNN_UNARY_TANH),
    UNARY("ThresholdedRelu", "alpha:f", DNN_UNARY_THRESHOLDED_RELU, .alpha = 1),
    {"Gelu", 1, 1, "approximate:s", infer_gelu, evaluate, .unary = {DNN_UNARY_GELU}},
    {"Clip", 1, 3, .evaluate = evaluate, .unary = {DNN_UNARY_CLIP, -INFINITY, INFINITY}},
    BINARY("Add", DNN_BINARY_ADD),
    BINARY("Div", DNN_BINARY_DIV),
    BINARY("Max", DNN_BINARY_MAX),
    BINARY("Min", DNN_BINARY_MIN),
    BINARY("Mul", DNN_BINARY_MUL),
    BINARY("PRelu", DNN_BINARY_PRELU),
    BINARY("Pow", DNN_BINARY_POW),
    BINARY("Sub", DNN_BINARY_SUB),
    {"Cast", 1, 1, "to:i saturate:i", infer_cast, .evaluate = evaluate_cast},
    {"DequantizeLinear", 2, 3, "axis:i block_size:i", infer_dequantize, evaluate_dequantize,
     .mixes_samples = scales_mix_samples},
    {"QuantizeLinear", 2, 3, "axis:i block_size:i output_dtype:i saturate:i", infer_quantize,
     evaluate_quantize, .mixes_samples = scales_mix_samples},
    {0},
};
