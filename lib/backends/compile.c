#include "backends/compile.h"

#include <string.h>

#include "backends/c/emit.h"
#include "backends/cpu/cpu.h"
#include "backends/opencl/choice.h"
#include "graph/metadata.h"
#include "plan/strips.h"

static dnn_kernel_choice choose_kernel(const dnn_target *target, dnn_op *op,
                                       const dnn_lower_options *options)
{
    if (target->backend == DNN_RUNS_ON_CPU)
        return dnn_cpu_choose_kernel(op, options);
    return target->backend == DNN_RUNS_AS_C ? dnn_c_choose_kernel(op, &options->plan)
                                            : dnn_opencl_choose_kernel(op, &options->plan);
}

static void choose_kernels(dnn_program *program, const dnn_lower_options *options)
{
    for (int i = 0; i < program->op_count; i++)
        program->ops[i]->kernel = choose_kernel(program->target, program->ops[i], options);
}

/* Strips are cut from the operations in the planner's order, and at multiples that the kernels
 * give.
 */
static bool lower_for_cutting(const dnn_graph *graph, const dnn_lower_options *options,
                              dnn_program *program, dnn_error *error)
{
    if (!dnn_lower(graph, *options, program, error))
        return false;
    choose_kernels(program, options);
    return dnn_plan_settle_order(program, &options->plan, error);
}

static bool lower(const dnn_graph *graph, const dnn_lower_options *options, dnn_program *program,
                  dnn_error *error)
{
    if (options->variant.cut_count == 0)
        return dnn_lower(graph, *options, program, error);
    return lower_for_cutting(graph, options, program, error) &&
           dnn_cut_strips(program, options, error);
}

static bool compile(const dnn_graph *graph, dnn_lower_options options, const char *stored,
                    dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    if (!lower(graph, &options, program, error))
        return false;
    choose_kernels(program, &options);
    return stored ? dnn_plan_restore(program, stored, plan, error)
                  : dnn_plan_make(program, &options.plan, plan, error);
}

static size_t memory_of(const dnn_program *program, const dnn_plan *plan)
{
    return plan->arena_bytes + dnn_program_fixed_bytes(program);
}

/* Variants take longer to plan and to run. They are for when memory is what counts. */
static bool wants_less_memory(const dnn_program *program, const dnn_plan *plan)
{
    const dnn_plan_options *options = &plan->options;
    if (options->separate_buffers || program->output_count > program->model_output_count)
        return false;
    if (options->schedule != DNN_SCHEDULE_DEFAULT)
        return options->schedule == DNN_SCHEDULE_SMALLEST;
    if (options->budget && memory_of(program, plan) > options->budget)
        return true;
    return options->stream_rows || (options->recompute > 0 && !options->budget);
}

/* A budget that is met is no reason to add work, though a variant may still save memory for free.
 */
static bool may_recompute(const dnn_program *program, const dnn_plan *plan)
{
    const dnn_plan_options *options = &plan->options;
    return options->recompute > 0 && wants_less_memory(program, plan) &&
           (options->schedule == DNN_SCHEDULE_SMALLEST ||
            memory_of(program, plan) > options->budget);
}

static bool has_same_outputs(const dnn_program *a, const dnn_program *b)
{
    for (int i = 0; i < a->output_count; i++) {
        if (!dnn_shape_equal(&a->outputs[i]->shape, &b->outputs[i]->shape) ||
            a->outputs[i]->has_moved_channels != b->outputs[i]->has_moved_channels)
            return false;
    }
    return true;
}

/* The search for a variant that needs less memory. */
typedef struct search {
    const dnn_graph *graph;
    dnn_lower_options options; /* with the variant that the next trial builds on */
    bool keeps_rows;           /* in every trial */
    dnn_burdens burdens;       /* of that variant */
    dnn_program *program;      /* the best so far, as is the plan */
    dnn_plan *plan;
    uint64_t most_macs;
    int failures; /* the trials since then */
    bool has_met_row_limit;
    dnn_error *error;
} search;

enum { MOST_FAILURES = 3, MOST_TRIALS = 32 };

/* A variant that is this close to the best is built on, since two peaks may be equally high. */
enum { NEARLY_AS_SMALL = 32 };

static bool is_same_variant(const dnn_variant *a, const dnn_variant *b)
{
    return a->turns_rows == b->turns_rows && a->relieved_count == b->relieved_count &&
           dnn_have_same_cuts(a, b);
}

