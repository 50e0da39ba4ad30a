/* Which layer or tensor a row of a table of formats is about. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "graph/operator.h"
#include "quant/table.h"
#include "quant/uses.h"

static bool has_format(const dnn_quant_plan *plan, const dnn_value *value)
{
    return value && (plan->formats[value->index].bits || dnn_is_left_in_floats(plan, value));
}

static bool is_layer(const dnn_quant_plan *plan, const dnn_node *node)
{
    return node && dnn_is_weighted(node) && has_format(plan, node->inputs[0]);
}

/* Scalings count whether or not they become layers, so that no option moves the numbers. */
static bool scales_channels(const dnn_node *node, bool *does, dnn_error *error)
{
    dnn_heap work = {0};
    dnn_affine affine = {0};
    bool ok = !dnn_linear_input(node) || dnn_node_affine(node, &work, &affine, error);
    *does = ok && affine.input && (affine.input->shape.rank == 3 || affine.input->shape.rank == 4);
    dnn_heap_release(&work);
    return ok;
}

bool dnn_table_names_start(dnn_table_names *names, const dnn_graph *graph,
                           const dnn_quant_plan *plan, dnn_heap *heap, dnn_error *error)
{
    *names = (dnn_table_names){
        .graph = graph,
        .plan = plan,
        .layers = dnn_heap_alloc(heap, graph->node_count, sizeof(dnn_node *), error),
        .numbered = dnn_heap_alloc(heap, graph->node_count, sizeof(dnn_node *), error),
    };
    bool *is_backbone = names->layers && names->numbered ? dnn_find_backbone(graph, error) : NULL;
    bool ok = is_backbone != NULL;
    for (int i = 0; ok && i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        bool is_scaling = false;
        ok = !is_backbone[i] || scales_channels(node, &is_scaling, error);
        if (is_layer(plan, node))
            names->layers[names->layer_count++] = node;
        if (is_layer(plan, node) || is_scaling)
            names->numbered[names->numbered_count++] = node;
    }
    free(is_backbone);
    return ok;
}

static const dnn_value *first_operand(const dnn_node *node)
{
    for (int i = 0; node && i < node->input_count; i++) {
        if (dnn_is_operand(node, i) && !node->inputs[i]->constant)
            return node->inputs[i];
    }
    return NULL;
}

dnn_table_subject dnn_table_subject_of(const dnn_table_names *names, const dnn_value *value)
{
    const dnn_quant_plan *plan = names->plan;
    const dnn_node *node = value->producer;
    const dnn_value *input = first_operand(node);
    bool is_within_layer = dnn_is_fused_away(value) || dnn_bias_sum(node);
    const dnn_value *result = is_within_layer ? dnn_rounded_result(plan, value) : value;
    return (dnn_table_subject){
        .name = node ? node->name : value->name,
        .layer = is_layer(plan, node) ? node : NULL,
        .input = has_format(plan, input) ? input : NULL,
        .result = has_format(plan, result) ? result : NULL,
        .is_scaling = node && dnn_linear_input(node),
    };
}

static const dnn_node *find_layer(const dnn_table_names *names, const char *name)
{
    for (int i = 0; i < names->layer_count; i++) {
        if (strcmp(names->layers[i]->name, name) == 0)
            return names->layers[i];
    }
    for (int i = 0; i < names->layer_count; i++) {
        if (strcmp(dnn_rounded_result(names->plan, names->layers[i]->outputs[0])->name, name) == 0)
            return names->layers[i];
    }
    int64_t number;
    bool is_number = dnn_text_to_integer(name, &number) && number >= 1;
    return is_number && number <= names->numbered_count ? names->numbered[number - 1] : NULL;
}

/* The graph's maps also hold what folding has removed. */
static const dnn_value *find_tensor(const dnn_graph *graph, const char *name)
{
    const dnn_value *value = dnn_map_get(&graph->values, name);
    if (value && !value->constant && (value->is_input || value->is_output || value->reader_count))
        return value;
    for (int i = 0; i < graph->node_count; i++) {
        if (strcmp(graph->nodes[i]->name, name) == 0)
            return graph->nodes[i]->outputs[0];
    }
    return NULL;
}

dnn_table_subject dnn_table_find(const dnn_table_names *names, const char *name)
{
    const dnn_node *layer = find_layer(names, name);
    const dnn_value *value = layer ? layer->outputs[0] : find_tensor(names->graph, name);
    return value ? dnn_table_subject_of(names, value) : (dnn_table_subject){0};
}
