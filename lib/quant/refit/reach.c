/* Where a tensor's readers are flat, as a sigmoid is at both ends, its format need not go on. */
#include <stdlib.h>

#include "graph/operator.h"
#include "quant/refit/equalise.h"

/* Beyond these, a function is within 0.003 of its limit. They lie just inside powers of two. */
static const float SIGMOID_END = 7.9F, TANH_END = 3.9F;

static dnn_reach reach_of_function(const dnn_node *node)
{
    dnn_error ignored = {0};
    dnn_unary function;
    if (node->op->unary.kind == DNN_UNARY_NONE || !dnn_node_unary(node, &function, &ignored))
        return DNN_UNLIMITED;
    float alpha = function.alpha;
    switch (function.kind) {
    case DNN_UNARY_SIGMOID:
        return (dnn_reach){-SIGMOID_END, SIGMOID_END};
    case DNN_UNARY_TANH:
        return (dnn_reach){-TANH_END, TANH_END};
    case DNN_UNARY_HARD_SIGMOID:
        return alpha > 0 ? (dnn_reach){fminf(-function.beta / alpha, 0),
                                       fmaxf((1 - function.beta) / alpha, 0)}
                         : DNN_UNLIMITED;
    case DNN_UNARY_SWISH:
        return alpha >= 1 ? (dnn_reach){-SIGMOID_END / alpha, INFINITY} : DNN_UNLIMITED;
    case DNN_UNARY_MISH:
    case DNN_UNARY_ELU:
    case DNN_UNARY_SELU:
        return (dnn_reach){-SIGMOID_END, INFINITY};
    case DNN_UNARY_GELU:
    case DNN_UNARY_GELU_TANH:
        return (dnn_reach){-TANH_END, INFINITY};
    case DNN_UNARY_HARD_SWISH:
        return (dnn_reach){-3, INFINITY};
    default:
        return DNN_UNLIMITED;
    }
}

static dnn_reach hull(dnn_reach a, dnn_reach b)
{
    return (dnn_reach){fminf(a.low, b.low), fmaxf(a.high, b.high)};
}

/* A function whose result stays in floats tells everything apart. */
static dnn_reach reach_of_reader(const dnn_equaliser *self, const dnn_quant_plan *plan,
                                 const dnn_node *node)
{
    if (!plan->formats[node->outputs[0]->index].bits || plan->options->activation_bits > 8)
        return DNN_UNLIMITED;
    if (!node->op->select)
        return reach_of_function(node);
    dnn_reach reach = {0};
    for (int i = 0; i < node->output_count; i++)
        reach = hull(reach, self->reaches[node->outputs[i]->index]);
    return reach;
}

bool dnn_find_reaches(dnn_equaliser *equaliser, const dnn_quant_plan *plan, dnn_error *error)
{
    const dnn_graph *graph = equaliser->graph;
    bool *is_backbone = dnn_find_backbone(graph, error);
    if (!is_backbone)
        return false;
    dnn_reach *reaches = equaliser->reaches =
        dnn_heap_alloc(&equaliser->heap, graph->value_count, sizeof *reaches, error);
    for (int i = 0; reaches && i < graph->output_count; i++)
        reaches[graph->outputs[i]->index] = DNN_UNLIMITED;
    for (int i = graph->node_count - 1; reaches && i >= 0; i--) {
        const dnn_node *node = graph->nodes[i];
        /* Scores are ranked, however flat their function is. */
        dnn_reach reach = is_backbone[i] ? reach_of_reader(equaliser, plan, node) : DNN_UNLIMITED;
        for (int j = 0; j < node->input_count; j++) {
            if (node->inputs[j])
                reaches[node->inputs[j]->index] = hull(reaches[node->inputs[j]->index], reach);
        }
    }
    free(is_backbone);
    return reaches != NULL;
}
