#include "quant/plan.h"

#include <string.h>

#include "graph/operator.h"

bool dnn_quant_plan_start(dnn_quant_plan *plan, const dnn_graph *graph,
                          const dnn_quantize_options *options, dnn_error *error)
{
    *plan = (dnn_quant_plan){.options = options};
    dnn_heap *heap = &plan->heap;
    plan->tensor_pins = dnn_heap_alloc(heap, graph->value_count, sizeof(dnn_pin), error);
    plan->formats = dnn_heap_alloc(heap, graph->value_count, sizeof(dnn_quant_format), error);
    plan->leaders = dnn_heap_alloc(heap, graph->value_count, sizeof(int), error);
    plan->weight_pins = dnn_heap_alloc(heap, graph->node_count, sizeof(dnn_pin), error);
    plan->layers = dnn_heap_alloc(heap, graph->node_count, sizeof(dnn_integer_layer), error);
    return plan->tensor_pins && plan->formats && plan->leaders && plan->weight_pins && plan->layers;
}

void dnn_quant_plan_release(dnn_quant_plan *plan)
{
    dnn_heap_release(&plan->heap);
    *plan = (dnn_quant_plan){0};
}

void dnn_copy_pins(const dnn_quant_plan *from, const dnn_graph *graph, dnn_quant_plan *to)
{
    memcpy(to->tensor_pins, from->tensor_pins, graph->value_count * sizeof(dnn_pin));
    memcpy(to->weight_pins, from->weight_pins, graph->node_count * sizeof(dnn_pin));
}

bool dnn_is_left_in_floats(const dnn_quant_plan *plan, const dnn_value *value)
{
    return plan->tensor_pins[plan->leaders[value->index]].bits == DNN_FLOAT_BITS;
}

const dnn_value *dnn_rounded_result(const dnn_quant_plan *plan, const dnn_value *value)
{
    while (!plan->formats[value->index].bits && !dnn_is_left_in_floats(plan, value) &&
           dnn_value_sole_reader(value))
        value = value->last_reader->outputs[0];
    return value;
}

bool dnn_rounds_weights(const dnn_quant_plan *plan, const dnn_node *node)
{
    return dnn_is_weighted(node) && plan->formats[node->inputs[0]->index].bits &&
           plan->weight_pins[node->index].bits != DNN_FLOAT_BITS;
}

dnn_layer_terms dnn_terms_of(const dnn_quant_plan *plan, const dnn_node *node)
{
    dnn_pin pin = plan->weight_pins[node->index];
    if (dnn_bias_sum(node))
        pin.bias = DNN_BIAS_WIDE;
    return (dnn_layer_terms){
        .options = plan->options,
        .input = plan->formats[node->inputs[0]->index],
        .output = plan->formats[dnn_rounded_result(plan, node->outputs[0])->index],
        .pin = pin,
    };
}

bool dnn_round_layers(const dnn_graph *graph, dnn_quant_plan *plan, dnn_error *error)
{
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        if (!dnn_rounds_weights(plan, node))
            continue;
        dnn_layer_terms terms = dnn_terms_of(plan, node);
        if (!dnn_round_layer(node, &terms, &plan->heap, &plan->layers[i], error))
            return dnn_node_failed(node, error);
    }
    return true;
}
