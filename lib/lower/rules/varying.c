/* Selections whose length depends on the data. Each gives a tensor at its capacity, and a count. */
#include "graph/varying.h"
#include "lower/rules/rules.h"
#include "ops/compress.h"
#include "ops/suppress.h"

/* One row, whose channels start at that axis. */
static dnn_arrangement one_row(int first_channel_axis)
{
    return (dnn_arrangement){.order = dnn_order_plain(), .first_channel_axis = first_channel_axis};
}

static dnn_tensor *new_list(dnn_lowering *self, dnn_type type, int64_t count)
{
    return dnn_new_tensor(self, self->layer, type, &(dnn_shape){1, {count}}, one_row(0));
}

/* Gives `op` its first two outputs: the node's result, and its length. */
static bool add_outputs(dnn_lowering *self, const dnn_node *node, dnn_type type, dnn_op *op)
{
    const dnn_value *result = node->outputs[0];
    dnn_arrangement arrangement = one_row(dnn_varying_axis(result) + 1);
    op->outputs[0] = dnn_new_tensor(self, result->name, type, &result->shape, arrangement);
    op->outputs[1] = new_list(self, DNN_INT64, 1);
    dnn_bind(self, result, op->outputs[0], &result->shape, arrangement.order);
    dnn_operand_of(self, result)->length = op->outputs[1];
    return op->outputs[0] && op->outputs[1];
}

static dnn_match lower_suppression(dnn_lowering *self, const dnn_node *node)
{
    dnn_op *op = dnn_new_op(self, &dnn_suppress_family);
    if (!op)
        return DNN_FAILED;
    dnn_suppression_of(op)->has_centres = dnn_node_int(node, "center_point_box", 0) != 0;
    for (int i = 0; i < node->input_count; i++) {
        const dnn_value *input = node->inputs[i];
        if (!input)
            continue;
        dnn_arrangement arrangement = one_row(i < DNN_SUPPRESS_LIMIT ? 2 : 0);
        op->inputs[i] = i == DNN_SUPPRESS_LIMIT ? dnn_fetch(self, input, arrangement)
                                                : dnn_fetch_floats(self, input, arrangement);
        if (!op->inputs[i])
            return DNN_FAILED;
    }
    op->outputs[DNN_SUPPRESS_QUEUE] =
        new_list(self, DNN_INT32, op->inputs[DNN_SUPPRESS_SCORES]->channels);
    return dnn_done_if(op->outputs[DNN_SUPPRESS_QUEUE] && add_outputs(self, node, DNN_INT64, op) &&
                       dnn_append_op(self, op));
}

static dnn_match lower_compress(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    int axis = dnn_varying_axis(result);
    if (dnn_shape_product(&result->shape, 0, axis) != 1)
        return dnn_refuse(self, "is supported only if the axes before its own have the size 1");
    dnn_op *op = dnn_new_op(self, &dnn_compress_family);
    if (!op)
        return DNN_FAILED;
    dnn_value data = dnn_reshaped(node->inputs[0], result->shape);
    op->inputs[DNN_COMPRESS_DATA] = dnn_fetch(self, &data, one_row(axis + 1));
    op->inputs[DNN_COMPRESS_CONDITION] = dnn_fetch(self, node->inputs[1], one_row(0));
    if (!op->inputs[DNN_COMPRESS_DATA] || !op->inputs[DNN_COMPRESS_CONDITION] ||
        !add_outputs(self, node, op->inputs[DNN_COMPRESS_DATA]->type, op))
        return DNN_FAILED;
    dnn_operand_of(self, result)->format = dnn_operand_of(self, &data)->format;
    return dnn_done_if(dnn_append_op(self, op));
}

const dnn_rule dnn_varying_rules[] = {
    {"Compress", lower_compress},
    {"NonMaxSuppression", lower_suppression},
    {0},
};
