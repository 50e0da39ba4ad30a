/* The operators that TensorFlow does not have in the same form. */
#include <math.h>
#include <string.h>

#include "import/tflite/tflite.h"

static dnn_tflite *reader_of(dnn_nhwc_layer *layer)
{
    return (dnn_tflite *)layer;
}

static bool need_rank(dnn_tflite *self, const dnn_tflite_tensor *filters, int rank)
{
    if (dnn_nhwc_shape(filters->stored).rank != rank)
        dnn_build_fail(self->layer.builder, "its filters '%s' need %d axes", filters->name, rank);
    return !self->layer.builder->failed;
}

/* Without a bias, an option can still ask for sums of 32 bits. A bias of zeros says the same. */
static void choose_sums(dnn_tflite *self, int field, int channel_axis)
{
    enum { INT32_CODE = 2 };
    dnn_nhwc_layer *layer = &self->layer;
    dnn_builder *builder = layer->builder;
    if (builder->failed || layer->inputs[2].value || self->outputs[0]->type != DNN_INT16 ||
        dnn_flat_integer(self->options, field, DNN_INT8, 0) != INT32_CODE)
        return;
    dnn_shape shape = {1, {layer->inputs[1].value->shape.dims[channel_axis]}};
    const char *name = dnn_nhwc_part(layer, "bias");
    const int32_t zero = 0;
    dnn_value *zeros = dnn_build_simple(
        builder, "Expand", name, dnn_build_array(builder, name, DNN_INT32, (dnn_shape){0}, &zero),
        dnn_build_int64s(builder, name, shape.dims, 1));
    layer->inputs[2] =
        dnn_tflite_dequantize(builder, name, (dnn_nhwc){zeros, false}, (dnn_tflite_scale){1, 0});
}

static void weigh_image(dnn_tflite *self, int input, dnn_order order, int bias)
{
    if (need_rank(self, self->inputs[1], 4))
        dnn_tflite_weigh(self, self->inputs[input], self->inputs[1], order, self->inputs[bias]);
}

/* Filters are output, height, width, input. */
dnn_nhwc dnn_tflite_conv(dnn_nhwc_layer *layer)
{
    enum { BIAS_TYPE = 6 };
    weigh_image(reader_of(layer), 0, (dnn_order){{0, 3, 1, 2}}, 2);
    choose_sums(reader_of(layer), BIAS_TYPE, 0);
    return dnn_nhwc_conv(layer);
}

/* Filters are 1, height, width, output. The shapes give the multiplier; the stored one may lie. */
dnn_nhwc dnn_tflite_depthwise(dnn_nhwc_layer *layer)
{
    weigh_image(reader_of(layer), 0, (dnn_order){{3, 0, 1, 2}}, 2);
    return dnn_nhwc_conv(layer);
}

/* The inputs are the output's shape, the filters, the image and the bias. */
dnn_nhwc dnn_tflite_transposed_conv(dnn_nhwc_layer *layer)
{
    enum { BIAS_TYPE = 4 };
    dnn_tflite *self = reader_of(layer);
    layer->inputs[0] = self->inputs[0]->stored;
    layer->settings.dims = dnn_nhwc_list(layer, 0);
    weigh_image(self, 2, (dnn_order){{3, 0, 1, 2}}, 3);
    choose_sums(self, BIAS_TYPE, 1);
    return dnn_nhwc_transposed_conv(layer);
}

/* Its options are three int32: the padding, with 1 for SAME, and the strides across and down. */
dnn_nhwc dnn_tflite_mediapipe_transposed_conv(dnn_nhwc_layer *layer)
{
    enum { CUSTOM_OPTIONS = 5 };
    dnn_tflite *self = reader_of(layer);
    dnn_nhwc_settings *settings = &layer->settings;
    dnn_flat_vector options = dnn_flat_numbers(self->table, CUSTOM_OPTIONS, DNN_UINT8);
    options.count /= (int)sizeof(int32_t);
    options.type = DNN_INT32;
    settings->pads_same = dnn_flat_integer_at(options, 0) == 1;
    settings->window.x.stride = (int)dnn_flat_integer_at(options, 1);
    settings->window.y.stride = (int)dnn_flat_integer_at(options, 2);
    dnn_shape output = dnn_tflite_shape(self, self->outputs[0]);
    settings->dims = (dnn_int_list){4, {1, output.dims[1], output.dims[2], output.dims[3]}};
    weigh_image(self, 0, (dnn_order){{3, 0, 1, 2}}, 2);
    return dnn_nhwc_transposed_conv(layer);
}

