/* A larger gain gives a channel more of its tensor's levels, until its values, or the weights that
 * make it, set the range. It also shrinks the weights that read it, which then get fewer levels. */
#include "base/numbers.h"
#include "quant/refit/equalise.h"

enum { ROUNDS = 8 };

/* The least that a channel's weights count for, as a share of the layer's largest. */
static const double LEAST_WEIGHT_SHARE = 1.0 / 256;

/* A channel may be made to reach its Clip's limit at this many times its peak, and no sooner. */
static const double CLIP_MARGIN = 1.1;

typedef struct wire {
    double gain, least_gain, most_gain;
    double fullness; /* the largest share of a range that it takes where a gain enlarges it */
    double reading;  /* and where a gain shrinks it; 0 if that is nowhere */
} wire;

typedef struct link {
    dnn_filter_shape shape;
    float *magnitudes;           /* by output and input channel, over the taps */
    const int *inputs, *outputs; /* wires, or NULL */
} link;

typedef struct balancer {
    const dnn_equaliser *equaliser;
    const dnn_design *design;
    wire *wires;
    link *links;
    int link_count;
    double least_share; /* of its tensor's peak, that a channel is taken to reach */
} balancer;

static double gain_at(const balancer *self, const int *wires, size_t channel)
{
    return wires ? self->wires[wires[channel]].gain : 1;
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

static double gained_peak(const balancer *self, const dnn_value *value, double largest)
{
    const float *peaks = self->equaliser->peaks[value->index];
    const int *wires = self->equaliser->wiring.wires[value->index];
    double peak = 0;
    for (size_t c = 0; c < (size_t)value->shape.dims[1]; c++)
        peak = fmax(peak, cautious_peak(self, peaks, c, largest) * gain_at(self, wires, c));
    return peak;
}

static void weigh_tensor(balancer *self, const dnn_value *value)
{
    const float *peaks = self->equaliser->peaks[value->index];
    const int *wires = self->equaliser->wiring.wires[value->index];
    size_t channels = (size_t)value->shape.dims[1];
    double largest = largest_of(peaks, channels);
    double peak = gained_peak(self, value, largest);
    double ceiling = dnn_ceiling_of(value->producer);
    for (size_t c = 0; peak > 0 && c < channels; c++) {
        wire *line = &self->wires[wires[c]];
        double own = cautious_peak(self, peaks, c, largest);
        line->fullness = fmax(line->fullness, own * line->gain / peak);
        if (ceiling > 0) {
            double room = ceiling / (own * CLIP_MARGIN);
            line->most_gain = fmin(line->most_gain, fmax(room, 1));
            line->least_gain = room > 1 ? line->least_gain : 1;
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
    bool is_per_channel = dnn_has_channel_steps(self->design->options->scheme);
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
            wire *line = &self->wires[layer->outputs[c]];
            line->fullness = fmax(line->fullness, own / range);
        }
        for (size_t i = 0; layer->inputs && i < (size_t)layer->shape.inputs; i++) {
            wire *line = &self->wires[layer->inputs[first_input_of(layer, c) + i]];
            double share = layer->magnitudes[c * layer->shape.inputs + i] / (line->gain * range) +
                           LEAST_WEIGHT_SHARE;
            line->reading = share > line->reading ? share : line->reading;
        }
    }
}

static void improve(balancer *self)
{
    const dnn_equaliser *equaliser = self->equaliser;
    for (int i = 0; i < equaliser->graph->node_count; i++) {
        const dnn_value *value = equaliser->graph->nodes[i]->outputs[0];
        if (equaliser->peaks[value->index])
            weigh_tensor(self, value);
    }
    for (int i = 0; i < self->link_count; i++)
        weigh_link(self, &self->links[i]);
    /* Tuning makes up for much of the weights' error, so the activations count for more. */
    const double lean = 0.6;
    for (wire *line = self->wires; line < self->wires + equaliser->wiring.wire_count; line++) {
        if (line->fullness == 0)
            continue;
        double change = line->reading > 0 ? pow(line->reading, 1 - lean) / pow(line->fullness, lean)
                                          : 1 / line->fullness;
        line->gain = fmax(line->least_gain, fmin(line->gain * pow(change, 0.6), line->most_gain));
        line->fullness = line->reading = 0;
    }
}

static bool add_link(balancer *self, const dnn_node *node, dnn_heap *heap, dnn_error *error)
{
    int *const *wires = self->equaliser->wiring.wires;
    link *layer = &self->links[self->link_count];
    *layer = (link){dnn_filter_shape_of(node), NULL, wires[node->inputs[0]->index],
                    wires[node->outputs[0]->index]};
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

bool dnn_balance_gains(dnn_equaliser *equaliser, const dnn_design *design, int sample_count,
                       dnn_error *error)
{
    const dnn_graph *graph = equaliser->graph;
    const dnn_wiring *wiring = &equaliser->wiring;
    dnn_heap heap = {0};
    balancer self = {
        .equaliser = equaliser,
        .design = design,
        .wires = dnn_heap_alloc(&heap, wiring->wire_count, sizeof(wire), error),
        .links = dnn_heap_alloc(&heap, graph->node_count, sizeof(link), error),
        .least_share = 0.5 / sample_count,
    };
    bool ok = self.wires && self.links;
    for (int i = 0; ok && i < wiring->wire_count; i++)
        self.wires[i] = (wire){1, 0x1p-10, 0x1p10};
    for (int i = 0; ok && i < graph->node_count; i++)
        ok = !dnn_is_weighted(graph->nodes[i]) || add_link(&self, graph->nodes[i], &heap, error);
    for (int round = 0; ok && round < ROUNDS; round++)
        improve(&self);
    for (int i = 0; ok && i < graph->node_count; i++) {
        const dnn_value *value = graph->nodes[i]->outputs[0];
        for (int64_t c = 0; wiring->wires[value->index] && c < value->shape.dims[1]; c++)
            equaliser->gains[value->index][c] = self.wires[wiring->wires[value->index][c]].gain;
    }
    dnn_heap_release(&heap);
    return ok;
}
