#include "import/onnx/rewrite.h"

#include "graph/operator.h"

void dnn_onnx_set_kind(dnn_node *node, const char *kind)
{
    node->op = dnn_operator_named(kind);
    node->kind = kind;
}

void dnn_onnx_set_input(dnn_builder *builder, dnn_node *node, int index, dnn_value *value)
{
    while (!builder->failed && node->input_count <= index)
        dnn_build_input(builder, node, NULL);
    if (!builder->failed)
        node->inputs[index] = value;
}

dnn_value *dnn_onnx_step(dnn_builder *builder, const dnn_node *owner, const char *kind,
                         dnn_value *first, dnn_value *second)
{
    const char *name = dnn_build_name(builder, owner->name, kind);
    dnn_node *step = dnn_build_node(builder, kind, name, NULL);
    dnn_build_input(builder, step, first);
    if (second)
        dnn_build_input(builder, step, second);
    dnn_value *result = dnn_build_value(builder, name);
    dnn_build_output(builder, step, result);
    return builder->failed ? NULL : result;
}

dnn_node *dnn_onnx_follow(dnn_builder *builder, dnn_node *node, int output, const char *kind)
{
    dnn_value *result = node->outputs[output];
    dnn_value *between = dnn_build_value(builder, dnn_build_name(builder, result->name, "before"));
    dnn_node *next =
        dnn_build_node(builder, kind, dnn_build_name(builder, node->name, kind), between);
    dnn_build_output(builder, next, result);
    if (builder->failed)
        return NULL;
    node->outputs[output] = between;
    between->producer = node;
    return next;
}

dnn_node *dnn_onnx_producer(const dnn_value *value)
{
    return value ? value->producer : NULL;
}

static void widen_constant(dnn_builder *builder, dnn_value *value)
{
    if (!value || !value->constant || value->type != DNN_FLOAT16)
        return;
    value->type = DNN_FLOAT32;
    value->constant =
        dnn_data_converted(&builder->graph->heap, value->constant, DNN_FLOAT32, builder->error);
    dnn_build_check(builder, value->constant != NULL);
}

/* What readers should read in place of an input. */
static dnn_value *widen_input(dnn_builder *builder, dnn_value *input)
{
    const dnn_node owner = {.name = input->name};
    dnn_value *wide = dnn_onnx_step(builder, &owner, "Cast", input, NULL);
    dnn_build_int(builder, dnn_onnx_producer(wide), "to", DNN_FLOAT32);
    return wide;
}

/* The same for an output. */
static dnn_value *narrow_output(dnn_builder *builder, dnn_value *output)
{
    dnn_node *producer = output->producer;
    int index = 0;
    while (producer->outputs[index] != output)
        index++;
    dnn_build_int(builder, dnn_onnx_follow(builder, producer, index, "Cast"), "to", DNN_FLOAT16);
    return producer->outputs[index];
}

void dnn_onnx_widen_halves(dnn_builder *builder, dnn_value *const *half_outputs, int count)
{
    dnn_graph *graph = builder->graph;
    int node_count = graph->node_count;
    dnn_value **wide = dnn_build_alloc(builder, graph->value_count, sizeof(dnn_value *));
    for (int i = 0; wide && i < graph->input_count; i++) {
        if (graph->inputs[i]->type == DNN_FLOAT16)
            wide[graph->inputs[i]->index] = widen_input(builder, graph->inputs[i]);
    }
    for (int i = 0; wide && i < count; i++) {
        dnn_value *output = half_outputs[i];
        if (output->producer && !wide[output->index])
            wide[output->index] = narrow_output(builder, output);
    }
    for (int i = 0; wide && i < node_count && !builder->failed; i++) {
        dnn_node *node = graph->nodes[i];
        for (int j = 0; j < node->input_count; j++) {
            dnn_value *input = node->inputs[j];
            if (input && wide[input->index])
                node->inputs[j] = wide[input->index];
            widen_constant(builder, input);
        }
        if (dnn_node_is(node, "Cast") && dnn_node_int(node, "to", 0) == DNN_FLOAT16)
            dnn_build_int(builder, node, "to", DNN_FLOAT32);
    }
}
