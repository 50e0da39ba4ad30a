/* Views: nodes that only edit a layout. */
#include "lower/lowering.h"

/* A transpose can reorder the pieces of axes that have no strides of their own, as after patches
 * are cut from an image. Its elements then need not move yet. */
static dnn_match transpose_pieces(dnn_lowering *self, const dnn_node *node)
{
    const dnn_shape *shape = &node->inputs[0]->shape;
    dnn_operand result = *dnn_operand_of(self, node->inputs[0]);
    dnn_layout settled = result.layout;
    if (!self->options.variant.keeps_rows || !dnn_has_role(node, DNN_ROLE_TRANSPOSE) ||
        !result.tensor || dnn_layout_reshape(&settled, shape))
        return DNN_DECLINED;
    dnn_layout axes = {.shape = *shape};
    for (int axis = 0; axis < shape->rank; axis++)
        axes.strides[axis] = axis;
    if (!node->op->select(node, 0, &axes, self->error))
        return DNN_FAILED;
    dnn_order order = dnn_order_plain();
    for (int axis = 0; axis < shape->rank; axis++)
        order.axes[axis] = (int)axes.strides[axis];
    if (!dnn_layout_reorder(&result.layout, shape, order))
        return DNN_DECLINED;
    *dnn_operand_of(self, node->outputs[0]) = result;
    self->program->variant.keeps_rows = true;
    return DNN_DONE;
}

static dnn_match lower_view(dnn_lowering *self, const dnn_node *node)
{
    if (!node->op->select)
        return DNN_DECLINED;
    const dnn_value *input = node->inputs[0];
    if (input->constant)
        return dnn_refuse(self, "a selection that depends on computed values is not supported");
    if ((!node->op->only_reshapes || !dnn_operand_of(self, input)->tensor) &&
        !dnn_settle_layout(self, input))
        return DNN_FAILED;
    for (int i = 0; i < node->output_count; i++) {
        dnn_operand *result = dnn_operand_of(self, node->outputs[i]);
        *result = *dnn_operand_of(self, input);
        if (!node->op->select(node, i, &result->layout, self->error))
            return DNN_FAILED;
    }
    return DNN_DONE;
}

const dnn_rule dnn_view_rules[] = {
    {NULL, transpose_pieces},
    {NULL, lower_view},
    {0},
};
