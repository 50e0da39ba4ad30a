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
