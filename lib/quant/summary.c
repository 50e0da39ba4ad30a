#include "quant/summary.h"

#include "base/numbers.h"
#include "graph/operator.h"
#include "graph/recurrence.h"
#include "quant/agreement.h"
#include "quant/remedy.h"

static uint64_t stored_bytes(uint64_t count, int bits)
{
    return (count * (bits == 4 ? 4 : dnn_round_up((size_t)bits, 8)) + 7) / 8;
}

static void add_sizes(const dnn_node *node, const dnn_integer_layer *layer,
                      dnn_quantize_summary *summary)
{
    dnn_filter_shape shape = dnn_filter_shape_of(node);
    uint64_t channels = (uint64_t)shape.channels;
    uint64_t float_bytes = channels * (shape.depth + 1) * sizeof(float);
    uint64_t bytes = stored_bytes(channels * shape.depth, layer->bits) +
                     channels * (layer->sum_bits > 32 ? sizeof(int64_t) : sizeof(int32_t));
    summary->float_bytes += float_bytes;
    summary->bytes += layer->filters ? bytes : float_bytes;
}

static void add_recurrent_sizes(const dnn_node *node, const dnn_quant_plan *plan,
                                dnn_quantize_summary *summary)
{
    int bits = plan->options->weight_bits;
    bool is_rounded = plan->formats[node->inputs[DNN_RNN_SEQUENCE]->index].bits > 0;
    for (int i = DNN_RNN_INPUT_WEIGHTS; i <= DNN_RNN_BIASES; i++) {
        const dnn_value *input = dnn_node_input(node, i);
        uint64_t count = input && input->constant ? input->constant->count : 0;
        summary->float_bytes += count * sizeof(float);
        summary->bytes += stored_bytes(count, is_rounded && i != DNN_RNN_BIASES ? bits : 32);
    }
}

static void count_formats(const dnn_search *search, dnn_quantize_summary *summary)
{
    const dnn_graph *graph = search->graph;
    const dnn_quant_plan *plan = &search->best.plan;
    for (int i = 0; i < graph->value_count; i++)
        summary->widened +=
            plan->leaders[i] == i && plan->formats[i].bits > search->options.activation_bits;
    for (int i = 0; i < graph->node_count; i++) {
        summary->widened += plan->layers[i].bits > search->options.weight_bits;
        if (dnn_is_weighted(graph->nodes[i]))
            add_sizes(graph->nodes[i], &plan->layers[i], summary);
        if (dnn_has_role(graph->nodes[i], DNN_ROLE_RECURRENT))
            add_recurrent_sizes(graph->nodes[i], plan, summary);
    }
}

static bool measure_parts(dnn_search *search, dnn_quantize_summary *summary, dnn_error *error)
{
    dnn_validator *validator = &search->validator;
    const dnn_parts *parts = &validator->parts;
    dnn_heap *heap = &search->graph->heap;
    dnn_part_sqnr *figures = dnn_heap_alloc(heap, parts->count, sizeof *figures, error);
    double noise;
    if (!figures || (parts->count > 1 &&
                     !dnn_validate(validator, search->graph, &search->best.plan, &noise, error)))
        return false;
    for (int i = 0; i < parts->count; i++) {
        figures[i] = (dnn_part_sqnr){
            .output = parts->items[i].output->name,
            .sqnr =
                parts->count > 1 ? dnn_decibels_of(dnn_part_noise(validator, i)) : summary->sqnr,
        };
        if (!dnn_label_part(parts, i, heap, &figures[i].part, error))
            return false;
    }
    summary->parts = figures;
    summary->part_count = parts->count;
    return true;
}

bool dnn_summarise(dnn_search *search, dnn_quantize_summary *summary, dnn_error *error)
{
    const dnn_samples *samples = &search->samples;
    *summary = (dnn_quantize_summary){
        .sqnr = dnn_decibels_of(search->best.noise),
        .untuned_sqnr = dnn_decibels_of(search->untuned_noise),
        .held_out_samples = samples->fitting_count < samples->count ? dnn_check_count(samples) : 0,
        .is_tuned = search->best.method.is_tuned,
        .is_equalised = search->best.method.is_equalised,
    };
    count_formats(search, summary);
    return search->validator.tensor_count == 0 ||
           (measure_parts(search, summary, error) &&
            dnn_measure_agreement(&search->validator, search->graph, &search->best.plan,
                                  &summary->agreement, error) &&
            dnn_find_remedies(search, summary, error));
}
