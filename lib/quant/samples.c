#include "quant/samples.h"

#include <stdlib.h>

#include "quant/screen.h"

enum { MOST_SAMPLES = 512, FEWEST_SAMPLES = 2, CHECKING_PERIOD = 5 };

/* For the samples and their activations. */
static const size_t MEMORY_BUDGET = (size_t)1 << 30;

/* Tuning holds what is alive at a layer twice, in floats and rounded, for every sample. */
static int room_for_samples(const dnn_graph *graph, dnn_heap *heap, dnn_error *error)
{
    size_t *freed_after = dnn_heap_alloc(heap, graph->node_count, sizeof *freed_after, error);
    if (!freed_after)
        return 0;
    size_t alive = 0;
    size_t peak = 1;
    for (int i = 0; i < graph->input_count; i++)
        alive += dnn_value_bytes(graph->inputs[i]);
    for (int i = 0; i < graph->node_count; i++) {
        for (int j = 0; j < graph->nodes[i]->output_count; j++) {
            const dnn_value *value = graph->nodes[i]->outputs[j];
            size_t bytes = value->constant ? 0 : dnn_value_bytes(value);
            alive += bytes;
            freed_after[value->last_reader ? value->last_reader->index : i] += bytes;
        }
        peak = dnn_max_size(peak, alive);
        alive -= freed_after[i];
    }
    return (int)dnn_clamp((int64_t)(MEMORY_BUDGET / 2 / peak), FEWEST_SAMPLES, MOST_SAMPLES);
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
    }
}

static bool take_all(dnn_samples *self, dnn_inputs *inputs, dnn_engine *engine, dnn_error *error)
{
    int capacity = room_for_samples(self->graph, &self->heap, error);
    self->arrays = dnn_heap_alloc(&self->heap, (size_t)capacity * self->graph->input_count,
                                  sizeof(void *), error);
    dnn_feed feed = {0};
    dnn_screen screen = {0};
    bool ok = capacity > 0 && self->arrays && dnn_feed_start(&feed, self->graph, inputs, error) &&
              dnn_screen_start(&screen, self->graph, error);
    while (ok && (ok = dnn_feed_next_batch(&feed, error)) && feed.sample_count > 0) {
        for (int64_t sample = 0; ok && sample < feed.sample_count; sample++)
            ok = dnn_feed_bind(&feed, sample, engine->inputs, error) &&
                 dnn_screen_sample(&screen, &feed, sample, engine->inputs, error) &&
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
    dnn_engine_release(&engine);
    if (ok)
        set_aside(samples);
    return ok;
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

bool dnn_samples_profile(const dnn_samples *samples, const dnn_graph *graph, dnn_profile *profile,
                         int threads, dnn_error *error)
{
    dnn_engine engine = {0};
    bool ok = dnn_profile_attach(profile, &engine, graph, threads, error);
    for (int sample = 0; ok && sample < samples->fitting_count; sample++)
        ok = dnn_samples_run(samples, sample, &engine, error);
    ok = ok && dnn_profile_count_passes(profile, &engine, error);
    dnn_engine_release(&engine);
    return ok;
}
