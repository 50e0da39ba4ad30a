#include "quant/refit/channels.h"

#include "graph/operator.h"
#include "quant/sets.h"

typedef struct tracer {
    const dnn_quant_plan *plan;
    dnn_grouping *grouping;
    int *links;     /* between channel groups */
    bool *is_fixed; /* by value index */
} tracer;

float dnn_ceiling_of(const dnn_node *node)
{
    dnn_error ignored = {0};
    dnn_unary clip;
    bool is_from_zero = dnn_is_unary(node, DNN_UNARY_CLIP) &&
                        dnn_node_unary(node, &clip, &ignored) && clip.alpha == 0 && clip.beta > 0 &&
                        clip.beta < 1e30F;
    return is_from_zero ? clip.beta : 0;
}

static bool has_channels(const dnn_value *value)
{
    return !value->constant && value->type == DNN_FLOAT32 && value->shape.rank >= 2;
}

static bool has_same_channels(const dnn_value *input, const dnn_value *output)
{
    return input->shape.dims[0] == output->shape.dims[0] &&
           input->shape.dims[1] == output->shape.dims[1];
}

/* Whether a gain on a channel of the first input comes out on the same channel of the result. */
static bool passes_gains(const dnn_node *node)
{
    return has_same_channels(node->inputs[0], node->outputs[0]) &&
           (dnn_has_trait(node, DNN_PASSES_GAINS) || dnn_ceiling_of(node) > 0);
}

/* Channel c of the input becomes `spread` channels of the output, from first + c * spread. */
static void join(tracer *self, const dnn_value *input, const dnn_value *output, int64_t first,
                 int64_t spread)
{
    dnn_grouping *grouping = self->grouping;
    dnn_sets_join(grouping->tensor_groups, input->index, output->index);
    for (int64_t c = 0; c < input->shape.dims[1] * spread; c++)
        dnn_sets_join(self->links, grouping->channel_groups[output->index][first + c],
                      grouping->channel_groups[input->index][c / spread]);
}

static bool all_have_channels(const dnn_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        if (!has_channels(node->inputs[i]) ||
            node->inputs[i]->shape.rank != node->outputs[0]->shape.rank)
            return false;
    }
    return true;
}

/* Returns false if gains cannot pass the node. */
static bool join_through(tracer *self, const dnn_node *node)
{
    const dnn_value *input = node->inputs[0];
    const dnn_value *output = node->outputs[0];
    if (!has_channels(input) || !has_channels(output))
        return false;
    if (passes_gains(node)) {
        join(self, input, output, 0, 1);
    } else if (node->op->only_reshapes && output->shape.rank == 2 &&
               output->shape.dims[0] == input->shape.dims[0]) {
        join(self, input, output, 0, output->shape.dims[1] / input->shape.dims[1]);
    } else if (dnn_is_binary(node, DNN_BINARY_ADD) && all_have_channels(node) &&
               has_same_channels(input, node->inputs[1])) {
        join(self, input, output, 0, 1);
        join(self, node->inputs[1], output, 0, 1);
    } else if (dnn_has_role(node, DNN_ROLE_CONCAT) && all_have_channels(node) &&
               dnn_node_axis(node, 1) == 1) {
        int64_t first = 0;
        for (int i = 0; i < node->input_count; first += node->inputs[i++]->shape.dims[1])
            join(self, node->inputs[i], output, first, 1);
    } else {
        return false;
    }
    return true;
}

static bool absorbs_gains(const tracer *self, const dnn_node *node)
{
    if (!dnn_rounds_weights(self->plan, node))
        return false;
    bool is_dense = node->inputs[1]->shape.rank == 2;
    return !is_dense || (node->inputs[0]->shape.rank == 2 && !dnn_node_int(node, "transA", 0));
}

static void trace(tracer *self, const dnn_node *node)
{
    bool has_other_floats = false;
    for (int i = 1; i < node->output_count; i++)
        has_other_floats = has_other_floats || dnn_type_is_float(node->outputs[i]->type);
    if (!has_other_floats && (absorbs_gains(self, node) || join_through(self, node)))
        return;
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i])
            self->is_fixed[node->inputs[i]->index] = true;
    }
    for (int i = 0; i < node->output_count; i++)
        self->is_fixed[node->outputs[i]->index] = true;
}

static bool add_groups(tracer *self, const dnn_value *value, dnn_heap *heap, dnn_error *error)
{
    dnn_grouping *grouping = self->grouping;
    self->is_fixed[value->index] =
        value->is_input || value->is_output || self->plan->tensor_pins[value->index].forbids_gains;
    if (!has_channels(value))
        return true;
    if (value->shape.dims[1] > INT32_MAX - grouping->channel_group_count)
        return dnn_fail(error, "the model has too many channels");
    int *groups = dnn_heap_alloc(heap, (size_t)value->shape.dims[1], sizeof *groups, error);
    for (int64_t c = 0; groups && c < value->shape.dims[1]; c++)
        groups[c] = grouping->channel_group_count++;
    grouping->channel_groups[value->index] = groups;
    return groups != NULL;
}

static void settle(tracer *self, const dnn_graph *graph)
{
    dnn_grouping *grouping = self->grouping;
    for (int i = 0; i < graph->value_count; i++) {
        grouping->tensor_groups[i] = dnn_set_leader(grouping->tensor_groups, i);
        self->is_fixed[grouping->tensor_groups[i]] |= self->is_fixed[i];
    }
    for (int i = 0; i < graph->value_count; i++) {
        if (self->is_fixed[grouping->tensor_groups[i]])
            grouping->channel_groups[i] = NULL;
    }
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_value *value = graph->nodes[i]->outputs[0];
        int *groups = grouping->channel_groups[value->index];
        for (int64_t c = 0; groups && c < value->shape.dims[1]; c++)
            groups[c] = dnn_set_leader(self->links, groups[c]);
    }
}

bool dnn_group_channels(const dnn_graph *graph, const dnn_quant_plan *plan, dnn_heap *heap,
                        dnn_grouping *grouping, dnn_error *error)
{
    *grouping = (dnn_grouping){0};
    grouping->channel_groups = dnn_heap_alloc(heap, graph->value_count, sizeof(int *), error);
    grouping->tensor_groups = dnn_heap_alloc(heap, graph->value_count, sizeof(int), error);
    tracer self = {plan, grouping, NULL,
                   dnn_heap_alloc(heap, graph->value_count, sizeof(bool), error)};
    bool ok = grouping->channel_groups && grouping->tensor_groups && self.is_fixed;
    for (int i = 0; ok && i < graph->input_count; i++)
        ok = add_groups(&self, graph->inputs[i], heap, error);
    for (int i = 0; ok && i < graph->node_count; i++) {
        for (int j = 0; ok && j < graph->nodes[i]->output_count; j++)
            ok = add_groups(&self, graph->nodes[i]->outputs[j], heap, error);
    }
    self.links =
        ok ? dnn_heap_alloc(heap, grouping->channel_group_count, sizeof(int), error) : NULL;
    if (!self.links)
        return false;
    dnn_sets_start(self.links, grouping->channel_group_count);
    dnn_sets_start(grouping->tensor_groups, graph->value_count);
    for (int i = 0; i < graph->node_count; i++)
        trace(&self, graph->nodes[i]);
    settle(&self, graph);
    return true;
}
