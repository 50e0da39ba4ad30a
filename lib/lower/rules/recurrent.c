/* RNN, GRU and LSTM. Each direction is a dense layer on all steps, and then the recurrence. The
 * reverse direction gets its steps in reverse, so its rows too are computed from first to last. */
#include "ops/recurrent.h"
#include "lower/rules/recurrent.h"
#include "ops/matmul.h"
#include "ops/move.h"

static const dnn_order SWAPPED = {{1, 0, 2}};

static void reverse_steps(const dnn_direction *way, dnn_layout *layout)
{
    if (way->layer->is_reversed[way->index])
        dnn_layout_slice(layout, 0, way->layer->steps - 1, way->layer->steps, -1);
}

bool dnn_find_direction_part(dnn_lowering *self, const dnn_direction *way, int input,
                             dnn_layout *layout)
{
    if (!dnn_find_layout(self, way->node->inputs[input], layout))
        return false;
    bool has_batch =
        input == DNN_RNN_SEQUENCE || input == DNN_RNN_FIRST_HIDDEN || input == DNN_RNN_FIRST_CELL;
    if (has_batch && way->layer->is_batch_first)
        *layout = dnn_layout_transposed(layout, SWAPPED);
    if (input == DNN_RNN_SEQUENCE)
        reverse_steps(way, layout);
    else
        dnn_layout_slice(layout, 0, way->index, 1, 1);
    return true;
}

/* The last axis is the channels, the one before it the width, and any before that the rows. */
static dnn_tensor *fetch_listed(dnn_lowering *self, const dnn_value *value,
                                const dnn_layout *layout)
{
    const dnn_shape *shape = &layout->shape;
    int rows = (int)dnn_shape_product(shape, 0, shape->rank - 2);
    int width = (int)shape->dims[shape->rank - 2];
    return dnn_as_floats(self, value, dnn_fetch_part(self, value, layout, rows, width));
}

/* Leaves `*tensor` alone if the input is absent. */
static bool fetch_input(dnn_lowering *self, const dnn_direction *way, int input,
                        dnn_tensor **tensor)
{
    const dnn_value *value = dnn_node_input(way->node, input);
    dnn_layout layout;
    if (!value)
        return true;
    if (!dnn_find_direction_part(self, way, input, &layout))
        return false;
    if (input == DNN_RNN_INPUT_WEIGHTS || input == DNN_RNN_STATE_WEIGHTS)
        layout = dnn_layout_transposed(&layout, (dnn_order){{0, 2, 1}});
    *tensor = fetch_listed(self, value, &layout);
    return *tensor != NULL;
}

/* The input's bias is the first half, and the state's the second. */
static bool fetch_bias(dnn_lowering *self, const dnn_direction *way, int half, dnn_tensor **tensor)
{
    const dnn_value *biases = dnn_node_input(way->node, DNN_RNN_BIASES);
    int64_t channels = dnn_gate_channels(way->layer);
    dnn_layout layout;
    if (!biases)
        return true;
    if (!dnn_find_direction_part(self, way, DNN_RNN_BIASES, &layout))
        return false;
    dnn_layout_slice(&layout, 1, half * channels, channels, 1);
    *tensor = fetch_listed(self, biases, &layout);
    return *tensor != NULL;
}

/* The direction's scales or zero points, one for each gate channel, less `offset`. */
static const float *read_format(dnn_lowering *self, const dnn_direction *way, int input,
                                float offset)
{
    const dnn_data *given = way->node->inputs[input]->constant;
    size_t count = given->count / way->layer->directions;
    int channels = dnn_gate_channels(way->layer);
    float *numbers = dnn_lower_alloc(self, channels, sizeof *numbers);
    if (!numbers ||
        !dnn_data_read(given, way->index * count, count, DNN_FLOAT32, numbers, self->error))
        return NULL;
    for (int c = channels - 1; c >= 0; c--)
        numbers[c] = numbers[c % count] - offset;
    return numbers;
}

