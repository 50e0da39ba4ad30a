/* What the operators share for working out constants. */
#include <math.h>

#include "graph/operator.h"

enum { MAX_COMPUTED_ELEMENTS = 1 << 28 };

static bool check_size(const dnn_shape *shape, dnn_error *error)
{
    return dnn_shape_count(shape) <= MAX_COMPUTED_ELEMENTS ||
           dnn_fail(error, "a computed constant of shape %s is too large",
                    dnn_shape_format(shape).text);
}

void *dnn_alloc_constant(const dnn_value *value, dnn_heap *heap, dnn_error *error)
{
    if (!check_size(&value->shape, error))
        return NULL;
    return dnn_heap_alloc(heap, (size_t)dnn_shape_count(&value->shape), dnn_type_size(value->type),
                          error);
}

void *dnn_load_constant(const dnn_value *value, const dnn_layout *layout, dnn_type type,
                        dnn_heap *heap, dnn_error *error)
{
    if (!check_size(&layout->shape, error))
        return NULL;
    const dnn_data *data = dnn_data_strided(heap, value->constant, layout, error);
    return data ? dnn_data_load(data, type, heap, error) : NULL;
}

void *dnn_load_operand(const dnn_node *node, int index, dnn_type type, dnn_heap *heap,
                       dnn_error *error)
{
    dnn_layout plain = dnn_layout_plain(&node->inputs[index]->shape);
    dnn_layout layout = dnn_layout_broadcast(&plain, &node->outputs[0]->shape);
    return dnn_load_constant(node->inputs[index], &layout, type, heap, error);
}

bool dnn_store_constant(dnn_type type, void *elements, size_t index, double number,
                        dnn_error *error)
{
    dnn_element_set_real(type, elements, index, number);
    return dnn_type_is_float(type) || fabs(number) <= 0x1p53 ||
           dnn_fail(error, "an integer constant overflows or is divided by zero");
}

const dnn_data *dnn_evaluate_pairs(const dnn_node *node, dnn_pair_function *function,
                                   dnn_heap *heap, dnn_error *error)
{
    const dnn_value *result = node->outputs[0];
    void *elements = dnn_alloc_constant(result, heap, error);
    dnn_heap work = {0};
    const double *a = elements ? dnn_load_operand(node, 0, DNN_FLOAT64, &work, error) : NULL;
    const double *b =
        a && node->input_count > 1 ? dnn_load_operand(node, 1, DNN_FLOAT64, &work, error) : a;
    size_t count = (size_t)dnn_shape_count(&result->shape);
    bool ok = b != NULL;
    for (size_t i = 0; ok && i < count; i++)
        ok = dnn_store_constant(result->type, elements, i, function(node, a[i], b[i]), error);
    dnn_heap_release(&work);
    return ok ? dnn_data_in_memory(heap, result->type, count, elements, error) : NULL;
}
