#include "backends/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cpu/constants.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/scratch.h"
#include "backends/cpu/step.h"

typedef struct cpu {
    dnn_backend backend;
    const dnn_program *program;
    const dnn_plan *plan;
    dnn_heap heap;
    dnn_cpu_threads cpus;
    dnn_cpu_op *ops;
    dnn_cpu_constants constants;
    uint8_t *arena;
    void *resident, *streamed; /* weights */
    bool streams_weights;
    const dnn_level_loops *level_loops; /* for loads and stores; the reference has none */
} cpu;

static bool run_port(const cpu *self, const dnn_step *step, const dnn_input_binding *inputs,
                     const dnn_output_binding *outputs, dnn_error *error)
{
    const dnn_op *op = self->ops[step->op].op;
    dnn_port_step port = {.op = op, .call = self->ops[step->op].call};
    port.call.rows = step->rows;
    port.call.scratch = self->cpus.scratch;
    port.call.packed = self->level_loops;
    int index = dnn_port_of(op)->index;
    if (op->family == &dnn_load_family) {
        port.data = inputs[index].data;
        port.first = inputs[index].first;
    } else {
        port.sink = outputs[index].sink;
        port.first = outputs[index].first;
    }
    return (!port.data && !port.sink) || dnn_share_port(&self->cpus, &port, error);
}

static bool check_rows(const dnn_cpu_op *prepared, dnn_rows rows, dnn_error *error)
{
    dnn_call call = prepared->call;
    call.rows = rows;
    return dnn_op_check(prepared->op, &call, error);
}

static bool run_step(const cpu *self, const dnn_step *step, dnn_error *error)
{
    const dnn_cpu_op *prepared = &self->ops[step->op];
    dnn_rows rest = step->rows;
    if (!self->streams_weights) {
        if (!check_rows(prepared, rest, error))
            return false;
        dnn_share_step(&self->cpus, prepared, rest);
        return true;
    }
    for (dnn_rows rows = rest; rest.begin < rest.end; rest.begin = rows.end) {
        rows = rest;
        if ((prepared->streams_constants &&
             !dnn_stream_constants(&self->constants, prepared, &rows, error)) ||
            !check_rows(prepared, rows, error) ||
            !dnn_stream_step(&self->cpus, prepared, rows, error))
            return false;
    }
    return true;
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
        ok = prepared->kernel ? run_step(self, step, error)
                              : run_port(self, step, inputs, outputs, error);
        if (backend->op_ms)
            backend->op_ms[step->op] += dnn_clock_ms() - start;
    }
    return ok;
}

static dnn_view arena_view(const cpu *self, const dnn_tensor *tensor)
{
    if (!dnn_tensor_is_in_arena(tensor))
        return (dnn_view){0};
    size_t size = dnn_type_size(tensor->type);
    return (dnn_view){
        .base = self->arena + tensor->row_offset * size,
        .row_offsets = self->plan->offsets + tensor->first_slot,
        .pixel_bytes = tensor->pixel_stride * size,
    };
}

static bool is_small(const dnn_plan_options *plan)
{
    return plan->schedule == DNN_SCHEDULE_SMALLEST || plan->budget || plan->stream_rows;
}

/* Squares take more scratch, taller bands and larger weights, so they are not for a plan that is to
 * be small. The choice never depends on the steps, which therefore do not change the results. */
static void choose_winograd(dnn_op *op, const dnn_lower_options *options)
{
    const dnn_plan_options *plan = &options->plan;
    bool is_resident = plan->weight_mode == DNN_WEIGHTS_RESIDENT;
    if (plan->direct_convolution || !(is_resident || options->streams_for_room))
        return;
    int64_t pixels = (int64_t)op->outputs[0]->rows * op->outputs[0]->width;
    dnn_conv *conv = dnn_conv_of(op);
    if (is_resident && !is_small(plan) && pixels >= options->least_winograd_pixels)
        conv->winograd_size = dnn_winograd_size(op);
    conv->has_winograd_rows = !conv->winograd_size && dnn_suits_winograd_rows(op);
}

/* Thin layers have few weights and would be no faster, and an exact one feeds integers. */
static bool suits_bf16(const dnn_op *op)
{
    enum { LEAST_CHANNELS = 16 };
    return dnn_op_is_float(op) && !op->is_exact && dnn_conv_group_inputs(op) >= LEAST_CHANNELS &&
           dnn_conv_group_outputs(op) >= LEAST_CHANNELS;
}

static void choose_method(dnn_op *op, const dnn_lower_options *options)
{
    if (options->multiplies_in_bf16 && suits_bf16(op))
        dnn_conv_of(op)->is_bf16 = true;
    else
        choose_winograd(op, options);
}

