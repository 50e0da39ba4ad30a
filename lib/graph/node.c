#include "graph/node.h"

#include <inttypes.h>
#include <string.h>

bool dnn_node_is(const dnn_node *node, const char *kind)
{
    return node && strcmp(node->kind, kind) == 0;
}

dnn_value *dnn_node_input(const dnn_node *node, int index)
{
    return index < node->input_count ? node->inputs[index] : NULL;
}

const dnn_attribute *dnn_node_attribute(const dnn_node *node, const char *name)
{
    for (int i = 0; i < node->attribute_count; i++) {
        if (strcmp(node->attributes[i].name, name) == 0)
            return &node->attributes[i];
    }
    return NULL;
}

int64_t dnn_node_int(const dnn_node *node, const char *name, int64_t fallback)
{
    const dnn_attribute *attribute = dnn_node_attribute(node, name);
    return attribute && attribute->kind == DNN_ATTRIBUTE_INT ? attribute->ints[0] : fallback;
}

float dnn_node_float(const dnn_node *node, const char *name, float fallback)
{
    const dnn_attribute *attribute = dnn_node_attribute(node, name);
    return attribute && attribute->kind == DNN_ATTRIBUTE_FLOAT ? attribute->floats[0] : fallback;
}

const char *dnn_node_string(const dnn_node *node, const char *name, const char *fallback)
{
    const dnn_attribute *attribute = dnn_node_attribute(node, name);
    return attribute && attribute->kind == DNN_ATTRIBUTE_STRING ? attribute->string : fallback;
}

void dnn_node_drop_attribute(dnn_node *node, const char *name)
{
    int kept = 0;
    for (int i = 0; i < node->attribute_count; i++) {
        if (strcmp(node->attributes[i].name, name) != 0)
            node->attributes[kept++] = node->attributes[i];
    }
    node->attribute_count = kept;
}

bool dnn_resolve_axis(int64_t axis, int rank, int *resolved, dnn_error *error)
{
    if (axis < -rank || axis >= rank)
        return dnn_fail(error, "there is no axis %" PRId64 " among %d", axis, rank);
    *resolved = (int)(axis < 0 ? axis + rank : axis);
    return true;
}

static bool expect_constant(const dnn_value *value, size_t most, dnn_error *error)
{
    if (!value->constant)
        return dnn_fail(error, "'%s' must be a constant", value->name);
    if (value->constant->count > most)
        return dnn_fail(error, "'%s' has %zu values, where %zu is the most", value->name,
                        value->constant->count, most);
    return true;
}

bool dnn_node_int_list(const dnn_node *node, int input, dnn_int_list *list, dnn_error *error)
{
    *list = (dnn_int_list){0};
    const dnn_value *value = dnn_node_input(node, input);
    if (!value)
        return true;
    if (!expect_constant(value, DNN_COUNT(list->items), error))
        return false;
    list->count = (int)value->constant->count;
    return dnn_data_read(value->constant, 0, list->count, DNN_INT64, list->items, error);
}

bool dnn_node_scalar(const dnn_node *node, int input, float *number, dnn_error *error)
{
    const dnn_value *value = dnn_node_input(node, input);
    return !value || (expect_constant(value, 1, error) &&
                      dnn_data_read(value->constant, 0, 1, DNN_FLOAT32, number, error));
}
