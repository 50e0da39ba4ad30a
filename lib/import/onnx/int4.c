/* Which constants are written two to a byte. */
#include "graph/operator.h"
#include "import/onnx/onnx.h"
#include "tensor/packed.h"

static bool holds_nibbles(const dnn_value *value)
{
    return value && !value->producer && !value->is_output && dnn_data_has_nibbles(value->constant);
}

bool dnn_onnx_has_int4_weights(const dnn_graph *graph)
{
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        if (dnn_has_role(node, DNN_ROLE_DEQUANTIZE) && holds_nibbles(node->inputs[0]))
            return true;
    }
    return false;
}

/* DequantizeLinear takes int4 if its levels and its zero point both are. */
static bool reads_int4(const dnn_node *node, const bool *is_packed)
{
    const dnn_value *zero_point = dnn_node_input(node, 2);
    return dnn_has_role(node, DNN_ROLE_DEQUANTIZE) && is_packed[node->inputs[0]->index] &&
           (!zero_point || is_packed[zero_point->index]);
}

/* Returns whether anything changed. */
static bool unpack_inputs(const dnn_node *node, bool *is_packed)
{
    bool has_changed = false;
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && is_packed[node->inputs[i]->index]) {
            is_packed[node->inputs[i]->index] = false;
            has_changed = true;
        }
    }
    return has_changed;
}

void dnn_onnx_find_int4(const dnn_graph *graph, bool *is_packed)
{
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        for (int j = 0; j < node->input_count; j++) {
            if (holds_nibbles(node->inputs[j]))
                is_packed[node->inputs[j]->index] = true;
        }
    }
    /* Nodes may share a zero point, so one that needs bytes can make others need them. */
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (int i = 0; i < graph->node_count; i++) {
            if (!reads_int4(graph->nodes[i], is_packed))
                has_changed |= unpack_inputs(graph->nodes[i], is_packed);
        }
    }
}
