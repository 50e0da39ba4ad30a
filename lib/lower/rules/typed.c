/* The element-wise functions and softmaxes that the kernels for float32 and for levels do not have.
 */
#include "ops/typed.h"
#include "lower/rules/rules.h"

dnn_tensor *dnn_append_function(dnn_lowering *self, dnn_function function, dnn_type type,
                                dnn_tensor *a, dnn_tensor *b)
{
    if (!a || (function.binary && !b))
        return NULL;
    dnn_op *op = dnn_new_op(self, &dnn_function_family);
    if (!op)
        return NULL;
    *dnn_function_of(op) = function;
    op->inputs[0] = a;
    op->inputs[1] = b;
    const dnn_tensor *other = b ? b : a;
    dnn_shape size = {3,
                      {dnn_max(a->rows, other->rows), dnn_max(a->width, other->width),
                       dnn_max(a->channels, other->channels)}};
    dnn_arrangement arrangement = {
        .order = dnn_order_plain(),
        .first_width_axis = 1,
        .first_channel_axis = 2,
        .is_turned = a->is_turned || other->is_turned,
    };
    op->outputs[0] = dnn_new_tensor(self, self->layer, type, &size, arrangement);
    return op->outputs[0] && dnn_append_op(self, op) ? op->outputs[0] : NULL;
}

dnn_tensor *dnn_fetch_numbers(dnn_lowering *self, const dnn_value *value,
                              dnn_arrangement arrangement)
{
    return value->type == DNN_FLOAT32 ? dnn_fetch_floats(self, value, arrangement)
                                      : dnn_fetch(self, value, arrangement);
}

dnn_arrangement dnn_arrange_like_an_input(const dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *model = node->outputs[0];
    for (int i = 0; i < node->input_count; i++) {
        const dnn_value *input = node->inputs[i];
        if (input && !input->constant && dnn_shape_equal(&input->shape, &model->shape))
            model = input;
    }
    return dnn_arrange_pointwise(self, model);
}

static dnn_tensor *fetch_operand(dnn_lowering *self, const dnn_node *node, int input,
                                 dnn_arrangement arrangement)
{
    const dnn_value *value = node->inputs[input];
    return dnn_fetch_broadcast(self, value, &node->outputs[0]->shape, arrangement,
                               value->type == DNN_FLOAT32);
}

/* An operand may only repeat its elements, as after an Expand, and then has fewer than the result.
 */
static dnn_match bind_result(dnn_lowering *self, const dnn_value *result, dnn_tensor *tensor,
                             dnn_arrangement arrangement)
{
    if (!tensor)
        return DNN_FAILED;
    dnn_shape stored = result->shape;
    for (int i = 0; i < stored.rank; i++) {
        int size = i < arrangement.first_channel_axis ? tensor->width : tensor->channels;
        if ((i < arrangement.first_width_axis ? tensor->rows : size) == 1)
            stored.dims[arrangement.order.axes[i]] = 1;
    }
    tensor->name = result->name;
    dnn_bind(self, result, tensor, &stored, arrangement.order);
    dnn_layout *layout = &dnn_operand_of(self, result)->layout;
    *layout = dnn_layout_broadcast(layout, &result->shape);
    return DNN_DONE;
}

static dnn_match lower_clip(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    bool is_activation = result->type == DNN_FLOAT32 && !dnn_has_varying_weights(node);
    if (is_activation)
        return DNN_DECLINED;
    dnn_arrangement arrangement = dnn_arrange_pointwise(self, node->inputs[0]);
    dnn_tensor *tensor = dnn_fetch_numbers(self, node->inputs[0], arrangement);
    for (int i = 1; tensor && i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        dnn_value limit = dnn_reshaped(node->inputs[i], (dnn_shape){0});
        dnn_function function = {.binary = i == 1 ? DNN_BINARY_MAX : DNN_BINARY_MIN};
        tensor = dnn_append_function(
            self, function, result->type, tensor,
            dnn_fetch_numbers(self, &limit, (dnn_arrangement){.order = dnn_order_plain()}));
    }
    dnn_bind(self, result, tensor, &result->shape, arrangement.order);
    return dnn_done_if(tensor != NULL);
}

static bool has_float_kernel(const dnn_node *node)
{
    const dnn_value *last = node->inputs[node->op->binary ? 1 : 0];
    return node->outputs[0]->type == DNN_FLOAT32 && last->type == DNN_FLOAT32 &&
           !dnn_is_binary(node, DNN_BINARY_MOD);
}

static dnn_match lower_function(dnn_lowering *self, const dnn_node *node)
{
    if ((!node->op->binary && !node->op->unary.kind) || has_float_kernel(node))
        return DNN_DECLINED;
    const dnn_value *result = node->outputs[0];
    dnn_arrangement arrangement = dnn_arrange_like_an_input(self, node);
    dnn_function function;
    if (!dnn_node_function(node, &function, self->error))
        return DNN_FAILED;
    dnn_tensor *a = fetch_operand(self, node, 0, arrangement);
    dnn_tensor *b = a && function.binary ? fetch_operand(self, node, 1, arrangement) : NULL;
    return bind_result(self, result, dnn_append_function(self, function, result->type, a, b),
                       arrangement);
}

static dnn_tensor *reduce_channels(dnn_lowering *self, dnn_binary combine, dnn_tensor *terms,
                                   const dnn_shape *kept, dnn_arrangement arrangement)
{
    dnn_op *op = terms ? dnn_new_op(self, &dnn_reduce_family) : NULL;
    if (!op)
        return NULL;
    dnn_reducing_of(op)->reduction.combine = combine;
    op->inputs[0] = terms;
    op->outputs[0] = dnn_new_tensor(self, self->layer, terms->type, kept, arrangement);
    return op->outputs[0] && dnn_append_op(self, op) ? op->outputs[0] : NULL;
}

/* The logarithm of the sum is taken after the largest is subtracted, or it would swallow digits. */
static dnn_match lower_double_softmax(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    if (result->type != DNN_FLOAT64)
        return DNN_DECLINED;
    int axis = dnn_node_axis(node, -1);
    dnn_arrangement arrangement = dnn_arrange_along(self, node->inputs[0], axis);
    dnn_shape kept = result->shape;
    kept.dims[axis] = 1;
    static const dnn_binary subtracted[] = {DNN_BINARY_MAX, DNN_BINARY_LOG_ADD_EXP};
    dnn_tensor *tensor = dnn_fetch(self, node->inputs[0], arrangement);
    for (int i = 0; i < DNN_COUNT(subtracted); i++)
        tensor =
            dnn_append_function(self, (dnn_function){.binary = DNN_BINARY_SUB}, DNN_FLOAT64, tensor,
                                reduce_channels(self, subtracted[i], tensor, &kept, arrangement));
    if (!dnn_has_trait(node, DNN_IS_LOGARITHMIC))
        tensor = dnn_append_function(self, (dnn_function){.unary.kind = DNN_UNARY_EXP}, DNN_FLOAT64,
                                     tensor, NULL);
    dnn_bind(self, result, tensor, &result->shape, arrangement.order);
    return dnn_done_if(tensor != NULL);
}

const dnn_rule dnn_typed_rules[] = {
    {"LogSoftmax Softmax", lower_double_softmax},
    {"Clip", lower_clip},
    {NULL, lower_function},
    {0},
};
