#include "plan/plan.h"

#include <stdlib.h>

void dnn_plan_release(dnn_plan *plan)
{
    free(plan->steps);
    free(plan->offsets);
    free(plan->buffer_starts);
    *plan = (dnn_plan){0};
}

int dnn_plan_buffer_at(const dnn_plan *plan, size_t offset)
{
    int low = 0;
    for (int high = plan->buffer_count - 1; low < high;) {
        int middle = (low + high + 1) / 2;
        if (plan->buffer_starts[middle] <= offset)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

size_t dnn_program_scratch_bytes(const dnn_program *program)
{
    const dnn_target *target = program->target;
    size_t bytes = 0;
    for (int i = 0; i < program->op_count; i++)
        bytes = dnn_max_size(bytes, target->scratch_bytes(target, program->ops[i]));
    return dnn_round_up(bytes, target->alignment);
}

bool dnn_plan_figures_of(const dnn_program *program, const dnn_plan *plan,
                         dnn_plan_figures *figures, dnn_error *error)
{
    size_t *live = dnn_plan_live_bytes(program, plan, error);
    if (!live)
        return false;
    *figures = (dnn_plan_figures){.arena_bytes = plan->arena_bytes,
                                  .scratch_bytes = dnn_program_scratch_bytes(program)};
    for (int i = 0; i < plan->step_count; i++)
        figures->lower_bound_bytes = dnn_max_size(figures->lower_bound_bytes, live[i]);
    free(live);
    uint64_t total = figures->arena_bytes + figures->scratch_bytes;
    if (plan->options.budget && total > plan->options.budget)
        figures->excess_bytes = total - plan->options.budget;
    for (int i = 0; i < program->op_count; i++) {
        figures->macs += dnn_op_macs(program->ops[i]);
        figures->weight_bytes += dnn_op_weight_bytes(program->ops[i]);
    }
    for (int i = 0; i < program->tensor_count; i++) {
        const dnn_tensor *tensor = program->tensors[i];
        size_t bytes = (size_t)tensor->rows * dnn_row_bytes(tensor);
        if (tensor->constant) {
            figures->weight_bytes += bytes;
        } else if (!tensor->parent) {
            figures->unshared_bytes += dnn_round_up(bytes, DNN_CACHE_LINE);
            figures->tensors++;
        }
    }
    return true;
}
