#include "quant/refit/equalise.h"

#include "graph/copy.h"

/* A tensor group's common factor is one of so many within an octave. */
enum { FACTOR_TRIALS = 8 };

/* Gains keep so many bits, which the metadata then holds exactly and briefly. */
enum { GAIN_BITS = 6 };

bool dnn_equaliser_start(dnn_equaliser *equaliser, const dnn_graph *graph,
                         const dnn_quant_plan *plan, dnn_error *error)
{
    *equaliser = (dnn_equaliser){.graph = graph};
    dnn_heap *heap = &equaliser->heap;
    equaliser->peaks = dnn_heap_alloc(heap, graph->value_count, sizeof(float *), error);
    equaliser->gains = dnn_heap_alloc(heap, graph->value_count, sizeof(double *), error);
    equaliser->factors = dnn_heap_alloc(heap, graph->value_count, sizeof(double), error);
    bool ok = equaliser->peaks && equaliser->gains && equaliser->factors &&
              dnn_group_channels(graph, plan, heap, &equaliser->grouping, error);
    for (int i = 0; ok && i < graph->node_count; i++) {
        const dnn_value *value = graph->nodes[i]->outputs[0];
        if (!equaliser->grouping.channel_groups[value->index])
            continue;
        size_t channels = (size_t)value->shape.dims[1];
        equaliser->has_groups = true;
        equaliser->factors[value->index] = 1;
        equaliser->gains[value->index] = dnn_heap_alloc(heap, channels, sizeof(double), error);
        float *peaks = dnn_heap_alloc(heap, channels, sizeof(float), error);
        equaliser->peaks[value->index] = plan->formats[value->index].bits ? peaks : NULL;
        ok = peaks && equaliser->gains[value->index];
    }
    return ok;
}

void dnn_equaliser_release(dnn_equaliser *equaliser)
{
    dnn_heap_release(&equaliser->heap);
    *equaliser = (dnn_equaliser){0};
}

/* Stored weights have one axis over all the channels of one side of the layer, and then one over
 * a group's channels of the other side. */
static const dnn_data *scale_axis(dnn_builder *builder, const dnn_data *data, const dnn_node *node,
                                  int axis, const double *gains, bool divides)
{
    const dnn_shape *shape = &node->inputs[1]->shape;
    size_t groups = (size_t)dnn_filter_shape_of(node).groups;
    size_t rows = (size_t)shape->dims[0];
    size_t width = (size_t)shape->dims[1];
    size_t count = axis == 0 ? rows : (groups == 1 ? width : rows * width);
    double *scales = gains ? dnn_build_alloc(builder, count, sizeof *scales) : NULL;
    if (!scales)
        return data;
    for (size_t i = 0; i < count; i++) {
        size_t channel = axis == 0 ? i : i / width / (rows / groups) * width + i % width;
        scales[i] = divides ? 1 / gains[channel] : gains[channel];
    }
    dnn_channel_scales channels = {(size_t)dnn_shape_product(shape, axis + 1, shape->rank), count,
                                   scales, NULL};
    return dnn_data_scaled(&builder->graph->heap, data, channels, builder->error);
}

static void replace_constant(dnn_builder *builder, dnn_node *node, int input, dnn_shape shape,
                             const dnn_data *data)
{
    const char *name = dnn_inherit_name(builder, node->inputs[input]);
    dnn_value *value = dnn_build_constant(builder, name, shape, data);
    if (value)
        node->inputs[input] = value;
}

static void scale_layer(dnn_builder *builder, dnn_node *node, const double *input_gains,
                        const double *output_gains)
{
    dnn_filter_shape shape = dnn_filter_shape_of(node);
    const dnn_data *weights = node->inputs[1]->constant;
    weights = scale_axis(builder, weights, node, shape.axis, output_gains, false);
    weights = scale_axis(builder, weights, node, 1 - shape.axis, input_gains, true);
    replace_constant(builder, node, 1, node->inputs[1]->shape, weights);
    const dnn_value *old = output_gains ? dnn_node_input(node, 2) : NULL;
    size_t channels = (size_t)shape.channels;
    float *bias = old ? dnn_build_alloc(builder, channels, sizeof *bias) : NULL;
    if (!bias || !dnn_build_check(builder, dnn_data_read(old->constant, 0, old->constant->count,
                                                         DNN_FLOAT32, bias, builder->error)))
        return;
    for (size_t c = channels; c-- > 0;)
        bias[c] = (float)(bias[c % old->constant->count] * output_gains[c]);
    replace_constant(
        builder, node, 2, (dnn_shape){1, {shape.channels}},
        dnn_data_in_memory(&builder->graph->heap, DNN_FLOAT32, channels, bias, builder->error));
}

