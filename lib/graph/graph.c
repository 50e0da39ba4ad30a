#include "graph/graph.h"

#include <stdlib.h>
#include <string.h>

void dnn_graph_release(dnn_graph *graph)
{
    for (int i = 0; i < graph->source_count; i++)
        dnn_source_close(graph->sources[i]);
    dnn_heap_release(&graph->heap);
    *graph = (dnn_graph){0};
}

dnn_source *dnn_graph_own(dnn_graph *graph, dnn_source *source, dnn_error *error)
{
    if (!source)
        return NULL;
    dnn_source **sources = dnn_heap_extend(&graph->heap, graph->sources, graph->source_count,
                                           sizeof(dnn_source *), error);
    if (!sources) {
        dnn_source_close(source);
        return NULL;
    }
    graph->sources = sources;
    sources[graph->source_count++] = source;
    return source;
}

static dnn_property *find_property(const dnn_graph *graph, const char *key)
{
    for (int i = 0; i < graph->property_count; i++) {
        if (strcmp(graph->properties[i].key, key) == 0)
            return &graph->properties[i];
    }
    return NULL;
}

bool dnn_graph_locate(const dnn_graph *graph, bool ok, dnn_error *error)
{
    return ok || dnn_fail_at(error, "%s", graph->sources[0]->name);
}

const char *dnn_graph_property(const dnn_graph *graph, const char *key)
{
    const dnn_property *property = find_property(graph, key);
    return property ? property->text : NULL;
}

bool dnn_graph_set_property(dnn_graph *graph, const char *key, const char *text, dnn_error *error)
{
    dnn_property *property = find_property(graph, key);
    if (!text) {
        if (property)
            *property = graph->properties[--graph->property_count];
        return true;
    }
    dnn_property copy = {dnn_heap_printf(&graph->heap, error, "%s", key),
                         dnn_heap_printf(&graph->heap, error, "%s", text)};
    if (!copy.key || !copy.text)
        return false;
    if (!property) {
        dnn_property *properties = dnn_heap_extend(&graph->heap, graph->properties,
                                                   graph->property_count, sizeof copy, error);
        if (!properties)
            return false;
        graph->properties = properties;
        property = &properties[graph->property_count++];
    }
    *property = copy;
    return true;
}

dnn_node *dnn_value_sole_reader(const dnn_value *value)
{
    return value->reader_count == 1 && !value->is_output ? value->last_reader : NULL;
}

dnn_value *dnn_graph_find(const dnn_graph *graph, const char *name, dnn_error *error)
{
    dnn_value *value = dnn_map_get(&graph->values, name);
    if (value)
        return value;
    const dnn_node *node = dnn_map_get(&graph->node_names, name);
    if (node && node->output_count > 0 && node->outputs[0])
        return node->outputs[0];
    dnn_error_set(error, "no tensor or layer is named '%s'", name);
    return NULL;
}

static bool cut_inputs(dnn_graph *graph, dnn_value **from, int count, dnn_error *error)
{
    dnn_value **old = graph->inputs;
    int old_count = graph->input_count;
    graph->inputs = dnn_heap_alloc(&graph->heap, count + old_count, sizeof(dnn_value *), error);
    if (!graph->inputs)
        return false;
    graph->input_count = 0;
    for (int i = 0; i < old_count; i++)
        old[i]->is_input = false;
    for (int i = 0; i < count + old_count; i++) {
        dnn_value *value = i < count ? from[i] : old[i - count];
        if (value->is_input)
            continue;
        if (value->producer && value->producer->output_count > 1)
            return dnn_fail(error, "cannot start from '%s', one of several results of its layer",
                            value->name);
        value->is_input = true;
        value->producer = NULL;
        value->constant = NULL;
        graph->inputs[graph->input_count++] = value;
    }
    return true;
}

static bool cut_outputs(dnn_graph *graph, dnn_value **to, int count, dnn_error *error)
{
    for (int i = 0; i < graph->output_count; i++)
        graph->outputs[i]->is_output = false;
    for (int i = 0; i < count; i++) {
        if (to[i]->is_output)
            return dnn_fail(error, "'%s' is named as an output twice", to[i]->name);
        to[i]->is_output = true;
    }
    graph->outputs = dnn_heap_copy(&graph->heap, to, count, sizeof(dnn_value *), error);
    graph->output_count = graph->outputs ? count : 0;
    return graph->outputs != NULL;
}

bool dnn_graph_cut(dnn_graph *graph, dnn_value **from, int from_count, dnn_value **to, int to_count,
                   dnn_error *error)
{
    if ((from_count > 0 && !cut_inputs(graph, from, from_count, error)) ||
        (to_count > 0 && !cut_outputs(graph, to, to_count, error)) || !dnn_graph_tidy(graph, error))
        return false;
    if (from_count + to_count == 0)
        return true;
    for (int i = 0; i < from_count; i++) {
        if (from[i]->reader_count == 0 && !from[i]->is_output)
            return dnn_fail(error, "no output depends on '%s'", from[i]->name);
    }
    /* Constant results, such as a detector's priors, keep the inputs, which count the samples. */
    bool reads_input = false;
    for (int i = 0; i < graph->input_count; i++)
        reads_input |= graph->inputs[i]->reader_count > 0 || graph->inputs[i]->is_output;
    if (!reads_input)
        return true;
    int kept = 0;
    for (int i = 0; i < graph->input_count; i++) {
        dnn_value *input = graph->inputs[i];
        input->is_input = input->reader_count > 0 || input->is_output;
        if (input->is_input)
            graph->inputs[kept++] = input;
    }
    graph->input_count = kept;
    return true;
}
