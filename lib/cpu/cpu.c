#include "cpu/cpu.h"

#include <stdlib.h>
#include <string.h>

#include "base/threads.h"
#include "cpu/kernels.h"

/* Below this many multiplies, or their worth in moves, a step is not worth sharing out. */
enum { LEAST_SHARED_WORK = 100000, WORK_PER_ELEMENT = 10 };

typedef struct prepared_op {
    const dnn_op *op;
    const dnn_kernel *kernel;
    dnn_blocking blocking;
    dnn_call call; /* for all blocks; without rows and scratch */
    void *packed;
} prepared_op;

typedef struct cpu {
    dnn_backend backend;
    const dnn_program *program;
    const dnn_plan *plan;
    dnn_pool pool;
    uint8_t *arena, *scratch;
    prepared_op *ops;
    dnn_team *team;
} cpu;

/* One step, cut into tasks by rows or by blocks of channels. */
typedef struct shared_step {
    const cpu *self;
    const prepared_op *prepared;
    dnn_rows rows;
    int task_count;
    bool splits_blocks;
} shared_step;

static int share_boundary(int count, int task, int task_count)
{
    return (int)((int64_t)count * task / task_count);
}

static void run_task(void *context, int task, int member)
{
    const shared_step *step = context;
    const prepared_op *prepared = step->prepared;
    dnn_call call = prepared->call;
    call.rows = step->rows;
    call.scratch = step->self->scratch + member * step->self->backend.facts.scratch_bytes;
    if (step->splits_blocks) {
        call.first_block = share_boundary(prepared->blocking.count, task, step->task_count);
        call.end_block = share_boundary(prepared->blocking.count, task + 1, step->task_count);
        call.packed = (const char *)call.packed + call.first_block * prepared->blocking.bytes;
    } else {
        int count = step->rows.end - step->rows.begin;
        call.rows.begin = step->rows.begin + share_boundary(count, task, step->task_count);
        call.rows.end = step->rows.begin + share_boundary(count, task + 1, step->task_count);
    }
    prepared->kernel->run(prepared->op, &call);
}

/* The share of the longest task, for `count` equal parts. */
static double longest_share(int count, int threads)
{
    return (double)dnn_divide_up(count, threads) / count;
}

static void run_kernel(const cpu *self, const prepared_op *prepared, dnn_rows rows)
{
    const dnn_op *op = prepared->op;
    int row_count = rows.end - rows.begin;
    int threads = self->backend.facts.threads;
    size_t row_length = (size_t)op->output->width * (size_t)op->output->channels;
    uint64_t work =
        (dnn_op_macs(op) / (uint64_t)op->output->rows + WORK_PER_ELEMENT * row_length) * row_count;
    shared_step step = {self, prepared, rows, 1, false};
    if (threads > 1 && work >= LEAST_SHARED_WORK) {
        /* Each thread reads all of what is not split, so the larger of the two is split. */
        int blocks = prepared->blocking.count;
        bool weights_are_larger =
            blocks * prepared->blocking.bytes > row_count * dnn_row_bytes(op->inputs[0]);
        step.splits_blocks =
            blocks > 1 && longest_share(blocks, threads) * (weights_are_larger ? 1 : 1.2) <=
                              longest_share(row_count, threads) * (weights_are_larger ? 1.2 : 1);
        step.task_count = dnn_min(threads, step.splits_blocks ? blocks : row_count);
    }
    dnn_team_run(self->team, run_task, &step, step.task_count);
}

static bool run(dnn_backend *backend, const dnn_input_binding *inputs,
                const dnn_output_binding *outputs, dnn_error *error)
{
    const cpu *self = (const cpu *)backend;
    for (int i = 0; i < self->plan->step_count; i++) {
        const dnn_step *step = &self->plan->steps[i];
        const prepared_op *prepared = &self->ops[step->op];
        const dnn_op *op = prepared->op;
        if (prepared->kernel) {
            run_kernel(self, prepared, step->rows);
            continue;
        }
        dnn_call call = prepared->call;
        call.rows = step->rows;
        call.scratch = self->scratch;
        int port = op->port.index;
        bool ok = op->family == &dnn_load_family
                      ? dnn_load_rows(op, &call, inputs[port].data, inputs[port].first, error)
                      : !outputs[port].sink || dnn_store_rows(op, &call, outputs[port].sink,
                                                              outputs[port].first, error);
        if (!ok)
            return false;
    }
    return true;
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
        size_t *offsets = dnn_pool_alloc(&self->pool, tensor->rows, sizeof *offsets, error);
        view->base = dnn_data_load(root->constant, root->type, &self->pool, error);
        view->row_offsets = offsets;
        if (!offsets || !view->base)
            return false;
        for (int row = 0; row < tensor->rows; row++)
            offsets[row] = (size_t)(tensor->root_row + row) * dnn_row_bytes(root);
    }
    view->base += tensor->row_offset * size;
    return true;
}

