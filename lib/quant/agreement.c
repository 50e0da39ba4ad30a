#include "quant/agreement.h"

#include "decode/interpret.h"
#include "decode/reading.h"
#include "graph/copy.h"
#include "graph/varying.h"

/* The intersection over union from which two boxes of a class are one object, as in mAP50. */
static const double SAME_OBJECT = 0.5;

/* A model, and its answer for one sample. */
typedef struct witness {
    dnn_heap heap;
    dnn_engine engine;
    dnn_checks checks;
    dnn_interpreter interpreter;
    dnn_memory_sink *sinks;
} witness;

typedef struct comparison {
    const dnn_validator *validator;
    const dnn_graph *graph;
    dnn_graph quantized;
    witness original, rounded;
    dnn_error *error;
    dnn_error decoding; /* a model that cannot be decoded is just not compared */
} comparison;

static bool start_engine(const comparison *self, witness *one, const dnn_graph *graph)
{
    dnn_run_options options = {.plan = &(dnn_plan_options){DNN_SCHEDULE_WHOLE_LAYERS},
                               .threads = self->validator->threads};
    one->sinks = dnn_heap_alloc(&one->heap, graph->output_count, sizeof *one->sinks, self->error);
    if (!one->sinks ||
        !dnn_checks_start(&one->checks, self->validator->samples, graph, self->error) ||
        !dnn_engine_start(&one->engine, graph, (dnn_lower_options){0}, &options, self->error))
        return false;
    for (int i = 0; i < graph->output_count; i++) {
        const dnn_value *output = graph->outputs[i];
        void *elements = dnn_heap_alloc(&one->heap, dnn_value_bytes(output), 1, self->error);
        if (!elements)
            return false;
        one->sinks[i] = dnn_sink_to_memory(output->type, elements);
        one->engine.outputs[i] = (dnn_output_binding){&one->sinks[i].sink, 0};
    }
    return true;
}

static void release_witness(witness *one)
{
    dnn_interpreter_release(&one->interpreter);
    dnn_checks_release(&one->checks);
    dnn_engine_release(&one->engine);
    dnn_heap_release(&one->heap);
}

static bool read_result(comparison *self, witness *one, int index, dnn_heap *heap)
{
    const dnn_value *output = self->graph->outputs[index];
    dnn_item array = {.name = output->name, .shape = output->shape};
    if (dnn_varying_axis(output) >= 0)
        array.shape.dims[dnn_varying_axis(output)] = one->sinks[index].sink.length;
    dnn_memory_data data = dnn_data_borrow(output->type, (size_t)dnn_shape_count(&array.shape),
                                           one->sinks[index].elements);
    array.data = &data.data;
    dnn_reading reading;
    if (!dnn_reading_start(&reading, self->graph, output, &array, &self->decoding) ||
        reading.sample_count != 1)
        return false;
    dnn_result *result = &one->interpreter.question.results[index];
    result->shape = reading.shape;
    result->holds_indices = reading.holds_indices;
    result->values = dnn_read_sample(&reading, &array, 0, heap, &self->decoding);
    return result->values != NULL;
}

static bool decode(comparison *self, witness *one)
{
    dnn_heap values = {0};
    bool ok = true;
    for (int i = 0; ok && i < dnn_result_count(self->graph); i++)
        ok = read_result(self, one, i, &values);
    ok = ok && dnn_interpret(&one->interpreter, 0, 0);
    dnn_heap_release(&values);
    return ok;
}

/* Takes the box that matches best out of the answer. Returns whether there is one. */
static bool take_match(const dnn_finding *wanted, dnn_answer *answer)
{
    dnn_findings *boxes = &answer->findings;
    dnn_finding *best = NULL;
    double most = SAME_OBJECT;
    for (size_t i = 0; i < boxes->count; i++) {
        dnn_finding *box = &boxes->items[i];
        double overlap =
            answer->is_oriented ? dnn_oriented_overlap(wanted, box) : dnn_overlap(wanted, box);
        if (box->index == wanted->index && overlap >= most) {
            best = box;
            most = overlap;
        }
    }
    if (best)
        *best = boxes->items[--boxes->count];
    return best != NULL;
}