/* Another kernel may add floats in another order. */
static bool strips_keep_their_bits(const dnn_program *program)
{
    for (int i = 0; i < program->op_count; i++) {
        const dnn_op *op = program->ops[i];
        if (op->whole && dnn_op_macs(op) > 0 && dnn_op_is_float(op) && !op->is_exact &&
            strcmp(op->kernel.name, op->whole->kernel.name) != 0)
            return false;
    }
    return true;
}

static void exchange(dnn_program *program, dnn_plan *plan, dnn_program *other, dnn_plan *other_plan)
{
    dnn_program old_program = *program;
    dnn_plan old_plan = *plan;
    *program = *other;
    *plan = *other_plan;
    *other = old_program;
    *other_plan = old_plan;
}

static bool weigh(search *self, dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    choose_kernels(program, &self->options);
    if (!strips_keep_their_bits(program))
        return true;
    size_t best = memory_of(self->program, self->plan);
    bool may_be_built_on = program->variant.relieved_count > 0 && program->variant.cut_count == 0;
    size_t useless = may_be_built_on ? best + best / NEARLY_AS_SMALL + 1 : best;
    if (!dnn_plan_make_rival(program, &self->options.plan, useless, plan, error))
        return false;
    plan->work_bytes = self->plan->work_bytes =
        dnn_max_size(self->plan->work_bytes, plan->work_bytes + dnn_heap_bytes(&program->heap));
    size_t memory = memory_of(program, plan);
    self->failures++;
    if (memory >= useless)
        return true;
    self->options.variant = program->variant;
    if (!dnn_plan_burdens(program, plan, &self->burdens, error))
        return false;
    if (memory < best) {
        exchange(self->program, self->plan, program, plan);
        self->failures = 0;
    }
    return true;
}

static bool try_variant(search *self, const dnn_variant *variant)
{
    dnn_program program = {0};
    dnn_plan plan = {0};
    dnn_error quiet = {0}; /* the notes have been made once */
    dnn_lower_options options = self->options;
    options.variant = *variant;
    options.variant.keeps_rows = self->keeps_rows;
    if (!may_recompute(self->program, self->plan))
        options.plan.recompute = 0;
    bool ok = lower(self->graph, &options, &program, &quiet);
    if (ok && !is_same_variant(&program.variant, &self->options.variant) &&
        has_same_outputs(self->program, &program))
        ok = weigh(self, &program, &plan, &quiet);
    dnn_plan_release(&plan);
    dnn_program_release(&program);
    if (ok || quiet.code != DNN_ERROR_TOO_MANY_ROWS)
        return ok || dnn_fail_like(self->error, &quiet);
    if (!self->has_met_row_limit)
        dnn_note(self->error, "a plan that might be smaller was not tried: %s", quiet.message);
    self->has_met_row_limit = true;
    return true;
}

static bool is_listed(int serial, const int *serials, int count)
{
    while (count > 0 && serials[count - 1] != serial)
        count--;
    return count > 0;
}

/* Adds the largest burdens that have not been tried, all of one size, to both lists. */
static bool add_largest(const dnn_burdens *burdens, dnn_variant *tried, dnn_variant *variant)
{
    size_t bytes = 0;
    for (const dnn_burden *at = burdens->tensors; at < burdens->tensors + burdens->count; at++) {
        if (at->bytes < bytes || tried->relieved_count == DNN_MOST_RELIEVED ||
            is_listed(at->serial, tried->relieved, tried->relieved_count))
            continue;
        bytes = at->bytes;
        tried->relieved[tried->relieved_count++] = at->serial;
        variant->relieved[variant->relieved_count++] = at->serial;
    }
    return bytes > 0;
}

/* Strips come last, and take what the best variant has left of the allowance. */
static bool try_strips(search *self)
{
    dnn_program uncut = {0};
    dnn_error quiet = {0};
    dnn_proposals proposals = {0};
    self->options.variant = self->program->variant;
    uint64_t macs = dnn_min_size(dnn_program_macs(self->program), self->most_macs);
    bool ok =
        (lower_for_cutting(self->graph, &self->options, &uncut, &quiet) &&
         dnn_propose_strips(&uncut, self->plan, self->most_macs - macs, &proposals, &quiet)) ||
        dnn_fail_like(self->error, &quiet);
    dnn_program_release(&uncut);
    /* The likeliest winner comes first: the cheapest for a budget, and otherwise the smallest. */
    bool has_goal = self->options.plan.schedule == DNN_SCHEDULE_DEFAULT;
    for (int i = 0; ok && i < proposals.count && may_recompute(self->program, self->plan); i++)
        ok = try_variant(self, &proposals.variants[has_goal ? i : proposals.count - 1 - i]);
    return ok;
}

