#include "backends/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cpu/kernels.h"
#include "backends/cpu/step.h"

typedef struct cpu {
    dnn_backend backend;
    const dnn_program *program;
    const dnn_plan *plan;
    dnn_heap heap;
    dnn_crew crew;
    dnn_cpu_op *ops;
    uint8_t *arena;
    void *weights;
    bool streams_weights;
} cpu;

static bool run_port(const cpu *self, const dnn_step *step, const dnn_input_binding *inputs,
                     const dnn_output_binding *outputs, dnn_error *error)
{
    const dnn_op *op = self->ops[step->op].op;
    dnn_call call = self->ops[step->op].call;
    call.rows = step->rows;
    call.scratch = self->crew.scratch;
    int port = op->port.index;
    if (op->family == &dnn_load_family)
        return dnn_load_rows(op, &call, inputs[port].data, inputs[port].first, error);
    return !outputs[port].sink ||
           dnn_store_rows(op, &call, outputs[port].sink, outputs[port].first, error);
}

static bool run(dnn_backend *backend, const dnn_input_binding *inputs,
                const dnn_output_binding *outputs, dnn_error *error)
{
    const cpu *self = (const cpu *)backend;
    bool ok = true;
    for (int i = 0; ok && i < self->plan->step_count; i++) {
        const dnn_step *step = &self->plan->steps[i];
        const dnn_cpu_op *prepared = &self->ops[step->op];
        double start = backend->op_ms ? dnn_clock_ms() : 0;
        if (!prepared->kernel)
            ok = run_port(self, step, inputs, outputs, error);
        else if (self->streams_weights)
            ok = dnn_stream_step(&self->crew, prepared, i, step->rows, error);
        else
            dnn_share_step(&self->crew, prepared, step->rows);
        if (backend->op_ms)
            backend->op_ms[step->op] += dnn_clock_ms() - start;
    }
    return ok;
}

static bool make_view(cpu *self, const dnn_tensor *tensor, dnn_view *view, dnn_error *error)
{
    if (!tensor)
        return true;
    size_t size = dnn_type_size(tensor->type);
    *view = (dnn_view){self->arena, self->plan->offsets + tensor->first_slot,
                       tensor->pixel_stride * size};
    const dnn_tensor *root = tensor->root;
    if (root->constant) {
        size_t *offsets = dnn_heap_alloc(&self->heap, tensor->rows, sizeof *offsets, error);
        view->base = dnn_data_load(root->constant, root->type, &self->heap, error);
        view->row_offsets = offsets;
        if (!offsets || !view->base)
            return false;
        for (int row = 0; row < tensor->rows; row++)
            offsets[row] = (size_t)(tensor->root_row + row) * dnn_row_bytes(root);
    }
    view->base += tensor->row_offset * size;
    return true;
}

/* Tuned float kernels differ in their last bits. A quantized model must give the same results on
 * every CPU, so what little it computes in floats goes to the reference kernels. */
static bool stays_on_reference(const dnn_op *op)
{
    return op->output && dnn_op_is_float(op) && op->family != &dnn_conv_family && op->inputs[0] &&
           op->inputs[0]->type == DNN_FLOAT32;
}

static bool prepare(cpu *self, const dnn_isa *isa, dnn_error *error)
{
    bool must_be_exact = dnn_program_is_quantized(self->program);
    for (int i = 0; i < self->program->op_count; i++) {
        dnn_cpu_op *prepared = &self->ops[i];
        const dnn_op *op = self->program->ops[i];
        prepared->op = op;
        prepared->kernel =
            dnn_choose_kernel(must_be_exact && stays_on_reference(op) ? NULL : isa, op);
        prepared->row_multiple = dnn_band_multiple(self->program->target, op);
        if (prepared->kernel && prepared->kernel->pack)
            prepared->blocking = prepared->kernel->blocking(op);
        prepared->call.end_block = prepared->blocking.count;
        if (!make_view(self, op->inputs[0], &prepared->call.inputs[0], error) ||
            !make_view(self, op->inputs[1], &prepared->call.inputs[1], error) ||
            !make_view(self, op->output, &prepared->call.output, error))
            return dnn_fail_at(error, "layer '%s'", op->name);
    }
    int count = self->program->op_count;
    self->weights = self->streams_weights ? dnn_place_streamed_weights(&self->crew, self->ops,
                                                                       count, self->plan, error)
                                          : dnn_hold_weights(&self->crew, self->ops, count, error);
    return self->weights != NULL;
}

