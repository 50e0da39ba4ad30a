/* RNN, GRU and LSTM. The attribute cell_clip is TFLite's; see import/onnx/cell_clip.c. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "graph/operator.h"
#include "graph/recurrence.h"

enum { MAX_UNITS = 1 << 24 };

static dnn_cell_kind kind_of(const dnn_node *node)
{
    if (dnn_node_is(node, "RNN"))
        return DNN_CELL_RNN;
    return dnn_node_is(node, "GRU") ? DNN_CELL_GRU : DNN_CELL_LSTM;
}

static bool is_dynamic(const dnn_node *node)
{
    return node->op->max_inputs == DNN_RNN_DYNAMIC_INPUTS;
}

/* The functions that have such a parameter take the list's numbers in turn. */
static void take_parameter(const dnn_attribute *list, size_t *taken, float *parameter)
{
    if (list && *taken < list->count)
        *parameter = list->floats[(*taken)++];
}

static bool read_functions(const dnn_node *node, dnn_recurrence *recurrence, dnn_error *error)
{
    static const char *const KNOWN =
        "Elu HardSigmoid LeakyRelu Relu Sigmoid Softplus Softsign Tanh ThresholdedRelu";
    static const int COUNTS[] = {[DNN_CELL_RNN] = 1, [DNN_CELL_GRU] = 2, [DNN_CELL_LSTM] = 3};
    const dnn_attribute *names = dnn_node_attribute(node, "activations");
    if (!names)
        return true;
    int count = COUNTS[kind_of(node)];
    size_t needed = (size_t)count * recurrence->directions;
    /* An RNN's default list has two functions, whatever its direction. */
    if (names->count != needed && !(needed == 1 && names->count == 2))
        return dnn_fail(error, "has %zu activations, but needs %zu", names->count, needed);
    const char *rest = names->string;
    size_t alphas = 0;
    size_t betas = 0;
    for (size_t i = 0; i < needed; i++) {
        char name[32];
        size_t length = strcspn(rest, " ");
        snprintf(name, sizeof name, "%.*s", (int)dnn_min_size(length, sizeof name), rest);
        rest += length + (rest[length] == ' ');
        if (length == 0 || !dnn_text_lists(KNOWN, name))
            return dnn_fail(error, "the activation '%s' is not supported", name);
        const dnn_operator *op = dnn_operator_named(name);
        dnn_unary *function = &recurrence->cells[i / count].functions[i % count];
        *function = op->unary;
        if (op->attributes && dnn_text_lists(op->attributes, "alpha:f"))
            take_parameter(dnn_node_attribute(node, "activation_alpha"), &alphas, &function->alpha);
        if (op->attributes && dnn_text_lists(op->attributes, "beta:f"))
            take_parameter(dnn_node_attribute(node, "activation_beta"), &betas, &function->beta);
    }
    return true;
}

static bool read_cell(const dnn_node *node, dnn_cell *cell, dnn_error *error)
{
    int64_t units = node->inputs[DNN_RNN_STATE_WEIGHTS]->shape.dims[is_dynamic(node) ? 1 : 2];
    units = dnn_node_int(node, "hidden_size", units);
    if (units < 1 || units > MAX_UNITS)
        return dnn_fail(error, "hidden_size must be from 1 to %d", MAX_UNITS);
    dnn_cell_kind kind = kind_of(node);
    *cell = (dnn_cell){
        .kind = kind,
        .units = (int)units,
        .functions = {{.kind = kind == DNN_CELL_RNN ? DNN_UNARY_TANH : DNN_UNARY_SIGMOID},
                      {.kind = DNN_UNARY_TANH},
                      {.kind = DNN_UNARY_TANH}},
        .gate_limit = dnn_node_float(node, "clip", INFINITY),
        .cell_limit = dnn_node_float(node, "cell_clip", INFINITY),
        .couples_gates = dnn_node_int(node, "input_forget", 0) != 0,
        .resets_product = dnn_node_int(node, "linear_before_reset", 0) != 0,
    };
    return (cell->gate_limit > 0 && cell->cell_limit > 0) ||
           dnn_fail(error, "its clip must be above 0");
}

