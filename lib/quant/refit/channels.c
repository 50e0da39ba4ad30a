#include "quant/refit/channels.h"

#include <stdlib.h>

#include "graph/operator.h"
#include "quant/sets.h"

typedef struct tracer {
    const dnn_quant_plan *plan;
    const dnn_value *const *loose_operands;
    dnn_grouping *grouping;
    dnn_heap *heap;
    dnn_error *error;
    bool has_gain_nodes, failed;
    int *channel_links; /* between channel groups */
    int *tensor_links;  /* by value index */
    bool *is_fixed;     /* likewise */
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

bool dnn_is_smooth_rectifier(const dnn_node *node)
{
    static const dnn_unary_kind kinds[] = {
        DNN_UNARY_SWISH, DNN_UNARY_HARD_SWISH, DNN_UNARY_GELU, DNN_UNARY_MISH,
        DNN_UNARY_ELU,   DNN_UNARY_SELU,       DNN_UNARY_CELU,
    };
    for (int i = 0; i < DNN_COUNT(kinds); i++) {
        if (dnn_is_unary(node, kinds[i]))
            return true;
    }
    return false;
}

bool dnn_needs_equal_gains(const dnn_node *node)
{
    return dnn_is_binary(node, DNN_BINARY_ADD) || dnn_is_binary(node, DNN_BINARY_SUB) ||
           dnn_has_role(node, DNN_ROLE_CONCAT);
}

static dnn_grouped_tensor *tensor_of(const tracer *self, const dnn_value *value)
{
    return &self->grouping->tensors[value->index];
}

static bool has_axis(const tracer *self, const dnn_value *value, int axis)
{
    return tensor_of(self, value)->channel_groups && tensor_of(self, value)->axis == axis;
}

/* Gives the value an axis, and returns its groups to be filled in; NULL after a failure. */
static int *add_axis(tracer *self, const dnn_value *value, int axis)
{
    dnn_grouped_tensor *tensor = tensor_of(self, value);
    *tensor = (dnn_grouped_tensor){value, .axis = axis, .channels = (int)value->shape.dims[axis]};
    tensor->channel_groups = dnn_heap_alloc(self->heap, tensor->channels, sizeof(int), self->error);
    self->failed |= !tensor->channel_groups;
    return tensor->channel_groups;
}

/* The value's producer can give each of its channels any gain. */
static void start_groups(tracer *self, const dnn_value *value, int axis)
{
    int *groups = add_axis(self, value, axis);
    for (int c = 0; groups && c < value->shape.dims[axis]; c++) {
        int group = groups[c] = self->grouping->channel_group_count++;
        self->channel_links[group] = group;
    }
}

/* Index i of the output's axis holds the input's element number `first` + i * `stride`, and others
 * of the same channel. */
static bool inherit(tracer *self, const dnn_value *input, const dnn_value *output, int axis,
                    int64_t first, int64_t stride)
{
    const dnn_grouped_tensor *from = tensor_of(self, input);
    int64_t run = dnn_shape_product(&input->shape, from->axis + 1, input->shape.rank);
    int *groups = add_axis(self, output, axis);
    for (int64_t i = 0; groups && i < output->shape.dims[axis]; i++)
        groups[i] = from->channel_groups[(first + i * stride) / run % from->channels];
    dnn_sets_join(self->tensor_links, input->index, output->index);
    return true;
}

static bool inherit_alike(tracer *self, const dnn_value *input, const dnn_value *output)
{
    int axis = tensor_of(self, input)->axis;
    return inherit(self, input, output, axis, 0,
                   dnn_shape_product(&input->shape, axis + 1, input->shape.rank));
}

/* The channels must end up along one axis, alone or merged with others. */
static bool pass_reshape(tracer *self, const dnn_value *input, const dnn_value *output)
{
    const dnn_grouped_tensor *from = tensor_of(self, input);
    int64_t run = dnn_shape_product(&input->shape, from->axis + 1, input->shape.rank);
    for (int axis = 0; axis < output->shape.rank; axis++) {
        int64_t stride = dnn_shape_product(&output->shape, axis + 1, output->shape.rank);
        if (run % stride == 0 && stride * output->shape.dims[axis] % (run * from->channels) == 0)
            return inherit(self, input, output, axis, 0, stride);
    }
    return false;
}

/* Exactly one axis of the selection may go from channel to channel. */
static bool pass_selection(tracer *self, const dnn_node *node, int result)
{
    const dnn_value *input = node->inputs[0];
    const dnn_value *output = node->outputs[result];
    const dnn_grouped_tensor *from = tensor_of(self, input);
    int64_t run = dnn_shape_product(&input->shape, from->axis + 1, input->shape.rank);
    dnn_layout layout = dnn_layout_plain(&input->shape);
    dnn_error ignored = {0};
    if (!node->op->select(node, result, &layout, &ignored) ||
        !dnn_shape_equal(&layout.shape, &output->shape))
        return false;
    int found = 0, count = 0;
    for (int axis = 0; axis < layout.shape.rank; axis++) {
        int64_t stride = llabs(layout.strides[axis]);
        if (stride * (layout.shape.dims[axis] - 1) >= run && stride % (run * from->channels) != 0) {
            found = axis;
            count++;
        }
    }
    return count == 1 && layout.strides[found] % run == 0 &&
           inherit(self, input, output, found, layout.offset, layout.strides[found]);
}

static bool keeps_axis(const tracer *self, const dnn_value *input, const dnn_value *output)
{
    const dnn_grouped_tensor *from = tensor_of(self, input);
    return from->channel_groups && input->shape.rank == output->shape.rank &&
           output->shape.dims[from->axis] == from->channels;
}

/* A constant takes the gains on, if it has a value for each channel. */
static bool can_follow(const tracer *self, const dnn_value *operand, const dnn_value *model)
{
    const dnn_grouped_tensor *lead = tensor_of(self, model);
    int axis = lead->axis + operand->shape.rank - model->shape.rank;
    if (operand->constant)
        return axis >= 0 && operand->shape.dims[axis] == lead->channels;
    return has_axis(self, operand, lead->axis) && keeps_axis(self, operand, model);
}

static bool pass_equal_gains(tracer *self, const dnn_node *node, const dnn_value *lead)
{
    if (!keeps_axis(self, lead, node->outputs[0]))
        return false;
    for (int i = 0; i < node->input_count; i++) {
        if (!can_follow(self, node->inputs[i], lead))
            return false;
    }
    for (int i = 0; i < node->input_count; i++) {
        const dnn_grouped_tensor *other = tensor_of(self, node->inputs[i]);
        for (int c = 0; c < other->channels; c++)
            dnn_sets_join(self->channel_links, other->channel_groups[c],
                          tensor_of(self, lead)->channel_groups[c]);
        if (other->channel_groups)
            dnn_sets_join(self->tensor_links, node->inputs[i]->index, lead->index);
    }
    return inherit_alike(self, lead, node->outputs[0]);
}

static bool pass_loose_sum(tracer *self, const dnn_node *node, const dnn_value *loose)
{
    const dnn_value *output = node->outputs[0];
    inherit_alike(self, node->inputs[node->inputs[0] == loose], output);
    dnn_sets_join(self->tensor_links, loose->index, output->index);
    tensor_of(self, output)->loose_operand = loose;
    tensor_of(self, output)->has_loose_sums = true;
    return true;
}

static bool pass_joined_channels(tracer *self, const dnn_node *node, int axis)
{
    for (int i = 0; i < node->input_count; i++) {
        if (!has_axis(self, node->inputs[i], axis))
            return false;
    }
    int *groups = add_axis(self, node->outputs[0], axis);
    for (int i = 0; groups && i < node->input_count; i++) {
        const dnn_grouped_tensor *part = tensor_of(self, node->inputs[i]);
        for (int c = 0; c < part->channels; c++)
            *groups++ = part->channel_groups[c];
        dnn_sets_join(self->tensor_links, node->inputs[i]->index, node->outputs[0]->index);
    }
    return true;
}

/* The larger factor carries the gains, as the image does in squeeze-and-excite. A gate changes the
 * channels' ranges, so a product on its way to weights gets new gains before it is rounded. */
static bool pass_product(tracer *self, const dnn_node *node)
{
    dnn_value *const *factors = node->inputs;
    const dnn_value *output = node->outputs[0];
    int lead = !tensor_of(self, factors[0])->channel_groups ||
               dnn_shape_count(&factors[1]->shape) > dnn_shape_count(&factors[0]->shape);
    const dnn_node *reader = dnn_value_sole_reader(output);
    self->is_fixed[factors[!lead]->index] = true;
    if (!keeps_axis(self, factors[lead], output))
        return false;
    if (!self->has_gain_nodes || factors[!lead]->constant || !reader ||
        !dnn_rounds_weights(self->plan, reader) || tensor_of(self, factors[lead])->channels == 1)
        return inherit_alike(self, factors[lead], output);
    start_groups(self, output, tensor_of(self, factors[lead])->axis);
    tensor_of(self, output)->loose_operand = factors[lead];
    return true;
}

/* Returns false if gains cannot pass the node. */
static bool pass_through(tracer *self, const dnn_node *node)
{
    const dnn_value *input = node->inputs[0];
    const dnn_value *output = node->outputs[0];
    if (dnn_is_binary(node, DNN_BINARY_MUL))
        return pass_product(self, node);
    if (self->loose_operands && self->loose_operands[output->index])
        return pass_loose_sum(self, node, self->loose_operands[output->index]);
    if (dnn_needs_equal_gains(node) && input->constant)
        input = node->inputs[node->input_count - 1];
    int axis = tensor_of(self, input)->axis;
    if (!tensor_of(self, input)->channel_groups)
        return false;
    if (dnn_has_role(node, DNN_ROLE_CONCAT) && dnn_node_axis(node, 1) == axis)
        return pass_joined_channels(self, node, axis);
    if (dnn_needs_equal_gains(node))
        return pass_equal_gains(self, node, input);
    if (node->op->only_reshapes)
        return pass_reshape(self, input, output);
    bool passes = node->op->select != NULL;
    for (int i = 0; passes && i < node->output_count; i++)
        passes = pass_selection(self, node, i);
    if (passes || node->op->select)
        return passes;
    bool is_pointwise = node->op->unary.kind != DNN_UNARY_NONE || node->op->binary;
    bool has_same_channels = axis == 1 && output->shape.rank >= 2 &&
                             input->shape.dims[0] == output->shape.dims[0] &&
                             input->shape.dims[1] == output->shape.dims[1];
    return (has_same_channels || (is_pointwise && keeps_axis(self, input, output))) &&
           (dnn_has_trait(node, DNN_PASSES_GAINS) || dnn_ceiling_of(node) > 0) &&
           inherit_alike(self, input, output);
}

static void trace_layer(tracer *self, const dnn_node *node)
{
    const dnn_value *input = node->inputs[0];
    const dnn_value *output = node->outputs[0];
    bool is_dense = node->inputs[1]->shape.rank == 2;
    if (!has_axis(self, input, is_dense ? input->shape.rank - 1 : 1) ||
        dnn_node_int(node, "transA", 0))
        self->is_fixed[input->index] = true;
    start_groups(self, output, is_dense ? output->shape.rank - 1 : 1);
}

/* Whether its scale and shift are constants along the last axis. */
static bool is_plain_layer_norm(const dnn_node *node)
{
    if (!dnn_has_role(node, DNN_ROLE_LAYER_NORM) || node->output_count > 1)
        return false;
    const dnn_shape *shape = &node->inputs[0]->shape;
    dnn_shape vector = {1, {shape->dims[shape->rank - 1]}};
    for (int i = 1; i < node->input_count; i++) {
        const dnn_value *parameter = node->inputs[i];
        if (parameter && (!parameter->constant || !dnn_shape_equal(&parameter->shape, &vector)))
            return false;
    }
    return dnn_node_axis(node, -1) == shape->rank - 1;
}

static bool is_rounded(const tracer *self, const dnn_value *value)
{
    return self->plan->formats[value->index].bits > 0;
}

/* No gain passes these, but their results can get new ones: a layer norm's from its scale and
 * shift, and a smooth rectifier's from a gain node. Another before it takes the input's off. */
static bool trace_function(tracer *self, const dnn_node *node)
{
    const dnn_value *input = node->inputs[0];
    const dnn_value *output = node->outputs[0];
    if (!self->has_gain_nodes || !is_rounded(self, input) || !is_rounded(self, output))
        return false;
    if (is_plain_layer_norm(node)) {
        self->is_fixed[input->index] = true;
        start_groups(self, output, output->shape.rank - 1);
        return true;
    }
    if (!dnn_is_smooth_rectifier(node) || tensor_of(self, input)->channels < 2)
        return false;
    start_groups(self, output, tensor_of(self, input)->axis);
    tensor_of(self, input)->is_divided = tensor_of(self, output)->is_multiplied = true;
    return true;
}

static void trace(tracer *self, const dnn_node *node)
{
    bool has_other_floats = false;
    for (int i = 1; i < node->output_count && !node->op->select; i++)
        has_other_floats = has_other_floats || dnn_type_is_float(node->outputs[i]->type);
    if (dnn_rounds_weights(self->plan, node)) {
        trace_layer(self, node);
        return;
    }
    if (node->outputs[0]->type == DNN_FLOAT32 && !has_other_floats &&
        (trace_function(self, node) || pass_through(self, node)))
        return;
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i])
            self->is_fixed[node->inputs[i]->index] = true;
    }
    for (int i = 0; i < node->output_count; i++)
        self->is_fixed[node->outputs[i]->index] = true;
}