static dnn_tensor *fetch_quads(dnn_lowering *self, const dnn_direction *way, int input,
                               dnn_weight_formats *formats)
{
    dnn_value quads = *way->node->inputs[input];
    int64_t depth = quads.shape.dims[1];
    int channels = dnn_gate_channels(way->layer);
    if (depth > DNN_MAX_DYNAMIC_DEPTH) {
        dnn_error_set(self->error, "more than %d inputs or units are not supported",
                      DNN_MAX_DYNAMIC_DEPTH);
        return NULL;
    }
    int format = input == DNN_RNN_INPUT_WEIGHTS ? DNN_RNN_INPUT_FORMAT : DNN_RNN_STATE_FORMAT;
    formats->scales = read_format(self, way, format, 0);
    formats->zero_points = read_format(self, way, format + 1, quads.type == DNN_UINT8 ? 128 : 0);
    quads.constant =
        dnn_data_in_quads(&self->program->heap, quads.constant, way->index * depth * channels,
                          (int)depth, channels, self->error);
    if (!formats->scales || !formats->zero_points || !quads.constant)
        return NULL;
    dnn_layout all = dnn_layout_plain(&(dnn_shape){1, {(int64_t)quads.constant->count}});
    return dnn_fetch_part(self, &quads, &all, 1, (int)dnn_divide_up(depth, DNN_QUAD));
}

static dnn_tensor *append_dynamic_products(dnn_lowering *self, const dnn_direction *way)
{
    dnn_op *op = dnn_new_op(self, &dnn_dynamic_product_family);
    if (!op)
        return NULL;
    op->sums_freely = true;
    op->inputs[DNN_DYNAMIC_WEIGHTS] =
        fetch_quads(self, way, DNN_RNN_INPUT_WEIGHTS, dnn_weight_formats_of(op));
    if (!op->inputs[DNN_DYNAMIC_WEIGHTS] ||
        !fetch_bias(self, way, 0, &op->inputs[DNN_DYNAMIC_BIAS]) ||
        !fetch_input(self, way, DNN_RNN_SEQUENCE, &op->inputs[DNN_DYNAMIC_FLOATS]))
        return NULL;
    op->outputs[0] = dnn_new_floats(self, (int)way->layer->steps, (int)way->layer->batch,
                                    dnn_gate_channels(way->layer));
    return op->outputs[0] && dnn_append_op(self, op) ? op->outputs[0] : NULL;
}

/* A product with the input's weights that still lacks its left side and its output. */
static dnn_op *start_product(dnn_lowering *self, const dnn_direction *way)
{
    const dnn_value *weights = way->node->inputs[DNN_RNN_INPUT_WEIGHTS];
    dnn_op *op = dnn_new_op(self, weights->constant ? &dnn_conv_family : &dnn_matmul_family);
    if (!op)
        return NULL;
    *dnn_conv_of(op) = (dnn_conv){.window = dnn_window_of_size(1, 1), .groups = 1};
    op->sums_freely = true;
    if (!weights->constant)
        return fetch_input(self, way, DNN_RNN_INPUT_WEIGHTS, &op->inputs[DNN_MATMUL_RIGHT]) ? op
                                                                                            : NULL;
    dnn_layout filters;
    if (!dnn_find_direction_part(self, way, DNN_RNN_INPUT_WEIGHTS, &filters))
        return NULL;
    op->inputs[DNN_CONV_FILTERS] =
        dnn_fetch_weights(self, weights, &filters, dnn_gate_channels(way->layer));
    return op->inputs[DNN_CONV_FILTERS] ? op : NULL;
}

