#include "quant/refit/equalise.h"

#include "graph/copy.h"
#include "graph/operator.h"
#include "quant/refit/apply.h"

/* A tensor group's common factor is one of so many within an octave. */
enum { FACTOR_TRIALS = 8 };

bool dnn_equaliser_start(dnn_equaliser *equaliser, const dnn_graph *graph,
                         const dnn_profile *profile, const dnn_quant_plan *plan, dnn_error *error)
{
    *equaliser = (dnn_equaliser){.graph = graph, .profile = profile};
    dnn_heap *heap = &equaliser->heap;
    equaliser->peaks = dnn_heap_alloc(heap, graph->value_count, sizeof(float *), error);
    equaliser->gains = dnn_heap_alloc(heap, graph->value_count, sizeof(dnn_gains), error);
    equaliser->factors = dnn_heap_alloc(heap, graph->value_count, sizeof(double), error);
    bool ok = equaliser->peaks && equaliser->gains && equaliser->factors &&
              dnn_group_channels(graph, plan, NULL, heap, &equaliser->grouping, error) &&
              dnn_find_reaches(equaliser, plan, error);
    for (int i = 0; ok && i < graph->value_count; i++) {
        const dnn_grouped_tensor *tensor = &equaliser->grouping.tensors[i];
        if (!tensor->channel_groups)
            continue;
        equaliser->has_groups = true;
        equaliser->factors[i] = 1;
        equaliser->gains[i] = (dnn_gains){
            dnn_heap_alloc(heap, tensor->channels, sizeof(double), error), tensor->axis};
        float *peaks = dnn_heap_alloc(heap, tensor->channels, 2 * sizeof(float), error);
        equaliser->peaks[i] = plan->formats[i].bits ? peaks : NULL;
        ok = peaks && equaliser->gains[i].factors;
    }
    return ok;
}

void dnn_equaliser_release(dnn_equaliser *equaliser)
{
    dnn_heap_release(&equaliser->heap);
    *equaliser = (dnn_equaliser){0};
}

/* What a gain node multiplies by must be short, so that floats hold its products exactly. */
static double trial_factor(int trial, bool is_divided)
{
    double factor = exp2((double)trial / FACTOR_TRIALS - 0.5);
    return is_divided ? 1 / dnn_shortened(1 / factor) : dnn_shortened(factor);
}

/* Adds, for each trial factor, the error that the best power of two then leaves in the tensor. */
static void add_errors(const dnn_histogram *histogram, dnn_quant_format format, bool is_divided,
                       double *errors)
{
    double own[FACTOR_TRIALS];
    double least = INFINITY;
    for (int trial = 0; trial < FACTOR_TRIALS; trial++) {
        double factor = trial_factor(trial, is_divided);
        dnn_histogram scaled;
        dnn_histogram_scale(histogram, factor, &scaled);
        own[trial] =
            dnn_fit_power_of_two(&(dnn_demand){&scaled, false, 1}, &format) / factor / factor;
        least = fmin(least, own[trial]);
    }
    for (int trial = 0; least > 0 && trial < FACTOR_TRIALS; trial++)
        errors[trial] += own[trial] / least;
}

static void use_factor(dnn_equaliser *self, const dnn_grouped_tensor *tensor, const double *errors,
                       dnn_profile *profile)
{
    const dnn_value *value = tensor->value;
    int best = FACTOR_TRIALS / 2;
    for (int trial = 0; trial < FACTOR_TRIALS; trial++)
        best = errors[trial] < errors[best] ? trial : best;
    double factor = self->factors[value->index] =
        trial_factor(best, self->grouping.tensors[tensor->leader].is_divided);
    for (int c = 0; c < tensor->channels; c++)
        self->gains[value->index].factors[c] *= factor;
    dnn_profile_entry *entry = dnn_map_get(&profile->by_name, value->name);
    if (entry) {
        dnn_histogram before = entry->histogram;
        dnn_histogram_scale(&before, factor, &entry->histogram);
    }
}

/* A power of two can waste up to half of a format's levels; a common factor wins those back. */
static bool fit_powers_of_two(dnn_equaliser *self, const dnn_quant_plan *plan, dnn_profile *profile,
                              dnn_error *error)
{
    const dnn_graph *graph = self->graph;
    double *errors =
        dnn_heap_alloc(&self->heap, graph->value_count, FACTOR_TRIALS * sizeof(double), error);
    const dnn_grouped_tensor *tensors = self->grouping.tensors;
    for (int i = 0; errors && i < graph->value_count; i++) {
        const dnn_histogram *histogram =
            self->peaks[i] ? dnn_profile_find(profile, tensors[i].value->name) : NULL;
        /* Pins do not count, so that a table of formats gets the gains that it was written for. */
        dnn_quant_format format = {plan->options->activation_bits, plan->formats[i].is_unsigned};
        int leader = tensors[i].leader;
        if (histogram)
            add_errors(histogram, format, tensors[leader].is_divided,
                       errors + leader * FACTOR_TRIALS);
    }
    for (int i = 0; errors && i < graph->value_count; i++) {
        if (tensors[i].channel_groups)
            use_factor(self, &tensors[i], errors + tensors[i].leader * FACTOR_TRIALS, profile);
    }
    dnn_simplify_product_gains(self);
    return errors != NULL;
}

/* A mean over the whole image has one value for each channel and sample. So few show its range
 * poorly, and with gains every channel comes near the end of it. */
static void leave_room_in_means(const dnn_equaliser *self, dnn_profile *profile)
{
    const double room = 1.5;
    for (int i = 0; i < self->grouping.tensor_count; i++) {
        const dnn_grouped_tensor *tensor = &self->grouping.tensors[i];
        if (!self->peaks[i] || !dnn_has_trait(tensor->value->producer, DNN_AVERAGES) ||
            dnn_shape_count(&tensor->value->shape) != tensor->channels)
            continue;
        dnn_profile_entry *entry = dnn_map_get(&profile->by_name, tensor->value->name);
        dnn_histogram before = entry->histogram;
        dnn_histogram_scale(&before, room, &entry->histogram);
    }
}

bool dnn_equalise(dnn_equaliser *equaliser, const dnn_quant_plan *plan, const dnn_samples *samples,
                  dnn_profile *profile, dnn_error *error)
{
    int threads = plan->options->threads;
    dnn_graph copy = {0};
    bool ok = dnn_measure_peaks(equaliser, samples, threads, error) &&
              dnn_loosen_sums(equaliser, plan, error) &&
              dnn_balance_gains(equaliser, plan, samples->fitting_count, error) &&
              dnn_simplify_gains(equaliser, error) &&
              dnn_graph_copy(equaliser->graph, &copy, error) &&
              dnn_apply_gains(equaliser, &copy, error) &&
              dnn_profile_with_gains(equaliser, &copy, samples, threads, profile, error);
    dnn_graph_release(&copy);
    ok = ok && (plan->options->scheme == DNN_SCHEME_AFFINE ||
                fit_powers_of_two(equaliser, plan, profile, error));
    if (ok)
        leave_room_in_means(equaliser, profile);
    return ok;
}
