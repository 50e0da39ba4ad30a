/* Operators that choose among values. */
#include "lower/rules/rules.h"
#include "ops/top_k.h"
#include "ops/where.h"

/* Passes a NULL on. */
static bool append_where(dnn_lowering *self, const dnn_value *result, dnn_arrangement arrangement,
                         dnn_tensor *const inputs[DNN_WHERE_INPUTS])
{
    for (int i = 0; i < DNN_WHERE_INPUTS; i++) {
        if (!inputs[i])
            return false;
    }
    dnn_op *op = dnn_new_op(self, &dnn_where_family);
    if (!op)
        return false;
    for (int i = 0; i < DNN_WHERE_INPUTS; i++)
        op->inputs[i] = inputs[i];
    op->outputs[0] = dnn_new_tensor(self, result->name, inputs[DNN_WHERE_IF_TRUE]->type,
                                    &result->shape, arrangement);
    dnn_bind(self, result, op->outputs[0], &result->shape, arrangement.order);
    return op->outputs[0] && dnn_append_op(self, op);
}

static dnn_match lower_where(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    dnn_arrangement arrangement = dnn_arrange_like_an_input(self, node);
    dnn_tensor *inputs[DNN_WHERE_INPUTS];
    const dnn_value *values[] = {node->inputs[0], node->inputs[1], node->inputs[2]};
    dnn_type type;
    dnn_quant_params format;
    if (!dnn_share_levels(self, &values[DNN_WHERE_IF_TRUE], &type, &format))
        return DNN_FAILED;
    for (int i = 0; i < DNN_WHERE_INPUTS; i++) {
        bool as_floats = values[i]->type == DNN_FLOAT32 && type == DNN_FLOAT32;
        inputs[i] = dnn_fetch_broadcast(self, values[i], &result->shape, arrangement, as_floats);
        if (!inputs[i])
            return DNN_FAILED;
    }
    if (!append_where(self, result, arrangement, inputs))
        return DNN_FAILED;
    dnn_operand_of(self, result)->format = format;
    return DNN_DONE;
}

static dnn_arrangement in_one_pixel(void)
{
    return (dnn_arrangement){.order = dnn_order_plain()};
}

/* A constant pixel of `count` numbers that rise by 1 from `first`. */
static dnn_tensor *counting(dnn_lowering *self, dnn_type type, int64_t first, int64_t count)
{
    dnn_heap *heap = &self->program->heap;
    void *numbers = dnn_position_table(self, heap, (size_t)count, dnn_type_size(type));
    for (int64_t i = 0; numbers && i < count; i++)
        dnn_element_set_integer(type, numbers, (size_t)i, first + i);
    const dnn_data *data = dnn_data_in_memory(heap, type, (size_t)count, numbers, self->error);
    dnn_tensor *tensor =
        data ? dnn_new_tensor(self, self->layer, type, &(dnn_shape){1, {count}}, in_one_pixel())
             : NULL;
    if (tensor) {
        tensor->storage = DNN_CONSTANT;
        tensor->constant = data;
    }
    return tensor;
}

static dnn_tensor *combine(dnn_lowering *self, dnn_binary function, dnn_type type, dnn_tensor *a,
                           dnn_tensor *b)
{
    return dnn_append_function(self, (dnn_function){.binary = function}, type, a, b);
}

/* The elements of `tensor` that `layout` lists, broadcast to the result. That is not bound yet, so
 * its operand is free to describe them. */
static dnn_tensor *spread(dnn_lowering *self, const dnn_value *result, dnn_arrangement arrangement,
                          dnn_tensor *tensor, dnn_layout layout)
{
    if (!tensor)
        return NULL;
    dnn_value stand_in = dnn_reshaped(result, layout.shape);
    *dnn_operand_of(self, result) = (dnn_operand){.tensor = tensor, .layout = layout};
    return dnn_fetch_broadcast(self, &stand_in, &result->shape, arrangement, false);
}