static void tally(const dnn_answer *original, dnn_answer *rounded, dnn_agreement *agreement)
{
    const dnn_findings *wanted = &original->findings;
    if (original->kind == DNN_ANSWER_BOXES) {
        agreement->kind = DNN_AGREEMENT_BOXES;
        agreement->answers += (int)wanted->count;
        for (size_t i = 0; i < wanted->count; i++)
            agreement->kept += take_match(&wanted->items[i], rounded);
        agreement->added += (int)rounded->findings.count;
    } else if (original->class_count > 1 && wanted->count > 0 && rounded->findings.count > 0) {
        agreement->kind = DNN_AGREEMENT_TOP_CLASS;
        agreement->answers++;
        agreement->kept += wanted->items[0].index == rounded->findings.items[0].index;
    }
}

/* A denoiser or an autoencoder gives a list too, but with a value for each one of its input. */
static bool is_classifier(const dnn_interpreter *interpreter)
{
    const dnn_graph *graph = interpreter->graph;
    const dnn_value *output = graph->outputs[0];
    if (interpreter->labels.count > 0 || dnn_trailing_softmax_of(output))
        return true;
    return dnn_given_count(graph) == 0 ||
           dnn_shape_count(&output->shape) != dnn_shape_count(&graph->inputs[0]->shape);
}

static bool is_comparable(comparison *self, const dnn_decode_options *options)
{
    dnn_interpreter *interpreter = &self->original.interpreter;
    if (!dnn_interpreter_start(interpreter, self->graph, options, &self->decoding) ||
        !dnn_interpreter_start(&self->rounded.interpreter, self->graph, options, &self->decoding))
        return false;
    interpreter->question.results[0].shape = self->graph->outputs[0]->shape;
    dnn_answer_kind kind = dnn_expected_answer(interpreter);
    return kind == DNN_ANSWER_BOXES || (kind == DNN_ANSWER_CLASSES && is_classifier(interpreter));
}

static bool compare(comparison *self, const dnn_quant_plan *plan, dnn_agreement *agreement)
{
    if (!dnn_graph_copy(self->graph, &self->quantized, self->error) ||
        !dnn_apply_quant_plan(&self->quantized, plan, self->error) ||
        !start_engine(self, &self->original, self->graph) ||
        !start_engine(self, &self->rounded, &self->quantized))
        return false;
    dnn_agreement sum = {0};
    for (int sample = 0; sample < dnn_check_count(self->validator->samples); sample++) {
        if (!dnn_checks_run_next(&self->original.checks, &self->original.engine, self->error) ||
            !dnn_checks_run_next(&self->rounded.checks, &self->rounded.engine, self->error))
            return false;
        if (!decode(self, &self->original) || !decode(self, &self->rounded))
            return true;
        tally(&self->original.interpreter.answer, &self->rounded.interpreter.answer, &sum);
    }
    *agreement = sum;
    return true;
}

bool dnn_measure_agreement(const dnn_validator *validator, const dnn_graph *graph,
                           const dnn_quant_plan *plan, dnn_agreement *agreement, dnn_error *error)
{
    const dnn_decode_options options = {0};
    comparison self = {.validator = validator, .graph = graph, .error = error};
    *agreement = (dnn_agreement){0};
    bool ok = !is_comparable(&self, &options) || compare(&self, plan, agreement);
    release_witness(&self.rounded);
    release_witness(&self.original);
    dnn_graph_release(&self.quantized);
    if (ok && self.decoding.code == DNN_ERROR_OUT_OF_MEMORY)
        return dnn_fail_like(error, &self.decoding);
    return ok;
}
