/* Views and concatenation. */
#include "lower/lowering.h"

bool dnn_lower_view(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *input = node->inputs[0];
    if (input->constant)
        return dnn_fail(self->error,
                        "a selection that depends on computed values is not supported");
    if ((!node->op->only_reshapes || !dnn_operand_of(self, input)->tensor) &&
        !dnn_settle_layout(self, input))
        return false;
    for (int i = 0; i < node->output_count; i++) {
        dnn_operand *result = dnn_operand_of(self, node->outputs[i]);
        *result = *dnn_operand_of(self, input);
        if (!node->op->select(node, i, &result->layout, self->error))
            return false;
    }
    return true;
}

static dnn_arrangement arrange_for_joining(const dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *model = node->outputs[0];
    for (int i = node->input_count - 1; i >= 0; i--)
        model = node->inputs[i]->constant ? model : node->inputs[i];
    dnn_arrangement arrangement = dnn_arrange_freely(self, model);
    int axis = dnn_node_axis(node, 1);
    if (model->shape.rank == 4 && axis == 1)
        arrangement = dnn_arrange_image(4);
    int position = 0;
    while (arrangement.order.axes[position] != axis)
        position++;
    arrangement.first_channel_axis = position;
    arrangement.first_width_axis = dnn_min(arrangement.first_width_axis, position);
    return arrangement;
}

static bool has_format(const dnn_operand *operand, dnn_type type, dnn_quant_params format)
{
    return operand->tensor && operand->tensor->type == type &&
           operand->format.scale == format.scale && operand->format.zero_point == format.zero_point;
}

/* The operation that brings one part to the joined tensor's type and format. */
static bool prepare_part(dnn_lowering *self, const dnn_value *part, const dnn_tail *tail,
                         dnn_type type, dnn_op *op)
{
    const dnn_operand *operand = dnn_operand_of(self, part);
    if (type == DNN_FLOAT32) {
        op->inputs[0] = dnn_as_floats(self, part, op->inputs[0]);
        return op->inputs[0] != NULL;
    }
    if (tail->format.scale == 0 || has_format(operand, type, tail->format))
        return true;
    op->family = &dnn_convert_family;
    op->formats[0] = operand->format;
    double scale = operand->format.scale;
    if (!dnn_plan_requant(self, tail, (dnn_sum_format){&scale, 1, DNN_LEVEL_BITS},
                          op->inputs[0]->channels, op))
        return false;
    if (!op->requant.scalers) {
        op->quantized_format = tail->format;
        op->inputs[0] = dnn_as_floats(self, part, op->inputs[0]);
    }
    return op->inputs[0] != NULL;
}

/* Each part is copied to its channels; dnn_program_finish removes the copies that it can. */
bool dnn_lower_concat(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    const dnn_operand *first = dnn_operand_of(self, node->inputs[0]);
    dnn_tail tail;
    if (!dnn_match_tail(self, result, DNN_FUSE_NONE, &tail))
        return false;
    dnn_type type = result->type;
    bool shares_format = dnn_is_quantized(self, node->inputs[0]) && !tail.quantize_node;
    for (int i = 1; shares_format && i < node->input_count; i++)
        shares_format =
            has_format(dnn_operand_of(self, node->inputs[i]), first->tensor->type, first->format);
    if (shares_format) {
        type = first->tensor->type;
        tail.format = first->format;
    } else if (tail.quantize_node) {
        self->is_fused[tail.quantize_node->index] = true;
        result = tail.quantize_node->outputs[0];
        type = result->type;
    }

    dnn_arrangement arrangement = arrange_for_joining(self, node);
    dnn_tensor *joined = dnn_new_tensor(self, result->name, type, &result->shape, arrangement);
    for (int i = 0, channel = 0; joined && i < node->input_count; i++) {
        if (dnn_shape_count(&node->inputs[i]->shape) == 0)
            continue;
        dnn_op op = dnn_op_start(self, &dnn_copy_family);
        op.inputs[0] = dnn_fetch(self, node->inputs[i], arrangement);
        if (!op.inputs[0] || !prepare_part(self, node->inputs[i], &tail, type, &op))
            return false;
        op.output = dnn_channel_view(self, joined, channel, op.inputs[0]->channels);
        if (!op.output || !dnn_append_op(self, &op))
            return false;
        channel += op.output->channels;
    }
    dnn_bind(self, result, joined, &result->shape, arrangement.order);
    if (shares_format)
        dnn_operand_of(self, result)->format = tail.format;
    return joined != NULL;
}