static bool find_smaller_variant(search *self)
{
    if (!dnn_plan_burdens(self->program, self->plan, &self->burdens, self->error) ||
        (self->burdens.has_one_row && !try_variant(self, &(dnn_variant){.turns_rows = true})))
        return false;
    self->failures = 0;
    dnn_variant tried = {0};
    for (int trial = 0; trial < MOST_TRIALS && self->failures < MOST_FAILURES; trial++) {
        dnn_variant variant = self->options.variant;
        if (!wants_less_memory(self->program, self->plan) ||
            !add_largest(&self->burdens, &tried, &variant))
            break;
        if (!try_variant(self, &variant))
            return false;
    }
    return !may_recompute(self->program, self->plan) || try_strips(self);
}

static bool compile_anew(const dnn_graph *graph, dnn_lower_options options, bool keeps_rows,
                         dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    options.variant = (dnn_variant){.keeps_rows = keeps_rows};
    if (!compile(graph, options, NULL, program, plan, error))
        return false;
    search smaller = {.graph = graph,
                      .options = options,
                      .keeps_rows = keeps_rows,
                      .program = program,
                      .plan = plan,
                      .error = error};
    double most_macs = (double)dnn_program_macs(program) * (1 + options.plan.recompute / 100);
    smaller.most_macs = (uint64_t)fmin(most_macs, 0x1p63);
    return !wants_less_memory(program, plan) || find_smaller_variant(&smaller);
}

/* The next float layer from `*index` on that makes one pixel. Gives its input's channels, or 0. */
static int next_dense_run(const dnn_program *program, int *index)
{
    while (*index < program->op_count) {
        const dnn_op *op = program->ops[(*index)++];
        if (dnn_op_macs(op) > 0 && dnn_op_is_float(op) && op->outputs[0]->rows == 1 &&
            op->outputs[0]->width == 1)
            return op->inputs[0]->channels;
    }
    return 0;
}

/* Such a layer sums pixel by pixel, so its last bits depend on how its input is cut. */
static bool sum_alike(const dnn_program *a, const dnn_program *b)
{
    for (int i = 0, j = 0; i < a->op_count || j < b->op_count;) {
        if (next_dense_run(a, &i) != next_dense_run(b, &j))
            return false;
    }
    return true;
}

/* Kept rows are faster and mostly smaller, but the planner's searches can end up worse. */
static bool try_without_kept_rows(const dnn_graph *graph, dnn_lower_options options,
                                  dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    if (!program->variant.keeps_rows || memory_of(program, plan) <= options.plan.budget)
        return true;
    dnn_program other = {0};
    dnn_plan other_plan = {0};
    dnn_error quiet = {0};
    bool ok = compile_anew(graph, options, false, &other, &other_plan, &quiet);
    plan->work_bytes = other_plan.work_bytes =
        dnn_max_size(plan->work_bytes, other_plan.work_bytes + dnn_heap_bytes(&other.heap));
    if (ok && memory_of(&other, &other_plan) < memory_of(program, plan) &&
        has_same_outputs(program, &other) && sum_alike(program, &other))
        exchange(program, plan, &other, &other_plan);
    dnn_plan_release(&other_plan);
    dnn_program_release(&other);
    return ok || quiet.code == DNN_ERROR_TOO_MANY_ROWS || dnn_fail_like(error, &quiet);
}

bool dnn_compile(const dnn_graph *graph, dnn_lower_options options, const char *stored,
                 dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    if (!stored && options.plan.memory_count != 0)
        return dnn_compile_for_memories(graph, options, program, plan, error);
    bool ok = stored ? dnn_plan_stored_variant(stored, &options.variant, error) &&
                           compile(graph, options, stored, program, plan, error)
                     : compile_anew(graph, options, true, program, plan, error) &&
                           try_without_kept_rows(graph, options, program, plan, error);
    return ok &&
           (program->target->backend != DNN_RUNS_AS_C || dnn_check_emittable(program, plan, error));
}

bool dnn_compile_as_planned(const dnn_graph *graph, dnn_program *program, dnn_plan *plan,
                            dnn_error *error)
{
    const char *stored = dnn_graph_property(graph, DNN_KEY_PLAN);
    dnn_lower_options options = {0};
    return (stored || dnn_fail(error, "has no plan")) &&
           dnn_plan_stored_options(stored, &options.plan, error) &&
           dnn_compile(graph, options, stored, program, plan, error);
}