/* The input is cut into rows as long as the filters, whatever its shape. */
dnn_nhwc dnn_tflite_dense(dnn_nhwc_layer *layer)
{
    enum { WEIGHTS_FORMAT = 1, KEEPS_AXES, BIAS_TYPE = 4 };
    dnn_tflite *self = reader_of(layer);
    dnn_builder *builder = layer->builder;
    if (dnn_flat_integer(self->options, WEIGHTS_FORMAT, DNN_INT8, 0) != 0)
        dnn_build_fail(builder, "shuffled weights are not supported");
    if (need_rank(self, self->inputs[1], 2))
        dnn_tflite_weigh(self, self->inputs[0], self->inputs[1], dnn_order_plain(),
                         self->inputs[2]);
    choose_sums(self, BIAS_TYPE, 0);
    dnn_shape input = dnn_nhwc_shape(layer->inputs[0]);
    dnn_shape filters = dnn_nhwc_shape(layer->inputs[1]);
    dnn_value *rows = dnn_nhwc_plain(builder, layer->inputs[0]);
    if (input.rank != 2 || input.dims[1] != filters.dims[1])
        rows = dnn_build_reshape(builder, dnn_nhwc_part(layer, "input"), rows,
                                 (dnn_shape){2, {-1, filters.dims[1]}});
    if (dnn_flat_integer(self->options, KEEPS_AXES, DNN_UINT8, 0) && input.rank > 0 &&
        input.rank != 2) {
        self->result_shape = input;
        self->result_shape.dims[input.rank - 1] = filters.dims[0];
    }
    dnn_node *node = dnn_build_node(builder, "Gemm", layer->name, rows);
    dnn_build_input(builder, node, layer->inputs[1].value);
    if (layer->inputs[2].value)
        dnn_build_input(builder, node, layer->inputs[2].value);
    dnn_build_int(builder, node, "transB", 1);
    return (dnn_nhwc){dnn_build_finish(builder, node), false};
}

/* Levels are transposed before they are dequantized, so that the lowering finds a constant's. */
dnn_nhwc dnn_tflite_matmul(dnn_nhwc_layer *layer)
{
    dnn_tflite *self = reader_of(layer);
    dnn_builder *builder = layer->builder;
    for (int i = 0; i < 2; i++) {
        const dnn_tflite_tensor *factor = self->inputs[i];
        dnn_value *stored = dnn_nhwc_plain(builder, factor->stored);
        if (builder->failed)
            break;
        if (stored->constant && self->result_format.scale == 0) {
            layer->inputs[i] = (dnn_nhwc){dnn_tflite_floats(self, factor), false};
            continue;
        }
        int rank = stored->shape.rank;
        if (rank >= 2 && layer->settings.flips[i])
            stored = dnn_nhwc_permute(builder, dnn_nhwc_part(layer, "adjoint"), stored,
                                      dnn_order_with_last(dnn_order_plain(), rank, rank - 2));
        layer->settings.flips[i] = false;
        layer->inputs[i] =
            dnn_tflite_meaning(self, factor, (dnn_nhwc){stored, false}, factor->format);
    }
    return dnn_nhwc_matmul(layer);
}

/* Levels are aligned before they are dequantized, so that the lowering finds a constant's. */
static void fetch_aligned(dnn_tflite *self)
{
    dnn_nhwc_layer *layer = &self->layer;
    for (int i = 0; i < layer->input_count; i++)
        layer->inputs[i] = self->inputs[i]->stored;
    dnn_nhwc_align(layer->builder, layer->inputs, layer->input_count);
    for (int i = 0; i < layer->input_count; i++)
        layer->inputs[i] =
            dnn_tflite_meaning(self, self->inputs[i], layer->inputs[i], self->inputs[i]->format);
}

static bool is_power_of_two(const dnn_tflite_tensor *tensor)
{
    int exponent;
    return tensor->type == DNN_INT16 && frexpf(tensor->format.scale, &exponent) == 0.5F;
}

