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
    if (function->kind == DNN_UNARY_SHRINK) {
        function->alpha = dnn_node_float(node, "lambd", function->alpha);
        function->beta = dnn_node_float(node, "bias", function->beta);
    } else if (function->kind == DNN_UNARY_IS_INF) {
        function->alpha = (float)dnn_node_int(node, "detect_negative", 1);
        function->beta = (float)dnn_node_int(node, "detect_positive", 1);
    }
    if (strcmp(dnn_node_string(node, "approximate", ""), "tanh") == 0)
        function->kind = DNN_UNARY_GELU_TANH;
    return dnn_node_scalar(node, 1, &function->alpha, error) &&
           dnn_node_scalar(node, 2, &function->beta, error);
}

bool dnn_node_function(const dnn_node *node, dnn_function *function, dnn_error *error)
{
    *function = (dnn_function){.binary = node->op->binary};
    if (dnn_node_int(node, "fmod", 0))
        function->binary = DNN_BINARY_FMOD;
    if (strcmp(dnn_node_string(node, "direction", ""), "RIGHT") == 0)
        function->binary = DNN_BINARY_SHIFT_RIGHT;
    return function->binary || dnn_node_unary(node, &function->unary, error);
}

/* Not as one function, whose limits are float32. */
static const dnn_data *evaluate_clip(const dnn_node *node, int output, dnn_heap *heap,
                                     dnn_error *error)
{
    dnn_type type = node->outputs[output]->type;
    size_t count = node->inputs[0]->constant->count;
    void *elements = dnn_load_operand(node, 0, type, heap, error);
    for (int i = 1; elements && i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        dnn_function function = {.binary = i == 1 ? DNN_BINARY_MAX : DNN_BINARY_MIN};
        const dnn_data *stored = node->inputs[i]->constant;
        dnn_elements limit = {stored->type, dnn_data_load(stored, stored->type, heap, error),
                              .repeats = true};
        if (!limit.first)
            return NULL;
        dnn_apply_function(&function, (dnn_elements){.type = type, .first = elements}, limit, type,
                           elements, count);
    }
    return dnn_data_in_memory(heap, type, count, elements, error);
}

