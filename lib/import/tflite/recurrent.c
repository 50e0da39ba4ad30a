/* The layers that keep state in tensors of their own: the sequence LSTM and SVDF. */
#include "graph/recurrence.h"
#include "graph/state.h"
#include "import/tflite/tflite.h"

enum { NO_ACTIVATION, RELU, TANH = 4 };

/* The inputs of an LSTM. Each group has the input, forget, candidate and output gates in turn, but
 * the peepholes have no candidate. */
enum {
    INPUT_WEIGHTS = 1,
    STATE_WEIGHTS = 5,
    PEEPHOLES = 9,
    BIASES = 12,
    PROJECTION = 16,
    HIDDEN_STATE = 18,
    CELL_STATE,
    LAYER_NORMS,
};
static const int GATE_PLACES[DNN_LSTM_GATES] = {
    [DNN_LSTM_INPUT] = 0, [DNN_LSTM_FORGET] = 1, [DNN_LSTM_CANDIDATE] = 2, [DNN_LSTM_OUTPUT] = 3};

static bool is_quantized(const dnn_tflite *self)
{
    return self->inputs[0]->format.scale != 0;
}

static dnn_value *reshaped(dnn_tflite *self, const char *part, dnn_value *value, dnn_shape shape)
{
    return dnn_build_reshape(self->layer.builder, dnn_nhwc_part(&self->layer, part), value, shape);
}

/* The floats that `levels` mean in the tensor's format; or `levels` if it has none. */
static dnn_value *meaning_of(dnn_tflite *self, const dnn_tflite_tensor *tensor, dnn_value *levels)
{
    return dnn_tflite_meaning(self, tensor, (dnn_nhwc){levels, false}, tensor->format).value;
}

/* The value of a variable tensor before the pass, in its own type. */
static dnn_value *open_state(dnn_tflite *self, int input)
{
    dnn_builder *builder = self->layer.builder;
    dnn_tflite_tensor *tensor = self->inputs[input];
    if (!tensor || tensor->stored.value) {
        dnn_build_fail(builder, "input %d must be a variable tensor of its own", input + 1);
        return NULL;
    }
    if (self->depth > 0 || self->initializes)
        dnn_build_fail(builder, "a layer with state is not supported inside a subgraph");
    if (is_quantized(self) ? tensor->format.scale == 0 : tensor->type != DNN_FLOAT32)
        dnn_build_fail(builder, "the type of its state '%s' is not supported", tensor->name);
    dnn_shape shape = dnn_tflite_shape(self, tensor);
    dnn_value *before = dnn_build_value(builder, dnn_build_name(builder, tensor->name, "state"));
    if (before) {
        before->type = tensor->type;
        before->shape = shape;
    }
    tensor->stored.value = before;
    return before;
}

/* `after` is in the tensor's type. Later layers that read the tensor see it. */
static void close_state(dnn_tflite *self, int input, dnn_value *before, dnn_value *after)
{
    dnn_builder *builder = self->layer.builder;
    if (builder->failed)
        return;
    dnn_tflite_tensor *tensor = self->inputs[input];
    after = dnn_build_reshape(builder, dnn_build_name(builder, before->name, "next"), after,
                              before->shape);
    tensor->stored = (dnn_nhwc){after, false};
    dnn_build_state(builder, before, after,
                    tensor->type == DNN_INT8 ? tensor->format.zero_point : 0);
}

static dnn_value *stored_as(dnn_tflite *self, dnn_value *real, dnn_type type,
                            dnn_tflite_scale format)
{
    if (format.scale == 0 || !real)
        return real;
    return dnn_tflite_quantize(self->layer.builder, real->name, (dnn_nhwc){real, false}, type,
                               format)
        .value;
}

static dnn_value *joined(dnn_tflite *self, const char *part, dnn_value *const *values, int count,
                         int axis)
{
    dnn_builder *builder = self->layer.builder;
    dnn_node *node = dnn_build_node(builder, "Concat", dnn_nhwc_part(&self->layer, part), NULL);
    for (int i = 0; i < count; i++)
        dnn_build_input(builder, node, values[i]);
    dnn_build_int(builder, node, "axis", axis);
    return dnn_build_finish(builder, node);
}