dnn_nhwc dnn_tflite_arithmetic(dnn_nhwc_layer *layer)
{
    enum { SHIFTS_POWERS_OF_TWO = 1 };
    dnn_tflite *self = reader_of(layer);
    /* Old recurrent models add such tensors by a rule of their own. */
    self->is_approximate = strcmp(layer->kind, "Mul") != 0 && is_power_of_two(self->inputs[0]) &&
                           is_power_of_two(self->inputs[1]) && is_power_of_two(self->outputs[0]) &&
                           dnn_flat_integer(self->options, SHIFTS_POWERS_OF_TWO, DNN_UINT8, 1);
    fetch_aligned(self);
    return dnn_nhwc_combine(layer);
}

static dnn_value *rounded(dnn_tflite *self, dnn_value *real, const dnn_tflite_tensor *like)
{
    dnn_builder *builder = self->layer.builder;
    const char *name = real ? real->name : "";
    dnn_nhwc levels =
        dnn_tflite_quantize(builder, name, (dnn_nhwc){real, false}, like->type, like->format);
    return dnn_tflite_dequantize(builder, name, levels, like->format).value;
}

/* In integers, TFLite treats positive inputs as a ReLU does and negative ones as a product does.
 * One of those two results is always 0, so their sum rounds nothing. */
dnn_nhwc dnn_tflite_prelu(dnn_nhwc_layer *layer)
{
    dnn_tflite *self = reader_of(layer);
    dnn_builder *builder = layer->builder;
    fetch_aligned(self);
    if (self->inputs[0]->format.scale == 0 || self->result_format.scale == 0)
        return dnn_nhwc_combine(layer);
    dnn_value *input = layer->inputs[0].value;
    dnn_value *above =
        rounded(self, dnn_nhwc_clip(builder, dnn_nhwc_part(layer, "above"), input, 0, INFINITY),
                self->outputs[0]);
    dnn_value *below =
        rounded(self, dnn_nhwc_clip(builder, dnn_nhwc_part(layer, "below"), input, -INFINITY, 0),
                self->inputs[0]);
    below = rounded(self,
                    dnn_build_simple(builder, "Mul", dnn_nhwc_part(layer, "sloped"), below,
                                     layer->inputs[1].value),
                    self->outputs[0]);
    return (dnn_nhwc){dnn_build_simple(builder, "Add", layer->name, above, below),
                      layer->inputs[0].is_planar};
}

/* TFLite brings a part to the result's format in floats, as level * factor + offset. */
static dnn_nhwc rescaled_part(dnn_tflite *self, const dnn_tflite_tensor *part)
{
    dnn_builder *builder = self->layer.builder;
    dnn_tflite_scale format = self->result_format;
    float factor = part->format.scale * (1 / format.scale);
    float offset = (float)-part->format.zero_point * factor;
    const char *name = dnn_nhwc_part(&self->layer, "part");
    dnn_nhwc steps =
        dnn_tflite_dequantize(builder, name, part->stored, (dnn_tflite_scale){factor, 0});
    steps.value = dnn_build_simple(
        builder, "Add", name, steps.value,
        dnn_build_scalar(builder, dnn_build_name(builder, name, "offset"), offset));
    return dnn_tflite_quantize(builder, name, steps, self->outputs[0]->type,
                               (dnn_tflite_scale){1, format.zero_point});
}

dnn_nhwc dnn_tflite_concat(dnn_nhwc_layer *layer)
{
    dnn_tflite *self = reader_of(layer);
    dnn_tflite_scale format = self->result_format;
    for (int i = 0; i < layer->input_count; i++) {
        const dnn_tflite_tensor *part = self->inputs[i];
        if (!dnn_tflite_same_scale(part->format, format) && format.scale != 0 &&
            part->format.scale != 0)
            layer->inputs[i] = dnn_tflite_meaning(self, part, rescaled_part(self, part), format);
    }
    return dnn_nhwc_concat(layer);
}

/* An integer result fills its type, whatever format the file declares. */
dnn_nhwc dnn_tflite_softmax(dnn_nhwc_layer *layer)
{
    dnn_tflite *self = reader_of(layer);
    dnn_builder *builder = layer->builder;
    dnn_type type = self->outputs[0]->type;
    float beta = dnn_flat_float(self->options, 0);
    if (self->result_format.scale != 0) {
        int32_t lowest = self->inputs[0]->type == DNN_INT16 ? 0 : (int32_t)dnn_type_min(type);
        self->result_format =
            (dnn_tflite_scale){1 / (float)(dnn_type_max(type) - lowest + 1), lowest};
    }
    if (beta != 1)
        layer->inputs[0].value =
            dnn_build_simple(builder, "Mul", dnn_nhwc_part(layer, "scaled"), layer->inputs[0].value,
                             dnn_build_scalar(builder, dnn_nhwc_part(layer, "beta"), beta));
    return dnn_nhwc_softmax(layer);
}

