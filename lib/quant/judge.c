#include "quant/judge.h"

#include <string.h>

#include "graph/copy.h"
#include "graph/operator.h"

typedef struct dnn_judged_tensor {
    dnn_sink sink;
    const char *name;
    size_t count;     /* per sample */
    float *reference; /* for all the samples */
    double signal, noise;
} judged_tensor;

static bool keep_reference(dnn_sink *sink, size_t first, size_t count, const void *elements,
                           dnn_error *error)
{
    (void)error;
    memcpy(((judged_tensor *)sink)->reference + first, elements, count * sizeof(float));
    return true;
}

static bool compare(dnn_sink *sink, size_t first, size_t count, const void *elements,
                    dnn_error *error)
{
    (void)error;
    judged_tensor *self = (judged_tensor *)sink;
    const float *values = elements;
    for (size_t i = 0; i < count; i++) {
        double expected = self->reference[first + i];
        if (isfinite(expected)) {
            self->signal += expected * expected;
            self->noise += (values[i] - expected) * (values[i] - expected);
        }
    }
    return true;
}

/* A softmax turns a small error in large logits into a large one, and hides all others. */
static const dnn_value *before_softmax(const dnn_value *output)
{
    const dnn_value *value = output;
    while (value->producer && value->producer->op->select)
        value = value->producer->inputs[0];
    const dnn_node *node = value->producer;
    return dnn_has_role(node, DNN_ROLE_SOFTMAX) ? node->inputs[0] : output;
}

static bool add_tensor(dnn_judge *self, const dnn_value *value, dnn_error *error)
{
    for (int i = 0; i < self->tensor_count; i++) {
        if (strcmp(self->tensors[i].name, value->name) == 0)
            return true;
    }
    judged_tensor *tensor = &self->tensors[self->tensor_count++];
    *tensor = (judged_tensor){.name = value->name, .count = (size_t)dnn_shape_count(&value->shape)};
    if (self->tensor_count == 1 || tensor->count < self->fewest_values)
        self->fewest_values = tensor->count;
    tensor->reference = dnn_heap_alloc(&self->heap, self->samples->count - self->first_sample,
                                       dnn_value_bytes(value), error);
    return tensor->reference != NULL;
}

/* Keeps every input, which cutting the graph would not. */
static bool set_outputs(const dnn_judge *self, dnn_graph *graph, dnn_error *error)
{
    for (int i = 0; i < graph->output_count; i++)
        graph->outputs[i]->is_output = false;
    graph->output_count = self->tensor_count;
    for (int i = 0; i < self->tensor_count; i++) {
        graph->outputs[i] = dnn_graph_find(graph, self->tensors[i].name, error);
        if (!graph->outputs[i])
            return false;
        graph->outputs[i]->is_output = true;
    }
    return dnn_graph_tidy(graph, error);
}

/* Without a design, runs the float model and keeps what it gives. */
static bool run(dnn_judge *self, const dnn_graph *original, const dnn_design *design,
                dnn_error *error)
{
    dnn_graph graph;
    dnn_engine engine = {0};
    dnn_run_options options = {.plan = &(dnn_plan_options){DNN_SCHEDULE_WHOLE_LAYERS},
                               .threads = self->threads};
    bool ok = dnn_graph_copy(original, &graph, error) &&
              (!design || dnn_apply_design(&graph, design, error)) &&
              set_outputs(self, &graph, error) &&
              dnn_engine_start(&engine, &graph, (dnn_lower_options){0}, &options, error);
    for (int sample = self->first_sample; ok && sample < self->samples->count; sample++) {
        for (int i = 0; i < self->tensor_count; i++) {
            judged_tensor *tensor = &self->tensors[i];
            tensor->sink.write = design ? compare : keep_reference;
            engine.outputs[i] = (dnn_output_binding){
                &tensor->sink, (size_t)(sample - self->first_sample) * tensor->count};
        }
        ok = dnn_samples_run(self->samples, sample, &engine, error);
    }
    dnn_engine_release(&engine);
    dnn_graph_release(&graph);
    return ok;
}

bool dnn_judge_start(dnn_judge *judge, const dnn_samples *samples, int threads, dnn_error *error)
{
    const dnn_graph *graph = samples->graph;
    *judge = (dnn_judge){
        .samples = samples,
        .threads = threads,
        .first_sample = samples->fitting_count < samples->count ? samples->fitting_count : 0,
    };
    judge->tensors =
        dnn_heap_alloc(&judge->heap, graph->output_count, sizeof(judged_tensor), error);
    bool ok = judge->tensors != NULL;
    for (int i = 0; ok && i < graph->output_count; i++) {
        const dnn_value *value = before_softmax(graph->outputs[i]);
        ok = value->type != DNN_FLOAT32 || value->constant || add_tensor(judge, value, error);
    }
    return ok && (judge->tensor_count == 0 || run(judge, graph, NULL, error));
}

void dnn_judge_release(dnn_judge *judge)
{
    dnn_heap_release(&judge->heap);
    *judge = (dnn_judge){0};
}

bool dnn_judge_noise(dnn_judge *judge, const dnn_graph *graph, const dnn_design *design,
                     double *noise, dnn_error *error)
{
    for (int i = 0; i < judge->tensor_count; i++)
        judge->tensors[i].signal = judge->tensors[i].noise = 0;
    if (!run(judge, graph, design, error))
        return false;
    *noise = 0;
    for (int i = 0; i < judge->tensor_count; i++) {
        const judged_tensor *tensor = &judge->tensors[i];
        double share = tensor->signal > 0 ? tensor->noise / tensor->signal : 0;
        *noise = fmax(*noise, isnan(share) ? INFINITY : share);
    }
    return true;
}