/* Whether that input is a constant of `shape`; a failure otherwise. */
static bool need_constant(dnn_tflite *self, int input, dnn_shape shape)
{
    const dnn_tflite_tensor *tensor = self->inputs[input];
    const dnn_value *value = tensor ? tensor->stored.value : NULL;
    if (!value || !value->constant || !dnn_shape_equal(&value->shape, &shape))
        dnn_build_fail(self->layer.builder, "input %d must be a constant of shape %s", input + 1,
                       dnn_shape_format(&shape).text);
    return !self->layer.builder->failed;
}

/* A constant of an LSTM: levels where the layer is quantized, and otherwise floats. */
static dnn_value *gate_constant(dnn_tflite *self, int input, dnn_shape shape)
{
    if (!need_constant(self, input, shape))
        return NULL;
    const dnn_tflite_tensor *tensor = self->inputs[input];
    if (!is_quantized(self)) {
        dnn_tflite_weigh(self, self->inputs[0], tensor, dnn_order_plain(), NULL);
        return self->layer.inputs[1].value;
    }
    bool fits = input >= BIASES ? tensor->type == DNN_INT32
                                : tensor->type == DNN_INT8 && tensor->format.scale != 0 &&
                                      dnn_tflite_scale_count(tensor) == 1;
    if (!fits)
        dnn_build_fail(self->layer.builder, "the type or the scales of '%s' are not supported",
                       tensor->name);
    return tensor->stored.value;
}

/* The gates' levels, along axis 1, in the scales of a group of weights times `factor`. */
static dnn_value *dequantize_gates(dnn_tflite *self, dnn_value *levels, int weights, float factor)
{
    dnn_builder *builder = self->layer.builder;
    if (builder->failed || !is_quantized(self))
        return levels;
    int64_t units = self->inputs[weights]->stored.value->shape.dims[0];
    int64_t count = levels->shape.dims[1];
    float *scales = dnn_build_alloc(builder, count, sizeof *scales);
    for (int64_t i = 0; scales && i < count; i++) {
        int gate = (int)(i / units % DNN_LSTM_GATES);
        scales[i] = self->inputs[weights + GATE_PLACES[gate]]->format.scale * factor;
    }
    dnn_value *scale = dnn_build_array(builder, dnn_build_name(builder, levels->name, "scale"),
                                       DNN_FLOAT32, (dnn_shape){1, {count}}, scales);
    return dnn_build_simple(builder, "DequantizeLinear",
                            dnn_build_name(builder, levels->name, "real"), levels, scale);
}

static dnn_value *lstm_weights(dnn_tflite *self, const char *part, int first, dnn_shape shape)
{
    dnn_value *gates[DNN_LSTM_GATES];
    for (int gate = 0; gate < DNN_LSTM_GATES; gate++)
        gates[gate] = gate_constant(self, first + GATE_PLACES[gate], shape);
    dnn_value *all = reshaped(self, part, joined(self, "gates", gates, DNN_LSTM_GATES, 0),
                              (dnn_shape){3, {1, -1, shape.dims[1]}});
    return dequantize_gates(self, all, first, 1);
}

/* TFLite has one bias, which goes with the input's product. */
static dnn_value *lstm_biases(dnn_tflite *self, int64_t units)
{
    dnn_builder *builder = self->layer.builder;
    dnn_value *parts[DNN_LSTM_GATES + 1];
    for (int gate = 0; gate < DNN_LSTM_GATES; gate++)
        parts[gate] = gate_constant(self, BIASES + GATE_PLACES[gate], (dnn_shape){1, {units}});
    dnn_type type = is_quantized(self) ? DNN_INT32 : DNN_FLOAT32;
    parts[DNN_LSTM_GATES] =
        dnn_build_array(builder, dnn_nhwc_part(&self->layer, "zeros"), type,
                        (dnn_shape){1, {DNN_LSTM_GATES * units}},
                        dnn_build_alloc(builder, DNN_LSTM_GATES * units, dnn_type_size(type)));
    dnn_value *all = reshaped(self, "biases", joined(self, "gates", parts, DNN_COUNT(parts), 0),
                              (dnn_shape){2, {1, -1}});
    return dequantize_gates(self, all, INPUT_WEIGHTS, self->inputs[0]->format.scale);
}

