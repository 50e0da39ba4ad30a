#include "quant/samples.h"

#include <inttypes.h>
#include <stdlib.h>

#include "graph/copy.h"
#include "quant/screen.h"

enum { MOST_SAMPLES = 512, ENOUGH_SAMPLES = 40, FEWEST_SAMPLES = 2, CHECKING_PERIOD = 5 };

/* Samples may take the first amount, or the second where that would hold fewer than tuning needs.
 */
static const size_t USUAL_BYTES = (size_t)128 << 20, MOST_BYTES = (size_t)512 << 20;

static int room_for_samples(const dnn_graph *graph)
{
    size_t bytes = 1;
    for (int i = 0; i < graph->input_count; i++)
        bytes += dnn_value_bytes(graph->inputs[i]);
    /* The float model's results are kept for those that check. */
    for (int i = 0; i < graph->output_count; i++)
        bytes += dnn_value_bytes(graph->outputs[i]) / CHECKING_PERIOD;
    size_t count =
        dnn_max_size(USUAL_BYTES / bytes, dnn_min_size(MOST_BYTES / bytes, ENOUGH_SAMPLES));
    return (int)dnn_clamp((int64_t)count, FEWEST_SAMPLES, MOST_SAMPLES);
}

/* Reads the sample that the engine is bound to into a place in the set. */
static bool keep(dnn_samples *self, int place, const dnn_engine *engine, dnn_error *error)
{
    for (int i = 0; i < self->graph->input_count; i++) {
        const dnn_value *input = self->graph->inputs[i];
        void **array = &self->arrays[place * self->graph->input_count + i];
        if (!*array)
            *array = dnn_heap_alloc(&self->heap, dnn_value_bytes(input), 1, error);
        if (!*array ||
            !dnn_data_read(engine->inputs[i].data, engine->inputs[i].first,
                           (size_t)dnn_shape_count(&input->shape), input->type, *array, error))
            return false;
    }
    return true;
}

/* Once the set is full, a sample replaces another with the chance that keeps the choice even. */
static bool take_sample(dnn_samples *self, int capacity, dnn_engine *engine, dnn_error *error)
{
    uint64_t seen = engine->passes;
    uint64_t place = self->count < capacity ? seen : dnn_scramble(seen) % (seen + 1);
    if (place >= (uint64_t)capacity)
        return dnn_engine_pass(engine, error);
    self->count = dnn_max(self->count, (int)place + 1);
    self->ordinals[place] = seen;
    return keep(self, (int)place, engine, error) &&
           dnn_samples_run(self, (int)place, engine, error);
}

/* Moves samples from all over the set to its end, since a set may be sorted by class. */
static void set_aside(dnn_samples *self)
{
    int inputs = self->graph->input_count;
    int checking = self->count > 1 ? (int)dnn_divide_up(self->count, CHECKING_PERIOD) : 0;
    self->fitting_count = self->count - checking;
    for (int k = 0; k < checking; k++) {
        int from = (checking - k) * self->count / checking - 1;
        int to = self->count - 1 - k;
        for (int i = 0; i < inputs; i++) {
            void *moved = self->arrays[from * inputs + i];
            self->arrays[from * inputs + i] = self->arrays[to * inputs + i];
            self->arrays[to * inputs + i] = moved;
        }
        uint64_t ordinal = self->ordinals[from];
        self->ordinals[from] = self->ordinals[to];
        self->ordinals[to] = ordinal;
    }
    for (int i = 0; i < self->fitting_count; i++) {
        if (self->ordinals[i] < (uint64_t)self->series.count)
            self->series.frames[self->ordinals[i]].is_fitted = true;
    }
    dnn_series_choose_checks(&self->series, checking);
}

static bool take_all(dnn_samples *self, dnn_inputs *inputs, dnn_engine *engine, dnn_error *error)
{
    int capacity = room_for_samples(self->graph);
    self->arrays = dnn_heap_alloc(&self->heap, (size_t)capacity * self->graph->input_count,
                                  sizeof(void *), error);
    self->ordinals = dnn_heap_alloc(&self->heap, capacity, sizeof *self->ordinals, error);
    dnn_feed feed = {0};
    dnn_screen screen = {0};
    bool ok = self->arrays && self->ordinals &&
              dnn_series_start(&self->series, self->graph, capacity, &self->heap, error) &&
              dnn_feed_start(&feed, self->graph, inputs, error) &&
              dnn_screen_start(&screen, self->graph, error);
    while (ok && (ok = dnn_feed_next_batch(&feed, error)) && feed.sample_count > 0) {
        for (int64_t sample = 0; ok && sample < feed.sample_count; sample++)
            ok = dnn_feed_bind(&feed, sample, engine->inputs, error) &&
                 dnn_screen_sample(&screen, &feed, sample, engine->inputs, error) &&
                 dnn_series_add(&self->series, engine, feed.starts_file && sample == 0, &self->heap,
                                error) &&
                 take_sample(self, capacity, engine, error);
    }
    ok = ok && dnn_screen_report(&screen, error);
    dnn_screen_release(&screen);
    dnn_feed_release(&feed);
    return ok;
}