static dnn_kernel_choice current_choice(const dnn_op *op)
{
    if (dnn_op_is_port(op))
        return (dnn_kernel_choice){
            .name = "port", .scratch_bytes = dnn_port_scratch_bytes(op), .band_multiple = 1};
    const dnn_kernel *kernel = dnn_cpu_kernel_for(op);
    return (dnn_kernel_choice){.name = kernel->name,
                               .scratch_bytes = dnn_kernel_scratch_bytes(kernel, op),
                               .band_multiple = dnn_cpu_band_multiple(op),
                               .strip_multiple = dnn_cpu_strip_multiple(op)};
}

dnn_kernel_choice dnn_cpu_choose_kernel(dnn_op *op, const dnn_lower_options *options)
{
    /* A strip keeps the method of its whole, and so its roundings. */
    if (op->family == &dnn_conv_family && !op->whole)
        choose_method(op, options);
    dnn_kernel_choice choice = current_choice(op);
    const dnn_kernel *lean = dnn_isa_kernel(&dnn_isas[0], DNN_LEAN_CONV, op);
    if (is_small(&options->plan) && lean != op->family->reference &&
        strcmp(choice.name, "conv_integer") == 0) {
        choice.name = lean->name;
        choice.scratch_bytes = lean->scratch_bytes(op);
    }
    return choice;
}

/* A program for another target names that target's kernels. */
static dnn_kernel_choice choice_in(const dnn_program *program, const dnn_op *op)
{
    return program->target->backend == DNN_RUNS_ON_CPU ? op->kernel : current_choice(op);
}

/* Without an instruction set, the reference kernel. */
static const dnn_kernel *kernel_in(const dnn_program *program, const dnn_op *op, const dnn_isa *isa)
{
    return isa ? dnn_isa_kernel(isa, choice_in(program, op).name, op) : op->family->reference;
}

/* All of each operation that needs no memory: its kernel, its steps, and whether it is resident. */
static bool describe_ops(cpu *self, const dnn_isa *isa, uint64_t resident_limit, dnn_error *error)
{
    const dnn_program *program = self->program;
    self->ops = dnn_heap_alloc(&self->heap, program->op_count, sizeof *self->ops, error);
    for (int i = 0; self->ops && i < program->op_count; i++) {
        const dnn_op *op = program->ops[i];
        dnn_cpu_op *prepared = &self->ops[i];
        *prepared = (dnn_cpu_op){.op = op,
                                 .kernel = kernel_in(program, op, isa),
                                 .row_multiple = op->kernel.band_multiple};
        if (prepared->kernel && prepared->kernel->pack)
            prepared->blocking = prepared->kernel->blocking(op);
    }
    for (int i = 0; self->ops && i < self->plan->step_count; i++) {
        const dnn_step *step = &self->plan->steps[i];
        if (step->rows.begin == 0)
            self->ops[step->op].first_step = i;
        self->ops[step->op].last_step = i;
    }
    self->streams_weights = resident_limit != DNN_ALL_RESIDENT;
    self->constants = (dnn_cpu_constants){
        .program = program, .heap = &self->heap, .streams = self->streams_weights};
    return self->ops && dnn_choose_residents(self->ops, program->op_count, resident_limit,
                                             &self->backend.facts.resident_weight_bytes, error);
}

static bool make_views(cpu *self, dnn_cpu_op *prepared, dnn_error *error)
{
    const dnn_op *op = prepared->op;
    dnn_view *views =
        dnn_heap_alloc(&self->heap, op->input_count + op->output_count, sizeof *views, error);
    if (!views)
        return false;
    for (int i = 0; i < op->input_count; i++)
        views[i] = arena_view(self, op->inputs[i]);
    for (int i = 0; i < op->output_count; i++)
        views[op->input_count + i] = arena_view(self, op->outputs[i]);
    prepared->views = views;
    prepared->call = (dnn_call){
        .inputs = views, .outputs = views + op->input_count, .end_block = prepared->blocking.count};
    return true;
}

static bool prepare(cpu *self, dnn_error *error)
{
    int count = self->program->op_count;
    for (int i = 0; i < count; i++) {
        if (!make_views(self, &self->ops[i], error))
            return false;
    }
    if (!dnn_place_constants(&self->constants, self->ops, self->plan, error))
        return false;
    self->resident = dnn_hold_weights(&self->cpus, self->program, self->ops, error);
    self->streamed = self->resident ? dnn_place_streamed_weights(&self->cpus, self->ops, count,
                                                                 self->plan, error)
                                    : NULL;
    return self->streamed != NULL;
}

