/* A larger gain gives a channel more of its tensor's levels, until its values, or the weights that
 * make it, set the range. It also shrinks the weights that read it, which then get fewer levels. */
#include "base/numbers.h"
#include "quant/refit/equalise.h"

enum { ROUNDS = 8 };

/* The least that a channel's weights count for, as a share of the layer's largest. */
static const double LEAST_WEIGHT_SHARE = 1.0 / 256;

/* A channel may be made to reach its Clip's limit at this many times its peak, and no sooner. */
static const double CLIP_MARGIN = 1.1;

/* Tuning makes up for much of the weights' error, so the activations count for more. Around a
 * smooth rectifier they count for more still: they are rounded twice, and half their levels go
 * unused. */
static const double LEAN = 0.6, SMOOTH_LEAN = 0.85;

typedef struct channel_group {
    double gain, least_gain, most_gain;
    double lean;
    double fullness; /* the largest share of a range that it takes where a gain enlarges it */
    double reading;  /* and where a gain shrinks it; 0 if that is nowhere */
} channel_group;

typedef struct link {
    dnn_filter_shape shape;
    float *magnitudes;           /* by output and input channel, over the taps */
    const int *inputs, *outputs; /* channel groups, or NULL */
} link;

typedef struct balancer {
    const dnn_equaliser *equaliser;
    const dnn_quant_plan *plan;
    channel_group *groups;
    link *links;
    int link_count;
    double least_share; /* of its tensor's peak, that a channel is taken to reach */
} balancer;

static double gain_at(const balancer *self, const int *groups, size_t channel)
{
    return groups ? self->groups[groups[channel]].gain : 1;
}

/* Few samples can miss a channel's large values altogether. */
static double cautious_peak(const balancer *self, const float *peaks, size_t channel,
                            double largest)
{
    return peaks[channel] + self->least_share * largest;
}

static double largest_of(const float *numbers, size_t count)
{
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, numbers[i]);
    return largest;
}

static double gained_peak(const balancer *self, const dnn_grouped_tensor *tensor, double largest)
{
    const float *peaks = self->equaliser->peaks[tensor->value->index];
    const int *groups = tensor->channel_groups;
    double peak = 0;
    for (size_t c = 0; c < (size_t)tensor->channels; c++)
        peak = fmax(peak, cautious_peak(self, peaks, c, largest) * gain_at(self, groups, c));
    return peak;
}

static void weigh_tensor(balancer *self, const dnn_grouped_tensor *tensor)
{
    const float *peaks = self->equaliser->peaks[tensor->value->index];
    const int *groups = tensor->channel_groups;
    size_t channels = (size_t)tensor->channels;
    double largest = largest_of(peaks, channels);
    double peak = gained_peak(self, tensor, largest);
    double ceiling = dnn_ceiling_of(tensor->value->producer);
    for (size_t c = 0; peak > 0 && c < channels; c++) {
        channel_group *group = &self->groups[groups[c]];
        double own = cautious_peak(self, peaks, c, largest);
        group->fullness = fmax(group->fullness, own * group->gain / peak);
        if (ceiling > 0) {
            double room = ceiling / (own * CLIP_MARGIN);
            group->most_gain = fmin(group->most_gain, fmax(room, 1));
            group->least_gain = room > 1 ? group->least_gain : 1;
        }
    }
}

static size_t first_input_of(const link *layer, size_t output)
{
    return output / (size_t)(layer->shape.channels / layer->shape.groups) * layer->shape.inputs;
}

static double row_peak(const balancer *self, const link *layer, size_t output)
{
    const float *row = layer->magnitudes + output * layer->shape.inputs;
    size_t first = first_input_of(layer, output);
    double peak = 0;
    for (size_t i = 0; i < (size_t)layer->shape.inputs; i++) {
        double weight = row[i] / gain_at(self, layer->inputs, first + i);
        peak = weight > peak ? weight : peak;
    }
    return peak;
}

static void weigh_link(balancer *self, const link *layer)
{
    size_t outputs = (size_t)layer->shape.channels;
    bool is_per_channel = dnn_has_channel_steps(self->plan->options->scheme);
    if (is_per_channel && (layer->shape.inputs == 1 || !layer->inputs))
        return;
    double peak = 0;
    for (size_t c = 0; !is_per_channel && c < outputs; c++)
        peak = fmax(peak, row_peak(self, layer, c) * gain_at(self, layer->outputs, c));
    for (size_t c = 0; c < outputs; c++) {
        double own = row_peak(self, layer, c);
        double range = is_per_channel ? own : peak / gain_at(self, layer->outputs, c);
        if (!(range > 0))
            continue;
        if (!is_per_channel && layer->outputs) {
            channel_group *group = &self->groups[layer->outputs[c]];
            group->fullness = fmax(group->fullness, own / range);
        }
        for (size_t i = 0; layer->inputs && i < (size_t)layer->shape.inputs; i++) {
            channel_group *group = &self->groups[layer->inputs[first_input_of(layer, c) + i]];
            double share = layer->magnitudes[c * layer->shape.inputs + i] / (group->gain * range) +
                           LEAST_WEIGHT_SHARE;
            group->reading = share > group->reading ? share : group->reading;
        }
    }
}

