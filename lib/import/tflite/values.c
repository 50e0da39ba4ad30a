/* Comparisons, indices and division, where TFLite differs from TensorFlow. */
#include <math.h>

#include "import/tflite/tflite.h"
#include "program/fixed.h"

static dnn_tflite *reader_of(dnn_nhwc_layer *layer)
{
    return (dnn_tflite *)layer;
}

static bool has_byte_levels(const dnn_tflite_tensor *tensor)
{
    return tensor->format.scale != 0 && dnn_type_size(tensor->type) == 1;
}

/* What the levels mean, rounded to a whole number of 256ths. A negative level finds its entry from
 * the table's end. */
static dnn_nhwc in_256ths(dnn_nhwc_layer *layer, const dnn_tflite_tensor *tensor)
{
    enum { LEVELS = 256 };
    dnn_builder *builder = layer->builder;
    dnn_factor factor = dnn_factor_normalized(fmin(tensor->format.scale, 0x1p12));
    int32_t table[LEVELS];
    for (int64_t level = dnn_type_min(tensor->type); level <= dnn_type_max(tensor->type); level++)
        table[(uint8_t)level] = (int32_t)dnn_scale((level - tensor->format.zero_point) * LEVELS,
                                                   factor, DNN_ROUND_TWICE);
    dnn_value *entries = dnn_build_array(builder, dnn_nhwc_part(layer, "table"), DNN_INT32,
                                         (dnn_shape){1, {LEVELS}}, table);
    dnn_value *levels =
        dnn_nhwc_cast(builder, dnn_nhwc_part(layer, "levels"), tensor->stored.value, DNN_INT32);
    return (dnn_nhwc){
        dnn_build_simple(builder, "Gather", dnn_nhwc_part(layer, "rescaled"), entries, levels),
        tensor->stored.is_planar};
}

/* Wider levels are compared as they are stored. */
dnn_nhwc dnn_tflite_compare(dnn_nhwc_layer *layer)
{
    dnn_tflite_tensor *const *inputs = reader_of(layer)->inputs;
    bool rescales = has_byte_levels(inputs[0]) && has_byte_levels(inputs[1]);
    for (int i = 0; i < 2; i++)
        layer->inputs[i] = rescales ? in_256ths(layer, inputs[i]) : inputs[i]->stored;
    return layer->kind ? dnn_nhwc_combine(layer) : dnn_nhwc_not_equal(layer);
}

/* Floats are divided as doubles, so a quotient just under a whole number stays under it. */
dnn_nhwc dnn_tflite_floor_divide(dnn_nhwc_layer *layer)
{
    dnn_builder *builder = layer->builder;
    if (layer->inputs[0].value->type != DNN_FLOAT32)
        return dnn_nhwc_floor_divide(layer);
    for (int i = 0; i < 2; i++)
        layer->inputs[i].value = dnn_nhwc_cast(builder, dnn_nhwc_part(layer, "doubles"),
                                               layer->inputs[i].value, DNN_FLOAT64);
    dnn_nhwc result = dnn_nhwc_floor_divide(layer);
    result.value = dnn_nhwc_cast(builder, layer->name, result.value, DNN_FLOAT32);
    return result;
}

dnn_nhwc dnn_tflite_top_k(dnn_nhwc_layer *layer)
{
    layer->settings.type = layer->output_count > 1 ? reader_of(layer)->outputs[1]->type : DNN_INT32;
    return dnn_nhwc_top_k(layer);
}

/* The indices come before the table. */
dnn_nhwc dnn_tflite_embedding(dnn_nhwc_layer *layer)
{
    dnn_nhwc indices = layer->inputs[0];
    layer->inputs[0] = layer->inputs[1];
    layer->inputs[1] = indices;
    return dnn_nhwc_gather(layer);
}
