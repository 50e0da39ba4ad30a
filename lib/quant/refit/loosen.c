/* A skip connection ties its gains to those of the sum. Where the sum's channels have quite other
 * ranges, the connection's other readers are better off with a gain node on it. */
#include "graph/operator.h"
#include "quant/refit/equalise.h"

/* The gain node takes a pass over the tensor, so it must cut the noise by this much. */
enum { LEAST_COST = 5 };

/* How much more noise an operand's channels get for having the gains of a sum. */
static double cost_of_following(const dnn_equaliser *equaliser, const dnn_value *operand,
                                const dnn_value *sum)
{
    const float *own = equaliser->peaks[operand->index];
    const float *peaks = equaliser->peaks[sum->index];
    int channels = equaliser->grouping.tensors[sum->index].channels;
    double squares = 0, own_largest = 0, largest = 0;
    for (int c = 0; c < channels; c++) {
        own_largest = fmax(own_largest, own[c]);
        largest = fmax(largest, peaks[c]);
    }
    for (int c = 0; c < channels; c++) {
        double ratio = own[c] > 0 && largest > 0 ? peaks[c] / largest * own_largest / own[c] : 1;
        squares += ratio * ratio;
    }
    return squares / channels;
}

bool dnn_loosen_sums(dnn_equaliser *equaliser, const dnn_quant_plan *plan, dnn_error *error)
{
    const dnn_graph *graph = equaliser->graph;
    const dnn_value **loose =
        dnn_heap_alloc(&equaliser->heap, graph->value_count, sizeof(dnn_value *), error);
    for (int i = 0; loose && i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        const dnn_value *sum = node->outputs[0];
        if (!dnn_is_binary(node, DNN_BINARY_ADD) || !equaliser->peaks[sum->index] ||
            !dnn_has_gain_nodes(&equaliser->grouping, &equaliser->grouping.tensors[sum->index]) ||
            !equaliser->peaks[node->inputs[0]->index] || !equaliser->peaks[node->inputs[1]->index])
            continue;
        double most = LEAST_COST;
        for (int j = 0; j < 2; j++) {
            double cost = cost_of_following(equaliser, node->inputs[j], sum);
            if (node->inputs[j]->reader_count > 1 && cost > most) {
                most = cost;
                loose[sum->index] = node->inputs[j];
            }
        }
    }
    return loose &&
           dnn_group_channels(graph, plan, loose, &equaliser->heap, &equaliser->grouping, error);
}