static bool pack_weights(prepared_op *prepared, dnn_error *error)
{
    const dnn_blocking *blocking = &prepared->blocking;
    prepared->blocking = prepared->kernel->blocking(prepared->op);
    prepared->packed = dnn_alloc_aligned(blocking->count * blocking->bytes, error);
    prepared->call.packed = prepared->packed;
    prepared->call.end_block = blocking->count;
    void *staging = dnn_alloc_aligned(blocking->staging_bytes, error);
    bool ok = prepared->packed && staging;
    for (int block = 0; ok && block < blocking->count; block++)
        ok = prepared->kernel->pack(prepared->op, block,
                                    (char *)prepared->packed + block * blocking->bytes, staging,
                                    error);
    free(staging);
    return ok;
}

static bool prepare(cpu *self, const dnn_isa *isa, dnn_error *error)
{
    for (int i = 0; i < self->program->op_count; i++) {
        prepared_op *prepared = &self->ops[i];
        const dnn_op *op = self->program->ops[i];
        prepared->op = op;
        prepared->kernel = dnn_choose_kernel(isa, op);
        if (!make_view(self, op->inputs[0], &prepared->call.inputs[0], error) ||
            !make_view(self, op->inputs[1], &prepared->call.inputs[1], error) ||
            !make_view(self, op->output, &prepared->call.output, error) ||
            (prepared->kernel && prepared->kernel->pack && !pack_weights(prepared, error)))
            return dnn_fail_at(error, "layer '%s'", op->name);
    }
    return true;
}

static void destroy(dnn_backend *backend)
{
    cpu *self = (cpu *)backend;
    dnn_team_destroy(self->team);
    for (int i = 0; self->ops && i < self->program->op_count; i++)
        free(self->ops[i].packed);
    free(self->arena);
    free(self->scratch);
    dnn_pool_release(&self->pool);
    free(self);
}

dnn_backend *dnn_cpu_create(const dnn_program *program, const dnn_plan *plan,
                            const dnn_run_options *options, dnn_error *error)
{
    bool is_reference = options->backend == DNN_BACKEND_REFERENCE;
    const dnn_isa *isa = is_reference ? NULL : dnn_choose_isa(error);
    cpu *self = isa || is_reference ? dnn_alloc(1, sizeof *self, error) : NULL;
    if (!self)
        return NULL;
    dnn_run_stats facts = {
        .arena_bytes = plan->arena_bytes,
        .scratch_bytes = dnn_program_scratch_bytes(program),
        .weight_mode = "resident",
        .backend = is_reference ? "reference" : "cpu",
        .isa = isa ? isa->name : "scalar",
        .threads =
            options->threads > 0 ? dnn_min(options->threads, DNN_MAX_THREADS) : dnn_allowed_cpus(),
    };
    *self = (cpu){{run, destroy, facts}, program, .plan = plan};
    self->arena = dnn_alloc_aligned(facts.arena_bytes, error);
    self->scratch = dnn_alloc_aligned(facts.scratch_bytes * facts.threads, error);
    self->ops = dnn_pool_alloc(&self->pool, program->op_count, sizeof *self->ops, error);
    if (self->arena && self->scratch && self->ops && prepare(self, isa, error))
        self->team = dnn_team_create(facts.threads, error);
    if (!self->arena || !self->team) {
        destroy(&self->backend);
        return NULL;
    }
    if (getenv("DNN_POISON")) /* all bits set is NaN */
        memset(self->arena, 0xff, facts.arena_bytes);
    return &self->backend;
}
