/* Operators that choose between two values by an element's position. */
#include <string.h>

#include "graph/operator.h"

enum { INDICES, DEPTH, OFF_AND_ON };

static int new_axis(const dnn_node *node)
{
    int axis = (int)dnn_node_int(node, "axis", -1);
    return axis < 0 ? axis + node->outputs[0]->shape.rank : axis;
}

static bool infer_one_hot(const dnn_node *node, dnn_error *error)
{
    const dnn_shape *indices = &node->inputs[INDICES]->shape;
    dnn_int_list depth = {1, {DNN_OPEN}};
    int axis;
    if (!dnn_resolve_axis(dnn_node_int(node, "axis", -1), indices->rank + 1, &axis, error) ||
        (node->inputs[DEPTH]->constant && !dnn_node_int_list(node, DEPTH, &depth, error)))
        return false;
    if (node->inputs[DEPTH]->constant && (depth.count != 1 || depth.items[0] < 1))
        return dnn_fail(error, "the depth must be one positive number");
    if (!dnn_sizes_agree(dnn_shape_count(&node->inputs[OFF_AND_ON]->shape), 2))
        return dnn_fail(error, "needs two values");
    if (node->inputs[DEPTH]->is_input)
        return dnn_fail(error, "'%s' decides the result's shape, so it must be a constant",
                        node->inputs[DEPTH]->name);
    int64_t dims[DNN_MAX_RANK + 1];
    for (int i = 0; i < indices->rank; i++)
        dims[i + (i >= axis)] = indices->dims[i];
    dims[axis] = depth.items[0];
    node->outputs[0]->type = node->inputs[OFF_AND_ON]->type;
    return dnn_shape_from(&node->outputs[0]->shape, dims, (size_t)indices->rank + 1, error);
}

static const dnn_data *evaluate_one_hot(const dnn_node *node, int output, dnn_heap *heap,
                                        dnn_error *error)
{
    const dnn_value *result = node->outputs[output];
    int axis = new_axis(node);
    int64_t depth = result->shape.dims[axis];
    int64_t inner = dnn_shape_product(&result->shape, axis + 1, result->shape.rank);
    int64_t count = dnn_shape_count(&result->shape);
    size_t size = dnn_type_size(result->type);
    char *elements = dnn_alloc_constant(result, heap, error);
    dnn_heap work = {0};
    const int64_t *indices =
        elements ? dnn_data_load(node->inputs[INDICES]->constant, DNN_INT64, &work, error) : NULL;
    const char *values =
        indices ? dnn_data_load(node->inputs[OFF_AND_ON]->constant, result->type, &work, error)
                : NULL;
    bool ok = values != NULL;
    for (int64_t i = 0; ok && i < count; i++) {
        int64_t index = indices[i / inner / depth * inner + i % inner];
        bool is_on = (index < 0 ? index + depth : index) == i / inner % depth;
        memcpy(elements + i * size, values + is_on * size, size);
    }
    dnn_heap_release(&work);
    return ok ? dnn_data_in_memory(heap, result->type, (size_t)count, elements, error) : NULL;
}

static bool one_hot_mixes_samples(const dnn_node *node)
{
    return new_axis(node) == 0;
}

static bool infer_triangle(const dnn_node *node, dnn_error *error)
{
    const dnn_value *diagonal = dnn_node_input(node, 1);
    if (node->inputs[0]->shape.rank < 2)
        return dnn_fail(error, "needs two axes or more");
    return !diagonal || dnn_sizes_agree(dnn_shape_count(&diagonal->shape), 1) ||
           dnn_fail(error, "k must be one number");
}

static const dnn_data *evaluate_triangle(const dnn_node *node, int output, dnn_heap *heap,
                                         dnn_error *error)
{
    const dnn_value *result = node->outputs[output];
    dnn_int_list k;
    char *elements = dnn_load_operand(node, 0, result->type, heap, error);
    if (!elements || !dnn_node_int_list(node, 1, &k, error))
        return NULL;
    bool is_upper = dnn_node_int(node, "upper", 1) != 0;
    const int64_t *sides = result->shape.dims + result->shape.rank - 2;
    int64_t count = dnn_shape_count(&result->shape);
    for (int64_t i = 0; i < count; i++) {
        int64_t diagonal = i % sides[1] - i / sides[1] % sides[0];
        if (is_upper ? diagonal < k.items[0] : diagonal > k.items[0])
            dnn_element_set_integer(result->type, elements, (size_t)i, 0);
    }
    return dnn_data_in_memory(heap, result->type, (size_t)count, elements, error);
}

static bool triangle_mixes_samples(const dnn_node *node)
{
    return node->inputs[0]->shape.rank == 2;
}

const dnn_operator dnn_mask_operators[] = {
    {
        .name = "OneHot",
        .min_inputs = 3,
        .max_inputs = 3,
        .attributes = "axis:i",
        .infer = infer_one_hot,
        .evaluate = evaluate_one_hot,
        .mixes_samples = one_hot_mixes_samples,
    },
    {
        .name = "Trilu",
        .min_inputs = 1,
        .max_inputs = 2,
        .attributes = "upper:i",
        .infer = infer_triangle,
        .evaluate = evaluate_triangle,
        .mixes_samples = triangle_mixes_samples,
        .traits = DNN_KEEPS_SIGN,
    },
    {0},
};
