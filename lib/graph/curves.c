#include "graph/curves.h"

#include <math.h>
#include <string.h>

#include "graph/operator.h"

/* Each round cuts the curves that the one before has shown to be read elsewhere. */
enum { MOST_ROUNDS = 32 };

typedef struct finder {
    const dnn_graph *graph;
    bool ends_in_levels;
    const dnn_value **sources; /* by value index, as is the next */
    bool *is_cut;
} finder;

bool dnn_is_fused_away(const dnn_value *value)
{
    return value->producer && dnn_has_trait(dnn_value_sole_reader(value), DNN_IS_EPILOGUE);
}

static bool is_element_wise(const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    if (result->constant || result->type != DNN_FLOAT32)
        return false;
    return node->op->binary ? node->op->binary <= DNN_BINARY_SUB
                            : node->op->unary.kind && !dnn_has_varying_weights(node);
}

/* NULL if the node is part of no curve. */
static const dnn_value *source_of(const finder *self, const dnn_node *node)
{
    if (!is_element_wise(node))
        return NULL;
    const dnn_value *found = NULL;
    for (int i = 0; i < node->input_count; i++) {
        const dnn_value *input = node->inputs[i];
        if (!input || (input->constant && input->constant->count == 1))
            continue;
        const dnn_value *source = self->sources[input->index] ? self->sources[input->index] : input;
        if (source->constant || (found && source != found) ||
            !dnn_shape_equal(&source->shape, &node->outputs[0]->shape))
            return NULL;
        found = source;
    }
    bool is_within_layer = found && (dnn_is_fused_away(found) || dnn_bias_sum(found->producer));
    return self->ends_in_levels || !is_within_layer ? found : NULL;
}

static bool goes_on(const finder *self, const dnn_node *reader)
{
    if (!self->ends_in_levels)
        return source_of(self, reader) != NULL;
    return dnn_has_role(reader, DNN_ROLE_QUANTIZE) || self->sources[reader->outputs[0]->index];
}

/* Returns whether it cut any. */
static bool trace_and_cut(const finder *self)
{
    const dnn_graph *graph = self->graph;
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_value *result = graph->nodes[i]->outputs[0];
        bool is_cut = result->is_output || self->is_cut[result->index];
        self->sources[result->index] = is_cut ? NULL : source_of(self, graph->nodes[i]);
    }
    bool has_cut = false;
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const dnn_node *node = graph->nodes[i];
        bool cuts = !goes_on(self, node);
        for (int j = 0; cuts && j < node->input_count; j++) {
            const dnn_value *input = node->inputs[j];
            if (input && self->sources[input->index]) {
                self->sources[input->index] = NULL;
                self->is_cut[input->index] = has_cut = true;
            }
        }
    }
    return has_cut;
}

const dnn_value **dnn_find_curves(const dnn_graph *graph, bool ends_in_levels, dnn_heap *heap,
                                  dnn_error *error)
{
    finder self = {
        .graph = graph,
        .ends_in_levels = ends_in_levels,
        .sources = dnn_heap_alloc(heap, graph->value_count, sizeof(dnn_value *), error),
        .is_cut = dnn_heap_alloc(heap, graph->value_count, sizeof(bool), error),
    };
    if (!self.sources || !self.is_cut)
        return NULL;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        if (!trace_and_cut(&self))
            return self.sources;
    }
    return memset((void *)self.sources, 0, graph->value_count * sizeof(dnn_value *));
}

bool dnn_only_rescales(const dnn_node *node, float *factor)
{
    bool divides = dnn_is_binary(node, DNN_BINARY_DIV);
    if (!divides && !dnn_is_binary(node, DNN_BINARY_MUL))
        return false;
    const dnn_value *number = node->inputs[1];
    const dnn_node *reader = dnn_value_sole_reader(node->outputs[0]);
    bool is_product = dnn_has_role(reader, DNN_ROLE_MATMUL) && !dnn_node_has_fixed_filters(reader);
    dnn_error unread = {0};
    if ((!is_product && !dnn_has_role(reader, DNN_ROLE_SOFTMAX)) || !number->constant ||
        number->constant->count != 1 || number->type != DNN_FLOAT32 ||
        !dnn_shape_equal(&node->inputs[0]->shape, &node->outputs[0]->shape) ||
        !dnn_node_scalar(node, 1, factor, &unread))
        return false;
    *factor = divides ? 1 / *factor : *factor;
    return *factor > 0x1p-24F && *factor < 0x1p24F;
}
