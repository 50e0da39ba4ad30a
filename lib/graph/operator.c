#include "graph/operator.h"

#include <string.h>

extern const dnn_operator dnn_attention_operators[], dnn_einsum_operators[];
extern const dnn_operator dnn_recurrent_operators[];

extern const dnn_operator dnn_mask_operators[], dnn_varying_operators[];

static const dnn_operator *const FAMILIES[] = {
    dnn_recurrent_operators,   dnn_window_operators, dnn_layer_operators,
    dnn_elementwise_operators, dnn_view_operators,   dnn_index_operators,
    dnn_reduce_operators,      dnn_logic_operators,  dnn_indexed_operators,
    dnn_attention_operators,   dnn_einsum_operators, dnn_mask_operators,
    dnn_varying_operators,
};

const dnn_operator *dnn_operator_named(const char *name)
{
    for (int i = 0; i < DNN_COUNT(FAMILIES); i++) {
        for (const dnn_operator *op = FAMILIES[i]; op->name; op++) {
            if (strcmp(op->name, name) == 0)
                return op;
        }
    }
    return NULL;
}

const dnn_operator *dnn_operator_at(int index)
{
    for (int i = 0; i < DNN_COUNT(FAMILIES); i++) {
        for (const dnn_operator *op = FAMILIES[i]; op->name; op++) {
            if (index-- == 0)
                return op;
        }
    }
    return NULL;
}

bool dnn_has_trait(const dnn_node *node, unsigned traits)
{
    if (!node || !node->op)
        return false;
    const dnn_operator *op = node->op;
    return (op->traits & traits) || (op->more_traits && (op->more_traits(node) & traits));
}

bool dnn_is_unary(const dnn_node *node, dnn_unary_kind function)
{
    return node && node->op && node->op->unary.kind == function;
}

bool dnn_is_binary(const dnn_node *node, dnn_binary function)
{
    return node && node->op && node->op->binary == function;
}

bool dnn_is_operand(const dnn_node *node, int input)
{
    const dnn_value *value = node->inputs[input];
    return value && dnn_type_is_float(value->type) &&
           (input == 0 || !dnn_has_trait(node, DNN_HAS_ONE_OPERAND));
}

bool dnn_only_picks(const dnn_node *node)
{
    if (!dnn_has_trait(node, DNN_MOVES_VALUES) || dnn_has_trait(node, DNN_FILLS) ||
        node->op->max_inputs == DNN_MANY)
        return false;
    for (int i = 1; i < node->input_count; i++) {
        if (dnn_is_operand(node, i))
            return false;
    }
    return true;
}

bool dnn_expect_same_type(const dnn_value *a, const dnn_value *b, dnn_error *error)
{
    return a->type == b->type || dnn_fail(error, "the inputs are %s and %s", dnn_type_name(a->type),
                                          dnn_type_name(b->type));
}

bool dnn_broadcast(dnn_shape *shape, const dnn_shape *other, dnn_error *error)
{
    dnn_shape result = {.rank = shape->rank > other->rank ? shape->rank : other->rank};
    for (int back = 1; back <= result.rank; back++) {
        int64_t a = back <= shape->rank ? shape->dims[shape->rank - back] : 1;
        int64_t b = back <= other->rank ? other->dims[other->rank - back] : 1;
        if (a != 1 && b != 1 && !dnn_sizes_agree(a, b))
            return dnn_fail(error, "shapes %s and %s do not match", dnn_shape_format(shape).text,
                            dnn_shape_format(other).text);
        result.dims[result.rank - back] = a == 1 || (a == DNN_OPEN && b != 1) ? b : a;
    }
    *shape = result;
    return true;
}

bool dnn_is_per_channel(const dnn_shape *operand, const dnn_shape *shape)
{
    if (shape->rank < 2 || operand->rank > shape->rank)
        return false;
    for (int axis = 0; axis < operand->rank; axis++) {
        bool is_channel_axis = axis + shape->rank - operand->rank == 1;
        if (operand->dims[axis] != 1 && !(is_channel_axis && operand->dims[axis] == shape->dims[1]))
            return false;
    }
    return true;
}

bool dnn_crosses_samples(const dnn_value *operand, int rank)
{
    bool has_leading_axis = operand->shape.rank == rank;
    return operand->constant ? has_leading_axis && operand->shape.dims[0] != 1 : !has_leading_axis;
}

bool dnn_broadcast_mixes_samples(const dnn_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && dnn_crosses_samples(node->inputs[i], node->outputs[0]->shape.rank))
            return true;
    }
    return false;
}

bool dnn_has_varying_weights(const dnn_node *node)
{
    for (int i = 1; i < node->input_count; i++) {
        if (node->inputs[i] && !node->inputs[i]->constant)
            return true;
    }
    return false;
}

int dnn_node_axis(const dnn_node *node, int fallback)
{
    int axis = (int)dnn_node_int(node, "axis", fallback);
    return axis < 0 ? axis + node->inputs[0]->shape.rank : axis;
}
