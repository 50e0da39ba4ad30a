#include "graph/node.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "graph/operator.h"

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

static bool check_signature(const dnn_node *node, dnn_error *error)
{
    const dnn_operator *op = node->op;
    if (!op)
        return dnn_fail(error, "the operator is not supported");
    if (node->input_count > op->max_inputs)
        return dnn_fail(error, "has %d inputs, but takes %d at most", node->input_count,
                        op->max_inputs);
    int required =
        op->max_inputs == DNN_MANY && node->input_count > 0 ? node->input_count : op->min_inputs;
    for (int i = 0; i < required; i++) {
        if (!dnn_node_input(node, i))
            return dnn_fail(error, "input %d is missing", i + 1);
    }
    if (node->output_count < 1 || node->output_count > 1 + op->extra_outputs)
        return dnn_fail(error, "%d outputs are not supported", node->output_count);
    for (int i = 0; i < node->attribute_count; i++) {
        const dnn_attribute *attribute = &node->attributes[i];
        char entry[64];
        snprintf(entry, sizeof entry, "%s:%c", attribute->name, attribute->kind);
        if (!op->attributes || !dnn_text_lists(op->attributes, entry))
            return dnn_fail(error, "attribute '%s' is not supported, or has the wrong type",
                            attribute->name);
    }
    return true;
}

static bool has_only_constant_inputs(const dnn_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && !node->inputs[i]->constant)
            return false;
    }
    return true;
}

static bool reads_shapes(const dnn_node *node)
{
    /* The shape of a shape is a rank, which stays as it is. */
    if (node->op->reads_shape_only && dnn_has_role(node->inputs[0]->producer, DNN_ROLE_SHAPE))
        return false;
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && node->inputs[i]->depends_on_shape)
            return true;
    }
    return node->op->reads_shape_only;
}

/* Reading a lazy constant recurses through the nodes before it, so long chains are cut. */
static bool evaluate(dnn_graph *graph, const dnn_node *node, int output, dnn_error *error)
{
    enum { MAX_LAZY_STEPS = 8 };
    dnn_value *value = node->outputs[output];
    value->constant = node->op->evaluate(node, output, &graph->heap, error);
    value->depends_on_shape = reads_shapes(node);
    value->lazy_steps = node->inputs[0]->lazy_steps + 1;
    if (!value->constant || value->lazy_steps <= MAX_LAZY_STEPS)
        return value->constant != NULL;
    dnn_layout plain = dnn_layout_plain(&value->shape);
    const void *elements = dnn_load_constant(value, &plain, value->type, &graph->heap, error);
    value->constant =
        dnn_data_in_memory(&graph->heap, value->type, value->constant->count, elements, error);
    value->lazy_steps = 0;
    return value->constant != NULL;
}

bool dnn_node_infer(dnn_graph *graph, dnn_node *node, dnn_error *error)
{
    if (!check_signature(node, error))
        return false;
    for (int i = 0; i < node->output_count; i++) {
        node->outputs[i]->type = node->inputs[0]->type;
        node->outputs[i]->shape = node->inputs[0]->shape;
        node->outputs[i]->constant = NULL;
        node->outputs[i]->depends_on_shape = false;
    }
    if (node->op->infer && !node->op->infer(node, error))
        return false;
    for (int i = 0; i < node->output_count; i++) {
        if (!dnn_shape_check(&node->outputs[i]->shape, error))
            return false;
    }
    bool is_known = node->op->reads_shape_only ? !dnn_shape_is_open(&node->inputs[0]->shape)
                                               : has_only_constant_inputs(node);
    for (int i = 0; i < node->output_count && is_known && node->op->evaluate; i++) {
        if (!evaluate(graph, node, i, error))
            return false;
    }
    return true;
}