/* Returns whether that changes anything. */
static bool fix_after(tracer *self, const dnn_value *first, const dnn_value *second)
{
    bool *is_fixed = &self->is_fixed[tensor_of(self, second)->leader];
    bool changes = !*is_fixed && self->is_fixed[tensor_of(self, first)->leader];
    *is_fixed |= changes;
    return changes;
}

/* A table of formats forbids gains on a layer's result, and means its activation too. */
static void fix_across_gain_nodes(tracer *self, const dnn_graph *graph)
{
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (int i = 0; i < graph->node_count; i++) {
            const dnn_node *node = graph->nodes[i];
            const dnn_value *result = node->outputs[0];
            const dnn_value *loose = tensor_of(self, result)->loose_operand;
            if (dnn_is_smooth_rectifier(node))
                has_changed |= fix_after(self, node->inputs[0], result);
            if (loose)
                has_changed |= fix_after(self, loose, result) || fix_after(self, result, loose);
        }
    }
}

static void settle(tracer *self, const dnn_graph *graph)
{
    dnn_grouped_tensor *tensors = self->grouping->tensors;
    for (int i = 0; i < graph->value_count; i++) {
        int leader = tensors[i].leader = dnn_set_leader(self->tensor_links, i);
        self->is_fixed[leader] |= self->is_fixed[i] || !tensors[i].value ||
                                  tensors[i].value->is_output ||
                                  self->plan->tensor_pins[i].forbids_gains;
        tensors[leader].is_divided |= tensors[i].is_divided;
        tensors[leader].has_loose_sums |= tensors[i].has_loose_sums;
        tensors[leader].is_multiplied |= tensors[i].is_multiplied;
    }
    fix_across_gain_nodes(self, graph);
    for (dnn_grouped_tensor *tensor = tensors; tensor < tensors + graph->value_count; tensor++) {
        if (self->is_fixed[tensor->leader])
            *tensor = (dnn_grouped_tensor){.leader = tensor->leader};
        for (int c = 0; c < tensor->channels; c++)
            tensor->channel_groups[c] =
                dnn_set_leader(self->channel_links, tensor->channel_groups[c]);
    }
}

