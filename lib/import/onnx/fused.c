/* The operators that ONNX Runtime's optimizer fuses, and the Gemm of any rank. */
#include <string.h>

#include "base/text.h"
#include "import/onnx/spell.h"
#include "import/settle.h"

enum { ANY_RANK_OPSET = 29 };

/* A step with those of the node's attributes that do not concern its activation. */
static dnn_value *layer_of(dnn_builder *builder, const dnn_node *node, const char *kind)
{
    dnn_value *result = dnn_onnx_step(builder, node, kind, node->inputs[0], node->inputs[1]);
    if (dnn_node_input(node, 2))
        dnn_build_input(builder, dnn_onnx_producer(result), node->inputs[2]);
    for (int i = 0; i < node->attribute_count; i++) {
        if (strncmp(node->attributes[i].name, "activation", strlen("activation")) != 0)
            dnn_build_attribute(builder, dnn_onnx_producer(result), node->attributes[i]);
    }
    return result;
}

/* How many parameters an activation of FusedConv has; -1 if it is none. */
static int parameter_count(const char *activation)
{
    if (dnn_text_lists("Clip HardSigmoid", activation))
        return 2;
    if (dnn_text_lists("LeakyRelu", activation))
        return 1;
    return !*activation || dnn_text_lists("HardSwish Relu Sigmoid Tanh", activation) ? 0 : -1;
}

static void spell_conv(dnn_builder *builder, dnn_node *node)
{
    const char *activation = dnn_node_string(node, "activation", "");
    const dnn_attribute *given = dnn_node_attribute(node, "activation_params");
    int count = given && given->kind == DNN_ATTRIBUTE_FLOATS ? (int)given->count : 0;
    if (parameter_count(activation) != count)
        return;
    dnn_value *result = layer_of(builder, node, "Conv");
    if (dnn_node_input(node, 3))
        result = dnn_onnx_step(builder, node, "Add", result, node->inputs[3]);
    if (count == 2 && strcmp(activation, "Clip") == 0) {
        result = dnn_onnx_clip(builder, node, result, given->floats[0], given->floats[1]);
    } else if (*activation) {
        result = dnn_onnx_step(builder, node, activation, result, NULL);
        for (int i = 0; i < count; i++)
            dnn_build_float(builder, dnn_onnx_producer(result), i == 0 ? "alpha" : "beta",
                            given->floats[i]);
    }
    dnn_onnx_become(builder, node, result);
}

static void spell_gemm(dnn_builder *builder, dnn_node *node)
{
    static const char *const parameters[] = {"activation_alpha", "activation_beta",
                                             "activation_gamma"};
    const char *activation = dnn_node_string(node, "activation", "");
    if (!dnn_text_lists(
            "Elu HardSigmoid LeakyRelu Relu Selu Sigmoid Softplus Softsign Tanh ThresholdedRelu",
            activation))
        return;
    dnn_value *result =
        dnn_onnx_step(builder, node, activation, layer_of(builder, node, "Gemm"), NULL);
    for (int i = 0; i < DNN_COUNT(parameters); i++) {
        if (dnn_node_attribute(node, parameters[i]))
            dnn_build_float(builder, dnn_onnx_producer(result), strchr(parameters[i], '_') + 1,
                            dnn_node_float(node, parameters[i], 0));
    }
    dnn_onnx_become(builder, node, result);
}

static dnn_value *plus(dnn_builder *builder, const dnn_node *node, dnn_value *value, int input)
{
    dnn_value *term = dnn_node_input(node, input);
    return term ? dnn_onnx_step(builder, node, "Add", value, term) : value;
}

static void spell_gelu(dnn_builder *builder, dnn_node *node)
{
    dnn_value *result =
        dnn_onnx_step(builder, node, "Gelu", plus(builder, node, node->inputs[0], 1), NULL);
    if (dnn_node_is(node, "com.microsoft/FastGelu"))
        dnn_build_string(builder, dnn_onnx_producer(result), "approximate", "tanh");
    dnn_onnx_become(builder, node, result);
}

static void spell_quick_gelu(dnn_builder *builder, dnn_node *node)
{
    float alpha = dnn_node_float(node, "alpha", 1.702F);
    dnn_value *gate = node->inputs[0];
    if (alpha != 1)
        gate = dnn_onnx_step_by(builder, node, "Mul", gate, alpha);
    gate = dnn_onnx_step(builder, node, "Sigmoid", gate, NULL);
    dnn_onnx_become(builder, node, dnn_onnx_step(builder, node, "Mul", node->inputs[0], gate));
}

enum { INPUT, SKIP, GAMMA, BETA, BIAS, SKIP_NORM_INPUTS };
enum { NORMALIZED, MEAN, INVERSE_DEVIATION, SUM, SKIP_NORM_OUTPUTS };

