/* The walk over the graph, with the loads before it and the stores after. */
#include "lower/lower.h"

#include "graph/curves.h"
#include "graph/varying.h"
#include "lower/dialects/dialects.h"
#include "lower/passes/passes.h"
#include "lower/rules/rules.h"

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
    dnn_match match = dnn_apply_rules(self, node);
    if (match == DNN_DECLINED)
        return dnn_fail(self->error, "is supported on constants only");
    return match == DNN_DONE;
}

static bool append_port(dnn_lowering *self, dnn_op *op, const dnn_port ***ports, int *count)
{
    const dnn_port **longer =
        dnn_heap_extend(&self->program->heap, *ports, *count, sizeof(dnn_port *), self->error);
    if (!longer)
        return false;
    dnn_port_of(op)->index = *count;
    longer[(*count)++] = dnn_port_of(op);
    *ports = longer;
    return dnn_append_op(self, op);
}

/* An input that goes straight to a Transpose is taken to be NHWC already. */
static bool is_planar_input(const dnn_value *input)
{
    const dnn_node *reader = input->last_reader;
    while (dnn_has_role(reader, DNN_ROLE_QUANTIZE) || dnn_has_role(reader, DNN_ROLE_DEQUANTIZE))
        reader = reader->outputs[0]->last_reader;
    return input->shape.rank == 4 && !dnn_has_role(reader, DNN_ROLE_TRANSPOSE);
}

/* The QuantizeLinear that an input reaches through nodes that only move its elements, as in a
 * TFLite file with float inputs; or NULL. */
static const dnn_node *quantizer_after_moves(const dnn_value *input)
{
    const dnn_node *reader = dnn_value_sole_reader(input);
    while (dnn_only_moves_elements(reader) && reader->inputs[0] == input) {
        input = reader->outputs[0];
        reader = dnn_value_sole_reader(input);
    }
    bool is_quantized = dnn_has_role(reader, DNN_ROLE_QUANTIZE) && reader->inputs[0] == input;
    return is_quantized && input->type == DNN_FLOAT32 ? reader : NULL;
}

static bool load(dnn_lowering *self, const dnn_value *input)
{
    dnn_epilogue_nodes epilogue;
    self->layer = input->name;
    if (!check_size(input, self->error) ||
        !dnn_match_epilogue(self, input, DNN_FUSE_NONE, &epilogue))
        return false;
    dnn_op *op = dnn_new_op(self, &dnn_load_family);
    if (!op)
        return false;
    dnn_port *port = dnn_port_of(op);
    *port = (dnn_port){.name = input->name,
                       .type = input->type,
                       .shape = input->shape,
                       .is_planar = is_planar_input(input)};
    if (!dnn_read_meaning(self, input, &port->meaning))
        return false;
    const dnn_value *result = input;
    if (epilogue.quantize_node && input->type == DNN_FLOAT32) {
        self->is_fused[epilogue.quantize_node->index] = true;
        port->format = port->meaning = epilogue.format;
        result = epilogue.quantize_node->outputs[0];
    }
    bool starts_in_integers = result == input && !self->options.observe &&
                              dnn_target_has(self->program->target, DNN_CONTIGUOUS_PORTS);
    const dnn_node *later = starts_in_integers ? quantizer_after_moves(input) : NULL;
    if (later && !dnn_read_format(self, later, &port->format))
        return false;
    if (later)
        port->meaning = port->format;
    int rank = input->shape.rank;
    dnn_order order = port->is_planar ? dnn_order_image(rank) : dnn_order_plain();
    dnn_type type = result->type == DNN_FLOAT16 ? DNN_FLOAT32 : result->type;
    if (later)
        type = later->outputs[0]->type;
    op->outputs[0] = dnn_new_tensor(self, input->name, type, &input->shape,
                                    dnn_arrange(self, &input->shape, order));
    if (op->outputs[0])
        op->outputs[0]->may_be_recut = self->options.variant.turns_rows && !port->is_planar;
    dnn_bind(self, result, op->outputs[0], &input->shape, order);
    if (later)
        dnn_operand_of(self, input)->format = port->format;
    return op->outputs[0] &&
           append_port(self, op, &self->program->inputs, &self->program->input_count);
}

/* A store takes any rows, of pixels in the value's own order or with its axis 1 as the channels. */
static dnn_arrangement arrange_to_store(const dnn_lowering *self, const dnn_value *value,
                                        dnn_arrangement usual, bool *is_planar)
{
    const dnn_shape *shape = &value->shape;
    if (shape->rank < 3)
        return dnn_keep_rows(self, value, usual);
    dnn_arrangement image = dnn_arrange_image(shape->rank);
    int rows = dnn_rows_to_keep(self, value, image);
    bool keeps_planes = rows > 0 && rows % shape->dims[0] == 0;
    if (*is_planar && !keeps_planes)
        return usual;
    self->program->variant.keeps_rows |= keeps_planes && !*is_planar;
    *is_planar = keeps_planes;
    return keeps_planes ? dnn_keep_rows(self, value, image) : dnn_keep_rows(self, value, usual);
}