bool dnn_node_recurrence(const dnn_node *node, dnn_recurrence *recurrence, dnn_error *error)
{
    for (int i = DNN_RNN_SEQUENCE; i <= DNN_RNN_STATE_WEIGHTS; i++) {
        if (node->inputs[i]->shape.rank != 3)
            return dnn_fail(error, "'%s' needs 3 axes", node->inputs[i]->name);
    }
    const char *direction = dnn_node_string(node, "direction", "forward");
    bool is_reversed = strcmp(direction, "reverse") == 0;
    bool goes_both_ways = strcmp(direction, "bidirectional") == 0;
    if (!is_reversed && !goes_both_ways && strcmp(direction, "forward") != 0)
        return dnn_fail(error, "the direction '%s' is not supported", direction);
    int64_t layout = dnn_node_int(node, "layout", 0);
    if (layout != 0 && layout != 1)
        return dnn_fail(error, "layout %" PRId64 " is not supported", layout);
    const int64_t *dims = node->inputs[DNN_RNN_SEQUENCE]->shape.dims;
    *recurrence = (dnn_recurrence){
        .steps = dims[layout],
        .batch = dims[1 - layout],
        .is_batch_first = layout == 1,
        .is_dynamic = is_dynamic(node),
        .directions = goes_both_ways ? 2 : 1,
        .is_reversed = {is_reversed, true},
    };
    if (!read_cell(node, &recurrence->cells[0], error))
        return false;
    recurrence->cells[1] = recurrence->cells[0];
    return read_functions(node, recurrence, error);
}

static bool expect_shape(const dnn_value *value, const dnn_shape *shape, dnn_error *error)
{
    bool fits = value->shape.rank == shape->rank;
    for (int axis = 0; fits && axis < shape->rank; axis++)
        fits = dnn_sizes_agree(value->shape.dims[axis], shape->dims[axis]);
    return fits || dnn_fail(error, "'%s' has the shape %s, where %s is needed", value->name,
                            dnn_shape_format(&value->shape).text, dnn_shape_format(shape).text);
}

/* `shape` is that of the weights in floats. */
static bool expect_levels(const dnn_node *node, int input, dnn_shape shape, dnn_error *error)
{
    const dnn_value *levels = node->inputs[input];
    int format = input == DNN_RNN_INPUT_WEIGHTS ? DNN_RNN_INPUT_FORMAT : DNN_RNN_STATE_FORMAT;
    const dnn_value *scale = dnn_node_input(node, format);
    const dnn_value *zero_point = dnn_node_input(node, format + 1);
    if ((levels->type != DNN_INT8 && levels->type != DNN_UINT8) || !scale || !zero_point ||
        !levels->constant || !scale->constant || !zero_point->constant ||
        scale->type != DNN_FLOAT32 || zero_point->type != levels->type)
        return dnn_fail(error, "'%s' must be a constant of 8 bits, with a scale and a zero point",
                        levels->name);
    dnn_shape swapped = {3, {shape.dims[0], shape.dims[2], shape.dims[1]}};
    shape.rank = scale->shape.rank == 2 ? 2 : 1;
    return expect_shape(levels, &swapped, error) && expect_shape(scale, &shape, error) &&
           expect_shape(zero_point, &shape, error);
}

static bool expect_input(const dnn_node *node, int index, const dnn_shape *shape, dnn_error *error)
{
    const dnn_value *input = dnn_node_input(node, index);
    if (!input)
        return true;
    if (is_dynamic(node) && index <= DNN_RNN_STATE_WEIGHTS)
        return expect_levels(node, index, *shape, error);
    return expect_shape(input, shape, error) &&
           (index == DNN_RNN_LENGTHS || dnn_expect_same_type(node->inputs[0], input, error));
}

