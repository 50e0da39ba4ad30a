/* TFLite's int8 LSTM, from the quantized form that its reader gives it. */
#include <stdlib.h>

#include "base/text.h"
#include "graph/recurrence.h"
#include "lower/dialects/tflite.h"
#include "ops/conv.h"
#include "ops/integer_lstm.h"

static const float GATE_STEP = 0x1p-12F;
static const float MAX_FACTOR = 0x1p14F;

/* A constant's levels, and their scales by gate channel. */
typedef struct gate_levels {
    const dnn_value *levels;
    const double *scales;
} gate_levels;

typedef struct integer_layer {
    const dnn_node *node;
    dnn_recurrence recurrence;
    gate_levels input_weights, state_weights, biases;
    dnn_quant_params hidden_format;
} integer_layer;

/* Leaves the levels NULL unless they have that type, a scale per gate and no zero point. */
static bool find_gate_levels(dnn_lowering *self, const integer_layer *layer, int input,
                             dnn_type type, gate_levels *found)
{
    const dnn_value *real = dnn_node_input(layer->node, input);
    const dnn_node *dequantizer = real && real->constant ? real->producer : NULL;
    if (!dnn_has_role(dequantizer, DNN_ROLE_DEQUANTIZE) || dequantizer->inputs[0]->type != type ||
        dnn_node_axis(dequantizer, 1) != 1)
        return true;
    dnn_channel_scales format;
    if (!dnn_node_channel_scales(dequantizer, &self->work, &format, self->error))
        return false;
    size_t units = (size_t)layer->recurrence.cells[0].units;
    bool fits = format.count == (size_t)real->shape.dims[1];
    for (size_t c = 0; fits && c < format.count; c++)
        fits = format.zero_points[c] == 0 && format.scales[c] == format.scales[c - c % units];
    if (fits)
        *found = (gate_levels){.levels = dequantizer->inputs[0], .scales = format.scales};
    return true;
}

static bool holds_levels(const dnn_lowering *self, const dnn_node *node, int input, dnn_type type)
{
    const dnn_value *value = dnn_node_input(node, input);
    return value && dnn_is_quantized(self, value) &&
           dnn_operand_of(self, value)->tensor->type == type;
}

static bool is_plain_lstm(const dnn_node *node)
{
    for (int i = 0; i < node->attribute_count; i++) {
        if (!dnn_text_lists("cell_clip hidden_size", node->attributes[i].name))
            return false;
    }
    return !dnn_node_input(node, DNN_RNN_LENGTHS) && !dnn_node_input(node, DNN_RNN_PEEPHOLES) &&
           node->output_count > DNN_RNN_LAST_HIDDEN;
}

static dnn_match match_layer(dnn_lowering *self, const dnn_node *node, integer_layer *layer)
{
    if (!is_plain_lstm(node) || !holds_levels(self, node, DNN_RNN_SEQUENCE, DNN_INT8) ||
        !holds_levels(self, node, DNN_RNN_FIRST_HIDDEN, DNN_INT8) ||
        !holds_levels(self, node, DNN_RNN_FIRST_CELL, DNN_INT16))
        return DNN_DECLINED;
    const dnn_node *rounder = dnn_value_sole_reader(node->outputs[DNN_RNN_LAST_HIDDEN]);
    if (!dnn_has_role(rounder, DNN_ROLE_QUANTIZE))
        return DNN_DECLINED;
    *layer = (integer_layer){.node = node};
    if (!dnn_node_recurrence(node, &layer->recurrence, self->error) ||
        !dnn_read_format(self, rounder, &layer->hidden_format) ||
        !find_gate_levels(self, layer, DNN_RNN_INPUT_WEIGHTS, DNN_INT8, &layer->input_weights) ||
        !find_gate_levels(self, layer, DNN_RNN_STATE_WEIGHTS, DNN_INT8, &layer->state_weights) ||
        !find_gate_levels(self, layer, DNN_RNN_BIASES, DNN_INT32, &layer->biases))
        return DNN_FAILED;
    bool is_whole =
        layer->input_weights.levels && layer->state_weights.levels && layer->biases.levels;
    return is_whole ? DNN_DONE : DNN_DECLINED;
}

static dnn_quant_params format_of(const dnn_lowering *self, const integer_layer *layer, int input)
{
    return dnn_operand_of(self, layer->node->inputs[input])->format;
}

