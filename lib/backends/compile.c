#include "backends/compile.h"

#include "backends/c/emit.h"
#include "backends/cpu/cpu.h"
#include "backends/opencl/choice.h"
#include "graph/metadata.h"

typedef dnn_kernel_choice kernel_chooser(dnn_op *op, const dnn_plan_options *options);

static void choose_kernels(dnn_program *program, const dnn_plan_options *options)
{
    static kernel_chooser *const choosers[] = {
        [DNN_RUNS_ON_CPU] = dnn_cpu_choose_kernel,
        [DNN_RUNS_ON_OPENCL] = dnn_opencl_choose_kernel,
        [DNN_RUNS_AS_C] = dnn_c_choose_kernel,
    };
    for (int i = 0; i < program->op_count; i++)
        program->ops[i]->kernel = choosers[program->target->backend](program->ops[i], options);
}

bool dnn_compile(const dnn_graph *graph, dnn_lower_options options, const char *stored,
                 dnn_program *program, dnn_plan *plan, dnn_error *error)
{
    if (!dnn_lower(graph, options, program, error))
        return false;
    choose_kernels(program, &options.plan);
    return stored ? dnn_plan_restore(program, stored, plan, error)
                  : dnn_plan_make(program, &options.plan, plan, error);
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