/* `state` is the input that takes the value in the next pass, if one does. State is stored as that
 * input will take it, also where the other outputs are raw. */
static bool store(dnn_lowering *self, const dnn_value *value, const dnn_port *state)
{
    bool is_state = state != NULL;
    self->layer = value->name;
    if (!check_size(value, self->error))
        return false;
    const dnn_operand *operand = dnn_operand_of(self, value);
    dnn_tensor *tensor = operand->tensor;
    dnn_op *op = dnn_new_op(self, &dnn_store_family);
    if (!op)
        return false;
    dnn_port *port = dnn_port_of(op);
    *port = (dnn_port){.name = value->name,
                       .type = value->type,
                       .shape = value->shape,
                       .format = operand->format,
                       .meaning = operand->format};
    if (value->type != DNN_FLOAT32 && !dnn_read_meaning(self, value, &port->meaning))
        return false;
    op->inputs[DNN_STORE_LENGTH] = operand->length;
    port->varies = operand->length != NULL;
    port->varying_axis = dnn_varying_axis(value);
    if (port->varies && is_state)
        return dnn_fail(self->error, "'%s' varies in length, so it cannot be state", value->name);
    bool is_in_sequence =
        tensor && dnn_layout_is_contiguous(&operand->layout) &&
        dnn_shape_count(&value->shape) == (int64_t)tensor->rows * tensor->width * tensor->channels;
    bool is_copied = is_state && dnn_target_has(self->program->target, DNN_CONTIGUOUS_PORTS);
    if (self->options.raw && !is_state && !port->varies) {
        tensor = dnn_fetch_raw(self, value, port);
    } else if (!is_in_sequence || is_copied) {
        port->is_planar = is_copied ? state->is_planar
                                    : value->shape.rank == 4 && (is_state || !self->options.raw);
        dnn_arrangement arrangement = dnn_arrange(
            self, &value->shape, port->is_planar ? dnn_order_image(4) : dnn_order_plain());
        if (!is_state && !port->varies)
            arrangement = arrange_to_store(self, value, arrangement, &port->is_planar);
        tensor = dnn_fetch(self, value, arrangement);
    }
    op->inputs[0] = tensor;
    return tensor && append_port(self, op, &self->program->outputs, &self->program->output_count);
}

/* Of a QuantizeLinear and DequantizeLinear pair and what enters it, only the end is of interest. */
static bool observe(dnn_lowering *self, const dnn_value *value)
{
    bool is_emitted = self->program->target->backend == DNN_RUNS_AS_C;
    if (!(self->options.observe || is_emitted) || !dnn_operand_of(self, value)->tensor)
        return true;
    bool is_wanted = value->type == DNN_FLOAT32 || (self->options.observes_integer_ports &&
                                                    (value->is_input || value->is_output));
    bool is_hidden = dnn_has_role(dnn_value_sole_reader(value), DNN_ROLE_QUANTIZE) ||
                     (self->options.raw && dnn_follows_trailing_softmax(value));
    if (!is_wanted || is_hidden)
        return true;
    return self->options.observe ? store(self, value, NULL) : dnn_show_value(self, value);
}

/* The model's outputs are stored last, but numbered first. */
static bool number_outputs(dnn_program *program, int count, dnn_error *error)
{
    const dnn_port **ports =
        dnn_heap_alloc(&program->heap, program->output_count, sizeof(dnn_port *), error);
    if (!ports)
        return false;
    for (int i = 0; i < program->op_count; i++) {
        dnn_port *port = dnn_port_of(program->ops[i]);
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
        int state = i - dnn_result_count(graph);
        if (!store(self, graph->outputs[i],
                   state < 0 ? NULL : self->program->inputs[dnn_given_count(graph) + state]))
            return false;
    }
    return number_outputs(self->program, graph->output_count, self->error);
}

bool dnn_lower(const dnn_graph *graph, dnn_lower_options options, dnn_program *program,
               dnn_error *error)
{
    if (!dnn_check_plan_options(&options.plan, error))
        return false;
    program->target = dnn_target_for(&options.plan);
    program->state_count = graph->state_count;
    options.raw |= dnn_target_has(program->target, DNN_CONTIGUOUS_PORTS);
    dnn_lowering self = {.graph = graph, .program = program, .options = options, .error = error};
    self.operands = dnn_heap_alloc(&self.work, graph->value_count, sizeof *self.operands, error);
    self.is_fused = dnn_heap_alloc(&self.work, graph->node_count, sizeof *self.is_fused, error);
    self.curve_sources = dnn_find_curves(graph, true, &self.work, error);
    bool ok = self.operands && self.is_fused && self.curve_sources && dnn_choose_dialects(&self) &&
              lower_graph(&self) && dnn_adapt_to_target(&self) &&
              dnn_mark_exact_ops(program, error) && dnn_fuse_functions(&self) &&
              dnn_relieve_tensors(&self) && dnn_program_finish(program, error);
    dnn_heap_release(&self.curves);
    dnn_heap_release(&self.work);
    return ok;
}