static bool is_used(const dnn_value *value)
{
    return value->reader_count > 0 || value->is_output;
}

static void spell_skip_norm(dnn_builder *builder, dnn_node *node)
{
    bool gives_sum = node->output_count == SKIP_NORM_OUTPUTS;
    if (gives_sum && (is_used(node->outputs[MEAN]) || is_used(node->outputs[INVERSE_DEVIATION])))
        return;
    dnn_value *sum = plus(builder, node, plus(builder, node, node->inputs[INPUT], SKIP), BIAS);
    dnn_value *result =
        dnn_onnx_step(builder, node, "LayerNormalization", sum, node->inputs[GAMMA]);
    if (dnn_node_input(node, BETA))
        dnn_build_input(builder, dnn_onnx_producer(result), node->inputs[BETA]);
    dnn_build_float(builder, dnn_onnx_producer(result), "epsilon",
                    dnn_node_float(node, "epsilon", 1e-12F));
    dnn_onnx_replace_output(node, NORMALIZED, result);
    if (gives_sum)
        dnn_onnx_replace_output(node, SUM, dnn_onnx_step(builder, node, "Identity", sum, NULL));
}

const dnn_spelling dnn_fused_spellings[] = {
    {"com.microsoft/BiasGelu com.microsoft/FastGelu", 1, 2, 1, spell_gelu},
    {"com.microsoft/FusedConv", 2, 4, 1, spell_conv},
    {"com.microsoft/FusedGemm", 2, 3, 1, spell_gemm},
    {"com.microsoft/QuickGelu", 1, 1, 1, spell_quick_gelu},
    {"com.microsoft/SkipLayerNormalization", 3, SKIP_NORM_INPUTS, 1, spell_skip_norm},
    {"com.microsoft/SkipLayerNormalization", 3, SKIP_NORM_INPUTS, SKIP_NORM_OUTPUTS,
     spell_skip_norm},
    {0},
};

bool dnn_onnx_needs_ranks(const dnn_node *node, int opset)
{
    return dnn_node_is(node, "com.microsoft/FusedMatMul") ||
           (opset >= ANY_RANK_OPSET && dnn_node_is(node, "Gemm"));
}

/* Moves the first axis to just before the last if asked, and then swaps the last two if asked. */
static dnn_value *factor(dnn_builder *builder, const dnn_node *node, int input)
{
    dnn_value *value = node->inputs[input];
    int rank = value->shape.rank;
    bool swaps = dnn_node_int(node, input ? "transB" : "transA", 0) != 0;
    bool rotates = dnn_node_int(node, input ? "transBatchB" : "transBatchA", 0) != 0;
    if (rank < 2 || (!swaps && !rotates))
        return value;
    int64_t order[DNN_MAX_RANK];
    for (int axis = 0; axis < rank - 2; axis++)
        order[axis] = rotates ? axis + 1 : axis;
    order[swaps ? rank - 1 : rank - 2] = rotates ? 0 : rank - 2;
    order[swaps ? rank - 2 : rank - 1] = rank - 1;
    value = dnn_onnx_step(builder, node, "Transpose", value, NULL);
    dnn_build_ints(builder, dnn_onnx_producer(value), "perm", order, rank);
    return value;
}

static dnn_value *times(dnn_builder *builder, const dnn_node *node, dnn_value *value,
                        const char *attribute)
{
    float number = dnn_node_float(node, attribute, 1);
    return number == 1 ? value : dnn_onnx_step_by(builder, node, "Mul", value, number);
}

void dnn_onnx_spell_product(dnn_builder *builder, dnn_node *node)
{
    bool is_gemm = dnn_node_is(node, "Gemm");
    if (!dnn_node_input(node, 0) || !dnn_node_input(node, 1) || node->output_count != 1 ||
        node->input_count > (is_gemm ? 3 : 2))
        return;
    int left_rank = node->inputs[0]->shape.rank;
    int right_rank = node->inputs[1]->shape.rank;
    if (is_gemm && dnn_node_float(node, "beta", 1) == 0)
        node->input_count = 2;
    if (left_rank == DNN_UNKNOWN_RANK || right_rank == DNN_UNKNOWN_RANK ||
        (is_gemm && (left_rank == 2 || right_rank != 2)))
        return;
    dnn_value *left = factor(builder, node, 0);
    dnn_value *result = dnn_onnx_step(builder, node, "MatMul", left, factor(builder, node, 1));
    result = times(builder, node, result, "alpha");
    if (dnn_node_input(node, 2))
        result = dnn_onnx_step(builder, node, "Add", result,
                               times(builder, node, node->inputs[2], "beta"));
    dnn_onnx_become(builder, node, result);
}
