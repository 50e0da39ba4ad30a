/* An operation as the CPU backend runs it. */
#ifndef DNN_CPU_STEP_H
#define DNN_CPU_STEP_H

#include "base/threads.h"
#include "plan/plan.h"
#include "program/kernel.h"

typedef struct dnn_cpu_op {
    const dnn_op *op;
    const dnn_kernel *kernel; /* NULL for loads and stores */
    dnn_blocking blocking;    /* zeros without weights */
    dnn_call call;            /* for all blocks; without rows and scratch */
    int row_multiple;         /* at which a step may be cut */

    /* Weights are held whole from the first step to the last, or else go through tiles. */
    int first_step, last_step;
    int tile_blocks; /* 0 if they are held */
    int packers;     /* threads that pack at once; each has its staging, and its tile */
    uint8_t *packed, *staging;
} dnn_cpu_op;

typedef struct dnn_crew {
    dnn_workers *team;
    int threads;
    uint8_t *scratch;
    size_t scratch_stride; /* from one thread's to the next */
} dnn_crew;

static inline void *dnn_crew_scratch(const dnn_crew *crew, int member)
{
    return crew->scratch + (size_t)member * crew->scratch_stride;
}

/* Runs some rows of an operation whose weights, if any, are held. */
void dnn_share_step(const dnn_crew *crew, const dnn_cpu_op *prepared, dnn_rows rows);

/* Packs all the weights for good. Release the result with free(). */
void *dnn_hold_weights(const dnn_crew *crew, dnn_cpu_op *ops, int count, dnn_error *error);

/* Gives the weights places in one buffer, which they share over a pass. Release it with free(). */
void *dnn_place_streamed_weights(const dnn_crew *crew, dnn_cpu_op *ops, int count,
                                 const dnn_plan *plan, dnn_error *error);

/* Runs step number `step` of the plan, reading the weights that it needs. */
bool dnn_stream_step(const dnn_crew *crew, const dnn_cpu_op *prepared, int step, dnn_rows rows,
                     dnn_error *error);

#endif
