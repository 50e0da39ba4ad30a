/* Checking nodes against their operators, and working out types, shapes and constants. */
#include <stdio.h>

#include "base/text.h"
#include "graph/builder.h"
#include "graph/composite/composite.h"
#include "graph/control.h"
#include "graph/operator.h"
#include "graph/varying.h"

bool dnn_node_check_signature(const dnn_node *node, dnn_error *error)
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

/* CastLike reads only the type of its second input, which must not keep it from being constant. */
static bool settle_cast(dnn_graph *graph, dnn_node *node, dnn_error *error)
{
    if (!dnn_has_role(node, DNN_ROLE_CAST) || node->input_count == 1)
        return true;
    dnn_builder builder = {.graph = graph, .error = error};
    dnn_build_int(&builder, node, "to", node->inputs[1]->type);
    node->op = dnn_operator_named("Cast");
    node->kind = node->op->name;
    node->input_count = 1;
    return !builder.failed;
}

bool dnn_node_infer(dnn_graph *graph, dnn_node *node, dnn_error *error)
{
    if (!dnn_node_check_signature(node, error) || !settle_cast(graph, node, error))
        return false;
    for (int i = 0; i < node->output_count; i++) {
        node->outputs[i]->type = node->inputs[0]->type;
        node->outputs[i]->shape = node->inputs[0]->shape;
        node->outputs[i]->constant = NULL;
        node->outputs[i]->depends_on_shape = false;
    }
    if (dnn_node_is_composite(node))
        return dnn_infer_composite(node, error);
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

bool dnn_graph_infer(dnn_graph *graph, dnn_error *error)
{
    bool is_inferred = dnn_graph_has_control(graph);
    if (is_inferred && !dnn_graph_unroll(graph, error))
        return false;
    for (int i = 0; i < graph->node_count; i++) {
        if ((!is_inferred && !dnn_node_infer(graph, graph->nodes[i], error)) ||
            !dnn_check_varying(graph->nodes[i], error))
            return dnn_node_failed(graph->nodes[i], error);
    }
    return true;
}
