#include "quant/refit/waves.h"

#include "base/numbers.h"
#include "quant/refit/fit.h"

/* The activations may take the first amount freely, and the second if a layer needs the samples. */
static const size_t USUAL_BYTES = (size_t)128 << 20, MOST_BYTES = (size_t)1 << 30;

/* A layer needs so many samples, and so many positions in them for each patch that it picks. */
enum { FEWEST_SAMPLES = 15, POSITIONS_PER_PATCH = 3 };

/* By stage, the most bytes of one sample that are alive from then on. */
static size_t *find_peaks(const dnn_refit_stage *stages, int count, const int *last_stage,
                          const dnn_graph *graph, dnn_heap *heap, dnn_error *error)
{
    size_t *peaks = dnn_heap_alloc(heap, count + 1, sizeof *peaks, error);
    size_t *freed_after = dnn_heap_alloc(heap, count + 1, sizeof *freed_after, error);
    if (!peaks || !freed_after)
        return NULL;
    size_t alive = 0;
    for (int i = 0; i < graph->input_count; i++) {
        alive += dnn_value_bytes(graph->inputs[i]);
        freed_after[last_stage[graph->inputs[i]->index]] += dnn_value_bytes(graph->inputs[i]);
    }
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < stages[i].output_count; j++) {
            const dnn_value *value = stages[i].outputs[j];
            size_t bytes = 2 * dnn_value_bytes(value); /* in floats, and rounded */
            alive += bytes;
            freed_after[dnn_max(last_stage[value->index], i)] += bytes;
        }
        peaks[i] = alive;
        alive -= freed_after[i];
    }
    peaks[count] = 1;
    for (int i = count - 1; i >= 0; i--)
        peaks[i] = dnn_max_size(peaks[i], peaks[i + 1]);
    return peaks;
}

/* A gate on a pooled image could use any number, and is too small a layer to be worth them. */
static size_t samples_needed(const dnn_node *node)
{
    if (!dnn_is_weighted(node))
        return FEWEST_SAMPLES;
    dnn_filter_shape shape = dnn_filter_shape_of(node);
    int64_t positions = dnn_shape_count(&node->outputs[0]->shape) / shape.channels;
    if (positions == 1)
        return FEWEST_SAMPLES;
    int64_t wanted = POSITIONS_PER_PATCH * (int64_t)dnn_patches_wanted(shape.depth);
    return dnn_max_size((size_t)dnn_divide_up(wanted, positions), FEWEST_SAMPLES);
}

int *dnn_plan_waves(const dnn_refit_stage *stages, int stage_count, const int *last_stage,
                    const dnn_samples *samples, dnn_heap *heap, dnn_error *error)
{
    const size_t *peaks = find_peaks(stages, stage_count, last_stage, samples->graph, heap, error);
    int *counts = peaks ? dnn_heap_alloc(heap, stage_count, sizeof *counts, error) : NULL;
    for (int i = 0, held = 0; counts && i < stage_count; i++) {
        size_t needed = dnn_min_size(samples_needed(stages[i].layer), MOST_BYTES / peaks[i]);
        int count = (int)dnn_clamp((int64_t)dnn_max_size(USUAL_BYTES / peaks[i], needed), 2,
                                   samples->count);
        /* Each wave runs the layers so far again, so it must bring many. */
        bool is_worth_it = 2 * count >= 3 * held || count == samples->count;
        if (i == 0 || (is_worth_it && dnn_is_weighted(stages[i].layer)))
            held = dnn_max(held, count);
        counts[i] = held;
    }
    return counts;
}
