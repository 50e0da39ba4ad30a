/* Element-wise operations of one input, as runs of adjacent elements. */
#ifndef DNN_CPU_INT_RUNS_H
#define DNN_CPU_INT_RUNS_H

#include "backends/cpu/int/integers.h"

typedef void run_function(const dnn_op *op, const void *table, const void *in, void *out,
                          size_t count);

static inline void map_runs(const dnn_op *op, const dnn_call *call, const void *table,
                            run_function *function)
{
    int pixels = has_flat_rows(op, call) ? op->outputs[0]->width : 1;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x += pixels)
            function(op, table, dnn_pixel(&call->inputs[0], y, x),
                     dnn_pixel(&call->outputs[0], y, x), (size_t)pixels * op->outputs[0]->channels);
    }
}

#endif
