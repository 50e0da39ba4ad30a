/* A model's ends as a device sees them. */
#include "lower/lower.h"
#include "lower/lowering.h"

bool dnn_only_moves_elements(const dnn_node *node)
{
    return node && node->op->select && node->output_count == 1;
}

bool dnn_is_trailing_softmax(const dnn_node *node)
{
    if (!dnn_has_role(node, DNN_ROLE_SOFTMAX))
        return false;
    const dnn_value *value = node->outputs[0];
    while (dnn_only_moves_elements(dnn_value_sole_reader(value)))
        value = value->last_reader->outputs[0];
    return value->is_output && !value->is_state && value->reader_count == 0;
}

bool dnn_follows_trailing_softmax(const dnn_value *value)
{
    const dnn_node *node = value->producer;
    while (dnn_only_moves_elements(node))
        node = node->inputs[0]->producer;
    return dnn_is_trailing_softmax(node);
}

bool dnn_read_meaning(dnn_lowering *self, const dnn_value *value, dnn_quant_params *format)
{
    const dnn_node *before = value->producer;
    while (dnn_only_moves_elements(before))
        before = before->inputs[0]->producer;
    const dnn_node *after = value->last_reader;
    while (dnn_only_moves_elements(after))
        after = after->outputs[0]->last_reader;
    *format = (dnn_quant_params){0, 0};
    if (!dnn_type_is_quantized(value->type))
        return true;
    if (dnn_has_role(before, DNN_ROLE_QUANTIZE))
        return dnn_read_format(self, before, format);
    return !dnn_has_role(after, DNN_ROLE_DEQUANTIZE) || dnn_read_format(self, after, format);
}

/* Streamed rows leave as they are made, even those of a table that is made a column at a time, as a
 * detector's is by anchors. Its port is then planar. */
static dnn_arrangement arrange_for_streaming(const dnn_lowering *self, const dnn_value *value,
                                             dnn_arrangement plain, dnn_port *port)
{
    const dnn_shape *shape = &value->shape;
    dnn_arrangement by_columns = dnn_arrange_image(3);
    port->is_planar = shape->rank == 3 && shape->dims[0] == 1 && shape->dims[1] > 1 &&
                      dnn_rows_to_keep(self, value, plain) == 0 &&
                      dnn_rows_to_keep(self, value, by_columns) > 0;
    self->program->variant.keeps_rows |= port->is_planar;
    return dnn_keep_rows(self, value, port->is_planar ? by_columns : plain);
}

dnn_tensor *dnn_fetch_raw(dnn_lowering *self, const dnn_value *value, dnn_port *port)
{
    int rank = value->shape.rank;
    dnn_arrangement arrangement = rank == 4 ? dnn_arrange_freely(self, value)
                                            : dnn_arrange(self, &value->shape, dnn_order_plain());
    if (rank != 4 && self->options.plan.stream_rows)
        arrangement = arrange_for_streaming(self, value, arrangement, port);
    dnn_layout plain = dnn_layout_plain(&value->shape);
    dnn_tensor *tensor = dnn_fetch(self, value, arrangement);
    if (!tensor)
        return NULL;
    port->type = tensor->type;
    if (!port->is_planar)
        port->shape = dnn_layout_transposed(&plain, arrangement.order).shape;
    port->format = (dnn_quant_params){0, 0};
    port->has_moved_channels = rank == 4 && arrangement.order.axes[3] == 1;
    return tensor;
}

const char *dnn_name_in_dump(const dnn_graph *graph, const char *tensor)
{
    const dnn_value *value = dnn_map_get(&graph->values, tensor);
    if (!value || value->is_output || !dnn_has_role(value->producer, DNN_ROLE_DEQUANTIZE))
        return tensor;
    const dnn_value *levels = value->producer->inputs[0];
    if (!dnn_has_role(levels->producer, DNN_ROLE_QUANTIZE) || !dnn_value_sole_reader(levels))
        return tensor;
    const dnn_value *real = levels->producer->inputs[0];
    return real->is_input && dnn_value_sole_reader(real) ? real->name : tensor;
}

static bool is_in_order(const dnn_operand *operand, const dnn_shape *shape, dnn_order order)
{
    dnn_layout layout = operand->layout;
    return dnn_layout_reorder(&layout, shape, order) && dnn_layout_is_contiguous(&layout);
}

/* A load may have rounded floats that a dump has unrounded, so levels need their DequantizeLinear.
 */
bool dnn_show_value(dnn_lowering *self, const dnn_value *value)
{
    dnn_program *program = self->program;
    const dnn_operand *operand = dnn_operand_of(self, value);
    const dnn_tensor *tensor = operand->tensor;
    const dnn_shape *shape = &value->shape;
    bool is_image = shape->rank == 4 && is_in_order(operand, shape, dnn_order_image(4));
    bool is_faithful =
        tensor->type == value->type || dnn_has_role(value->producer, DNN_ROLE_DEQUANTIZE);
    if (!is_faithful || shape->rank == 0 || operand->length ||
        dnn_shape_count(shape) != (int64_t)tensor->rows * tensor->width * tensor->channels ||
        !(is_image || is_in_order(operand, shape, dnn_order_plain())))
        return true;
    program->shown = dnn_heap_extend(&program->heap, program->shown, program->shown_count,
                                     sizeof *program->shown, self->error);
    if (!program->shown)
        return false;
    dnn_layout plain = dnn_layout_plain(shape);
    program->shown[program->shown_count++] = (dnn_shown_tensor){
        .tensor = tensor,
        .name = dnn_name_in_dump(self->graph, value->name),
        .shape = is_image ? dnn_layout_transposed(&plain, dnn_order_image(4)).shape : *shape,
        .has_moved_channels = is_image,
        .format = operand->format,
    };
    return true;
}