static dnn_value *lstm_peepholes(dnn_tflite *self, int64_t units)
{
    static const int PLACES[] = {
        [DNN_LSTM_INPUT] = 0, [DNN_LSTM_FORGET] = 1, [DNN_LSTM_OUTPUT] = 2};
    dnn_value *gates[DNN_COUNT(PLACES)];
    for (int gate = 0; gate < DNN_COUNT(PLACES); gate++)
        gates[gate] = gate_constant(self, PEEPHOLES + PLACES[gate], (dnn_shape){1, {units}});
    return reshaped(self, "peepholes", joined(self, "gates", gates, DNN_COUNT(gates), 0),
                    (dnn_shape){2, {1, -1}});
}

static bool has_any(const dnn_tflite *self, int first, int end)
{
    for (int i = first; i < end && i < self->layer.input_count; i++) {
        if (self->inputs[i])
            return true;
    }
    return false;
}

/* NULL if the LSTM is of a supported kind. */
static const char *unsupported_lstm(const dnn_tflite *self)
{
    enum { HAS_DIAGONAL_WEIGHTS = 5 };
    if (self->layer.input_count < LAYER_NORMS)
        return "without its states";
    if (!self->inputs[INPUT_WEIGHTS])
        return "without an input gate";
    if (has_any(self, PROJECTION, HIDDEN_STATE))
        return "with a projection";
    if (has_any(self, LAYER_NORMS, self->layer.input_count))
        return "with layer normalization";
    if (dnn_flat_integer(self->options, HAS_DIAGONAL_WEIGHTS, DNN_UINT8, 0))
        return "with diagonal weights";
    if (is_quantized(self) && has_any(self, PEEPHOLES, BIASES))
        return "in integers with peepholes";
    if (is_quantized(self) && self->inputs[0]->type != DNN_INT8)
        return "in integers other than int8";
    if (dnn_nhwc_shape(self->inputs[0]->stored).rank != 3 ||
        dnn_nhwc_shape(self->inputs[INPUT_WEIGHTS]->stored).rank != 2)
        return "whose input lacks 3 axes, or whose weights lack 2,";
    return NULL;
}

/* In integers, TFLite takes tanh whatever the option says. */
static void set_lstm_options(dnn_tflite *self, dnn_node *node, int64_t units)
{
    enum { ACTIVATION, CELL_CLIP };
    dnn_builder *builder = self->layer.builder;
    dnn_build_int(builder, node, "hidden_size", units);
    float limit = dnn_flat_float(self->options, CELL_CLIP);
    if (limit > 0)
        dnn_build_float(builder, node, "cell_clip", limit);
    int64_t code =
        is_quantized(self) ? TANH : dnn_flat_integer(self->options, ACTIVATION, DNN_INT8, 0);
    dnn_attribute relu = {.name = "activations",
                          .kind = DNN_ATTRIBUTE_WORDS,
                          .count = DNN_CELL_FUNCTIONS,
                          .string = "Sigmoid Relu Relu "};
    if (code == RELU)
        dnn_build_attribute(builder, node, relu);
    else if (code != TANH)
        dnn_build_fail(builder, "activation %d is not supported", (int)code);
}

/* What the hidden state is rounded to. Its levels are then read in the formats of the output and of
 * the state. */
static dnn_tflite_scale hidden_format(dnn_tflite *self)
{
    enum { INTERMEDIATES = 8, HIDDEN = 4 };
    if (!is_quantized(self))
        return (dnn_tflite_scale){0};
    dnn_flat_vector indices = dnn_flat_numbers(self->table, INTERMEDIATES, DNN_INT32);
    const dnn_tflite_tensor *hidden =
        indices.count == HIDDEN + 1
            ? dnn_tflite_tensor_at(self, dnn_flat_integer_at(indices, HIDDEN))
            : NULL;
    if (hidden && hidden->format.scale != 0 && self->outputs[0]->type == DNN_INT8 &&
        self->inputs[HIDDEN_STATE]->type == DNN_INT8 && self->inputs[CELL_STATE]->type == DNN_INT16)
        return hidden->format;
    dnn_build_fail(self->layer.builder, "in integers it needs 5 intermediate tensors, an int8 "
                                        "output and hidden state, and an int16 cell state");
    return (dnn_tflite_scale){0};
}

