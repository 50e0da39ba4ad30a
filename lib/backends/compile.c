#include "backends/compile.h"

#include "backends/c/emit.h"
#include "backends/cpu/cpu.h"
#include "backends/opencl/choice.h"
#include "graph/metadata.h"

typedef dnn_kernel_choice kernel_chooser(dnn_op *op, const dnn_plan_options *options);

static void choose_kernels(dnn_program *program, const dnn_lower_options *options)
{
    static kernel_chooser *const choosers[] = {
        [DNN_RUNS_ON_CPU] = dnn_cpu_choose_kernel,
        [DNN_RUNS_ON_OPENCL] = dnn_opencl_choose_kernel,
        [DNN_RUNS_AS_C] = dnn_c_choose_kernel,
    };
    for (int i = 0; i < program->op_count; i++) {
        dnn_op *op = program->ops[i];
        const dnn_tensor *result = dnn_op_result(op);
        dnn_plan_options plan = options->plan;
        plan.direct_convolution |=
            (int64_t)result->rows * result->width < options->least_winograd_pixels;
        op->kernel = choosers[program->target->backend](op, &plan);
    }
}

static bool compile(const dnn_graph *graph, dnn_lower_options options, const char *stored,
                    dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    if (!dnn_lower(graph, options, program, error))
        return false;
    choose_kernels(program, &options);
    return stored ? dnn_plan_restore(program, stored, plan, error)
                  : dnn_plan_make(program, &options.plan, plan, error);
}

static size_t memory_of(const dnn_program *program, const dnn_plan *plan)
{
    return plan->arena_bytes + dnn_program_fixed_bytes(program);
}

/* Rows of one pixel take longer, and longer tables. They are for when memory is what counts. */
static bool wants_less_memory(const dnn_program *program, const dnn_plan *plan)
{
    const dnn_plan_options *options = &plan->options;
    if (options->separate_buffers || program->output_count > program->model_output_count)
        return false;
    bool misses_budget = options->budget && memory_of(program, plan) > options->budget;
    return options->schedule == DNN_SCHEDULE_SMALLEST ||
           (options->schedule == DNN_SCHEDULE_DEFAULT && (misses_budget || options->stream_rows));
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

/* Replaces the program and the plan if turned rows need less memory. */
static bool try_turned_rows(const dnn_graph *graph, dnn_lower_options options, dnn_program *program,
                            dnn_plan *plan, dnn_error *error)
{
    dnn_program turned = {0};
    dnn_plan turned_plan = {0};
    dnn_error quiet = {0}; /* the notes have been made once */
    options.turns_rows = true;
    bool ok = compile(graph, options, NULL, &turned, &turned_plan, &quiet);
    plan->work_bytes = turned_plan.work_bytes =
        dnn_max_size(plan->work_bytes, turned_plan.work_bytes + dnn_heap_bytes(&turned.heap));
    if (ok && turned.is_turned && has_same_outputs(program, &turned) &&
        memory_of(&turned, &turned_plan) < memory_of(program, plan)) {
        dnn_plan_release(plan);
        dnn_program_release(program);
        *program = turned;
        *plan = turned_plan;
        return true;
    }
    dnn_plan_release(&turned_plan);
    dnn_program_release(&turned);
    return ok || quiet.code == DNN_ERROR_TOO_MANY_ROWS || dnn_fail_like(error, &quiet);
}

bool dnn_compile(const dnn_graph *graph, dnn_lower_options options, const char *stored,
                 dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    options.turns_rows = stored && dnn_plan_is_turned(stored);
    if (!compile(graph, options, stored, program, plan, error))
        return false;
    bool may_help = false;
    if (!stored && wants_less_memory(program, plan) &&
        !dnn_plan_peaks_on_one_row(program, plan, &may_help, error))
        return false;
    if (may_help && !try_turned_rows(graph, options, program, plan, error))
        return false;
    return program->target->backend != DNN_RUNS_AS_C || dnn_check_emittable(program, plan, error);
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
