#include "graph/operator.h"

#include <string.h>

enum { MAX_COMPUTED_ELEMENTS = 1 << 28 };

static const dnn_operator *const FAMILIES[] = {
    dnn_window_operators, dnn_layer_operators, dnn_elementwise_operators,
    dnn_view_operators,   dnn_index_operators,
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

void *dnn_alloc_constant(const dnn_value *value, dnn_pool *pool, dnn_error *error)
{
    int64_t count = dnn_shape_count(&value->shape);
    if (count > MAX_COMPUTED_ELEMENTS) {
        dnn_error_set(error, "a computed constant of shape %s is too large",
                      dnn_shape_format(&value->shape).text);
        return NULL;
    }
    return dnn_pool_alloc(pool, (size_t)count, dnn_type_size(value->type), error);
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

int dnn_node_axis(const dnn_node *node, int fallback)
{
    int axis = (int)dnn_node_int(node, "axis", fallback);
    return axis < 0 ? axis + node->inputs[0]->shape.rank : axis;
}
