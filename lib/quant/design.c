#include <string.h>

#include "quant/quantize.h"

bool dnn_design_start(dnn_design *design, const dnn_graph *graph,
                      const dnn_quantize_options *options, dnn_error *error)
{
    *design = (dnn_design){.options = options};
    dnn_heap *heap = &design->heap;
    design->tensor_pins = dnn_heap_alloc(heap, graph->value_count, sizeof(dnn_pin), error);
    design->formats = dnn_heap_alloc(heap, graph->value_count, sizeof(dnn_qformat), error);
    design->leaders = dnn_heap_alloc(heap, graph->value_count, sizeof(int), error);
    design->weight_pins = dnn_heap_alloc(heap, graph->node_count, sizeof(dnn_pin), error);
    design->layers = dnn_heap_alloc(heap, graph->node_count, sizeof(dnn_integer_layer), error);
    return design->tensor_pins && design->formats && design->leaders && design->weight_pins &&
           design->layers;
}

void dnn_design_release(dnn_design *design)
{
    dnn_heap_release(&design->heap);
    *design = (dnn_design){0};
}

void dnn_copy_pins(const dnn_design *from, const dnn_graph *graph, dnn_design *to)
{
    memcpy(to->tensor_pins, from->tensor_pins, graph->value_count * sizeof(dnn_pin));
    memcpy(to->weight_pins, from->weight_pins, graph->node_count * sizeof(dnn_pin));
}

const dnn_value *dnn_rounded_result(const dnn_design *design, const dnn_value *value)
{
    while (!design->formats[value->index].bits && dnn_value_sole_reader(value))
        value = value->last_reader->outputs[0];
    return value;
}

bool dnn_rounds_weights(const dnn_design *design, const dnn_node *node)
{
    return dnn_is_weighted(node) && design->formats[node->inputs[0]->index].bits;
}

dnn_layer_terms dnn_terms_of(const dnn_design *design, const dnn_node *node)
{
    return (dnn_layer_terms){
        .options = design->options,
        .input = design->formats[node->inputs[0]->index],
        .output = design->formats[dnn_rounded_result(design, node->outputs[0])->index],
        .pin = design->weight_pins[node->index],
    };
}

bool dnn_round_layers(const dnn_graph *graph, dnn_design *design, dnn_error *error)
{
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        if (!dnn_rounds_weights(design, node))
            continue;
        dnn_layer_terms terms = dnn_terms_of(design, node);
        if (!dnn_round_layer(node, &terms, &design->heap, &design->layers[i], error))
            return dnn_node_failed(node, error);
    }
    return true;
}
