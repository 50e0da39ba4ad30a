/* The walk over the graph, with the loads before it and the stores after. */
#include "base/text.h"
#include "graph/metadata.h"
#include "lower/tflite.h"

static bool lower_convolution(dnn_lowering *self, const dnn_node *node)
{
    return dnn_node_has_fixed_filters(node) ? dnn_lower_conv(self, node)
                                            : dnn_lower_correlation(self, node);
}

static bool lower_product(dnn_lowering *self, const dnn_node *node)
{
    return dnn_node_has_fixed_filters(node) ? dnn_lower_dense(self, node)
                                            : dnn_lower_matrices(self, node);
}

static const struct {
    const char *kinds;
    dnn_lower_rule *lower;
} RULES[] = {
    {"ArgMax ArgMin", dnn_lower_position},
    {"AveragePool GlobalAveragePool GlobalMaxPool MaxPool", dnn_lower_pool},
    {"BatchNormalization", dnn_lower_batch_norm},
    {"Cast", dnn_lower_cast},
    {"Concat", dnn_lower_concat},
    {"Conv ConvTranspose", lower_convolution},
    {"DequantizeLinear", dnn_lower_dequantize},
    {"Gather", dnn_lower_gather},
    {"Gemm MatMul", lower_product},
    {"InstanceNormalization", dnn_lower_instance_norm},
    {"LRN", dnn_lower_lrn},
    {"LayerNormalization", dnn_lower_layer_norm},
    {"LogSoftmax Softmax", dnn_lower_softmax},
    {"MaxUnpool", dnn_lower_unpool},
    {"Pad", dnn_lower_pad},
    {"QuantizeLinear", dnn_lower_quantize},
    {"Resize", dnn_lower_resize},
    {"ScatterND", dnn_lower_scatter},
};

static bool check_size(const dnn_value *value, dnn_error *error)
{
    int64_t count = dnn_shape_count(&value->shape);
    if (count == DNN_OPEN)
        return dnn_fail_as(error, DNN_ERROR_OPEN_SHAPE, "'%s' has the open shape %s", value->name,
                           dnn_shape_format(&value->shape).text);
    if (count == 0 || count > INT32_MAX)
        return dnn_fail(error,
                        "'%s' has the shape %s, and only 1 to 2^31 - 1 elements are supported",
                        value->name, dnn_shape_format(&value->shape).text);
    return true;
}

/* Every input has a shape by now, so an open result means that the node's parameters are data. */
static bool refuse_computed_shape(const dnn_node *node, dnn_error *error)
{
    int culprit = node->input_count - 1;
    while (culprit > 0 && (!node->inputs[culprit] || node->inputs[culprit]->constant))
        culprit--;
    return dnn_fail(error, "'%s' decides the result's shape, so it must be a constant",
                    node->inputs[culprit]->name);
}

static bool lower_node(dnn_lowering *self, const dnn_node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        if (dnn_shape_is_open(&node->outputs[i]->shape))
            return refuse_computed_shape(node, self->error);
        if (!check_size(node->outputs[i], self->error))
            return false;
    }
    if (self->options.raw && dnn_is_trailing_softmax(node) && !node->inputs[0]->constant) {
        *dnn_operand_of(self, node->outputs[0]) = *dnn_operand_of(self, node->inputs[0]);
        return true;
    }
    bool is_done;
    if (!dnn_try_byte_bias(self, node, &is_done) || is_done)
        return is_done;
    dnn_lower_rule *own_rule = self->is_tflite ? dnn_tflite_rule(self, node) : NULL;
    if (own_rule)
        return own_rule(self, node);
    if (node->op->select)
        return dnn_lower_view(self, node);
    for (int i = 0; i < node->input_count && !dnn_node_is(node, "Cast"); i++) {
        const dnn_value *input = node->inputs[i];
        if (input && dnn_is_held_otherwise(self, input))
            return dnn_fail(self->error, "'%s' is %s, which can only be rearranged or cast",
                            input->name, dnn_type_name(input->type));
    }
    if (node->op->unary.kind != DNN_UNARY_NONE)
        return dnn_lower_unary(self, node);
    if (node->op->binary != DNN_BINARY_NONE)
        return dnn_lower_binary(self, node);
    for (int i = 0; i < DNN_COUNT(RULES); i++) {
        if (dnn_text_lists(RULES[i].kinds, node->kind))
            return RULES[i].lower(self, node);
    }
    if (node->op->reduction.combine != DNN_BINARY_NONE && !node->op->needs_constants)
        return dnn_lower_reduce(self, node);
    return dnn_fail(self->error, "is supported on constants only");
}

static bool emit_port(dnn_lowering *self, dnn_op *op, const dnn_port ***ports, int *count)
{
    op->port.index = *count;
    const dnn_op *emitted = dnn_append_op(self, op);
    const dnn_port **longer =
        dnn_heap_extend(&self->program->heap, *ports, *count, sizeof(dnn_port *), self->error);
    if (!emitted || !longer)
        return false;
    longer[(*count)++] = &emitted->port;
    *ports = longer;
    return true;
}

/* An input that goes straight to a Transpose is taken to be NHWC already. */
static bool is_planar_input(const dnn_value *input)
{
    const dnn_node *reader = input->last_reader;
    while (dnn_node_is(reader, "QuantizeLinear") || dnn_node_is(reader, "DequantizeLinear"))
        reader = reader->outputs[0]->last_reader;
    return input->shape.rank == 4 && !dnn_node_is(reader, "Transpose");
}

