/* Operators that choose among values. */
#include "lower/rules/rules.h"
#include "ops/top_k.h"
#include "ops/where.h"

static dnn_match lower_where(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    dnn_arrangement arrangement = dnn_arrange_like_an_input(self, node);
    dnn_op *op = dnn_new_op(self, &dnn_where_family);
    if (!op)
        return DNN_FAILED;
    for (int i = 0; i < DNN_WHERE_INPUTS; i++) {
        bool as_floats = node->inputs[i]->type == DNN_FLOAT32;
        op->inputs[i] =
            dnn_fetch_broadcast(self, node->inputs[i], &result->shape, arrangement, as_floats);
        if (!op->inputs[i])
            return DNN_FAILED;
    }
    op->outputs[0] = dnn_new_tensor(self, result->name, result->type, &result->shape, arrangement);
    dnn_bind(self, result, op->outputs[0], &result->shape, arrangement.order);
    return dnn_done_if(op->outputs[0] && dnn_append_op(self, op));
}

/* Levels are in the order of what they mean, so they stay levels. */
static dnn_match lower_top_k(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *input = node->inputs[0];
    const dnn_value *values = node->outputs[0];
    dnn_arrangement arrangement = dnn_arrange_along(self, input, dnn_node_axis(node, -1));
    dnn_op *op = dnn_new_op(self, &dnn_top_k_family);
    if (!op)
        return DNN_FAILED;
    dnn_top_k_of(op)->takes_largest = dnn_node_int(node, "largest", 1) != 0;
    op->inputs[0] = dnn_fetch(self, input, arrangement);
    if (!op->inputs[0])
        return DNN_FAILED;
    for (int i = 0; i < DNN_TOP_K_OUTPUTS; i++) {
        const dnn_value *result = i < node->output_count ? node->outputs[i] : NULL;
        dnn_type type = i == DNN_TOP_K_VALUES ? op->inputs[0]->type : DNN_INT64;
        op->outputs[i] = dnn_new_tensor(self, result ? result->name : self->layer, type,
                                        &values->shape, arrangement);
        if (!op->outputs[i])
            return DNN_FAILED;
        if (result)
            dnn_bind(self, result, op->outputs[i], &values->shape, arrangement.order);
    }
    dnn_operand_of(self, values)->format = dnn_operand_of(self, input)->format;
    return dnn_done_if(dnn_append_op(self, op));
}

const dnn_rule dnn_select_rules[] = {
    {"TopK", lower_top_k},
    {"Where", lower_where},
    {0},
};