/* As int64, with the negative ones counted from `depth`. */
static dnn_tensor *fetch_hot_indices(dnn_lowering *self, const dnn_value *value, int64_t depth)
{
    dnn_tensor *indices = dnn_append_function(self, (dnn_function){0}, DNN_INT64,
                                              dnn_fetch_numbers(self, value, in_one_pixel()), NULL);
    if (!indices)
        return NULL;
    dnn_tensor *is_negative =
        combine(self, DNN_BINARY_LESS, DNN_INT64, indices, counting(self, DNN_INT64, 0, 1));
    dnn_tensor *moves =
        combine(self, DNN_BINARY_MUL, DNN_INT64, is_negative, counting(self, DNN_INT64, depth, 1));
    return combine(self, DNN_BINARY_ADD, DNN_INT64, indices, moves);
}

/* Each pixel compares one index with all positions, which are the channels. */
static dnn_match lower_one_hot(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    int rank = result->shape.rank;
    int axis = (int)(dnn_node_int(node, "axis", -1) + rank) % rank;
    int64_t depth = result->shape.dims[axis];
    dnn_arrangement arrangement =
        dnn_arrange(self, &result->shape, dnn_order_with_last(dnn_order_plain(), rank, axis));
    dnn_shape one_each = result->shape;
    one_each.dims[axis] = 1;
    dnn_tensor *indices =
        spread(self, result, arrangement, fetch_hot_indices(self, node->inputs[0], depth),
               dnn_layout_plain(&one_each));
    dnn_tensor *values = indices ? dnn_fetch_numbers(self, node->inputs[2], in_one_pixel()) : NULL;
    if (!values)
        return DNN_FAILED;
    dnn_tensor *inputs[DNN_WHERE_INPUTS];
    inputs[DNN_WHERE_CONDITION] =
        combine(self, DNN_BINARY_EQUAL, DNN_BOOL, indices, counting(self, DNN_INT64, 0, depth));
    inputs[DNN_WHERE_IF_FALSE] = dnn_channel_view(self, values, 0, 1);
    inputs[DNN_WHERE_IF_TRUE] = dnn_channel_view(self, values, 1, 1);
    return dnn_done_if(append_where(self, result, arrangement, inputs));
}

/* Decides once for each diagonal, from the lowest, whether it stays. */
static dnn_match lower_triangle(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    const dnn_value *given = dnn_node_input(node, 1);
    int64_t rows = result->shape.dims[result->shape.rank - 2];
    int64_t columns = result->shape.dims[result->shape.rank - 1];
    dnn_tensor *k =
        given ? dnn_fetch_numbers(self, given, in_one_pixel()) : counting(self, DNN_INT64, 0, 1);
    dnn_binary test =
        dnn_node_int(node, "upper", 1) ? DNN_BINARY_GREATER_OR_EQUAL : DNN_BINARY_LESS_OR_EQUAL;
    dnn_tensor *stays =
        combine(self, test, DNN_BOOL, counting(self, DNN_INT64, 1 - rows, rows + columns - 1), k);
    dnn_layout diagonals = {.shape = {2, {rows, columns}}, .strides = {-1, 1}, .offset = rows - 1};
    dnn_arrangement arrangement = dnn_arrange_pointwise(self, node->inputs[0]);
    dnn_tensor *inputs[DNN_WHERE_INPUTS];
    inputs[DNN_WHERE_CONDITION] = spread(self, result, arrangement, stays, diagonals);
    inputs[DNN_WHERE_IF_TRUE] = dnn_fetch_numbers(self, node->inputs[0], arrangement);
    inputs[DNN_WHERE_IF_FALSE] = counting(self, result->type, 0, 1);
    return dnn_done_if(append_where(self, result, arrangement, inputs));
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
    {"OneHot", lower_one_hot},
    {"TopK", lower_top_k},
    {"Trilu", lower_triangle},
    {"Where", lower_where},
    {0},
};