/* TFLite works its factors out in floats. */
static bool set_factor(dnn_lowering *self, float real, dnn_factor *factor)
{
    if (!(real < MAX_FACTOR))
        return dnn_fail(self->error, "its scales give a factor of %g, which is too large", real);
    *factor = dnn_factor_normalized(real);
    return true;
}

static dnn_tensor *fetch_levels(dnn_lowering *self, const dnn_value *value, dnn_order order)
{
    return dnn_fetch(self, value, (dnn_arrangement){order, 1, 2});
}

static bool read_biases(dnn_lowering *self, const integer_layer *layer, int channels, dnn_op *op)
{
    int64_t *biases =
        dnn_data_load(layer->biases.levels->constant, DNN_INT64, &self->program->heap, self->error);
    if (!biases)
        return false;
    int64_t largest = 0;
    for (int c = 0; c < channels; c++) {
        if (biases[channels + c] != 0)
            return dnn_fail(self->error, "TFLite has no bias for the state's product");
        largest = llabs(biases[c]) > largest ? llabs(biases[c]) : largest;
    }
    largest += dnn_largest_distance(DNN_INT8, op->formats[0].zero_point) * -INT8_MIN *
               op->inputs[0]->channels;
    dnn_conv_of(op)->integer_bias = biases;
    dnn_conv_of(op)->sum_bits = dnn_bit_length((uint64_t)largest) + 1;
    return largest <= INT32_MAX || dnn_fail(self->error, "it could overflow TFLite's sums");
}

static dnn_tensor *new_words(dnn_lowering *self, const dnn_tensor *like, int channels)
{
    dnn_shape shape = {3, {like->rows, like->width, channels}};
    if (dnn_shape_count(&shape) > INT32_MAX) {
        dnn_error_set(self->error, "a step would need more than 2^31 - 1 elements");
        return NULL;
    }
    return dnn_new_tensor(self, self->layer, DNN_INT16, &shape,
                          (dnn_arrangement){dnn_order_plain(), 1, 2});
}

static dnn_tensor *append_products(dnn_lowering *self, const integer_layer *layer)
{
    int channels = DNN_LSTM_GATES * layer->recurrence.cells[0].units;
    dnn_op *op = dnn_new_op(self, &dnn_conv_family);
    dnn_scaler *scalers = dnn_lower_alloc(self, channels, sizeof *scalers);
    int32_t *zero_points = dnn_lower_alloc(self, channels, sizeof *zero_points);
    if (!op || !scalers || !zero_points)
        return NULL;
    *dnn_conv_of(op) = (dnn_conv){
        .window = dnn_window_of_size(1, 1), .groups = 1, .filter_zero_points = zero_points};
    op->formats[0] = format_of(self, layer, DNN_RNN_SEQUENCE);
    for (int c = 0; c < channels; c++) {
        float unit = (float)layer->input_weights.scales[c] * op->formats[0].scale;
        if (!set_factor(self, unit / GATE_STEP, &scalers[c].positive))
            return NULL;
        scalers[c].negative = scalers[c].positive;
    }
    op->epilogue.requant = (dnn_requant){
        .scalers = scalers, .low = INT16_MIN, .high = INT16_MAX, .rounding = DNN_ROUND_TWICE};
    const dnn_value *weights = layer->input_weights.levels;
    dnn_layout filters = dnn_layout_plain(&weights->shape);
    op->inputs[DNN_CONV_FILTERS] = dnn_fetch_weights(self, weights, &filters, channels);
    op->inputs[0] = fetch_levels(self, layer->node->inputs[DNN_RNN_SEQUENCE], dnn_order_plain());
    if (!op->inputs[DNN_CONV_FILTERS] || !op->inputs[0] || !read_biases(self, layer, channels, op))
        return NULL;
    op->outputs[0] = new_words(self, op->inputs[0], channels);
    return op->outputs[0] && dnn_append_op(self, op) ? op->outputs[0] : NULL;
}

