#include "export/trial.h"

#include "backends/cpu/cpu.h"
#include "program/kernel.h"
#include "run/feed.h"

/* State shows in the results of a later run only. */
enum { RUNS_WITH_STATE = 3 };

typedef struct trial_run {
    const double *state_starts;
    dnn_program *program;
    dnn_input_binding *inputs;
    dnn_output_binding *outputs;
    const void **input_bytes, **output_bytes;
    dnn_error *error;
} trial_run;

/* Over all that the input's levels can hold. Other numbers may be indices, so they stay small. */
static const dnn_data *new_noise(const trial_run *self, const dnn_op *op, size_t count)
{
    uint64_t seed = (uint64_t)dnn_port_of(op)->index;
    if (!dnn_op_is_quantized(op))
        return dnn_data_random(&self->program->heap, seed, count, 0,
                               dnn_type_is_float(op->outputs[0]->type) ? 1 : 2, self->error);
    dnn_quant_params format =
        dnn_port_of(op)->format.scale > 0 ? dnn_port_of(op)->format : (dnn_quant_params){1, 0};
    int64_t least = dnn_type_min(op->outputs[0]->type);
    int64_t most = dnn_type_max(op->outputs[0]->type);
    return dnn_data_random(&self->program->heap, seed, count,
                           dnn_dequantize_value((int32_t)least, format),
                           dnn_dequantize_value((int32_t)most, format), self->error);
}

/* The sample is needed twice, and may come through a pipe. */
static bool hold_sample(const trial_run *self, const dnn_op *op)
{
    dnn_heap *heap = &self->program->heap;
    dnn_input_binding *binding = &self->inputs[dnn_port_of(op)->index];
    size_t count = (size_t)dnn_shape_count(&dnn_port_of(op)->shape);
    const dnn_data *source = binding->data ? binding->data : new_noise(self, op, count);
    void *sample = dnn_heap_alloc(heap, count, dnn_type_size(dnn_port_of(op)->type), self->error);
    if (!source || !sample ||
        !dnn_data_read(source, binding->first, count, dnn_port_of(op)->type, sample, self->error))
        return false;
    *binding = (dnn_input_binding){
        dnn_data_in_memory(heap, dnn_port_of(op)->type, count, sample, self->error), 0};
    return binding->data != NULL;
}

/* Does the input's load, into a place where its integers stay. */
static bool take_input(const trial_run *self, const dnn_op *op)
{
    dnn_heap *heap = &self->program->heap;
    const dnn_tensor *tensor = op->outputs[0];
    size_t *offsets = dnn_heap_alloc(heap, tensor->rows, sizeof *offsets, self->error);
    dnn_view levels = {dnn_heap_alloc(heap, dnn_port_bytes(op), 1, self->error), offsets,
                       dnn_row_bytes(tensor) / (size_t)tensor->width};
    dnn_call call = {
        .outputs = &levels,
        .rows = {0, tensor->rows},
        .scratch = dnn_heap_alloc(heap, dnn_port_scratch_bytes(op), 1, self->error),
    };
    if (!offsets || !levels.base || !call.scratch || !hold_sample(self, op))
        return false;
    for (int row = 0; row < tensor->rows; row++)
        offsets[row] = (size_t)row * dnn_row_bytes(tensor);
    self->input_bytes[dnn_port_of(op)->index] = levels.base;
    return dnn_load_rows(op, &call, self->inputs[dnn_port_of(op)->index].data, 0, self->error);
}

static bool bind_sink(const trial_run *self, const dnn_port *port, void *elements)
{
    dnn_memory_sink *sink = dnn_heap_alloc(&self->program->heap, 1, sizeof *sink, self->error);
    if (!sink)
        return false;
    *sink = dnn_sink_to_memory(port->type, elements);
    self->outputs[port->index] = (dnn_output_binding){&sink->sink, 0};
    return true;
}

/* Takes the tensor's own elements, as the firmware would find them. */
static bool await_output(const trial_run *self, const dnn_op *op)
{
    dnn_port *port = dnn_port_of(op);
    port->type = op->inputs[0]->type;
    port->format = (dnn_quant_params){0, 0};
    void *bytes = dnn_heap_alloc(&self->program->heap, dnn_port_bytes(op), 1, self->error);
    self->output_bytes[port->index] = bytes;
    return bytes && bind_sink(self, port, bytes);
}

static bool bind_state(const trial_run *self, int index)
{
    dnn_heap *heap = &self->program->heap;
    const dnn_port *before = dnn_port_of(dnn_state_port(self->program, &dnn_load_family, index));
    const dnn_port *after = dnn_port_of(dnn_state_port(self->program, &dnn_store_family, index));
    size_t count = (size_t)dnn_shape_count(&before->shape);
    void *elements = dnn_heap_alloc(heap, count, dnn_type_size(before->type), self->error);
    if (!elements)
        return false;
    for (size_t i = 0; i < count; i++)
        dnn_element_set_real(before->type, elements, i, self->state_starts[index]);
    self->inputs[before->index].data =
        dnn_data_in_memory(heap, before->type, count, elements, self->error);
    return self->inputs[before->index].data && bind_sink(self, after, elements);
}

static bool bind_ports(const trial_run *self)
{
    for (int i = 0; i < self->program->op_count; i++) {
        const dnn_op *op = dnn_public_port_at(self->program, i);
        if (op && !(op->family == &dnn_load_family ? take_input(self, op) : await_output(self, op)))
            return false;
    }
    for (int i = 0; i < self->program->state_count; i++) {
        if (!bind_state(self, i))
            return false;
    }
    return true;
}

static bool bind_first_sample(const trial_run *self, const dnn_graph *graph, dnn_inputs *inputs)
{
    dnn_feed feed;
    bool ok = dnn_feed_start(&feed, graph, inputs, self->error) &&
              dnn_feed_next_batch(&feed, self->error) &&
              (feed.sample_count > 0 || dnn_fail(self->error, "the self-test got no sample")) &&
              dnn_feed_bind(&feed, 0, self->inputs, self->error) && bind_ports(self);
    dnn_feed_release(&feed);
    return ok;
}

bool dnn_run_trial(const dnn_graph *graph, dnn_program *program, const dnn_plan *plan,
                   dnn_inputs *inputs, const double *state_starts, dnn_trial *trial,
                   dnn_error *error)
{
    dnn_heap *heap = &program->heap;
    trial_run self = {
        state_starts,
        program,
        dnn_heap_alloc(heap, program->input_count, sizeof *self.inputs, error),
        dnn_heap_alloc(heap, program->output_count, sizeof *self.outputs, error),
        dnn_heap_alloc(heap, program->input_count, sizeof *self.input_bytes, error),
        dnn_heap_alloc(heap, program->output_count, sizeof *self.output_bytes, error),
        error,
    };
    if (!self.inputs || !self.outputs || !self.input_bytes || !self.output_bytes ||
        !(inputs ? bind_first_sample(&self, graph, inputs) : bind_ports(&self)))
        return false;
    dnn_run_options options = {.backend = DNN_BACKEND_REFERENCE, .threads = 1};
    dnn_backend *backend = dnn_cpu_create(program, plan, &options, DNN_ALL_RESIDENT, error);
    if (!backend)
        return false;
    *trial = (dnn_trial){self.input_bytes, self.output_bytes,
                         program->state_count > 0 ? RUNS_WITH_STATE : 1};
    bool ok = true;
    for (int run = 0; ok && run < trial->runs; run++)
        ok = backend->run(backend, self.inputs, self.outputs, error);
    backend->destroy(backend);
    return ok;
}
