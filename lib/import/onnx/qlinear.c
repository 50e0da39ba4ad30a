/* The QLinear operators of ONNX and of ONNX Runtime's quantizer. */
#include "import/onnx/spell.h"

/* An operand takes three inputs: its integers, their scale and their zero point. The result's
 * format takes two. */
typedef struct signature {
    const char *kind, *float_kind;
    int first_operand, operands; /* 0 operands: as many as there are */
    int result_format;
    int bias; /* 0 if there is none */
} signature;

static const signature SIGNATURES[] = {
    {"QLinearConv", "Conv", 0, 2, 6, 8},
    {"QLinearMatMul", "MatMul", 0, 2, 6, 0},
    {"com.microsoft/QGemm", "Gemm", 0, 2, 7, 6},
    {"com.microsoft/QLinearAdd", "Add", 0, 2, 6, 0},
    {"com.microsoft/QLinearAveragePool", "AveragePool", 0, 1, 3, 0},
    {"com.microsoft/QLinearConcat", "Concat", 2, 0, 0, 0},
    {"com.microsoft/QLinearGlobalAveragePool", "GlobalAveragePool", 0, 1, 3, 0},
    {"com.microsoft/QLinearLeakyRelu", "LeakyRelu", 0, 1, 3, 0},
    {"com.microsoft/QLinearMul", "Mul", 0, 2, 6, 0},
    {"com.microsoft/QLinearSigmoid", "Sigmoid", 0, 1, 3, 0},
    {"com.microsoft/QLinearSoftmax", "Softmax", 0, 1, 3, 0},
};

const char *dnn_onnx_qlinear_kind(int index)
{
    return index < DNN_COUNT(SIGNATURES) ? SIGNATURES[index].kind : NULL;
}

/* The axis of the weights that has a scale per index, if there are several. */
static int weight_axis(const dnn_node *node)
{
    return dnn_node_is(node, "Conv") || dnn_node_int(node, "transB", 0) ? 0 : -1;
}

/* A bias counts in the units of the products. */
static void add_bias(dnn_builder *builder, dnn_node *node, const dnn_node *old, dnn_value *levels)
{
    dnn_value *scale =
        dnn_onnx_step(builder, node, "Mul", dnn_node_input(old, 1), dnn_node_input(old, 4));
    dnn_value *bias = dnn_onnx_convert(builder, node, "DequantizeLinear", levels, scale, NULL);
    dnn_build_int(builder, dnn_onnx_producer(bias), "axis", -1);
    dnn_build_input(builder, node, bias);
    float alpha = dnn_node_float(node, "alpha", 1);
    if (alpha != 1)
        dnn_build_float(builder, node, "beta", alpha);
}

static void spell(dnn_builder *builder, dnn_node *node, const signature *form)
{
    const dnn_node old = *node;
    dnn_value *scale = dnn_node_input(&old, form->result_format);
    dnn_value *zero_point = dnn_node_input(&old, form->result_format + 1);
    /* Without a zero point the result's type would be the input's, which is not known yet. */
    if (node->output_count != 1 || (scale && !zero_point))
        return;
    dnn_onnx_set_kind(node, form->float_kind);
    node->inputs = NULL;
    node->input_count = 0;
    int end = form->operands ? 3 * form->operands : old.input_count;
    for (int i = form->first_operand; i < end; i += 3) {
        dnn_value *real =
            dnn_onnx_convert(builder, node, "DequantizeLinear", dnn_node_input(&old, i),
                             dnn_node_input(&old, i + 1), dnn_node_input(&old, i + 2));
        if (form->operands == 2)
            dnn_build_int(builder, dnn_onnx_producer(real), "axis", i ? weight_axis(node) : -2);
        dnn_build_input(builder, node, real);
    }
    dnn_value *bias = form->bias ? dnn_node_input(&old, form->bias) : NULL;
    if (bias)
        add_bias(builder, node, &old, bias);
    if (dnn_node_int(node, "channels_last", 0) == 0)
        dnn_node_drop_attribute(node, "channels_last");
    dnn_node *quantize = scale ? dnn_onnx_follow(builder, node, 0, "QuantizeLinear") : NULL;
    if (quantize) {
        dnn_build_input(builder, quantize, scale);
        dnn_build_input(builder, quantize, zero_point);
    }
}

void dnn_onnx_spell_qlinear(dnn_builder *builder, dnn_node *node)
{
    for (int i = 0; !node->op && i < DNN_COUNT(SIGNATURES); i++) {
        if (dnn_node_is(node, SIGNATURES[i].kind))
            spell(builder, node, &SIGNATURES[i]);
    }
}