bool dnn_samples_read(dnn_samples *samples, const dnn_graph *graph, dnn_inputs *inputs,
                      dnn_profile *profile, int threads, dnn_error *error)
{
    *samples = (dnn_samples){.graph = graph};
    dnn_engine engine = {0};
    bool ok = dnn_profile_attach(profile, &engine, graph, threads, error) &&
              take_all(samples, inputs, &engine, error) &&
              dnn_profile_count_passes(profile, &engine, error);
    if (ok && graph->state_count > 0 && (uint64_t)samples->series.count < engine.passes)
        dnn_note(error,
                 "warning: the SQNR is that of the first %d of %" PRIu64
                 " samples: put typical files first, and measure all with dnn-profile --against",
                 samples->series.count, engine.passes);
    dnn_engine_release(&engine);
    if (ok)
        set_aside(samples);
    return ok;
}

bool dnn_samples_borrow(const dnn_samples *all, int fitting, int checking, dnn_samples *some,
                        dnn_error *error)
{
    int inputs = all->graph->input_count;
    int all_checking = all->count - all->fitting_count;
    fitting = dnn_min(fitting, all->fitting_count);
    checking = dnn_min(checking, all_checking);
    *some =
        (dnn_samples){.graph = all->graph, .count = fitting + checking, .fitting_count = fitting};
    some->arrays = dnn_heap_alloc(&some->heap, (size_t)some->count * inputs, sizeof(void *), error);
    for (int k = 0; some->arrays && k < some->count; k++) {
        int from = k < fitting ? k * all->fitting_count / fitting
                               : all->fitting_count + (k - fitting) * all_checking / checking;
        for (int i = 0; i < inputs; i++)
            some->arrays[k * inputs + i] = all->arrays[from * inputs + i];
    }
    return some->arrays != NULL;
}

void dnn_samples_release(dnn_samples *samples)
{
    dnn_heap_release(&samples->heap);
    *samples = (dnn_samples){0};
}

bool dnn_samples_run(const dnn_samples *samples, int sample, dnn_engine *engine, dnn_error *error)
{
    const dnn_graph *graph = samples->graph;
    dnn_memory_data *data = dnn_alloc(graph->input_count, sizeof *data, error);
    for (int i = 0; data && i < graph->input_count; i++) {
        const dnn_value *input = graph->inputs[i];
        data[i] = dnn_data_borrow(input->type, (size_t)dnn_shape_count(&input->shape),
                                  dnn_sample_input(samples, sample, i));
        engine->inputs[i] = (dnn_input_binding){&data[i].data, 0};
    }
    bool ok = data && dnn_engine_pass(engine, error);
    free(data);
    return ok;
}

int dnn_check_count(const dnn_samples *samples)
{
    if (samples->series.count > 0)
        return samples->series.checked_count;
    int held_out = samples->count - samples->fitting_count;
    return held_out > 0 ? held_out : samples->count;
}

bool dnn_checks_start(dnn_checks *checks, const dnn_samples *samples, const dnn_graph *graph,
                      dnn_error *error)
{
    *checks = (dnn_checks){.samples = samples};
    if (samples->series.count == 0) {
        checks->next = samples->count - dnn_check_count(samples);
        return true;
    }
    if (!dnn_graph_copy(graph, &checks->model, error))
        return false;
    checks->model.state_count = samples->graph->state_count;
    checks->history = dnn_history_create(&checks->model, error);
    return checks->history != NULL;
}

void dnn_checks_release(dnn_checks *checks)
{
    dnn_history_destroy(checks->history);
    dnn_graph_release(&checks->model);
    *checks = (dnn_checks){0};
}

bool dnn_checks_run_next(dnn_checks *checks, dnn_engine *engine, dnn_error *error)
{
    if (!checks->history)
        return dnn_samples_run(checks->samples, checks->next++, engine, error);
    return dnn_series_run_next(&checks->samples->series, &checks->next, checks->history, engine,
                               error);
}