/* The shape is a second input if that is a list, or else an option, where [0] means a scalar. */
dnn_nhwc dnn_tflite_reshape(dnn_nhwc_layer *layer)
{
    dnn_int_list *dims = &layer->settings.dims;
    if (dnn_nhwc_shape(layer->inputs[1]).rank != 1) {
        int count = dims->count == 1 && dims->items[0] == 0 ? 0 : dims->count;
        layer->inputs[1] = (dnn_nhwc){
            dnn_build_int64s(layer->builder, dnn_nhwc_part(layer, "dims"), dims->items, count),
            false};
    }
    return dnn_nhwc_reshape(layer);
}

/* Quantizing and dequantizing keep a tensor's meaning. */
dnn_nhwc dnn_tflite_convert(dnn_nhwc_layer *layer)
{
    dnn_tflite *self = reader_of(layer);
    const dnn_tflite_tensor *input = self->inputs[0];
    bool gives_floats = self->outputs[0]->type == DNN_FLOAT32;
    if (input->stored.value->constant && gives_floats)
        return (dnn_nhwc){dnn_tflite_floats(self, input), input->stored.is_planar};
    /* An int16 model has its hard-swish in floats. With one per reader, each can be a table. */
    const dnn_node *before = input->stored.value->producer;
    if (self->outputs[0]->type == DNN_INT16 && dnn_node_is(before, "HardSwish"))
        return (dnn_nhwc){
            dnn_build_simple(layer->builder, "HardSwish", layer->name, before->inputs[0], NULL),
            input->stored.is_planar};
    return dnn_tflite_meaning(self, input, input->stored, input->format);
}

/* Sparse constants are dense as soon as they are read. */
dnn_nhwc dnn_tflite_keep(dnn_nhwc_layer *layer)
{
    return reader_of(layer)->inputs[0]->stored;
}

static dnn_nhwc clip_to_one(dnn_nhwc_layer *layer, float low)
{
    dnn_nhwc input = layer->inputs[0];
    return (dnn_nhwc){dnn_nhwc_clip(layer->builder, layer->name, input.value, low, 1),
                      input.is_planar};
}

dnn_nhwc dnn_tflite_relu_0_to_1(dnn_nhwc_layer *layer)
{
    return clip_to_one(layer, 0);
}

dnn_nhwc dnn_tflite_relu_n1_to_1(dnn_nhwc_layer *layer)
{
    return clip_to_one(layer, -1);
}

dnn_nhwc dnn_tflite_gelu(dnn_nhwc_layer *layer)
{
    dnn_node *node = dnn_build_node(layer->builder, "Gelu", layer->name, layer->inputs[0].value);
    if (dnn_flat_integer(reader_of(layer)->options, 0, DNN_UINT8, 0))
        dnn_build_string(layer->builder, node, "approximate", "tanh");
    return (dnn_nhwc){dnn_build_finish(layer->builder, node), layer->inputs[0].is_planar};
}

dnn_nhwc dnn_tflite_l2_normalize(dnn_nhwc_layer *layer)
{
    const float least_norm = 1e-6F;
    dnn_builder *builder = layer->builder;
    dnn_nhwc input = layer->inputs[0];
    dnn_int_list last = {1, {dnn_nhwc_axis(builder, input, -1)}};
    dnn_value *norm =
        dnn_build_simple(builder, "Mul", dnn_nhwc_part(layer, "squares"), input.value, input.value);
    norm = dnn_nhwc_with_list(builder, "ReduceSum", dnn_nhwc_part(layer, "sum"), norm, &last);
    norm = dnn_build_simple(builder, "Sqrt", dnn_nhwc_part(layer, "root"), norm, NULL);
    norm = dnn_nhwc_clip(builder, dnn_nhwc_part(layer, "norm"), norm, least_norm, INFINITY);
    return (dnn_nhwc){dnn_build_simple(builder, "Div", layer->name, input.value, norm),
                      input.is_planar};
}