/* A bound on the channel groups that the nodes can start. */
static int64_t most_groups(const dnn_graph *graph)
{
    int64_t total = 0;
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        const dnn_shape *shape = &node->outputs[0]->shape;
        bool starts = dnn_is_weighted(node) || dnn_is_smooth_rectifier(node) ||
                      is_plain_layer_norm(node) || dnn_is_binary(node, DNN_BINARY_MUL);
        for (int axis = 0; starts && axis < shape->rank; axis++)
            total += shape->dims[axis];
    }
    return total;
}

bool dnn_group_channels(const dnn_graph *graph, const dnn_quant_plan *plan,
                        const dnn_value *const *loose_operands, dnn_heap *heap,
                        dnn_grouping *grouping, dnn_error *error)
{
    if (most_groups(graph) > INT32_MAX)
        return dnn_fail(error, "the model has too many channels");
    int count = graph->value_count;
    *grouping =
        (dnn_grouping){0, count, dnn_heap_alloc(heap, count, sizeof(dnn_grouped_tensor), error)};
    tracer self = {
        .plan = plan,
        .loose_operands = loose_operands,
        .grouping = grouping,
        .heap = heap,
        .error = error,
        .has_gain_nodes = dnn_has_channel_steps(plan->options->scheme) &&
                          plan->options->activation_bits <= 8 && !plan->options->is_uniform,
        .channel_links = dnn_heap_alloc(heap, (size_t)most_groups(graph), sizeof(int), error),
        .tensor_links = dnn_heap_alloc(heap, count, sizeof(int), error),
        .is_fixed = dnn_heap_alloc(heap, count, sizeof(bool), error),
    };
    if (!grouping->tensors || !self.channel_links || !self.tensor_links || !self.is_fixed)
        return false;
    dnn_sets_start(self.tensor_links, count);
    for (int i = 0; i < graph->node_count && !self.failed; i++) {
        if (!graph->nodes[i]->outputs[0]->constant)
            trace(&self, graph->nodes[i]);
    }
    if (!self.failed)
        settle(&self, graph);
    return !self.failed;
}
