/* ScatterND, which is how exporters spell an assignment to a slice. */
#include <string.h>

#include "base/text.h"
#include "graph/operator.h"

static bool infer_scatter(const dnn_node *node, dnn_error *error)
{
    const dnn_shape *data = &node->inputs[0]->shape;
    const dnn_shape *indices = &node->inputs[1]->shape;
    const dnn_shape *updates = &node->inputs[2]->shape;
    if (!dnn_text_lists("none", dnn_node_string(node, "reduction", "none")))
        return dnn_fail(error, "a reduction is not supported");
    if (!dnn_expect_same_type(node->inputs[0], node->inputs[2], error))
        return false;
    if (dnn_shape_is_open(data) || dnn_shape_is_open(indices) || dnn_shape_is_open(updates))
        return true;
    int64_t depth = indices->rank > 0 ? indices->dims[indices->rank - 1] : 0;
    bool fits = depth >= 1 && depth <= data->rank &&
                updates->rank == indices->rank - 1 + data->rank - depth;
    for (int axis = 0, outer = indices->rank - 1; fits && axis < updates->rank; axis++)
        fits = updates->dims[axis] ==
               (axis < outer ? indices->dims[axis] : data->dims[axis - outer + depth]);
    return fits || dnn_fail(error, "indices of shape %s and updates of %s do not fit data of %s",
                            dnn_shape_format(indices).text, dnn_shape_format(updates).text,
                            dnn_shape_format(data).text);
}

int *dnn_node_scatter_sources(const dnn_node *node, dnn_heap *heap, dnn_error *error)
{
    const dnn_shape *shape = &node->inputs[0]->shape;
    const dnn_value *listed = node->inputs[1];
    int64_t count = dnn_shape_count(shape);
    if (!listed->constant || count + dnn_shape_count(&node->inputs[2]->shape) > INT32_MAX) {
        dnn_error_set(error, "only constant indices and under 2^31 elements are supported");
        return NULL;
    }
    const int64_t *indices = dnn_data_load(listed->constant, DNN_INT64, heap, error);
    int *sources = indices ? dnn_heap_alloc(heap, count, sizeof *sources, error) : NULL;
    for (int i = 0; sources && i < count; i++)
        sources[i] = i;
    int depth = (int)listed->shape.dims[listed->shape.rank - 1];
    int64_t run = dnn_shape_product(shape, depth, shape->rank);
    int next = (int)count;
    for (size_t i = 0; sources && i < listed->constant->count; i += depth) {
        int64_t place = 0;
        for (int axis = 0; axis < depth; axis++) {
            int64_t index = indices[i + axis];
            if (!dnn_resolve_index(&index, shape->dims[axis], error))
                return NULL;
            place = place * shape->dims[axis] + index;
        }
        for (int64_t j = 0; j < run; j++)
            sources[place * run + j] = next++;
    }
    return sources;
}

static const dnn_data *evaluate_scatter(const dnn_node *node, int output, dnn_heap *heap,
                                        dnn_error *error)
{
    const dnn_value *result = node->outputs[output];
    size_t count = node->inputs[0]->constant->count;
    size_t size = dnn_type_size(result->type);
    char *elements = dnn_alloc_constant(result, heap, error);
    dnn_heap work = {0};
    const int *sources = elements ? dnn_node_scatter_sources(node, &work, error) : NULL;
    const char *updates =
        sources ? dnn_data_load(node->inputs[2]->constant, result->type, &work, error) : NULL;
    bool ok = updates &&
              dnn_data_read(node->inputs[0]->constant, 0, count, result->type, elements, error);
    for (size_t i = 0; ok && i < count; i++) {
        if ((size_t)sources[i] >= count)
            memcpy(elements + i * size, updates + (sources[i] - count) * size, size);
    }
    dnn_heap_release(&work);
    return ok ? dnn_data_in_memory(heap, result->type, count, elements, error) : NULL;
}

/* The indices spell out the samples. */
const dnn_operator dnn_scatter_operators[] = {
    {
        .name = "ScatterND",
        .min_inputs = 3,
        .max_inputs = 3,
        .attributes = "reduction:s",
        .infer = infer_scatter,
        .evaluate = evaluate_scatter,
    },
    {0},
};
