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

static dnn_elements load_elements(const dnn_node *node, int index, dnn_heap *heap, dnn_error *error)
{
    dnn_type type = node->inputs[index]->type;
    return (dnn_elements){.type = type, .first = dnn_load_operand(node, index, type, heap, error)};
}

const dnn_data *dnn_evaluate_function(const dnn_node *node, int output, dnn_heap *heap,
                                      dnn_error *error)
{
    const dnn_value *result = node->outputs[output];
    dnn_function function;
    void *elements = dnn_alloc_constant(result, heap, error);
    if (!elements || !dnn_node_function(node, &function, error))
        return NULL;
    size_t count = (size_t)dnn_shape_count(&result->shape);
    dnn_heap work = {0};
    dnn_elements a = load_elements(node, 0, &work, error);
    dnn_elements b = a.first && function.binary ? load_elements(node, 1, &work, error) : a;
    bool ok = b.first && (!dnn_divides_by_zero(&function, b, count) ||
                          dnn_fail(error, "an integer constant is divided by zero"));
    if (ok)
        dnn_apply_function(&function, a, b, result->type, elements, count);
    dnn_heap_release(&work);
    return ok ? dnn_data_in_memory(heap, result->type, count, elements, error) : NULL;
}
