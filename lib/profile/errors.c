#include <string.h>

#include "graph/gains.h"
#include "profile/study.h"

typedef struct comparer {
    dnn_sink sink; /* gets the float model's tensor */
    const float *ours;
    dnn_energies *energies;
} comparer;

static bool compare(dnn_sink *sink, size_t first, size_t count, const void *elements,
                    dnn_error *error)
{
    (void)error;
    const comparer *self = (const comparer *)sink;
    const float *theirs = elements;
    dnn_energies sums = {0};
    for (size_t i = 0; i < count; i++) {
        double difference = (double)self->ours[first + i] - theirs[i];
        sums.signal += (double)theirs[i] * theirs[i];
        sums.noise += difference * difference;
    }
    self->energies->signal += sums.signal;
    self->energies->noise += sums.noise;
    return true;
}

static dnn_sink *new_comparer(dnn_study *study, const float *ours, dnn_energies *energies,
                              dnn_error *error)
{
    comparer self = {{.write = compare}, ours, energies};
    return dnn_heap_copy(&study->heap, &self, 1, sizeof self, error);
}

/* Quantizers give the float tensor's name to the result of rounding, or to what is rounded. */
static const dnn_value *counterpart(const dnn_study *study, const dnn_graph *reference,
                                    const dnn_value *value)
{
    for (const dnn_value *ours = value; ours; ours = study->formats[ours->index].unrounded) {
        const dnn_value *theirs = dnn_map_get(&reference->values, ours->name);
        if (theirs && (theirs->reader_count > 0 || theirs->is_output) && !theirs->constant &&
            theirs->type == DNN_FLOAT32 && dnn_shape_equal(&theirs->shape, &value->shape))
            return theirs;
    }
    return NULL;
}

/* This model's input for one of the float model's. Pairing state moves inputs, so they go by name,
 * unless some have no namesake. */
static int source_of(const dnn_graph *graph, const dnn_graph *reference, int index)
{
    int source = index;
    for (int i = 0; i < reference->input_count; i++) {
        int k = 0;
        while (k < graph->input_count &&
               strcmp(graph->inputs[k]->name, reference->inputs[i]->name) != 0)
            k++;
        if (k == graph->input_count)
            return index;
        source = i == index ? k : source;
    }
    return source;
}

static bool share_inputs(dnn_study *study, const dnn_graph *reference, dnn_error *error)
{
    const dnn_graph *graph = study->graph;
    if (reference->input_count != graph->input_count)
        return dnn_fail(error, "has %d inputs, and the other model %d", reference->input_count,
                        graph->input_count);
    study->reference_samples =
        dnn_heap_alloc(&study->heap, graph->input_count, sizeof(void *), error);
    study->sources = dnn_heap_alloc(&study->heap, graph->input_count, sizeof(int), error);
    if (!study->reference_samples || !study->sources)
        return false;
    for (int i = 0; i < graph->input_count; i++) {
        int source = study->sources[i] = source_of(graph, reference, i);
        const dnn_value *ours = graph->inputs[source];
        const dnn_value *theirs = reference->inputs[i];
        bool takes_reals =
            theirs->type == DNN_FLOAT32 && study->engine.program.inputs[source]->meaning.scale != 0;
        if (!dnn_shape_equal(&ours->shape, &theirs->shape) ||
            (ours->type != theirs->type && !takes_reals))
            return dnn_fail(error, "takes %s %s, and the other model %s %s",
                            dnn_type_name(theirs->type), dnn_shape_format(&theirs->shape).text,
                            dnn_type_name(ours->type), dnn_shape_format(&ours->shape).text);
        size_t count = (size_t)dnn_shape_count(&ours->shape);
        study->reference_samples[i] =
            ours->type == theirs->type ? study->samples[source]
                                       : dnn_heap_alloc(&study->heap, count, sizeof(float), error);
        if (!study->reference_samples[i])
            return false;
    }
    return true;
}

/* This model's values of each sample, in the float model's units. */
static const float *keep_comparable(dnn_study *study, dnn_subject *subject, dnn_gains gains,
                                    dnn_error *error)
{
    const float *kept = dnn_study_keep(study, subject, error);
    if (!kept || (!gains.factors && subject->offset == 0))
        return kept;
    subject->gains = gains;
    subject->comparable = dnn_heap_alloc(
        &study->heap, (size_t)dnn_shape_count(&subject->value->shape), sizeof(float), error);
    return subject->comparable;
}

