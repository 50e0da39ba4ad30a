/* The operators that TFLite does not have in the same form. */
#include <math.h>
#include <string.h>

#include "import/compose.h"
#include "import/tensorflow/tensorflow.h"

dnn_nhwc dnn_tf_identity(dnn_nhwc_layer *layer)
{
    for (int i = 0; i < layer->output_count && i < layer->input_count; i++)
        layer->outputs[i] = layer->inputs[i];
    return layer->outputs[0];
}

static dnn_nhwc combine(dnn_nhwc_layer *layer, const char *kind, dnn_nhwc first, dnn_nhwc second)
{
    dnn_nhwc_layer step = {layer->builder, dnn_nhwc_part(layer, kind), kind,
                           (dnn_nhwc[]){first, second}, 2};
    return dnn_nhwc_combine(&step);
}

dnn_nhwc dnn_tf_clip(dnn_nhwc_layer *layer)
{
    return combine(layer, "Max", combine(layer, "Min", layer->inputs[0], layer->inputs[2]),
                   layer->inputs[1]);
}

/* The inputs are the image, gamma, beta, the mean and the variance. */
static dnn_nhwc normalize(dnn_nhwc_layer *layer, const dnn_nhwc *inputs, float epsilon)
{
    dnn_builder *builder = layer->builder;
    dnn_value *image = dnn_nhwc_planar(builder, inputs[0]);
    dnn_node *node = dnn_build_node(builder, "BatchNormalization", layer->name, image);
    for (int i = 1; i < 5; i++)
        dnn_build_input(builder, node, inputs[i].value);
    dnn_build_float(builder, node, "epsilon", epsilon);
    return (dnn_nhwc){dnn_build_finish(builder, node), true};
}

static dnn_nhwc mean_per_channel(dnn_nhwc_layer *layer, dnn_nhwc image)
{
    return (dnn_nhwc){dnn_nhwc_with_list(layer->builder, "ReduceMean", dnn_nhwc_part(layer, "mean"),
                                         dnn_nhwc_planar(layer->builder, image),
                                         &(dnn_int_list){3, {0, 2, 3}}),
                      true};
}

/* Unless it says otherwise, it is training, and takes the statistics of its input. */
dnn_nhwc dnn_tf_batch_norm(dnn_nhwc_layer *layer)
{
    const dnn_tf_node *node = dnn_tf_of(layer)->node;
    float epsilon = dnn_tf_float(node, "epsilon", 1e-4F);
    if (!dnn_tf_flag(node, "is_training", true))
        return normalize(layer, layer->inputs, epsilon);
    dnn_nhwc centred =
        combine(layer, "Sub", layer->inputs[0], mean_per_channel(layer, layer->inputs[0]));
    dnn_nhwc spread = mean_per_channel(layer, combine(layer, "Mul", centred, centred));
    spread.value = dnn_compose_number(layer->builder, "Add", dnn_nhwc_part(layer, "variance"),
                                      spread.value, epsilon);
    spread.value = dnn_build_simple(layer->builder, "Sqrt", dnn_nhwc_part(layer, "deviation"),
                                    spread.value, NULL);
    dnn_nhwc scaled =
        combine(layer, "Mul", centred, combine(layer, "Div", layer->inputs[1], spread));
    return combine(layer, "Add", scaled, layer->inputs[2]);
}

/* The inputs are the image, the mean, the variance, beta and gamma, which may not count. */
dnn_nhwc dnn_tf_old_batch_norm(dnn_nhwc_layer *layer)
{
    const dnn_tf_node *node = dnn_tf_of(layer)->node;
    const dnn_nhwc *given = layer->inputs;
    dnn_nhwc inputs[] = {given[0], given[4], given[3], given[1], given[2]};
    dnn_shape shape = dnn_nhwc_shape(given[3]);
    if (!dnn_tf_flag(node, "scale_after_normalization", false) && !dnn_shape_is_open(&shape))
        inputs[1].value =
            dnn_compose_filled(layer->builder, dnn_nhwc_part(layer, "ones"), shape, 1);
    return normalize(layer, inputs, dnn_tf_float(node, "variance_epsilon", 0));
}