static bool load(dnn_lowering *self, const dnn_value *input)
{
    dnn_tail tail;
    self->layer = input->name;
    if (!check_size(input, self->error) || !dnn_match_tail(self, input, DNN_FUSE_NONE, &tail))
        return false;
    dnn_op op = dnn_op_start(self, &dnn_load_family);
    op.port =
        (dnn_port){input->name, 0, input->type, input->shape, .is_planar = is_planar_input(input)};
    if (!dnn_read_meaning(self, input, &op.port.meaning))
        return false;
    const dnn_value *result = input;
    if (tail.quantize_node && input->type == DNN_FLOAT32) {
        self->is_fused[tail.quantize_node->index] = true;
        op.port.format = op.port.meaning = tail.format;
        result = tail.quantize_node->outputs[0];
    }
    int rank = input->shape.rank;
    dnn_order order = op.port.is_planar ? dnn_order_image(rank) : dnn_order_plain();
    dnn_type type = result->type == DNN_FLOAT16 ? DNN_FLOAT32 : result->type;
    op.output = dnn_new_tensor(self, input->name, type, &input->shape, dnn_arrange(rank, order));
    dnn_bind(self, result, op.output, &input->shape, order);
    return op.output && emit_port(self, &op, &self->program->inputs, &self->program->input_count);
}

static bool store(dnn_lowering *self, const dnn_value *value)
{
    self->layer = value->name;
    if (!check_size(value, self->error))
        return false;
    const dnn_operand *operand = dnn_operand_of(self, value);
    dnn_tensor *tensor = operand->tensor;
    dnn_op op = dnn_op_start(self, &dnn_store_family);
    op.port = (dnn_port){value->name,
                         0,
                         value->type,
                         value->shape,
                         .format = operand->format,
                         .meaning = operand->format};
    if (value->type != DNN_FLOAT32 && !dnn_read_meaning(self, value, &op.port.meaning))
        return false;
    bool is_in_sequence =
        tensor && dnn_layout_is_contiguous(&operand->layout) &&
        dnn_shape_count(&value->shape) == (int64_t)tensor->rows * tensor->width * tensor->channels;
    if (self->options.raw) {
        tensor = dnn_fetch_raw(self, value, &op.port);
    } else if (!is_in_sequence) {
        int rank = value->shape.rank;
        op.port.is_planar = rank == 4;
        tensor = dnn_fetch(
            self, value, dnn_arrange(rank, rank == 4 ? dnn_order_image(rank) : dnn_order_plain()));
    }
    op.inputs[0] = tensor;
    return tensor && emit_port(self, &op, &self->program->outputs, &self->program->output_count);
}

/* Of a QuantizeLinear and DequantizeLinear pair and what enters it, only the end is of interest. */
static bool observe(dnn_lowering *self, const dnn_value *value)
{
    if (!self->options.observe || !dnn_operand_of(self, value)->tensor)
        return true;
    bool is_wanted = value->type == DNN_FLOAT32 || (self->options.observes_integer_ports &&
                                                    (value->is_input || value->is_output));
    bool is_hidden = dnn_node_is(dnn_value_sole_reader(value), "QuantizeLinear") ||
                     (self->options.raw && dnn_follows_trailing_softmax(value));
    return !is_wanted || is_hidden || store(self, value);
}

/* The model's outputs are stored last, but numbered first. */
static bool number_outputs(dnn_program *program, int count, dnn_error *error)
{
    const dnn_port **ports =
        dnn_heap_alloc(&program->heap, program->output_count, sizeof(dnn_port *), error);
    if (!ports)
        return false;
    for (int i = 0; i < program->op_count; i++) {
        dnn_port *port = &program->ops[i]->port;
        if (program->ops[i]->family == &dnn_store_family) {
            port->index = (port->index + count) % program->output_count;
            ports[port->index] = port;
        }
    }
    program->outputs = ports;
    program->model_output_count = count;
    return true;
}

static bool lower_graph(dnn_lowering *self)
{
    const dnn_graph *graph = self->graph;
    for (int i = 0; i < graph->input_count; i++) {
        if (!load(self, graph->inputs[i]))
            return false;
    }
    for (int i = 0; i < graph->input_count; i++) {
        if (!observe(self, graph->inputs[i]))
            return false;
    }
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        self->layer = node->name;
        bool ok = self->is_fused[i] || node->outputs[0]->constant || lower_node(self, node);
        for (int j = 0; ok && j < node->output_count; j++)
            ok = observe(self, node->outputs[j]);
        if (!ok)
            return dnn_node_failed(node, self->error);
    }
    for (int i = 0; i < graph->output_count; i++) {
        if (!store(self, graph->outputs[i]))
            return false;
    }
    return number_outputs(self->program, graph->output_count, self->error);
}

/* Where TFLite has no rule of its own, it rounds halves away from zero. */
static bool read_rounding(dnn_lowering *self)
{
    if (!dnn_metadata_rounding(self->graph, &self->rounding, self->error))
        return false;
    self->is_tflite = self->rounding == DNN_ROUND_TWICE;
    if (self->is_tflite)
        self->rounding = DNN_ROUND_AWAY;
    return true;
}

bool dnn_lower(const dnn_graph *graph, dnn_lower_options options, dnn_program *program,
               dnn_error *error)
{
    if (!dnn_check_plan_options(&options.plan, error))
        return false;
    program->target = dnn_target_for(&options.plan);
    options.raw |= program->target->has_contiguous_ports;
    dnn_lowering self = {.graph = graph, .program = program, .options = options, .error = error};
    self.operands = dnn_heap_alloc(&self.work, graph->value_count, sizeof *self.operands, error);
    self.is_fused = dnn_heap_alloc(&self.work, graph->node_count, sizeof *self.is_fused, error);
    bool ok = self.operands && self.is_fused && read_rounding(&self) && lower_graph(&self) &&
              dnn_adapt_to_target(&self) && dnn_program_finish(program, error);
    dnn_heap_release(&self.work);
    return ok;
}
