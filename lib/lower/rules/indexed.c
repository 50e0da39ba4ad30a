/* Gathers and scatters that no table of positions can express. */
#include "ops/indexed.h"
#include "lower/rules/rules.h"

/* The value where it is, with a layout of its own shape. */
static dnn_tensor *fetch_in_place(dnn_lowering *self, const dnn_value *value, dnn_layout *layout)
{
    if (dnn_shape_count(&value->shape) == 0 || dnn_shape_count(&value->shape) > INT32_MAX) {
        dnn_error_set(self->error, "'%s' must have 1 to 2^31 - 1 elements", value->name);
        return NULL;
    }
    if (value->constant) {
        *layout = dnn_layout_plain(&value->shape);
        return dnn_fetch(self, value, (dnn_arrangement){.order = dnn_order_plain()});
    }
    if (!dnn_settle_layout(self, value))
        return NULL;
    *layout = dnn_operand_of(self, value)->layout;
    return dnn_operand_of(self, value)->tensor;
}

/* Levels stay levels, those of a constant table too. */
static dnn_match lower_take(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    const dnn_value *levels;
    dnn_quant_params format;
    dnn_layout layouts[2];
    dnn_op *op = dnn_new_op(self, &dnn_take_family);
    if (!op || !dnn_find_levels(self, node->inputs[0], &levels, &format))
        return DNN_FAILED;
    const dnn_value *inputs[] = {levels ? levels : node->inputs[0], node->inputs[1]};
    for (int i = 0; i < DNN_COUNT(inputs); i++) {
        op->inputs[i] = fetch_in_place(self, inputs[i], &layouts[i]);
        if (!op->inputs[i])
            return DNN_FAILED;
    }
    dnn_indexing *indexing = &dnn_indexed_of(op)->indexing;
    *indexing = dnn_node_indexing(node, &layouts[0], &layouts[1]);
    /* An image stays one if its channels are adjacent in the data. */
    bool is_image = result->shape.rank == 4 && indexing->data.strides[1] == 1;
    dnn_order order = is_image ? dnn_order_image(4) : dnn_order_plain();
    indexing->data = dnn_layout_transposed(&indexing->data, order);
    indexing->indices = dnn_layout_transposed(&indexing->indices, order);
    dnn_arrangement arrangement = dnn_arrange(self, &result->shape, order);
    /* Streaming reads a whole table for each step, so one that outweighs the result gets one. */
    if (inputs[0]->constant && op->inputs[0]->channels > dnn_shape_count(&result->shape)) {
        arrangement.first_width_axis = 0;
        arrangement.is_turned = false;
    }
    op->outputs[0] =
        dnn_new_tensor(self, result->name, op->inputs[0]->type, &result->shape, arrangement);
    dnn_bind(self, result, op->outputs[0], &result->shape, order);
    dnn_operand_of(self, result)->format = format;
    return dnn_done_if(op->outputs[0] && dnn_append_op(self, op));
}

static dnn_match lower_scatter(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    const dnn_arrangement flat = {.order = dnn_order_plain()};
    if (dnn_shape_count(&node->inputs[DNN_INDEXED_UPDATES]->shape) == 0) {
        dnn_tensor *data = dnn_fetch_numbers(self, node->inputs[0], flat);
        dnn_bind(self, result, data, &result->shape, flat.order);
        return dnn_done_if(data != NULL);
    }
    dnn_op *op = dnn_new_op(self, &dnn_scatter_family);
    if (!op || !dnn_node_scatter_function(node, &dnn_indexed_of(op)->combine, self->error))
        return DNN_FAILED;
    dnn_layout indices;
    for (int i = 0; i < op->input_count; i++) {
        op->inputs[i] = i == DNN_INDEXED_INDICES ? fetch_in_place(self, node->inputs[i], &indices)
                                                 : dnn_fetch_numbers(self, node->inputs[i], flat);
        if (!op->inputs[i])
            return DNN_FAILED;
    }
    dnn_layout data = dnn_layout_plain(&result->shape);
    dnn_indexed_of(op)->indexing = dnn_node_indexing(node, &data, &indices);
    op->outputs[0] = dnn_new_tensor(self, result->name, result->type, &result->shape, flat);
    dnn_bind(self, result, op->outputs[0], &result->shape, flat.order);
    return dnn_done_if(op->outputs[0] && dnn_append_op(self, op));
}

const dnn_rule dnn_indexed_rules[] = {
    {"Gather GatherElements GatherND", lower_take},
    {"ScatterElements ScatterND", lower_scatter},
    {0},
};
