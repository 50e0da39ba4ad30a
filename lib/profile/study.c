#include "profile/study.h"

#include <string.h>

#include "run/feed.h"

const dnn_value *dnn_visible_result(const dnn_profile *profile, const dnn_value *value)
{
    while (!dnn_profile_find(profile, value->name) && dnn_value_sole_reader(value))
        value = value->last_reader->outputs[0];
    return value;
}

dnn_profile_entry *dnn_entry_near(const dnn_profile *profile, const dnn_value *value)
{
    value = dnn_visible_result(profile, value);
    while (!dnn_profile_find(profile, value->name) && value->producer &&
           dnn_node_input(value->producer, 0))
        value = value->producer->inputs[0];
    return dnn_map_get(&profile->by_name, value->name);
}

static bool observe(dnn_sink *sink, size_t first, size_t count, const void *elements,
                    dnn_error *error)
{
    (void)error;
    dnn_subject *subject = (dnn_subject *)sink;
    const dnn_port *port = subject->port;
    float reals[1024];
    for (size_t done = 0; done < count; done += DNN_COUNT(reals)) {
        size_t length = dnn_min_size(DNN_COUNT(reals), count - done);
        if (port->type == DNN_FLOAT32)
            memcpy(reals, (const float *)elements + done, length * sizeof *reals);
        for (size_t i = 0; port->type != DNN_FLOAT32 && i < length; i++)
            reals[i] =
                dnn_dequantize_value(dnn_level_at(port->type, elements, done + i), port->meaning);
        if (subject->kept)
            memcpy(subject->kept + first + done, reals, length * sizeof *reals);
        for (size_t i = 0; subject->offset != 0 && i < length; i++)
            reals[i] += subject->offset;
        dnn_histogram_add(&subject->entry->histogram, reals, length);
    }
    return true;
}

/* Float outputs are among the observed tensors already; quantized ones are not. */
static bool add_subjects(dnn_study *study, dnn_error *error)
{
    const dnn_program *program = &study->engine.program;
    study->subjects =
        dnn_heap_alloc(&study->heap, program->output_count, sizeof(dnn_subject), error);
    for (int turn = 0; study->subjects && turn < program->output_count; turn++) {
        int i = (turn + program->model_output_count) % program->output_count;
        const dnn_port *port = program->outputs[i];
        const dnn_value *value = dnn_map_get(&study->graph->values, port->name);
        bool has_levels = dnn_type_is_quantized(port->type) && port->meaning.scale != 0;
        if (!value || (i < program->model_output_count && !has_levels) ||
            dnn_is_unclipped(study->formats, value))
            continue;
        dnn_subject *subject = &study->subjects[study->subject_count++];
        *subject = (dnn_subject){
            {.write = observe}, value, port, .offset = study->formats[value->index].offset};
        subject->entry = dnn_profile_entry_for(study->profile, port->name, error);
        if (!subject->entry)
            return false;
        study->engine.outputs[i].sink = &subject->sink;
    }
    return study->subjects &&
           dnn_profile_count_samples(study->profile, study->subject_count, 0, error);
}

bool dnn_study_start(dnn_study *study, dnn_profile *profile, const dnn_graph *graph,
                     const dnn_run_options *options, dnn_error *error)
{
    study->profile = profile;
    study->graph = graph;
    study->run = (dnn_run_options){
        .backend = options->backend, .threads = options->threads, .device = options->device};
    dnn_run_options run = study->run;
    run.on_progress = options->on_progress;
    run.context = options->context;
    run.plan = &(dnn_plan_options){DNN_SCHEDULE_WHOLE_LAYERS};
    if (!dnn_engine_start(&study->engine, graph, (dnn_lower_options){.observe = true}, &run, error))
        return false;
    study->formats = dnn_stored_formats(graph, &study->heap, error);
    study->samples = dnn_heap_alloc(&study->heap, graph->input_count, sizeof(void *), error);
    if (!study->formats || !study->samples)
        return false;
    for (int i = 0; i < graph->input_count; i++) {
        const dnn_value *input = graph->inputs[i];
        study->samples[i] = dnn_heap_alloc(&study->heap, (size_t)dnn_shape_count(&input->shape),
                                           dnn_type_size(input->type), error);
        if (!study->samples[i] ||
            !dnn_bind_array(&study->engine, i, input, study->samples[i], error))
            return false;
    }
    return add_subjects(study, error);
}

void dnn_study_release(dnn_study *study)
{
    dnn_engine_release(&study->timed);
    dnn_replay_release(&study->isolated);
    dnn_replay_release(&study->reference);
    dnn_history_destroy(study->reference_history);
    dnn_replay_release(&study->unrounded);
    dnn_engine_release(&study->engine);
    dnn_heap_release(&study->heap);
}

const float *dnn_study_keep(dnn_study *study, dnn_subject *subject, dnn_error *error)
{
    if (!subject->kept)
        subject->kept = dnn_heap_alloc(
            &study->heap, (size_t)dnn_shape_count(&subject->value->shape), sizeof(float), error);
    return subject->kept;
}

static bool study_sample(dnn_study *study, const dnn_input_binding *bindings, bool starts_file,
                         dnn_error *error)
{
    for (int i = 0; i < study->graph->input_count; i++) {
        const dnn_value *input = study->graph->inputs[i];
        if (!dnn_data_read(bindings[i].data, bindings[i].first,
                           (size_t)dnn_shape_count(&input->shape), input->type, study->samples[i],
                           error))
            return false;
    }
    bool is_timed = study->timed.backend && study->engine.passes == 0;
    study->profile->samples++;
    return (!is_timed || dnn_time_sample(study, error)) && dnn_engine_pass(&study->engine, error) &&
           dnn_replay_pass(&study->unrounded, error) &&
           (!study->reference_samples || dnn_compare_sample(study, starts_file, error));
}

bool dnn_study_inputs(dnn_study *study, dnn_inputs *inputs, dnn_error *error)
{
    dnn_input_binding *bindings =
        dnn_heap_alloc(&study->heap, study->graph->input_count, sizeof *bindings, error);
    if (!bindings)
        return false;
    dnn_feed feed;
    bool ok = dnn_feed_start(&feed, study->graph, inputs, error);
    while (ok && (ok = dnn_feed_next_batch(&feed, error)) && feed.sample_count > 0) {
        dnn_engine_expect_samples(&study->engine, feed.sample_count, inputs);
        for (int64_t sample = 0; ok && sample < feed.sample_count; sample++)
            ok = dnn_feed_bind(&feed, sample, bindings, error) &&
                 study_sample(study, bindings, feed.starts_file && sample == 0, error);
    }
    dnn_feed_release(&feed);
    return ok;
}