/* Like TFLite, takes a step that is within a thousandth of a bit of a power of two as that. */
static bool set_cell_format(dnn_lowering *self, const integer_layer *layer, dnn_integer_lstm *lstm)
{
    dnn_quant_params format = format_of(self, layer, DNN_RNN_FIRST_CELL);
    float exponent = log2f(format.scale);
    float whole_bits = 15 + roundf(exponent);
    if (!(fabsf(exponent - roundf(exponent)) < 1e-3F) || whole_bits < 0 ||
        whole_bits > DNN_MAX_CELL_WHOLE_BITS || format.zero_point != 0)
        return dnn_fail(self->error, "its cell state needs a zero point of 0, and a power of two "
                                     "from 2^-15 to 2^-9 as its scale");
    lstm->cell_whole_bits = (int)whole_bits;
    float limit = layer->recurrence.cells[0].cell_limit;
    int32_t level = isinf(limit) ? 0 : (int32_t)fminf(limit / format.scale, INT16_MAX);
    lstm->lowest_cell = level > 0 ? -level : INT16_MIN;
    lstm->highest_cell = level > 0 ? level : INT16_MAX;
    return true;
}

static bool set_parameters(dnn_lowering *self, const integer_layer *layer, dnn_integer_lstm *lstm)
{
    lstm->units = layer->recurrence.cells[0].units;
    if (lstm->units > DNN_MAX_INTEGER_UNITS)
        return dnn_fail(self->error, "more than %d units are not supported", DNN_MAX_INTEGER_UNITS);
    for (int gate = 0; gate < DNN_LSTM_GATES; gate++) {
        float unit = (float)layer->state_weights.scales[(size_t)gate * lstm->units] *
                     format_of(self, layer, DNN_RNN_FIRST_HIDDEN).scale;
        if (!set_factor(self, unit / GATE_STEP, &lstm->state_factors[gate]))
            return false;
    }
    lstm->hidden_zero_point = layer->hidden_format.zero_point;
    return set_factor(self, (float)(0x1p-30 / layer->hidden_format.scale), &lstm->hidden_factor) &&
           set_cell_format(self, layer, lstm);
}

/* The results stay levels, so the nodes that quantize them change none. */
static void bind_results(dnn_lowering *self, const integer_layer *layer, dnn_tensor *states)
{
    int units = states->channels / 2;
    for (int i = 0; i < layer->node->output_count; i++) {
        bool is_cell = i == DNN_RNN_LAST_CELL;
        dnn_layout layout =
            dnn_layout_plain(&(dnn_shape){3, {states->rows, states->width, states->channels}});
        dnn_layout_slice(&layout, 2, is_cell ? units : 0, units, 1);
        if (i != DNN_RNN_ALL_HIDDEN)
            dnn_layout_slice(&layout, 0, states->rows - 1, 1, 1);
        *dnn_operand_of(self, layer->node->outputs[i]) = (dnn_operand){
            .tensor = states,
            .layout = layout,
            .format = is_cell ? format_of(self, layer, DNN_RNN_FIRST_CELL) : layer->hidden_format,
        };
    }
}

dnn_match dnn_tflite_lower_lstm(dnn_lowering *self, const dnn_node *node)
{
    integer_layer layer;
    dnn_match match = match_layer(self, node, &layer);
    if (match != DNN_DONE)
        return match;
    dnn_op *op = dnn_new_op(self, &dnn_integer_lstm_family);
    if (!op || !set_parameters(self, &layer, dnn_integer_lstm_of(op)))
        return DNN_FAILED;
    op->formats[DNN_RECURRENT_FIRST_HIDDEN] = format_of(self, &layer, DNN_RNN_FIRST_HIDDEN);
    op->inputs[DNN_RECURRENT_PRODUCTS] = append_products(self, &layer);
    op->inputs[DNN_RECURRENT_WEIGHTS] =
        fetch_levels(self, layer.state_weights.levels, (dnn_order){{0, 2, 1}});
    op->inputs[DNN_RECURRENT_FIRST_HIDDEN] =
        fetch_levels(self, node->inputs[DNN_RNN_FIRST_HIDDEN], dnn_order_plain());
    op->inputs[DNN_RECURRENT_FIRST_CELL] =
        fetch_levels(self, node->inputs[DNN_RNN_FIRST_CELL], dnn_order_plain());
    for (int i = 0; i < op->input_count; i++) {
        if (!op->inputs[i])
            return DNN_FAILED;
    }
    op->outputs[0] = new_words(self, op->inputs[0], 2 * dnn_integer_lstm_of(op)->units);
    if (!op->outputs[0] || !dnn_append_op(self, op))
        return DNN_FAILED;
    bind_results(self, &layer, op->outputs[0]);
    return DNN_DONE;
}