static dnn_value *time_first(dnn_tflite *self, const char *part, dnn_value *value)
{
    enum { IS_TIME_MAJOR = 3 };
    if (dnn_flat_integer(self->options, IS_TIME_MAJOR, DNN_UINT8, 0))
        return value;
    return dnn_nhwc_permute(self->layer.builder, dnn_nhwc_part(&self->layer, part), value,
                            (dnn_order){{1, 0, 2}});
}

dnn_nhwc dnn_tflite_lstm(dnn_nhwc_layer *layer)
{
    dnn_tflite *self = (dnn_tflite *)layer;
    dnn_builder *builder = layer->builder;
    const char *unsupported = unsupported_lstm(self);
    if (unsupported) {
        dnn_build_fail(builder, "an LSTM %s is not supported", unsupported);
        return (dnn_nhwc){0};
    }
    dnn_value *hidden = open_state(self, HIDDEN_STATE);
    dnn_value *cell = open_state(self, CELL_STATE);
    if (builder->failed)
        return (dnn_nhwc){0};
    const dnn_tflite_tensor *input = self->inputs[0];
    dnn_shape weights = dnn_nhwc_shape(self->inputs[INPUT_WEIGHTS]->stored);
    int64_t units = weights.dims[0];
    dnn_shape state = {3, {1, -1, units}};
    dnn_value *inputs[DNN_RNN_INPUTS] = {0};
    inputs[DNN_RNN_SEQUENCE] =
        meaning_of(self, input, time_first(self, "steps", input->stored.value));
    inputs[DNN_RNN_INPUT_WEIGHTS] = lstm_weights(self, "input_weights", INPUT_WEIGHTS, weights);
    inputs[DNN_RNN_STATE_WEIGHTS] =
        lstm_weights(self, "state_weights", STATE_WEIGHTS, (dnn_shape){2, {units, units}});
    inputs[DNN_RNN_BIASES] = lstm_biases(self, units);
    inputs[DNN_RNN_FIRST_HIDDEN] =
        meaning_of(self, self->inputs[HIDDEN_STATE], reshaped(self, "first_hidden", hidden, state));
    inputs[DNN_RNN_FIRST_CELL] =
        meaning_of(self, self->inputs[CELL_STATE], reshaped(self, "first_cell", cell, state));
    if (has_any(self, PEEPHOLES, BIASES))
        inputs[DNN_RNN_PEEPHOLES] = lstm_peepholes(self, units);

    dnn_node *node = dnn_build_node(builder, "LSTM", layer->name, NULL);
    for (int i = 0; i < DNN_RNN_INPUTS - !inputs[DNN_RNN_PEEPHOLES]; i++)
        dnn_build_input(builder, node, inputs[i]);
    static const char *const OUTPUTS[DNN_RNN_OUTPUTS] = {"all_hidden", "last_hidden", "last_cell"};
    for (int i = 0; i < DNN_RNN_OUTPUTS; i++)
        dnn_build_output(builder, node, dnn_build_value(builder, dnn_nhwc_part(layer, OUTPUTS[i])));
    set_lstm_options(self, node, units);
    self->result_format = hidden_format(self);
    dnn_value *result = dnn_build_finish(builder, node);
    if (builder->failed)
        return (dnn_nhwc){0};
    close_state(self, HIDDEN_STATE, hidden,
                stored_as(self, node->outputs[DNN_RNN_LAST_HIDDEN], DNN_INT8, self->result_format));
    close_state(self, CELL_STATE, cell,
                stored_as(self, node->outputs[DNN_RNN_LAST_CELL], DNN_INT16,
                          self->inputs[CELL_STATE]->format));
    result = reshaped(self, "sequence", result, (dnn_shape){3, {0, -1, units}});
    return (dnn_nhwc){time_first(self, "samples", result), false};
}

/* The inputs of an SVDF. */
enum { FEATURE_WEIGHTS = 1, TIME_WEIGHTS, BIAS, MEMORY };