static dnn_tensor *append_products(dnn_lowering *self, const dnn_direction *way)
{
    int channels = dnn_gate_channels(way->layer);
    dnn_op *op = start_product(self, way);
    float *fixed_bias = dnn_lower_alloc(self, channels, sizeof *fixed_bias);
    dnn_tensor *bias = NULL;
    if (!op || !fixed_bias || !fetch_bias(self, way, 0, &bias) ||
        !fetch_input(self, way, DNN_RNN_SEQUENCE, &op->inputs[0]))
        return NULL;
    if (bias && bias->constant &&
        !dnn_data_read(bias->constant, 0, channels, DNN_FLOAT32, fixed_bias, self->error))
        return NULL;
    dnn_conv_of(op)->bias = fixed_bias;
    dnn_tensor *products =
        dnn_new_floats(self, op->inputs[0]->rows, op->inputs[0]->width, channels);
    op->outputs[0] = products;
    if (!products || !dnn_append_op(self, op))
        return NULL;
    return bias && !bias->constant ? dnn_append_binary(self, DNN_BINARY_ADD, products, bias)
                                   : products;
}

static bool fetch_state_weights(dnn_lowering *self, const dnn_direction *way, dnn_op *op)
{
    dnn_tensor **weights = &op->inputs[DNN_RECURRENT_WEIGHTS];
    if (!way->layer->is_dynamic)
        return fetch_input(self, way, DNN_RNN_STATE_WEIGHTS, weights);
    *weights = fetch_quads(self, way, DNN_RNN_STATE_WEIGHTS, &dnn_recurrent_of(op)->weight_formats);
    return *weights != NULL;
}

static dnn_tensor *append_recurrence(dnn_lowering *self, const dnn_direction *way)
{
    const dnn_cell *cell = &way->layer->cells[way->index];
    dnn_tensor *products =
        way->layer->is_dynamic ? append_dynamic_products(self, way) : append_products(self, way);
    dnn_op *op = products ? dnn_new_op(self, &dnn_recurrent_family) : NULL;
    if (!op)
        return NULL;
    *dnn_cell_of(op) = *cell;
    op->sums_freely = true;
    dnn_tensor **inputs = op->inputs;
    inputs[DNN_RECURRENT_PRODUCTS] = products;
    if (!fetch_state_weights(self, way, op) ||
        !fetch_input(self, way, DNN_RNN_FIRST_HIDDEN, &inputs[DNN_RECURRENT_FIRST_HIDDEN]) ||
        !fetch_input(self, way, DNN_RNN_FIRST_CELL, &inputs[DNN_RECURRENT_FIRST_CELL]) ||
        !fetch_input(self, way, DNN_RNN_PEEPHOLES, &inputs[DNN_RECURRENT_PEEPHOLES]) ||
        !fetch_bias(self, way, 1, &inputs[DNN_RECURRENT_BIAS]))
        return NULL;
    op->outputs[0] =
        dnn_new_floats(self, products->rows, products->width, dnn_state_channels(cell));
    return op->outputs[0] && dnn_append_op(self, op) ? op->outputs[0] : NULL;
}

static dnn_tensor *append_direction(dnn_lowering *self, const dnn_direction *way,
                                    dnn_quant_params formats[DNN_RNN_OUTPUTS])
{
    dnn_tensor *states = NULL;
    dnn_match match = dnn_append_level_recurrence(self, way, &states, formats);
    if (match == DNN_DECLINED)
        return append_recurrence(self, way);
    return match == DNN_DONE ? states : NULL;
}

/* Where a direction's share of an output is among its states, by step, sequence and unit. */
static dnn_layout find_result(const dnn_direction *way, const dnn_tensor *states, int output)
{
    int units = way->layer->cells[0].units;
    dnn_layout layout =
        dnn_layout_plain(&(dnn_shape){3, {states->rows, states->width, states->channels}});
    dnn_layout_slice(&layout, 2, output == DNN_RNN_LAST_CELL ? units : 0, units, 1);
    if (output == DNN_RNN_ALL_HIDDEN)
        reverse_steps(way, &layout);
    else
        dnn_layout_slice(&layout, 0, states->rows - 1, 1, 1);
    return layout;
}

