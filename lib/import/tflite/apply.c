/* Around an operator's rule: dequantized inputs, the fused activation and quantized results. */
#include <math.h>

#include "import/tflite/tflite.h"

enum { NO_ACTIVATION, RELU, RELU_N1_TO_1, RELU6 };

typedef struct limits {
    float low, high;
} limits;

dnn_nhwc dnn_tflite_meaning(dnn_tflite *self, const dnn_tflite_tensor *tensor, dnn_nhwc stored,
                            dnn_tflite_scale format)
{
    if (tensor->format.scale == 0 || format.scale == 0)
        return stored;
    if (tensor->real.value && stored.value == tensor->stored.value &&
        dnn_tflite_same_scale(format, tensor->format))
        return tensor->real;
    return dnn_tflite_dequantize(self->layer.builder, tensor->name, stored, format);
}

void dnn_tflite_write(dnn_tflite *self, dnn_tflite_tensor *tensor, dnn_nhwc stored)
{
    dnn_builder *builder = self->layer.builder;
    tensor->stored = stored;
    tensor->real = (dnn_nhwc){0};
    if (builder->failed)
        return;
    dnn_value *named = stored.value;
    if (tensor->format.scale != 0 && stored.value->type != DNN_NO_TYPE) {
        tensor->real = dnn_tflite_meaning(self, tensor, stored, tensor->format);
        named = tensor->real.value;
        self->has_integers = true;
    }
    const dnn_value *holder = dnn_map_get(&builder->graph->values, tensor->name);
    if (!holder || !holder->is_input)
        dnn_nhwc_rename(builder, named, tensor->name);
}

static limits read_activation(dnn_tflite *self, const dnn_tflite_operator *op)
{
    int64_t code = op->activation_field
                       ? dnn_flat_integer(self->options, op->activation_field - 1, DNN_INT8, 0)
                       : NO_ACTIVATION;
    switch (code) {
    case RELU:
        return (limits){0, INFINITY};
    case RELU_N1_TO_1:
        return (limits){-1, 1};
    case RELU6:
        return (limits){0, 6};
    default:
        if (code != NO_ACTIVATION)
            dnn_build_fail(self->layer.builder, "fused activation %d is not supported", (int)code);
        return (limits){-INFINITY, INFINITY};
    }
}

static dnn_nhwc activate(dnn_tflite *self, dnn_nhwc tensor, limits range)
{
    if (!isinf(range.low))
        tensor.value = dnn_nhwc_clip(self->layer.builder, dnn_nhwc_part(&self->layer, "activation"),
                                     tensor.value, range.low, range.high);
    return tensor;
}

static bool narrows(limits range, const dnn_tflite_tensor *tensor)
{
    dnn_tflite_scale format = tensor->format;
    return roundf(range.low / format.scale) >
               (float)(dnn_type_min(tensor->type) - format.zero_point) ||
           roundf(range.high / format.scale) <
               (float)(dnn_type_max(tensor->type) - format.zero_point);
}

static dnn_nhwc round_result(dnn_tflite *self, const dnn_tflite_operator *op,
                             const dnn_tflite_tensor *output, dnn_nhwc result, limits range)
{
    dnn_builder *builder = self->layer.builder;
    bool keeps_levels = op->manner == DNN_TFLITE_MOVES || op->manner == DNN_TFLITE_BLENDS;
    if (!keeps_levels)
        result = activate(self, result, range);
    result = dnn_tflite_quantize(builder, output->name, result, output->type, self->result_format);
    bool clamps = keeps_levels && narrows(range, output);
    if (!clamps && dnn_tflite_same_scale(self->result_format, output->format))
        return result;
    /* The same levels, now in the format that the file declares. */
    result = dnn_tflite_dequantize(builder, output->name, result, output->format);
    if (clamps)
        result = activate(self, result, range);
    return dnn_tflite_quantize(builder, output->name, result, output->type, output->format);
}

static void finish_output(dnn_tflite *self, const dnn_tflite_operator *op, int index,
                          int first_new_value)
{
    dnn_builder *builder = self->layer.builder;
    dnn_tflite_tensor *output = self->outputs[index];
    dnn_nhwc result = self->layer.outputs[index];
    limits range = read_activation(self, op);
    if (!result.value)
        dnn_build_fail(builder, "%d outputs are not supported", self->layer.output_count);
    if (builder->failed || !result.value)
        return;
    if (output->format.scale != 0 && result.value->type == DNN_FLOAT32)
        result = round_result(self, op, output, result, range);
    else
        result = activate(self, dnn_nhwc_fresh(&self->layer, result, first_new_value), range);
    if (self->result_shape.rank > 0)
        result.value = dnn_build_reshape(builder, dnn_nhwc_part(&self->layer, "rows"), result.value,
                                         self->result_shape);
    if (!builder->failed && result.value->type != output->type)
        dnn_build_fail(builder, "a result of type %s from %s is not supported",
                       dnn_type_name(output->type), dnn_type_name(result.value->type));
    dnn_tflite_write(self, output, result);
}

static void fetch_inputs(dnn_tflite *self, const dnn_tflite_operator *op)
{
    bool keeps_levels = op->manner == DNN_TFLITE_MOVES || op->manner == DNN_TFLITE_BLENDS;
    for (int i = 0; i < self->layer.input_count; i++) {
        const dnn_tflite_tensor *input = self->inputs[i];
        if (!input)
            continue;
        if (input->format.scale != 0 && input->stored.value->constant && !keeps_levels)
            self->layer.inputs[i].value = dnn_tflite_floats(self, input);
        else
            self->layer.inputs[i] = dnn_tflite_meaning(
                self, input, input->stored, keeps_levels ? self->result_format : input->format);
    }
}

void dnn_tflite_apply(dnn_tflite *self, const dnn_tflite_operator *op)
{
    dnn_nhwc_layer *layer = &self->layer;
    dnn_builder *builder = layer->builder;
    int first_new_value = builder->graph->value_count;
    layer->kind = op->kind;
    layer->settings.type = self->outputs[0]->type;
    self->result_format = self->outputs[0]->format;
    self->result_shape = (dnn_shape){0};
    self->is_approximate = op->manner == DNN_TFLITE_APPROXIMATE;
    if (op->manner == DNN_TFLITE_BLENDS)
        self->result_format.zero_point = 0;
    if (op->read_options)
        op->read_options(self->options, &layer->settings);
    if (op->manner != DNN_TFLITE_BY_ITSELF)
        fetch_inputs(self, op);
    if (builder->failed)
        return;
    layer->outputs[0] = op->rule(layer);
    for (int i = 0; i < layer->output_count; i++)
        finish_output(self, op, i, first_new_value);
    if (self->is_approximate && self->result_format.scale != 0 && !self->has_noted_approximation &&
        !builder->failed) {
        dnn_note(builder->error,
                 "layer '%s' (%s) is rounded from its exact result, and may differ from TFLite's "
                 "by a step",
                 layer->name, op->name);
        self->has_noted_approximation = true;
    }
}