static float scalar_input(dnn_nhwc_layer *layer, int index)
{
    const dnn_value *value = layer->inputs[index].value;
    float number = 0;
    if (!value || !value->constant || value->constant->count != 1)
        dnn_build_fail(layer->builder, "its range must be two constant numbers");
    else
        dnn_build_check(layer->builder, dnn_data_read(value->constant, 0, 1, DNN_FLOAT32, &number,
                                                      layer->builder->error));
    return number;
}

/* Weights that a tool stored as integers become floats again. */
dnn_nhwc dnn_tf_dequantize(dnn_nhwc_layer *layer)
{
    const dnn_tf_node *node = dnn_tf_of(layer)->node;
    dnn_builder *builder = layer->builder;
    const dnn_value *levels = layer->inputs[0].value;
    const char *mode = dnn_tf_string(node, "mode", "MIN_COMBINED");
    float low = scalar_input(layer, 1);
    float high = scalar_input(layer, 2);
    if (!levels->constant || !dnn_type_is_quantized(levels->type))
        dnn_build_fail(builder, "only constants of 8 or 16 bits are supported");
    double *format = dnn_build_alloc(builder, 2, sizeof *format); /* scale, zero point */
    if (!format || !levels->constant)
        return (dnn_nhwc){0};
    float lowest = (float)dnn_type_min(levels->type);
    float highest = (float)dnn_type_max(levels->type);
    float step = (high - low) / (highest - lowest);
    if (strcmp(mode, "SCALED") == 0) {
        float reach = lowest + (float)dnn_tf_flag(node, "narrow_range", false);
        format[0] = lowest == 0 ? high / highest : fmaxf(low / reach, high / highest);
    } else if (strcmp(mode, "MIN_FIRST") != 0 && strcmp(mode, "MIN_COMBINED") != 0) {
        dnn_build_fail(builder, "the mode '%s' is not supported", mode);
    } else if (step == 0) {
        return (dnn_nhwc){dnn_compose_filled(builder, layer->name, levels->shape, low),
                          layer->inputs[0].is_planar};
    } else {
        /* MIN_FIRST moves the range so that zero is one of the levels. */
        format[0] = step;
        format[1] =
            lowest - (strcmp(mode, "MIN_FIRST") == 0 ? roundf(low / step) : (double)low / step);
    }
    dnn_channel_scales all = {levels->constant->count, 1, format, format + 1};
    const dnn_data *data = builder->failed ? NULL
                                           : dnn_data_scaled(&builder->graph->heap,
                                                             levels->constant, all, builder->error);
    return (dnn_nhwc){dnn_build_constant(builder, layer->name, levels->shape, data),
                      layer->inputs[0].is_planar};
}

/* Rounds to levels between two limits, which are moved so that zero is one of the levels. */
dnn_nhwc dnn_tf_fake_quantize(dnn_nhwc_layer *layer)
{
    const dnn_tf_node *node = dnn_tf_of(layer)->node;
    dnn_builder *builder = layer->builder;
    bool has_inputs = layer->input_count > 1;
    float low = has_inputs ? scalar_input(layer, 1) : dnn_tf_float(node, "min", -6);
    float high = has_inputs ? scalar_input(layer, 2) : dnn_tf_float(node, "max", 6);
    int64_t bits = dnn_tf_int(node, "num_bits", 8);
    if (bits < 2 || bits > 16 || !(low < high)) {
        dnn_build_fail(builder, "needs 2 to 16 bits, and a range that is not empty");
        return (dnn_nhwc){0};
    }
    float first = dnn_tf_flag(node, "narrow_range", false);
    float last = (float)((1 << bits) - 1);
    float step = (high - low) / (last - first);
    float zero = fmaxf(first, fminf(roundf(first - low / step), last));
    low = (first - zero) * step;
    const char *name = dnn_nhwc_part(layer, "steps");
    dnn_value *value = dnn_nhwc_clip(builder, dnn_nhwc_part(layer, "clipped"),
                                     layer->inputs[0].value, low, (last - zero) * step);
    value = dnn_compose_number(builder, "Add", name, value, -low);
    value = dnn_compose_number(builder, "Mul", name, value, 1 / step);
    value = dnn_build_simple(builder, "Floor", name,
                             dnn_compose_number(builder, "Add", name, value, 0.5), NULL);
    value = dnn_compose_number(builder, "Mul", name, value, step);
    return (dnn_nhwc){dnn_compose_number(builder, "Add", layer->name, value, low),
                      layer->inputs[0].is_planar};
}