bool dnn_apply_gains(const dnn_equaliser *equaliser, dnn_graph *graph, dnn_error *error)
{
    dnn_builder builder = {graph, error, !dnn_metadata_set_gains(graph, equaliser->gains, error)};
    for (int i = 0; i < graph->node_count && !builder.failed; i++) {
        dnn_node *node = graph->nodes[i];
        int result = node->outputs[0]->index;
        const double *input_gains = equaliser->gains[node->inputs[0]->index];
        if (dnn_is_weighted(node) && (input_gains || equaliser->gains[result]))
            scale_layer(&builder, node, input_gains, equaliser->gains[result]);
        float ceiling = input_gains ? dnn_ceiling_of(node) * (float)equaliser->factors[result] : 0;
        if (ceiling > 0)
            node->inputs[2] =
                dnn_build_scalar(&builder, dnn_build_name(&builder, node->name, "limit"), ceiling);
    }
    /* Tidying would drop the nodes behind replaced constants, and change the others' indices. */
    return !builder.failed;
}

static double shortened(double number)
{
    int shift = GAIN_BITS - 1 - ilogb(number);
    return ldexp(rint(ldexp(number, shift)), -shift);
}

static double trial_factor(int trial)
{
    return shortened(exp2((double)trial / FACTOR_TRIALS - 0.5));
}

/* Adds, for each trial factor, the error that the best power of two then leaves in the tensor. */
static void add_errors(const dnn_histogram *histogram, dnn_quant_format format, double *errors)
{
    double own[FACTOR_TRIALS];
    double least = INFINITY;
    for (int trial = 0; trial < FACTOR_TRIALS; trial++) {
        double factor = trial_factor(trial);
        dnn_histogram scaled;
        dnn_histogram_scale(histogram, factor, &scaled);
        own[trial] =
            dnn_fit_power_of_two(&(dnn_demand){&scaled, false, 1}, &format) / factor / factor;
        least = fmin(least, own[trial]);
    }
    for (int trial = 0; least > 0 && trial < FACTOR_TRIALS; trial++)
        errors[trial] += own[trial] / least;
}

static void use_factor(dnn_equaliser *self, const dnn_value *value, const double *errors,
                       dnn_profile *profile)
{
    int best = FACTOR_TRIALS / 2;
    for (int trial = 0; trial < FACTOR_TRIALS; trial++)
        best = errors[trial] < errors[best] ? trial : best;
    double factor = self->factors[value->index] = trial_factor(best);
    for (int64_t c = 0; c < value->shape.dims[1]; c++)
        self->gains[value->index][c] *= factor;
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
    for (int i = 0; errors && i < graph->node_count; i++) {
        const dnn_value *value = graph->nodes[i]->outputs[0];
        const dnn_histogram *histogram = dnn_profile_find(profile, value->name);
        /* Pins do not count, so that a table of formats gets the gains that it was written for. */
        dnn_quant_format format = {plan->options->activation_bits,
                                   plan->formats[value->index].is_unsigned};
        if (self->peaks[value->index] && histogram)
            add_errors(histogram, format,
                       errors + self->grouping.tensor_groups[value->index] * FACTOR_TRIALS);
    }
    for (int i = 0; errors && i < graph->node_count; i++) {
        const dnn_value *value = graph->nodes[i]->outputs[0];
        if (self->gains[value->index])
            use_factor(self, value,
                       errors + self->grouping.tensor_groups[value->index] * FACTOR_TRIALS,
                       profile);
    }
    return errors != NULL;
}

bool dnn_equalise(dnn_equaliser *equaliser, const dnn_quant_plan *plan, const dnn_samples *samples,
                  dnn_profile *profile, dnn_error *error)
{
    const dnn_graph *graph = equaliser->graph;
    if (!dnn_balance_gains(equaliser, plan, samples->fitting_count, error))
        return false;
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_value *value = graph->nodes[i]->outputs[0];
        double *gains = equaliser->gains[value->index];
        for (int64_t c = 0; gains && c < value->shape.dims[1]; c++)
            gains[c] = shortened(gains[c]);
    }
    dnn_graph copy;
    bool ok = dnn_graph_copy(graph, &copy, error) && dnn_apply_gains(equaliser, &copy, error) &&
              dnn_samples_profile(samples, &copy, profile, plan->options->threads, error);
    dnn_graph_release(&copy);
    return ok && (plan->options->scheme == DNN_SCHEME_AFFINE ||
                  fit_powers_of_two(equaliser, plan, profile, error));
}
