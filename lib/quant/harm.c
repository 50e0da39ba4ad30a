#include "quant/harm.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "graph/copy.h"
#include "graph/operator.h"

/* The pass runs the model once for each suspect and sample. It takes as many samples as keep it to
 * so many runs for each that calibrates, which is about what tuning costs. */
enum { RUNS_PER_SAMPLE = 16, MOST_SAMPLES = 32 };

/* About what tuning leaves of the noise of weights that are simply rounded. */
static const double TUNED_SHARE = 1.0 / 8;

uint64_t dnn_layer_macs(const dnn_node *layer)
{
    dnn_filter_shape shape = dnn_filter_shape_of(layer);
    if (!dnn_has_trait(layer, DNN_IS_TRANSPOSED))
        return (uint64_t)dnn_shape_count(&layer->outputs[0]->shape) * shape.depth;
    return (uint64_t)dnn_shape_count(&layer->inputs[0]->shape) * (uint64_t)shape.taps *
           (uint64_t)(shape.channels / shape.groups);
}

static bool is_free(const dnn_pin *pin)
{
    return !pin->bits && !dnn_pins_step(pin);
}

typedef struct lister {
    dnn_search *search;
    dnn_suspects *suspects;
    dnn_suspect **by_leader;
} lister;

static void list_tensor(lister *self, const dnn_value *value)
{
    const dnn_quant_plan *plan = &self->search->best.plan;
    int bits = plan->formats[value->index].bits;
    int leader = plan->leaders[value->index];
    dnn_pin *pin = &self->search->constraints.tensor_pins[leader];
    if (!bits || bits == DNN_MOST_BITS || !is_free(pin) || self->by_leader[leader])
        return;
    self->by_leader[leader] = &self->suspects->items[self->suspects->count++];
    *self->by_leader[leader] = (dnn_suspect){
        .tensor = value, .pin = pin, .elements = (uint64_t)dnn_shape_count(&value->shape)};
}

static void list_layer(lister *self, const dnn_node *node, bool with_weights)
{
    const dnn_quant_plan *plan = &self->search->best.plan;
    dnn_suspect *input = self->by_leader[plan->leaders[node->inputs[0]->index]];
    dnn_pin *pin = &self->search->constraints.weight_pins[node->index];
    if (input)
        input->macs += dnn_layer_macs(node);
    if (with_weights && plan->layers[node->index].bits < DNN_MOST_BITS && is_free(pin))
        self->suspects->items[self->suspects->count++] =
            (dnn_suspect){.layer = node,
                          .pin = pin,
                          .macs = dnn_layer_macs(node),
                          .elements = node->inputs[1]->constant->count};
}

static bool list_suspects(dnn_search *search, bool with_weights, dnn_suspects *suspects,
                          dnn_error *error)
{
    const dnn_graph *graph = search->graph;
    size_t most = (size_t)graph->value_count + (size_t)graph->node_count;
    *suspects = (dnn_suspects){dnn_alloc(most, sizeof(dnn_suspect), error), 0};
    lister self = {search, suspects, dnn_alloc(graph->value_count, sizeof(dnn_suspect *), error)};
    bool ok = suspects->items && self.by_leader;
    for (int i = 0; ok && i < graph->input_count; i++)
        list_tensor(&self, graph->inputs[i]);
    for (int i = 0; ok && i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        if (search->best.plan.layers[i].filters)
            list_layer(&self, node, with_weights);
        for (int j = 0; j < node->output_count; j++)
            list_tensor(&self, node->outputs[j]);
    }
    free((void *)self.by_leader);
    return ok;
}

/* A plan in which nothing but the suspect is rounded. */
static bool isolate(const dnn_search *search, const dnn_suspect *one, dnn_quant_plan *alone,
                    dnn_error *error)
{
    const dnn_quant_plan *best = &search->best.plan;
    if (!dnn_quant_plan_start(alone, search->graph, best->options, error))
        return false;
    for (int i = 0; i < search->graph->value_count; i++) {
        alone->leaders[i] = best->leaders[i];
        if (one->tensor && best->leaders[i] == best->leaders[one->tensor->index])
            alone->formats[i] = best->formats[i];
    }
    if (!one->layer)
        return true;
    dnn_layer_terms terms = dnn_terms_of(best, one->layer);
    return dnn_round_layer(one->layer, &terms, &alone->heap, &alone->layers[one->layer->index],
                           error);
}

/* A copy whose weights are in memory, since they will be read for each suspect. */
static bool load_graph(const dnn_graph *original, dnn_graph *graph, dnn_error *error)
{
    bool ok = dnn_graph_copy(original, graph, error);
    for (int i = 0; ok && i < graph->node_count; i++) {
        if (!dnn_is_weighted(graph->nodes[i]))
            continue;
        dnn_value *weights = graph->nodes[i]->inputs[1];
        const dnn_data *data = weights->constant;
        const void *elements = dnn_data_load(data, data->type, &graph->heap, error);
        weights->constant =
            dnn_data_in_memory(&graph->heap, data->type, data->count, elements, error);
        ok = elements && weights->constant;
    }
    return ok;
}

static bool measure(dnn_search *search, dnn_validator *validator, dnn_suspects *suspects,
                    dnn_error *error)
{
    search->progress = (dnn_progress){&search->options, "measuring each layer", 1, 0};
    dnn_graph graph;
    bool ok = load_graph(search->graph, &graph, error);
    for (int i = 0; ok && i < suspects->count; i++) {
        dnn_suspect *one = &suspects->items[i];
        dnn_quant_plan alone;
        dnn_progress_report(&search->progress, (double)i / suspects->count);
        ok = isolate(search, one, &alone, error) &&
             dnn_validate(validator, &graph, &alone, &one->harm, error);
        one->harm *= one->layer && search->best.method.is_tuned ? TUNED_SHARE : 1;
        dnn_quant_plan_release(&alone);
    }
    dnn_graph_release(&graph);
    return ok;
}

bool dnn_measure_harm(dnn_search *search, bool with_weights, dnn_suspects *suspects,
                      dnn_error *error)
{
    if (!list_suspects(search, with_weights, suspects, error))
        return false;
    if (suspects->count == 0)
        return true;
    const dnn_samples *all = &search->samples;
    int64_t count = dnn_clamp(RUNS_PER_SAMPLE * all->count / suspects->count, 1, MOST_SAMPLES);
    dnn_samples few;
    dnn_validator validator = {0};
    /* Only samples that the gains were not made for show what a format clips. */
    int fitting = all->fitting_count == all->count ? (int)count : 0;
    bool ok = dnn_samples_borrow(all, fitting, (int)count, &few, error) &&
              dnn_validator_start(&validator, &few, search->options.threads, error) &&
              measure(search, &validator, suspects, error);
    dnn_validator_release(&validator);
    dnn_samples_release(&few);
    return ok;
}