/* Each filter's latest values, as they are stored, after the oldest has made way for a new one. */
static dnn_value *remember_features(dnn_tflite *self, dnn_value *before, dnn_shape memory)
{
    dnn_nhwc_layer *layer = &self->layer;
    dnn_builder *builder = layer->builder;
    const dnn_tflite_tensor *state = self->inputs[MEMORY];
    dnn_tflite_weigh(self, self->inputs[0], self->inputs[FEATURE_WEIGHTS], dnn_order_plain(), NULL);
    dnn_node *product =
        dnn_build_node(builder, "Gemm", dnn_nhwc_part(layer, "features"), layer->inputs[0].value);
    dnn_build_input(builder, product, layer->inputs[1].value);
    dnn_build_int(builder, product, "transB", 1);
    dnn_value *features =
        stored_as(self, dnn_build_finish(builder, product), state->type, state->format);
    features = reshaped(self, "newest", features, (dnn_shape){3, {-1, memory.dims[1], 1}});
    if (memory.dims[2] == 1)
        return features;
    dnn_value *parts[] = {dnn_build_slice(builder, dnn_nhwc_part(layer, "older"),
                                          reshaped(self, "before", before, memory), 2, 1,
                                          memory.dims[2], 1),
                          features};
    return joined(self, "memory", parts, DNN_COUNT(parts), 2);
}

/* A unit's `rank` filters are one group of a convolution over time. */
static dnn_value *weigh_memory(dnn_tflite *self, dnn_value *memory, int64_t units, int64_t rank)
{
    dnn_nhwc_layer *layer = &self->layer;
    dnn_builder *builder = layer->builder;
    dnn_tflite_tensor image = *self->inputs[MEMORY];
    dnn_tflite_tensor filters = *self->inputs[TIME_WEIGHTS];
    image.stored = (dnn_nhwc){memory, false};
    filters.stored.value =
        reshaped(self, "time_weights", filters.stored.value, (dnn_shape){3, {units, rank, -1}});
    if (builder->failed)
        return NULL;
    dnn_tflite_weigh(self, &image, &filters, dnn_order_plain(), self->inputs[BIAS]);
    dnn_node *node = dnn_build_node(builder, "Conv", layer->name, layer->inputs[0].value);
    dnn_build_input(builder, node, layer->inputs[1].value);
    if (layer->inputs[2].value)
        dnn_build_input(builder, node, layer->inputs[2].value);
    dnn_build_int(builder, node, "group", units);
    return dnn_build_finish(builder, node);
}

dnn_nhwc dnn_tflite_svdf(dnn_nhwc_layer *layer)
{
    enum { RANK, ACTIVATION };
    dnn_tflite *self = (dnn_tflite *)layer;
    dnn_builder *builder = layer->builder;
    int64_t rank = dnn_flat_integer(self->options, RANK, DNN_INT32, 0);
    dnn_shape weights = dnn_nhwc_shape(self->inputs[TIME_WEIGHTS]->stored);
    if (layer->input_count <= MEMORY || weights.rank != 2 || rank < 1 ||
        weights.dims[0] % rank != 0 || dnn_nhwc_shape(self->inputs[0]->stored).rank != 2 ||
        dnn_nhwc_shape(self->inputs[FEATURE_WEIGHTS]->stored).rank != 2 ||
        dnn_tflite_scale_count(self->inputs[TIME_WEIGHTS]) > 1) {
        dnn_build_fail(builder, "it needs a state, an input and weights of 2 axes, a rank that "
                                "divides the filters, and time weights of one scale");
        return (dnn_nhwc){0};
    }
    dnn_value *before = open_state(self, MEMORY);
    if (builder->failed)
        return (dnn_nhwc){0};
    int64_t units = weights.dims[0] / rank;
    dnn_value *memory =
        remember_features(self, before, (dnn_shape){3, {-1, weights.dims[0], weights.dims[1]}});
    dnn_value *result = weigh_memory(self, memory, units, rank);
    close_state(self, MEMORY, before, memory);
    /* In integers, TFLite leaves the activation to the output's range. */
    int64_t code = is_quantized(self) ? NO_ACTIVATION
                                      : dnn_flat_integer(self->options, ACTIVATION, DNN_INT8, 0);
    if (code == RELU || code == TANH)
        result = dnn_build_simple(builder, code == RELU ? "Relu" : "Tanh",
                                  dnn_nhwc_part(layer, "activation"), result, NULL);
    else if (code != NO_ACTIVATION)
        dnn_build_fail(builder, "activation %d is not supported", (int)code);
    self->is_approximate = true;
    self->result_shape = (dnn_shape){2, {-1, units}};
    return (dnn_nhwc){result, false};
}