static bool infer(const dnn_node *node, dnn_error *error)
{
    dnn_recurrence layer;
    if (!dnn_node_recurrence(node, &layer, error))
        return false;
    const dnn_value *sequence = node->inputs[DNN_RNN_SEQUENCE];
    int64_t units = layer.cells[0].units;
    int64_t sums = units * dnn_cell_gates(layer.cells[0].kind);
    dnn_shape state = {3, {layer.directions, layer.batch, units}};
    dnn_shape states = {4, {layer.steps, layer.directions, layer.batch, units}};
    if (layer.is_batch_first) {
        state = (dnn_shape){3, {layer.batch, layer.directions, units}};
        states = (dnn_shape){4, {layer.batch, layer.steps, layer.directions, units}};
    }
    const dnn_shape shapes[DNN_RNN_INPUTS] = {
        [DNN_RNN_INPUT_WEIGHTS] = {3, {layer.directions, sums, sequence->shape.dims[2]}},
        [DNN_RNN_STATE_WEIGHTS] = {3, {layer.directions, sums, units}},
        [DNN_RNN_BIASES] = {2, {layer.directions, 2 * sums}},
        [DNN_RNN_LENGTHS] = {1, {layer.batch}},
        [DNN_RNN_FIRST_HIDDEN] = state,
        [DNN_RNN_FIRST_CELL] = state,
        [DNN_RNN_PEEPHOLES] = {2, {layer.directions, DNN_LSTM_CANDIDATE * units}},
    };
    for (int i = DNN_RNN_INPUT_WEIGHTS; i < DNN_RNN_INPUTS; i++) {
        if (!expect_input(node, i, &shapes[i], error))
            return false;
    }
    for (int i = 0; i < node->output_count; i++)
        node->outputs[i]->shape = i == DNN_RNN_ALL_HIDDEN ? states : state;
    return true;
}

static bool mixes_samples(const dnn_node *node)
{
    for (int i = DNN_RNN_INPUT_WEIGHTS; i < node->input_count; i++) {
        bool is_per_sample = i >= DNN_RNN_LENGTHS && i <= DNN_RNN_FIRST_CELL;
        if (node->inputs[i] && is_per_sample == (node->inputs[i]->constant != NULL))
            return true;
    }
    return dnn_node_int(node, "layout", 0) == 0;
}

static int follow_axis(const dnn_node *node, int input, int axis, int output)
{
    bool is_batch_first = dnn_node_int(node, "layout", 0) != 0;
    bool is_per_sample =
        input == DNN_RNN_SEQUENCE || (input >= DNN_RNN_LENGTHS && input <= DNN_RNN_FIRST_CELL);
    if (!is_per_sample || axis != (is_batch_first || input == DNN_RNN_LENGTHS ? 0 : 1))
        return -1;
    if (is_batch_first)
        return 0;
    return output == DNN_RNN_ALL_HIDDEN ? 2 : 1;
}

#define RECURRENT(kind, own_attributes)                                                    \
    .name = (kind), .min_inputs = DNN_RNN_BIASES,                                          \
    .attributes = "activation_alpha:F activation_beta:F activations:S clip:f direction:s " \
                  "hidden_size:i " own_attributes,                                         \
    .infer = infer, .mixes_samples = mixes_samples, .follow_axis = follow_axis,            \
    .role = DNN_ROLE_RECURRENT, .traits = DNN_HAS_ONE_OPERAND

const dnn_operator dnn_recurrent_operators[] = {
    {RECURRENT("GRU", "layout:i linear_before_reset:i"), .max_inputs = DNN_RNN_FIRST_CELL,
     .extra_outputs = 1},
    {RECURRENT("LSTM", "layout:i input_forget:i cell_clip:f"), .max_inputs = DNN_RNN_INPUTS,
     .extra_outputs = 2},
    {RECURRENT("RNN", "layout:i"), .max_inputs = DNN_RNN_FIRST_CELL, .extra_outputs = 1},
    {RECURRENT("com.microsoft/DynamicQuantizeLSTM", "input_forget:i"),
     .max_inputs = DNN_RNN_DYNAMIC_INPUTS, .extra_outputs = 2},
    {0},
};
