/* Levels with a narrower range than their type's: 4-bit integers, and a Clip after QuantizeLinear.
 * The limits of an activation move before its rounding, where the layer can apply them. */
#include "base/text.h"
#include "import/onnx/onnx.h"
#include "import/onnx/spell.h"
#include "tensor/packed.h"

static dnn_value *level_constant(dnn_builder *builder, const dnn_node *owner, dnn_type type,
                                 float level)
{
    uint64_t element[1] = {0};
    dnn_element_set_real(type, element, 0, level);
    return dnn_build_array(builder, dnn_build_name(builder, owner->name, "level"), type,
                           (dnn_shape){0}, element);
}

/* Whether the value's producer is known to take on a Clip. */
static bool takes_limits(const dnn_value *value)
{
    return value->producer &&
           dnn_text_lists("Add BatchNormalization Conv ConvTranspose Gemm MatMul Mul Relu",
                          value->producer->kind);
}

/* A QuantizeLinear of `input` in the format of `like`. */
static dnn_value *quantize_like(dnn_builder *builder, const dnn_node *like, dnn_value *input)
{
    dnn_value *levels = dnn_onnx_convert(builder, like, "QuantizeLinear", input, like->inputs[1],
                                         dnn_node_input(like, 2));
    for (int i = 0; i < like->attribute_count; i++)
        dnn_build_attribute(builder, dnn_onnx_producer(levels), like->attributes[i]);
    return levels;
}

dnn_value *dnn_onnx_limit_levels(dnn_builder *builder, const dnn_node *quantize, dnn_type type,
                                 float low, float high)
{
    dnn_value *real = quantize->inputs[0];
    dnn_value *given_zero = dnn_node_input(quantize, 2);
    if (low <= (float)dnn_type_min(type) && high >= (float)dnn_type_max(type))
        return quantize_like(builder, quantize, real);
    float scale;
    float zero = 0;
    if (real->constant || !dnn_onnx_read_number(quantize->inputs[1], &scale) || !(scale > 0) ||
        (given_zero && !dnn_onnx_read_number(given_zero, &zero))) {
        dnn_value *levels = quantize_like(builder, quantize, real);
        levels = dnn_onnx_step(builder, quantize, "Clip", levels,
                               level_constant(builder, quantize, type, low));
        dnn_build_input(builder, dnn_onnx_producer(levels),
                        level_constant(builder, quantize, type, high));
        return levels;
    }
    /* Rounding first changes no result, and leaves the producer and the Clip in integers. */
    if (!takes_limits(real))
        real = dnn_onnx_convert(builder, quantize, "DequantizeLinear",
                                quantize_like(builder, quantize, real), quantize->inputs[1],
                                given_zero);
    real = dnn_onnx_clip(builder, quantize, real, (low - zero) * scale, (high - zero) * scale);
    return quantize_like(builder, quantize, real);
}

static void spell_clip(dnn_builder *builder, dnn_node *node)
{
    const dnn_node *quantize = node->inputs[0]->producer;
    if (!dnn_node_is(quantize, "QuantizeLinear") || !dnn_node_input(quantize, 0) ||
        !dnn_node_input(quantize, 1) || node->attribute_count > 0)
        return;
    const dnn_value *limits[2] = {dnn_node_input(node, 1), dnn_node_input(node, 2)};
    const dnn_value *given = limits[0] ? limits[0] : limits[1];
    if (!given || !dnn_type_is_quantized(given->type))
        return;
    float range[2] = {(float)dnn_type_min(given->type), (float)dnn_type_max(given->type)};
    for (int i = 0; i < 2; i++) {
        if (limits[i] && !dnn_onnx_read_number(limits[i], &range[i]))
            return;
    }
    dnn_onnx_become(builder, node,
                    dnn_onnx_limit_levels(builder, quantize, given->type, range[0], range[1]));
}

/* The constant that a value was reshaped or picked from, if any. */
static const dnn_data *stored_origin(const dnn_value *value)
{
    enum { MAX_STEPS = 64 };
    for (int i = 0; i < MAX_STEPS && value && value->producer; i++)
        value = dnn_node_is(value->producer, "Cast") ? NULL : dnn_node_input(value->producer, 0);
    return value ? value->constant : NULL;
}

/* Levels of 4 bits are held in 8. */
static void spell_quantize(dnn_builder *builder, dnn_node *node)
{
    int64_t declared = dnn_node_int(node, "output_dtype", 0);
    const dnn_data *zero_point = stored_origin(dnn_node_input(node, 2));
    dnn_type type = declared == DNN_ONNX_INT4 ? DNN_INT8 : DNN_UINT8;
    if (dnn_data_has_nibbles(zero_point))
        type = zero_point->type;
    else if (declared != DNN_ONNX_INT4 && declared != DNN_ONNX_UINT4)
        return;
    dnn_node_drop_attribute(node, "output_dtype");
    float scale;
    if (!dnn_node_input(node, 2) && dnn_onnx_read_number(node->inputs[1], &scale))
        dnn_onnx_set_input(builder, node, 2, level_constant(builder, node, type, 0));
    else if (!dnn_node_input(node, 2))
        dnn_build_int(builder, node, "output_dtype", type);
    float low = type == DNN_INT8 ? -8 : 0;
    dnn_onnx_become(builder, node, dnn_onnx_limit_levels(builder, node, type, low, low + 15));
}

const dnn_spelling dnn_narrow_spellings[] = {
    {"QuantizeLinear", 2, 3, 1, spell_quantize},
    {"Clip", 1, 3, 1, spell_clip},
    {0},
};
