#include "quant/profile.h"

#include <stdlib.h>

#include "base/numbers.h"

dnn_profile *dnn_profile_create(dnn_error *error)
{
    return dnn_alloc(1, sizeof(dnn_profile), error);
}

void dnn_profile_destroy(dnn_profile *profile)
{
    if (profile)
        dnn_heap_release(&profile->heap);
    free(profile);
}

const dnn_histogram *dnn_profile_find(const dnn_profile *profile, const char *name)
{
    const dnn_profile_entry *entry = dnn_map_get(&profile->by_name, name);
    return entry ? &entry->histogram : NULL;
}

static bool add_values(dnn_sink *sink, size_t first, size_t count, const void *values,
                       dnn_error *error)
{
    (void)first, (void)error;
    dnn_histogram_add(&((dnn_profile_entry *)sink)->histogram, values, count);
    return true;
}

dnn_profile_entry *dnn_profile_entry_for(dnn_profile *profile, const char *name, dnn_error *error)
{
    dnn_heap *heap = &profile->heap;
    dnn_profile_entry *entry = dnn_map_get(&profile->by_name, name);
    if (entry)
        return entry;
    if (profile->samples > 0) {
        dnn_error_set(error, "the profiles are of different models: only one has tensor '%s'",
                      name);
        return NULL;
    }
    entry = dnn_heap_alloc(heap, 1, sizeof *entry, error);
    dnn_profile_entry **entries = dnn_heap_extend(heap, profile->entries, profile->entry_count,
                                                  sizeof(dnn_profile_entry *), error);
    if (!entry || !entries)
        return NULL;
    entry->sink.write = add_values;
    entry->name = dnn_heap_printf(heap, error, "%s", name);
    if (!entry->name || !dnn_map_put(&profile->by_name, heap, entry->name, entry, error))
        return NULL;
    entries[profile->entry_count++] = entry;
    profile->entries = entries;
    return entry;
}

bool dnn_profile_count_samples(dnn_profile *profile, int count, uint64_t samples, dnn_error *error)
{
    if (count != profile->entry_count)
        return dnn_fail(error, "the profiles are of different models: they have %d and %d tensors",
                        profile->entry_count, count);
    profile->samples += samples;
    return true;
}

bool dnn_profile_merge(dnn_profile *profile, const dnn_profile *other, dnn_error *error)
{
    for (int i = 0; i < other->entry_count; i++) {
        dnn_profile_entry *entry = dnn_profile_entry_for(profile, other->entries[i]->name, error);
        if (!entry)
            return false;
        dnn_histogram_merge(&entry->histogram, &other->entries[i]->histogram);
    }
    return dnn_profile_count_samples(profile, other->entry_count, other->samples, error);
}

bool dnn_profile_attach(dnn_profile *profile, dnn_engine *engine, const dnn_graph *graph,
                        int threads, dnn_error *error)
{
    const dnn_program *program = &engine->program;
    dnn_run_options options = {.plan = &(dnn_plan_options){DNN_SCHEDULE_WHOLE_LAYERS},
                               .threads = threads};
    bool ok =
        dnn_engine_start(engine, graph, (dnn_lower_options){.observe = true}, &options, error);
    for (int i = program->model_output_count; ok && i < program->output_count; i++) {
        dnn_profile_entry *entry = dnn_profile_entry_for(profile, program->outputs[i]->name, error);
        engine->outputs[i].sink = entry ? &entry->sink : NULL;
        ok = entry != NULL;
    }
    return ok;
}

bool dnn_profile_count_passes(dnn_profile *profile, const dnn_engine *engine, dnn_error *error)
{
    const dnn_program *program = &engine->program;
    return dnn_profile_count_samples(profile, program->output_count - program->model_output_count,
                                     engine->passes, error);
}

bool dnn_histogram_add_data(dnn_histogram *histogram, const dnn_data *data, dnn_error *error)
{
    float values[4096];
    for (size_t done = 0; done < data->count; done += DNN_COUNT(values)) {
        size_t count = dnn_min_size(DNN_COUNT(values), data->count - done);
        if (!dnn_data_read(data, done, count, DNN_FLOAT32, values, error))
            return false;
        dnn_histogram_add(histogram, values, count);
    }
    return true;
}