static void improve(balancer *self)
{
    const dnn_equaliser *equaliser = self->equaliser;
    for (int i = 0; i < equaliser->grouping.tensor_count; i++) {
        if (equaliser->peaks[i])
            weigh_tensor(self, &equaliser->grouping.tensors[i]);
    }
    for (int i = 0; i < self->link_count; i++)
        weigh_link(self, &self->links[i]);
    for (channel_group *group = self->groups;
         group < self->groups + equaliser->grouping.channel_group_count; group++) {
        if (group->fullness == 0)
            continue;
        double lean = group->lean;
        double change = group->reading > 0
                            ? pow(group->reading, 1 - lean) / pow(group->fullness, lean)
                            : 1 / group->fullness;
        group->gain =
            fmax(group->least_gain, fmin(group->gain * pow(change, 0.6), group->most_gain));
        group->fullness = group->reading = 0;
    }
}

static bool add_link(balancer *self, const dnn_node *node, dnn_heap *heap, dnn_error *error)
{
    const dnn_grouped_tensor *tensors = self->equaliser->grouping.tensors;
    link *layer = &self->links[self->link_count];
    *layer = (link){dnn_filter_shape_of(node), NULL, tensors[node->inputs[0]->index].channel_groups,
                    tensors[node->outputs[0]->index].channel_groups};
    if (!layer->inputs && !layer->outputs)
        return true;
    size_t count = (size_t)layer->shape.channels * (size_t)layer->shape.inputs;
    size_t taps = (size_t)layer->shape.taps;
    dnn_heap work = {0};
    dnn_float_layer floats;
    layer->magnitudes = dnn_heap_alloc(heap, count, sizeof(float), error);
    bool ok = layer->magnitudes && dnn_load_layer(node, &work, &floats, error);
    for (size_t i = 0; ok && i < count; i++) {
        for (const float *weight = floats.filters + i * taps;
             weight < floats.filters + (i + 1) * taps; weight++)
            layer->magnitudes[i] =
                fabsf(*weight) > layer->magnitudes[i] ? fabsf(*weight) : layer->magnitudes[i];
    }
    dnn_heap_release(&work);
    self->link_count++;
    return ok;
}

bool dnn_balance_gains(dnn_equaliser *equaliser, const dnn_quant_plan *plan, int sample_count,
                       dnn_error *error)
{
    const dnn_graph *graph = equaliser->graph;
    const dnn_grouping *grouping = &equaliser->grouping;
    dnn_heap heap = {0};
    balancer self = {
        .equaliser = equaliser,
        .plan = plan,
        .groups =
            dnn_heap_alloc(&heap, grouping->channel_group_count, sizeof(channel_group), error),
        .links = dnn_heap_alloc(&heap, graph->node_count, sizeof(link), error),
        .least_share = 0.5 / sample_count,
    };
    bool ok = self.groups && self.links;
    for (int i = 0; ok && i < grouping->channel_group_count; i++)
        self.groups[i] = (channel_group){.gain = 1, .least_gain = 0x1p-10, .most_gain = 0x1p10};
    for (int i = 0; ok && i < grouping->tensor_count; i++) {
        const dnn_grouped_tensor *tensor = &grouping->tensors[i];
        for (int c = 0; c < tensor->channels; c++)
            self.groups[tensor->channel_groups[c]].lean =
                dnn_has_gain_nodes(grouping, tensor) ? SMOOTH_LEAN : LEAN;
    }
    for (int i = 0; ok && i < graph->node_count; i++)
        ok = !dnn_is_weighted(graph->nodes[i]) || add_link(&self, graph->nodes[i], &heap, error);
    for (int round = 0; ok && round < ROUNDS; round++)
        improve(&self);
    for (int i = 0; ok && i < grouping->tensor_count; i++) {
        const dnn_grouped_tensor *tensor = &grouping->tensors[i];
        for (int c = 0; c < tensor->channels; c++)
            equaliser->gains[i].factors[c] = self.groups[tensor->channel_groups[c]].gain;
    }
    dnn_heap_release(&heap);
    return ok;
}
