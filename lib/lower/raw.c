/* A model's ends as a device sees them. */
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

dnn_tensor *dnn_fetch_raw(dnn_lowering *self, const dnn_value *value, dnn_port *port)
{
    int rank = value->shape.rank;
    dnn_arrangement arrangement = rank == 4 ? dnn_arrange_freely(self, value)
                                            : dnn_arrange(self, &value->shape, dnn_order_plain());
    dnn_layout plain = dnn_layout_plain(&value->shape);
    dnn_tensor *tensor = dnn_fetch(self, value, arrangement);
    if (!tensor)
        return NULL;
    port->type = tensor->type;
    port->shape = dnn_layout_transposed(&plain, arrangement.order).shape;
    port->format = (dnn_quant_params){0, 0};
    port->has_moved_channels = rank == 4 && arrangement.order.axes[3] == 1;
    return tensor;
}