/* The two directions' shares of an output, side by side in each pixel. */
static dnn_tensor *join_results(dnn_lowering *self, const dnn_direction ways[2],
                                dnn_tensor *const states[2], int output)
{
    int units = ways[0].layer->cells[0].units;
    int rows = output == DNN_RNN_ALL_HIDDEN ? states[0]->rows : 1;
    dnn_tensor *joined = dnn_new_floats(self, rows, states[0]->width, 2 * units);
    if (joined)
        joined->type = states[0]->type;
    for (int i = 0; joined && i < 2; i++) {
        dnn_layout share = find_result(&ways[i], states[i], output);
        dnn_op *copy = dnn_new_op(self, &dnn_copy_family);
        if (!copy)
            return NULL;
        copy->inputs[0] = dnn_pick_part(self, states[i], &share, rows, joined->width);
        copy->outputs[0] = dnn_channel_view(self, joined, i * units, units);
        if (!copy->inputs[0] || !copy->outputs[0] || !dnn_append_op(self, copy))
            return NULL;
    }
    return joined;
}

static bool bind_result(dnn_lowering *self, const dnn_direction ways[2],
                        dnn_tensor *const states[2], int output, dnn_quant_params format)
{
    const dnn_recurrence *layer = ways[0].layer;
    dnn_tensor *tensor = states[0];
    dnn_layout found = find_result(&ways[0], tensor, output);
    int64_t steps = found.shape.dims[0];
    int64_t units = found.shape.dims[2];
    dnn_layout layout = {.shape = {4, {steps, layer->batch, layer->directions, units}},
                         .strides = {found.strides[0], found.strides[1], 0, found.strides[2]},
                         .offset = found.offset};
    if (layer->directions == 2) {
        tensor = join_results(self, ways, states, output);
        layout = dnn_layout_plain(&layout.shape);
    }
    dnn_order order = layer->is_batch_first ? (dnn_order){{1, 0, 2, 3}} : (dnn_order){{0, 2, 1, 3}};
    *dnn_operand_of(self, ways[0].node->outputs[output]) = (dnn_operand){
        .tensor = tensor, .layout = dnn_layout_transposed(&layout, order), .format = format};
    return tensor != NULL;
}

static bool check_lengths(dnn_lowering *self, const dnn_node *node, int64_t steps)
{
    const dnn_value *given = dnn_node_input(node, DNN_RNN_LENGTHS);
    if (!given)
        return true;
    bool are_whole = given->constant != NULL;
    for (size_t i = 0; are_whole && i < given->constant->count; i++) {
        int64_t length;
        if (!dnn_data_read(given->constant, i, 1, DNN_INT64, &length, self->error))
            return false;
        are_whole = length == steps;
    }
    return are_whole || dnn_fail(self->error,
                                 "the sequence_lens '%s' may end a sequence early, which is not "
                                 "supported",
                                 given->name);
}

static dnn_match lower_recurrent(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *sequence = node->inputs[DNN_RNN_SEQUENCE];
    if (sequence->type != DNN_FLOAT32)
        return dnn_refuse(self, "'%s' is %s, and only float32 is supported here", sequence->name,
                          dnn_type_name(sequence->type));
    dnn_recurrence layer;
    if (!dnn_node_recurrence(node, &layer, self->error) || !check_lengths(self, node, layer.steps))
        return DNN_FAILED;
    const dnn_direction ways[2] = {{node, &layer, 0}, {node, &layer, 1}};
    dnn_quant_params formats[DNN_RNN_OUTPUTS] = {0};
    dnn_tensor *states[2] = {append_direction(self, &ways[0], formats)};
    if (!states[0])
        return DNN_FAILED;
    states[1] = layer.directions == 2 ? append_direction(self, &ways[1], formats) : states[0];
    bool ok = states[1] != NULL;
    for (int i = 0; ok && i < node->output_count; i++)
        ok = bind_result(self, ways, states, i, formats[i]);
    return dnn_done_if(ok);
}

const dnn_rule dnn_recurrent_rules[] = {
    {"GRU LSTM RNN com.microsoft/DynamicQuantizeLSTM", lower_recurrent},
    {0},
};
