#include "quant/validator.h"

#include <string.h>

#include "graph/copy.h"
#include "graph/operator.h"

typedef struct dnn_validated_tensor {
    dnn_sink sink;
    const char *name;
    size_t count;     /* per sample */
    float *reference; /* for all the samples */
    double signal, noise;
} validated_tensor;

static bool keep_reference(dnn_sink *sink, size_t first, size_t count, const void *elements,
                           dnn_error *error)
{
    (void)error;
    memcpy(((validated_tensor *)sink)->reference + first, elements, count * sizeof(float));
    return true;
}

static bool compare(dnn_sink *sink, size_t first, size_t count, const void *elements,
                    dnn_error *error)
{
    (void)error;
    validated_tensor *self = (validated_tensor *)sink;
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

/* A model with float16 outputs computes them in float32. */
static const dnn_value *before_narrowing(const dnn_value *output)
{
    const dnn_value *value = output;
    while (value->type != DNN_FLOAT32 && dnn_type_is_float(value->type) && value->producer &&
           (value->producer->op->select || dnn_has_role(value->producer, DNN_ROLE_CAST)))
        value = value->producer->inputs[0];
    return value;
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

static bool add_tensor(dnn_validator *self, const dnn_value *value, dnn_error *error)
{
    for (int i = 0; i < self->tensor_count; i++) {
        if (strcmp(self->tensors[i].name, value->name) == 0)
            return true;
    }
    validated_tensor *tensor = &self->tensors[self->tensor_count++];
    *tensor =
        (validated_tensor){.name = value->name, .count = (size_t)dnn_shape_count(&value->shape)};
    if (self->tensor_count == 1 || tensor->count < self->fewest_values)
        self->fewest_values = tensor->count;
    tensor->reference = dnn_heap_alloc(&self->heap, self->samples->count - self->first_sample,
                                       dnn_value_bytes(value), error);
    return tensor->reference != NULL;
}

/* Keeps every input, which cutting the graph would not. */
static bool set_outputs(const dnn_validator *self, dnn_graph *graph, dnn_error *error)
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

/* Without a plan, runs the float model and keeps what it gives. */
static bool run(dnn_validator *self, const dnn_graph *original, const dnn_quant_plan *plan,
                dnn_error *error)
{
    dnn_graph graph;
    dnn_engine engine = {0};
    dnn_run_options options = {.plan = &(dnn_plan_options){DNN_SCHEDULE_WHOLE_LAYERS},
                               .threads = self->threads};
    bool ok = dnn_graph_copy(original, &graph, error) &&
              (!plan || dnn_apply_quant_plan(&graph, plan, error)) &&
              set_outputs(self, &graph, error) &&
              dnn_engine_start(&engine, &graph, (dnn_lower_options){0}, &options, error);
    for (int sample = self->first_sample; ok && sample < self->samples->count; sample++) {
        for (int i = 0; i < self->tensor_count; i++) {
            validated_tensor *tensor = &self->tensors[i];
            tensor->sink.write = plan ? compare : keep_reference;
            engine.outputs[i] = (dnn_output_binding){
                &tensor->sink, (size_t)(sample - self->first_sample) * tensor->count};
        }
        ok = dnn_samples_run(self->samples, sample, &engine, error);
    }
    dnn_engine_release(&engine);
    dnn_graph_release(&graph);
    return ok;
}

bool dnn_validator_start(dnn_validator *validator, const dnn_samples *samples, int threads,
                         dnn_error *error)
{
    const dnn_graph *graph = samples->graph;
    *validator = (dnn_validator){
        .samples = samples,
        .threads = threads,
        .first_sample = samples->fitting_count < samples->count ? samples->fitting_count : 0,
    };
    validator->tensors =
        dnn_heap_alloc(&validator->heap, graph->output_count, sizeof(validated_tensor), error);
    bool ok = validator->tensors != NULL;
    for (int i = 0; ok && i < graph->output_count; i++) {
        const dnn_value *value = before_softmax(before_narrowing(graph->outputs[i]));
        ok = value->type != DNN_FLOAT32 || value->constant || add_tensor(validator, value, error);
    }
    return ok && (validator->tensor_count == 0 || run(validator, graph, NULL, error));
}

void dnn_validator_release(dnn_validator *validator)
{
    dnn_heap_release(&validator->heap);
    *validator = (dnn_validator){0};
}

bool dnn_validate(dnn_validator *validator, const dnn_graph *graph, const dnn_quant_plan *plan,
                  double *noise, dnn_error *error)
{
    for (int i = 0; i < validator->tensor_count; i++)
        validator->tensors[i].signal = validator->tensors[i].noise = 0;
    if (!run(validator, graph, plan, error))
        return false;
    *noise = 0;
    for (int i = 0; i < validator->tensor_count; i++) {
        const validated_tensor *tensor = &validator->tensors[i];
        double share = tensor->signal > 0 ? tensor->noise / tensor->signal : 0;
        *noise = fmax(*noise, isnan(share) ? INFINITY : share);
    }
    return true;
}
