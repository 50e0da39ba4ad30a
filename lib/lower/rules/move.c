/* Views: nodes that only edit a layout. */
#include "lower/lowering.h"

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
    {NULL, lower_view},
    {0},
};