static bool infer_clip(const dnn_node *node, dnn_error *error)
{
    for (int i = 1; i < node->input_count; i++) {
        int64_t count = node->inputs[i] ? dnn_shape_count(&node->inputs[i]->shape) : 1;
        if (!dnn_sizes_agree(count, 1))
            return dnn_fail(error, "the limit '%s' must be one number", node->inputs[i]->name);
    }
    return true;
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

static unsigned clip_traits(const dnn_node *node)
{
    dnn_unary limits;
    dnn_error ignored = {0};
    if (!dnn_node_unary(node, &limits, &ignored))
        return 0;
    return DNN_IS_EPILOGUE | (limits.alpha >= 0 && limits.beta >= 0 ? DNN_NEVER_NEGATIVE : 0);
}

static unsigned product_traits(const dnn_node *node)
{
    return node->inputs[0] == node->inputs[1] ? DNN_NEVER_NEGATIVE : 0;
}

static unsigned prelu_traits(const dnn_node *node)
{
    return node->inputs[1]->constant ? DNN_PASSES_GAINS : 0;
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
        return dnn_fail(error, "blocked quantization is supported for stored weights only");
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

/* A function of one element keeps the samples apart. */
#define UNARY(name_, traits_)                                                             \
    .name = (name_), .min_inputs = 1, .max_inputs = 1, .evaluate = dnn_evaluate_function, \
    .traits = DNN_KEEPS_SAMPLES_APART | (traits_)
#define BINARY(name_, function)                                                      \
    .name = (name_), .min_inputs = 2, .max_inputs = 2, .infer = infer_binary,        \
    .evaluate = dnn_evaluate_function, .mixes_samples = dnn_broadcast_mixes_samples, \
    .binary = (function)

const dnn_operator dnn_elementwise_operators[] = {
    {UNARY("Abs", DNN_NEVER_NEGATIVE), .unary = {DNN_UNARY_ABS}},
    {UNARY("Acos", 0), .unary = {DNN_UNARY_ACOS}},
    {UNARY("Acosh", 0), .unary = {DNN_UNARY_ACOSH}},
    {UNARY("Asin", 0), .unary = {DNN_UNARY_ASIN}},
    {UNARY("Asinh", 0), .unary = {DNN_UNARY_ASINH}},
    {UNARY("Atan", 0), .unary = {DNN_UNARY_ATAN}},
    {UNARY("Atanh", 0), .unary = {DNN_UNARY_ATANH}},
    {UNARY("Ceil", 0), .unary = {DNN_UNARY_CEIL}},
    {UNARY("Celu", 0), .attributes = "alpha:f", .unary = {DNN_UNARY_CELU, .alpha = 1}},
    {UNARY("Cos", 0), .unary = {DNN_UNARY_COS}},
    {UNARY("Cosh", DNN_NEVER_NEGATIVE), .unary = {DNN_UNARY_COSH}},
    {UNARY("Elu", 0), .attributes = "alpha:f", .unary = {DNN_UNARY_ELU, .alpha = 1}},
    {UNARY("Erf", 0), .unary = {DNN_UNARY_ERF}},
    {UNARY("Exp", DNN_NEVER_NEGATIVE), .unary = {DNN_UNARY_EXP}},
    {UNARY("Floor", 0), .unary = {DNN_UNARY_FLOOR}},
    {UNARY("HardSigmoid", DNN_NEVER_NEGATIVE), .attributes = "alpha:f beta:f",
     .unary = {DNN_UNARY_HARD_SIGMOID, .alpha = 0.2F, .beta = 0.5F}},
    {UNARY("HardSwish", 0), .unary = {DNN_UNARY_HARD_SWISH}},
    {UNARY("LeakyRelu", DNN_IS_EPILOGUE | DNN_PASSES_GAINS), .attributes = "alpha:f",
     .unary = {DNN_UNARY_LEAKY_RELU, .alpha = 0.01F}},
    {UNARY("Log", DNN_MAGNIFIES_ERRORS), .unary = {DNN_UNARY_LOG}},
    {UNARY("Mish", 0), .unary = {DNN_UNARY_MISH}},
    {UNARY("Neg", 0), .unary = {DNN_UNARY_NEG}},
    {UNARY("Reciprocal", DNN_KEEPS_SIGN | DNN_MAGNIFIES_ERRORS), .unary = {DNN_UNARY_RECIPROCAL}},
    {UNARY("Relu", DNN_IS_EPILOGUE | DNN_PASSES_GAINS | DNN_NEVER_NEGATIVE),
     .unary = {DNN_UNARY_RELU}},
    {UNARY("Round", 0), .unary = {DNN_UNARY_ROUND}},
    {UNARY("Selu", 0), .attributes = "alpha:f gamma:f",
     .unary = {DNN_UNARY_SELU, .alpha = 1.67326319F, .beta = 1.05070102F}},
    {UNARY("Shrink", 0), .attributes = "bias:f lambd:f",
     .unary = {DNN_UNARY_SHRINK, .alpha = 0.5F}},
    {UNARY("Sigmoid", DNN_NEVER_NEGATIVE), .unary = {DNN_UNARY_SIGMOID}},
    {UNARY("Sign", 0), .unary = {DNN_UNARY_SIGN}},
    {UNARY("Sin", 0), .unary = {DNN_UNARY_SIN}},
    {UNARY("Sinh", 0), .unary = {DNN_UNARY_SINH}},
    {UNARY("Softplus", DNN_NEVER_NEGATIVE), .unary = {DNN_UNARY_SOFTPLUS}},
    {UNARY("Softsign", 0), .unary = {DNN_UNARY_SOFTSIGN}},
    {UNARY("Sqrt", DNN_NEVER_NEGATIVE | DNN_MAGNIFIES_ERRORS), .unary = {DNN_UNARY_SQRT}},
    /* Of opset 24: it is written as two nodes. */
    {UNARY("Swish", 0), .unary = {DNN_UNARY_SWISH, .alpha = 1}},
    {UNARY("Tan", 0), .unary = {DNN_UNARY_TAN}},
    {UNARY("Tanh", 0), .unary = {DNN_UNARY_TANH}},
    {UNARY("ThresholdedRelu", 0), .attributes = "alpha:f",
     .unary = {DNN_UNARY_THRESHOLDED_RELU, .alpha = 1}},
    {UNARY("Gelu", 0), .attributes = "approximate:s", .infer = infer_gelu,
     .unary = {DNN_UNARY_GELU}},
    {
        .name = "Clip",
        .min_inputs = 1,
        .max_inputs = 3,
        .infer = infer_clip,
        .evaluate = evaluate_clip,
        .traits = DNN_HAS_ONE_OPERAND | DNN_KEEPS_SAMPLES_APART,
        .more_traits = clip_traits,
        .unary = {DNN_UNARY_CLIP, .alpha = -INFINITY, .beta = INFINITY},
    },
    {BINARY("Add", DNN_BINARY_ADD), .traits = DNN_KEEPS_SIGN},
    {BINARY("Div", DNN_BINARY_DIV), .traits = DNN_KEEPS_SIGN | DNN_MAGNIFIES_ERRORS},
    {BINARY("Max", DNN_BINARY_MAX), .traits = DNN_KEEPS_SIGN},
    {BINARY("Min", DNN_BINARY_MIN), .traits = DNN_KEEPS_SIGN},
    {BINARY("Mul", DNN_BINARY_MUL), .traits = DNN_KEEPS_SIGN, .more_traits = product_traits},
    {BINARY("PRelu", DNN_BINARY_PRELU), .traits = DNN_IS_EPILOGUE, .more_traits = prelu_traits},
    {BINARY("Pow", DNN_BINARY_POW)},
    {BINARY("Sub", DNN_BINARY_SUB)},
    {
        .name = "Cast",
        .min_inputs = 1,
        .max_inputs = 1,
        .attributes = "to:i saturate:i",
        .infer = infer_cast,
        .evaluate = evaluate_cast,
        .role = DNN_ROLE_CAST,
        .traits = DNN_KEEPS_SAMPLES_APART,
    },
    /* Inference makes it a Cast. */
    {
        .name = "CastLike",
        .min_inputs = 2,
        .max_inputs = 2,
        .attributes = "saturate:i",
        .role = DNN_ROLE_CAST,
    },
    {
        .name = "DequantizeLinear",
        .min_inputs = 2,
        .max_inputs = 3,
        .attributes = "axis:i block_size:i",
        .infer = infer_dequantize,
        .evaluate = evaluate_dequantize,
        .mixes_samples = scales_mix_samples,
        .role = DNN_ROLE_DEQUANTIZE,
    },
    {
        .name = "QuantizeLinear",
        .min_inputs = 2,
        .max_inputs = 3,
        .attributes = "axis:i block_size:i output_dtype:i saturate:i",
        .infer = infer_quantize,
        .evaluate = evaluate_quantize,
        .mixes_samples = scales_mix_samples,
        .role = DNN_ROLE_QUANTIZE,
    },
    {0},
};
