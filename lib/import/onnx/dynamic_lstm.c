/* ONNX Runtime's DynamicQuantizeLSTM, as an LSTM whose weights are dequantized. Its activations
 * stay floats here, where ONNX Runtime rounds them to 8 bits before each product. */
#include "graph/recurrence.h"
#include "import/onnx/rewrite.h"

static dnn_value *reshaped(dnn_builder *builder, const dnn_node *owner, dnn_value *value,
                           dnn_shape shape)
{
    const char *name = dnn_build_name(builder, owner->name, "shape");
    return dnn_onnx_step(builder, owner, "Reshape", value,
                         dnn_build_int64s(builder, name, shape.dims, shape.rank));
}

/* The levels are by direction, input and gate. There is a scale per direction, or per direction and
 * gate channel. */
static dnn_value *dequantized(dnn_builder *builder, const dnn_node *node, int input, int format)
{
    static const int64_t TRANSPOSED[] = {0, 2, 1};
    dnn_value *levels = node->inputs[input];
    dnn_value *scale = node->inputs[format];
    dnn_value *zero_point = node->inputs[format + 1];
    if (!levels || !scale || !zero_point || !levels->constant || !scale->constant ||
        levels->shape.rank != 3) {
        dnn_build_fail(builder, "layer '%s' (%s) needs stored weights of 3 axes, and their formats",
                       node->name, node->kind);
        return NULL;
    }
    const int64_t *dims = levels->shape.dims;
    bool is_per_channel = scale->shape.rank == 2;
    levels = dnn_onnx_step(builder, node, "Transpose", levels, NULL);
    dnn_build_ints(builder, dnn_onnx_producer(levels), "perm", TRANSPOSED, DNN_COUNT(TRANSPOSED));
    if (is_per_channel) {
        levels = reshaped(builder, node, levels, (dnn_shape){2, {-1, dims[1]}});
        scale = reshaped(builder, node, scale, (dnn_shape){1, {-1}});
        zero_point = reshaped(builder, node, zero_point, (dnn_shape){1, {-1}});
    }
    dnn_value *weights = dnn_onnx_step(builder, node, "DequantizeLinear", levels, scale);
    dnn_build_input(builder, dnn_onnx_producer(weights), zero_point);
    dnn_build_int(builder, dnn_onnx_producer(weights), "axis", 0);
    return is_per_channel
               ? reshaped(builder, node, weights, (dnn_shape){3, {dims[0], dims[2], dims[1]}})
               : weights;
}

void dnn_onnx_spell_dynamic_lstm(dnn_builder *builder, dnn_node *node)
{
    enum {
        INPUT_FORMAT = DNN_RNN_INPUTS,
        STATE_FORMAT = INPUT_FORMAT + 2,
        INPUTS = STATE_FORMAT + 2
    };
    if (node->input_count != INPUTS) {
        dnn_build_fail(builder, "layer '%s' (%s) needs %d inputs", node->name, node->kind, INPUTS);
        return;
    }
    node->inputs[DNN_RNN_INPUT_WEIGHTS] =
        dequantized(builder, node, DNN_RNN_INPUT_WEIGHTS, INPUT_FORMAT);
    node->inputs[DNN_RNN_STATE_WEIGHTS] =
        dequantized(builder, node, DNN_RNN_STATE_WEIGHTS, STATE_FORMAT);
    node->input_count = DNN_RNN_INPUTS;
    dnn_onnx_set_kind(node, "LSTM");
}
