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