static void destroy(dnn_backend *backend)
{
    cpu *self = (cpu *)backend;
    dnn_workers_destroy(self->crew.team);
    free(self->crew.scratch);
    free(self->weights);
    free(self->arena);
    dnn_heap_release(&self->heap);
    free(self);
}

/* A program for another target reports that target's scratch, which may be less. */
static size_t scratch_bytes(const dnn_program *program)
{
    size_t bytes = dnn_program_scratch_bytes(program);
    for (int i = 0; i < program->op_count; i++)
        bytes = dnn_max_size(bytes, dnn_op_scratch_bytes(program->ops[i]));
    return bytes;
}

static int count_threads(const dnn_run_options *options)
{
    return options->threads > 0 ? dnn_min(options->threads, DNN_MAX_THREADS) : dnn_allowed_cpus();
}

static bool choose_isa(const dnn_run_options *options, const dnn_isa **isa, dnn_error *error)
{
    bool is_reference = options->backend == DNN_BACKEND_REFERENCE;
    *isa = is_reference ? NULL : dnn_choose_isa(error);
    return is_reference || *isa;
}

uint64_t dnn_cpu_resident_bytes(const dnn_program *program, const dnn_plan *plan,
                                const dnn_run_options *options)
{
    const dnn_isa *isa;
    choose_isa(options, &isa, &(dnn_error){0}); /* creating the backend reports a failure */
    uint64_t bytes = plan->arena_bytes;
    size_t staging_bytes = 0;
    for (int i = 0; i < program->op_count; i++) {
        const dnn_op *op = program->ops[i];
        const dnn_kernel *kernel = dnn_choose_kernel(isa, op);
        dnn_blocking blocking = kernel && kernel->pack ? kernel->blocking(op) : (dnn_blocking){0};
        bytes += blocking.count * blocking.bytes;
        staging_bytes = dnn_max_size(staging_bytes, blocking.staging_bytes);
    }
    return bytes + count_threads(options) * (staging_bytes + scratch_bytes(program));
}

dnn_backend *dnn_cpu_create(const dnn_program *program, const dnn_plan *plan,
                            const dnn_run_options *options, bool streams_weights, dnn_error *error)
{
    const dnn_isa *isa;
    cpu *self = choose_isa(options, &isa, error) ? dnn_alloc(1, sizeof *self, error) : NULL;
    if (!self)
        return NULL;
    dnn_run_stats facts = {
        .arena_bytes = plan->arena_bytes,
        .scratch_bytes = scratch_bytes(program),
        .weight_mode = streams_weights ? "stream" : "resident",
        .backend = isa ? "cpu" : "reference",
        .isa = isa ? isa->name : "scalar",
        .threads = count_threads(options),
    };
    *self = (cpu){{run, destroy, facts}, program, plan, .streams_weights = streams_weights};
    dnn_crew *crew = &self->crew;
    crew->threads = facts.threads;
    crew->scratch_stride = dnn_round_up(facts.scratch_bytes, DNN_CACHE_LINE);
    crew->scratch =
        dnn_alloc_aligned(crew->scratch_stride * (facts.threads - 1) + facts.scratch_bytes, error);
    self->arena = dnn_alloc_aligned(facts.arena_bytes, error);
    self->ops = dnn_heap_alloc(&self->heap, program->op_count, sizeof *self->ops, error);
    crew->team = dnn_workers_create(facts.threads, error);
    if (!crew->scratch || !self->arena || !self->ops || !crew->team || !prepare(self, isa, error)) {
        destroy(&self->backend);
        return NULL;
    }
    if (getenv("DNN_POISON")) /* all bits set is NaN */
        memset(self->arena, 0xff, facts.arena_bytes);
    return &self->backend;
}