static void destroy(dnn_backend *backend)
{
    cpu *self = (cpu *)backend;
    dnn_workers_destroy(self->cpus.workers);
    free(self->cpus.scratch);
    free(self->resident);
    free(self->streamed);
    free(self->arena);
    dnn_heap_release(&self->heap);
    free(self);
}

/* A program for another target reports that target's scratch, which may be less. */
static size_t scratch_bytes(const dnn_program *program)
{
    size_t bytes = dnn_program_scratch_bytes(program);
    for (int i = 0; i < program->op_count; i++)
        bytes = dnn_max_size(bytes, choice_in(program, program->ops[i]).scratch_bytes);
    return bytes;
}

int dnn_cpu_threads_for(const dnn_run_options *options)
{
    return options->threads > 0 ? dnn_min(options->threads, DNN_MAX_THREADS) : dnn_allowed_cpus();
}

static bool choose_isa(const dnn_run_options *options, const dnn_isa **isa, dnn_error *error)
{
    bool is_reference = options->backend == DNN_BACKEND_REFERENCE;
    *isa = is_reference ? NULL : dnn_choose_isa(error);
    return is_reference || *isa;
}

bool dnn_cpu_note_slow_bf16(const dnn_run_options *options, dnn_error *error)
{
    const dnn_isa *isa;
    if (!choose_isa(options, &isa, error))
        return false;
    if (isa && !dnn_isa_has_bf16(isa))
        dnn_note(error,
                 "the %s kernels have no bf16 instructions on this CPU, so bf16 saves memory "
                 "but is slower than f32",
                 isa->name);
    return true;
}

bool dnn_cpu_needs_of(const dnn_program *program, const dnn_plan *plan,
                      const dnn_run_options *options, uint64_t resident_limit, dnn_cpu_needs *needs,
                      dnn_error *error)
{
    const dnn_isa *isa = &dnn_isas[0];
    cpu self = {
        .program = program, .plan = plan, .cpus.count = options ? dnn_cpu_threads_for(options) : 1};
    size_t streamed_bytes, constant_bytes;
    bool ok = (!options || choose_isa(options, &isa, error)) &&
              describe_ops(&self, isa, resident_limit, error) &&
              dnn_measure_streamed_weights(&self.cpus, self.ops, program->op_count, plan,
                                           &streamed_bytes, error) &&
              dnn_measure_constants(&self.constants, self.ops, plan, &constant_bytes, error);
    if (ok) {
        *needs = (dnn_cpu_needs){.resident_bytes = self.backend.facts.resident_weight_bytes,
                                 .cost = dnn_estimate_pass(self.ops, plan)};
        size_t running_bytes =
            plan->arena_bytes + self.cpus.count * scratch_bytes(program) + streamed_bytes;
        size_t staging_bytes = dnn_resident_staging_bytes(&self.cpus, self.ops, program->op_count);
        needs->bytes = needs->resident_bytes + constant_bytes + running_bytes + staging_bytes;
    }
    dnn_heap_release(&self.heap);
    return ok;
}

dnn_backend *dnn_cpu_create(const dnn_program *program, const dnn_plan *plan,
                            const dnn_run_options *options, uint64_t resident_limit,
                            dnn_error *error)
{
    const dnn_isa *isa;
    cpu *self = choose_isa(options, &isa, error) ? dnn_alloc(1, sizeof *self, error) : NULL;
    if (!self)
        return NULL;
    dnn_run_stats facts = {
        .arena_bytes = plan->arena_bytes,
        .scratch_bytes = scratch_bytes(program),
        .weight_mode = resident_limit == DNN_ALL_RESIDENT ? "resident" : "stream",
        .backend = isa ? "cpu" : "reference",
        .isa = isa ? isa->name : "scalar",
        .threads = dnn_cpu_threads_for(options),
    };
    *self = (cpu){{run, destroy, facts}, program, plan};
    self->level_loops = isa ? isa->level_loops : NULL;
    dnn_cpu_threads *cpus = &self->cpus;
    cpus->count = facts.threads;
    cpus->scratch_stride = dnn_round_up(facts.scratch_bytes, DNN_CACHE_LINE);
    cpus->scratch =
        dnn_alloc_aligned(cpus->scratch_stride * (facts.threads - 1) + facts.scratch_bytes, error);
    self->arena = dnn_alloc_aligned(facts.arena_bytes, error);
    cpus->workers = dnn_workers_create(facts.threads, error);
    if (!cpus->scratch || !self->arena || !cpus->workers ||
        !describe_ops(self, isa, resident_limit, error) || !prepare(self, error)) {
        destroy(&self->backend);
        return NULL;
    }
    if (getenv("DNN_POISON")) /* all bits set is NaN */
        memset(self->arena, 0xff, facts.arena_bytes);
    return &self->backend;
}