static void make_comparable(const dnn_subject *subject)
{
    const dnn_shape *shape = &subject->value->shape;
    dnn_gains gains = subject->gains;
    int64_t run = dnn_shape_product(shape, gains.factors ? gains.axis + 1 : 0, shape->rank);
    for (int64_t plane = 0; plane < dnn_shape_count(shape) / run; plane++) {
        double gain = gains.factors ? gains.factors[plane % shape->dims[gains.axis]] : 1;
        for (int64_t i = plane * run; i < (plane + 1) * run; i++)
            subject->comparable[i] = (float)((subject->kept[i] + subject->offset) / gain);
    }
}

/* The inputs of the float model as it runs by itself. On this model's state, it would share the
 * errors that add up there. NULL after a failure. */
static void *const *own_samples(dnn_study *study, const dnn_graph *reference, dnn_error *error)
{
    if (reference->state_count < study->graph->state_count)
        dnn_note(error, "the float model has no state of its own, so cumulative_sqnr leaves out "
                        "the errors of earlier samples: give `state`");
    if (reference->state_count == 0 || study->graph->state_count == 0)
        return study->reference_samples;
    int count = reference->input_count;
    void **samples = dnn_heap_alloc(&study->heap, count, sizeof *samples, error);
    study->reference_data = dnn_heap_alloc(&study->heap, count, sizeof(dnn_memory_data), error);
    study->reference_bindings =
        dnn_heap_alloc(&study->heap, count, sizeof(dnn_input_binding), error);
    study->reference_history = dnn_history_create(reference, error);
    if (!samples || !study->reference_data || !study->reference_bindings ||
        !study->reference_history)
        return NULL;
    for (int i = 0; i < count; i++) {
        const dnn_value *input = reference->inputs[i];
        study->reference_data[i] = dnn_data_borrow(
            input->type, (size_t)dnn_shape_count(&input->shape), study->reference_samples[i]);
        samples[i] = dnn_history_copy(study->reference_history, i);
    }
    return samples;
}

static bool advance_reference(dnn_study *study, bool resets, dnn_error *error)
{
    if (!study->reference_history)
        return true;
    for (int i = 0; i < study->graph->input_count; i++)
        study->reference_bindings[i] = (dnn_input_binding){&study->reference_data[i].data, 0};
    return dnn_history_bind(study->reference_history, resets, study->reference_bindings, error);
}

bool dnn_study_errors(dnn_study *study, const dnn_graph *reference, dnn_error *error)
{
    dnn_heap *heap = &study->heap;
    dnn_replay_role *whole = dnn_heap_alloc(heap, reference->value_count, sizeof *whole, error);
    dnn_replay_role *alone = dnn_heap_alloc(heap, reference->value_count, sizeof *alone, error);
    const dnn_gains *gains = dnn_metadata_gains(study->graph, heap, error);
    if (!whole || !alone || !gains || !share_inputs(study, reference, error))
        return false;
    int matches = 0;
    for (int i = 0; i < study->subject_count; i++) {
        dnn_subject *subject = &study->subjects[i];
        const dnn_value *theirs = counterpart(study, reference, subject->value);
        if (!theirs || whole[theirs->index].watcher)
            continue;
        const float *ours = keep_comparable(study, subject, gains[subject->value->index], error);
        dnn_sink *total = new_comparer(study, ours, &subject->entry->total_error, error);
        dnn_sink *own = new_comparer(study, ours, &subject->entry->own_error, error);
        if (!ours || !total || !own)
            return false;
        whole[theirs->index].watcher = total;
        alone[theirs->index] = (dnn_replay_role){ours, own};
        matches += !theirs->is_input;
    }
    if (matches == 0)
        return dnn_fail(error, "shares no layer's name and shape with the other model: compare a "
                               "quantized model with the float one that it came from");
    study->profile->has_errors = true;
    void *const *own = own_samples(study, reference, error);
    int threads = study->run.threads;
    return own && dnn_replay_start(&study->reference, reference, whole, own, threads, error) &&
           dnn_replay_start(&study->isolated, reference, alone, study->reference_samples, threads,
                            error);
}

bool dnn_compare_sample(dnn_study *study, bool starts_file, dnn_error *error)
{
    for (int i = 0; i < study->graph->input_count; i++) {
        const dnn_port *port = study->engine.program.inputs[study->sources[i]];
        const void *levels = study->samples[study->sources[i]];
        float *reals = study->reference_samples[i];
        for (int64_t j = 0; reals != levels && j < dnn_shape_count(&port->shape); j++)
            reals[j] =
                dnn_dequantize_value(dnn_level_at(port->type, levels, (size_t)j), port->meaning);
    }
    for (int i = 0; i < study->subject_count; i++) {
        if (study->subjects[i].comparable)
            make_comparable(&study->subjects[i]);
    }
    return advance_reference(study, starts_file, error) &&
           dnn_replay_pass(&study->reference, error) && dnn_replay_pass(&study->isolated, error);
}
