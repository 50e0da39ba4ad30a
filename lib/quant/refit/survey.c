/* Running the float model for each channel's peak, and for the profile with the gains. */
#include "base/numbers.h"
#include "quant/refit/apply.h"

/* Raises a tensor's peaks, or else adds it to a histogram. */
typedef struct watcher {
    dnn_sink sink;
    size_t channels, run;
    float *lows, *highs; /* each channel's reach */
    float *peaks;
    dnn_histogram *histogram;
} watcher;

enum { LANES = 8, MOST_AT_ONCE = 1024 };

static float within(float value, float low, float high)
{
    value = value < low ? low : value;
    return value > high ? high : value;
}

/* These two go through adjacent channels. Fixed lanes let the compiler use vectors. */
static void limit(const float *restrict values, const float *restrict lows,
                  const float *restrict highs, size_t count, float *restrict limited)
{
    size_t whole = count / LANES * LANES;
    for (size_t i = 0; i < whole; i += LANES) {
        for (size_t lane = 0; lane < LANES; lane++)
            limited[i + lane] = within(values[i + lane], lows[i + lane], highs[i + lane]);
    }
    for (size_t i = whole; i < count; i++)
        limited[i] = within(values[i], lows[i], highs[i]);
}

static void raise_peaks(const float *restrict values, size_t count, float *restrict peaks)
{
    size_t whole = count / LANES * LANES;
    for (size_t i = 0; i < whole; i += LANES) {
        for (size_t lane = 0; lane < LANES; lane++)
            peaks[i + lane] = within(fabsf(values[i + lane]), peaks[i + lane], INFINITY);
    }
    for (size_t i = whole; i < count; i++)
        peaks[i] = within(fabsf(values[i]), peaks[i], INFINITY);
}

static bool watch(dnn_sink *sink, size_t first, size_t count, const void *elements,
                  dnn_error *error)
{
    (void)error;
    const watcher *self = (const watcher *)sink;
    const float *values = elements;
    float limited[MOST_AT_ONCE];
    for (size_t done = 0, filled = 0; done < count;) {
        size_t channel = (first + done) / self->run % self->channels;
        size_t length = self->run > 1 ? 1 : dnn_min_size(self->channels - channel, count - done);
        length = dnn_min_size(length, MOST_AT_ONCE - filled);
        limit(values + done, self->lows + channel, self->highs + channel, length, limited + filled);
        if (self->peaks)
            raise_peaks(limited + filled, length, self->peaks + channel);
        done += length;
        filled += length;
        if (self->histogram && (filled == MOST_AT_ONCE || done == count))
            dnn_histogram_add(self->histogram, limited, filled);
        filled %= MOST_AT_ONCE;
    }
    return true;
}

/* An engine that shows every tensor, in the order that the kernels keep it in. */
typedef struct observer {
    dnn_heap heap;
    dnn_engine engine;
    watcher *watchers; /* by output */
} observer;

static bool start_observer(observer *self, const dnn_graph *graph, int threads, dnn_error *error)
{
    dnn_run_options options = {.plan = &(dnn_plan_options){DNN_SCHEDULE_WHOLE_LAYERS},
                               .threads = threads};
    if (!dnn_engine_start(&self->engine, graph, (dnn_lower_options){.observe = true, .raw = true},
                          &options, error))
        return false;
    self->watchers =
        dnn_heap_alloc(&self->heap, self->engine.program.output_count, sizeof(watcher), error);
    return self->watchers != NULL;
}

static void release_observer(observer *self)
{
    dnn_engine_release(&self->engine);
    dnn_heap_release(&self->heap);
}

static const dnn_value *observed(const observer *self, int output)
{
    return dnn_map_get(&self->engine.graph->values, self->engine.program.outputs[output]->name);
}

/* Watches an output whose channels lie along `gains.axis`, and have those factors if there are any.
 */
static bool add_watcher(observer *self, int output, dnn_gains gains, dnn_reach reach,
                        dnn_error *error)
{
    const dnn_port *port = self->engine.program.outputs[output];
    const dnn_shape *shape = &port->shape;
    int axis = dnn_gains_axis(gains, port->has_moved_channels);
    size_t channels = shape->rank > 0 ? (size_t)shape->dims[axis] : 1;
    float *ends = dnn_heap_alloc(&self->heap, 2 * channels, sizeof *ends, error);
    if (!ends)
        return false;
    for (size_t c = 0; c < channels; c++) {
        float gain = gains.factors ? (float)gains.factors[c] : 1;
        ends[c] = reach.low * gain;
        ends[channels + c] = reach.high * gain;
    }
    size_t run = (size_t)dnn_shape_product(shape, axis + 1, shape->rank);
    self->watchers[output] = (watcher){{.write = watch}, channels, run, ends, ends + channels};
    self->engine.outputs[output].sink = &self->watchers[output].sink;
    return true;
}

/* Merges the peaks of the two halves of the samples. Where those disagree, a quiet channel may
 * be loud in other samples, so its peak is raised by a share of the mean. Without gain nodes,
 * gains stay the ones that tables of formats have been written for. */
