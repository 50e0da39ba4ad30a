#include "quant/validator.h"

#include <string.h>

#include "graph/copy.h"

typedef struct dnn_validated_tensor {
    dnn_sink sink;
    const char *name;
    size_t count;           /* per sample */
    float *reference;       /* for all the samples */
    dnn_energies *energies; /* of its part */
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
    dnn_energies sums = *self->energies;
    for (size_t i = 0; i < count; i++) {
        double expected = self->reference[first + i];
        if (isfinite(expected)) {
            sums.signal += expected * expected;
            sums.noise += (values[i] - expected) * (values[i] - expected);
        }
    }
    *self->energies = sums;
    return true;
}

static bool add_part(dnn_validator *self, int index, dnn_error *error)
{
    const dnn_part *part = &self->parts.items[index];
    size_t values = 0;
    for (int i = 0; i < part->tensor_count; i++) {
        const dnn_value *value = part->tensors[i];
        validated_tensor *tensor = &self->tensors[self->tensor_count++];
        *tensor = (validated_tensor){.name = value->name,
                                     .count = (size_t)dnn_shape_count(&value->shape),
                                     .energies = &self->energies[index]};
        values += tensor->count;
        tensor->reference = dnn_heap_alloc(&self->heap, dnn_check_count(self->samples),
                                           dnn_value_bytes(value), error);
        if (!tensor->reference)
            return false;
    }
    if (index == 0 || values < self->fewest_values)
        self->fewest_values = values;
    return true;
}

static bool add_parts(dnn_validator *self, const dnn_graph *graph, dnn_error *error)
{
    dnn_heap *heap = &self->heap;
    if (!dnn_find_parts(graph, heap, &self->parts, error))
        return false;
    int count = 0;
    for (int i = 0; i < self->parts.count; i++)
        count += self->parts.items[i].tensor_count;
    self->tensors = dnn_heap_alloc(heap, count, sizeof *self->tensors, error);
    self->energies = dnn_heap_alloc(heap, self->parts.count, sizeof *self->energies, error);
    bool ok = self->tensors && self->energies;
    for (int i = 0; ok && i < self->parts.count; i++)
        ok = add_part(self, i, error);
    return ok;
}

/* Keeps every input, which cutting the graph would not. */
static bool set_outputs(const dnn_validator *self, dnn_graph *graph, dnn_error *error)
{
    for (int i = 0; i < graph->output_count; i++)
        graph->outputs[i]->is_output = false;
    graph->output_count = 0;
    graph->outputs = NULL;
    dnn_builder builder = {graph, error, false};
    for (int i = 0; i < self->tensor_count && !builder.failed; i++) {
        dnn_value *value = dnn_graph_find(graph, self->tensors[i].name, error);
        if (dnn_build_check(&builder, value != NULL))
            dnn_build_mark_output(&builder, value);
    }
    return !builder.failed && dnn_graph_tidy(graph, error);
}

/* Without a plan, runs the float model and keeps what it gives. */
static bool run(dnn_validator *self, const dnn_graph *original, const dnn_quant_plan *plan,
                dnn_error *error)
{
    dnn_graph graph;
    dnn_checks checks = {0};
    dnn_engine engine = {0};
    dnn_run_options options = {.plan = &(dnn_plan_options){DNN_SCHEDULE_WHOLE_LAYERS},
                               .threads = self->threads};
    bool ok = dnn_graph_copy(original, &graph, error) &&
              (!plan || dnn_apply_quant_plan(&graph, plan, error)) &&
              dnn_checks_start(&checks, self->samples, &graph, error) &&
              set_outputs(self, &graph, error) &&
              dnn_engine_start(&engine, &graph, (dnn_lower_options){0}, &options, error);
    for (int sample = 0; ok && sample < dnn_check_count(self->samples); sample++) {
        for (int i = 0; i < self->tensor_count; i++) {
            validated_tensor *tensor = &self->tensors[i];
            tensor->sink.write = plan ? compare : keep_reference;
            engine.outputs[i] = (dnn_output_binding){&tensor->sink, (size_t)sample * tensor->count};
        }
        ok = dnn_checks_run_next(&checks, &engine, error);
    }
    dnn_engine_release(&engine);
    dnn_graph_release(&graph);
    dnn_checks_release(&checks);
    return ok;
}

static bool has_signal(const dnn_validator *self)
{
    for (int i = 0; i < self->tensor_count; i++) {
        const validated_tensor *tensor = &self->tensors[i];
        for (size_t k = 0; k < tensor->count * dnn_check_count(self->samples); k++) {
            if (tensor->reference[k] != 0 && isfinite(tensor->reference[k]))
                return true;
        }
    }
    return false;
}

bool dnn_validator_start(dnn_validator *validator, const dnn_samples *samples, int threads,
                         dnn_error *error)
{
    const dnn_graph *graph = samples->graph;
    *validator = (dnn_validator){.samples = samples, .threads = threads};
    bool ok = add_parts(validator, graph, error) &&
              (validator->tensor_count == 0 || run(validator, graph, NULL, error));
    validator->has_signal = ok && has_signal(validator);
    return ok;
}

void dnn_validator_release(dnn_validator *validator)
{
    dnn_heap_release(&validator->heap);
    *validator = (dnn_validator){0};
}

bool dnn_validate(dnn_validator *validator, const dnn_graph *graph, const dnn_quant_plan *plan,
                  double *noise, dnn_error *error)
{
    memset(validator->energies, 0, validator->parts.count * sizeof *validator->energies);
    if (!run(validator, graph, plan, error))
        return false;
    *noise = 0;
    for (int i = 0; i < validator->parts.count; i++)
        *noise = fmax(*noise, dnn_part_noise(validator, i));
    return true;
}

double dnn_part_noise(const dnn_validator *validator, int part)
{
    dnn_energies energies = validator->energies[part];
    if (energies.signal == 0)
        return NAN;
    return isnan(energies.noise) ? INFINITY : energies.noise / energies.signal;
}