static void merge_peaks(dnn_equaliser *self, const dnn_grouped_tensor *tensor)
{
    const double caution = 12;
    float *peaks = self->peaks[tensor->value->index];
    const float *others = peaks + tensor->channels;
    double total = 0, disagreement = 0;
    for (int c = 0; c < tensor->channels; c++) {
        disagreement += fabsf(peaks[c] - others[c]);
        peaks[c] = fmaxf(peaks[c], others[c]);
        total += peaks[c];
    }
    double doubt =
        dnn_has_gain_nodes(&self->grouping, tensor) && total > 0 ? disagreement / total : 0;
    for (int c = 0; c < tensor->channels; c++)
        peaks[c] += (float)(caution * doubt * doubt * total / tensor->channels);
}

/* The peaks of the even samples come first, and then those of the odd ones. */
static bool watch_peaks(const dnn_equaliser *equaliser, observer *self, int output, int half,
                        dnn_error *error)
{
    const dnn_value *value = observed(self, output);
    float *peaks = equaliser->peaks[value->index];
    if (!peaks)
        return true;
    if (!add_watcher(self, output, (dnn_gains){.axis = equaliser->gains[value->index].axis},
                     equaliser->reaches[value->index], error))
        return false;
    self->watchers[output].peaks = peaks + half * self->watchers[output].channels;
    return true;
}

bool dnn_measure_peaks(dnn_equaliser *equaliser, const dnn_samples *samples, int threads,
                       dnn_error *error)
{
    observer self = {0};
    const dnn_program *program = &self.engine.program;
    bool ok = start_observer(&self, equaliser->graph, threads, error);
    for (int half = 0; half < 2; half++) {
        for (int i = program->model_output_count; ok && i < program->output_count; i++)
            ok = watch_peaks(equaliser, &self, i, half, error);
        for (int sample = half; ok && sample < samples->fitting_count; sample += 2)
            ok = dnn_samples_run(samples, sample, &self.engine, error);
    }
    release_observer(&self);
    for (int i = 0; ok && i < equaliser->grouping.tensor_count; i++) {
        if (equaliser->peaks[i])
            merge_peaks(equaliser, &equaliser->grouping.tensors[i]);
    }
    return ok;
}

static bool copy_entry(const dnn_profile *from, const char *name, dnn_profile *to,
                       const char *new_name, dnn_error *error)
{
    const dnn_histogram *histogram = dnn_profile_find(from, name);
    dnn_profile_entry *entry = histogram ? dnn_profile_entry_for(to, new_name, error) : NULL;
    if (entry)
        entry->histogram = *histogram;
    return entry || !histogram;
}

/* Beside its gain nodes, a function has the input and the result that it had without them. */
static bool copy_profile(const dnn_profile *original, const dnn_graph *graph, dnn_profile *profile,
                         dnn_error *error)
{
    bool ok = true;
    for (int i = 0; ok && i < original->entry_count; i++)
        ok = copy_entry(original, original->entries[i]->name, profile, original->entries[i]->name,
                        error);
    for (int i = 0; ok && i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        const dnn_value *value = node->outputs[0];
        if (dnn_is_beside_gains(value))
            ok = copy_entry(
                original,
                (dnn_is_gain_node(node) ? node->inputs[0] : value->last_reader->outputs[0])->name,
                profile, value->name, error);
    }
    return ok;
}

/* Watches the output, unless its histogram is as it was. */
static bool watch_if_changed(const dnn_equaliser *equaliser, observer *self, int output,
                             dnn_profile *profile, dnn_error *error)
{
    const dnn_value *value = observed(self, output);
    bool is_new = value->index >= equaliser->grouping.tensor_count;
    dnn_reach reach = is_new ? DNN_UNLIMITED : equaliser->reaches[value->index];
    dnn_gains gains = is_new ? (dnn_gains){0} : equaliser->gains[value->index];
    if (is_new ? dnn_is_beside_gains(value) : !gains.factors && isinf(reach.low))
        return true;
    if (!gains.factors)
        gains.axis = value->shape.rank == 4 ? 1 : dnn_max(value->shape.rank - 1, 0);
    dnn_profile_entry *entry = dnn_profile_entry_for(profile, value->name, error);
    if (!entry || !add_watcher(self, output, gains, reach, error))
        return false;
    entry->histogram = (dnn_histogram){0};
    self->watchers[output].histogram = &entry->histogram;
    if (isinf(reach.low))
        self->engine.outputs[output].sink = &entry->sink;
    return true;
}

bool dnn_profile_with_gains(const dnn_equaliser *equaliser, const dnn_graph *graph,
                            const dnn_samples *samples, int threads, dnn_profile *profile,
                            dnn_error *error)
{
    observer self = {0};
    const dnn_program *program = &self.engine.program;
    bool ok = copy_profile(equaliser->profile, graph, profile, error) &&
              start_observer(&self, graph, threads, error);
    for (int i = program->model_output_count; ok && i < program->output_count; i++)
        ok = watch_if_changed(equaliser, &self, i, profile, error);
    for (int sample = 0; ok && sample < samples->fitting_count; sample++)
        ok = dnn_samples_run(samples, sample, &self.engine, error);
    profile->samples = equaliser->profile->samples;
    release_observer(&self);
    return ok;
}
