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
    dnn_view *views;          /* the inputs', then the outputs' */
    dnn_call call;            /* for all blocks; without rows and scratch */
    int row_multiple;         /* at which a step may be cut */

    bool is_resident;
    /* Otherwise weights are held whole from the first step to the last, or else go through tiles.
     */
    int first_step, last_step;
    int tile_blocks; /* 0 if they are held */
    int packers;     /* threads that pack at once; each has its staging, and its tile */
    uint8_t *packed, *staging;

    bool streams_constants; /* some input's rows are read from the model's file for each step */
} dnn_cpu_op;

typedef struct dnn_cpu_threads {
    dnn_workers *workers;
    int count;
    uint8_t *scratch;
    size_t scratch_stride; /* from one thread's to the next */
} dnn_cpu_threads;

static inline void *dnn_thread_scratch(const dnn_cpu_threads *cpus, int member)
{
    return cpus->scratch + (size_t)member * cpus->scratch_stride;
}

static inline size_t dnn_packed_bytes(const dnn_cpu_op *prepared)
{
    return prepared->blocking.count * prepared->blocking.bytes;
}

/* Makes operations resident for as long as their packed weights, `*bytes`, stay within `limit`. */
bool dnn_choose_residents(dnn_cpu_op *ops, int count, uint64_t limit, uint64_t *bytes,
                          dnn_error *error);

/* In multiplications, once the streamed weights have their places. */
double dnn_estimate_pass(const dnn_cpu_op *ops, const dnn_plan *plan);

/* Runs some rows of an operation whose weights, if any, are held. */
void dnn_share_step(const dnn_cpu_threads *cpus, const dnn_cpu_op *prepared, dnn_rows rows);

/* Some rows of a load from `data`, or else of a store to `sink`. */
typedef struct dnn_port_step {
    const dnn_op *op;
    dnn_call call;
    const dnn_data *data;
    dnn_sink *sink;
    size_t first;
} dnn_port_step;

bool dnn_share_port(const dnn_cpu_threads *cpus, const dnn_port_step *step, dnn_error *error);

/* Packs the resident weights for good, and equal ones once. Release the result with free(). */
void *dnn_hold_weights(const dnn_cpu_threads *cpus, const dnn_program *program, dnn_cpu_op *ops,
                       dnn_error *error);

/* Shares out that packing, and returns what it needs for a while beside the result. */
size_t dnn_resident_staging_bytes(const dnn_cpu_threads *cpus, dnn_cpu_op *ops, int count);

/* Gives the other weights places in one buffer, which they share over a pass. Release it with
 * free(). */
void *dnn_place_streamed_weights(const dnn_cpu_threads *cpus, dnn_cpu_op *ops, int count,
                                 const dnn_plan *plan, dnn_error *error);

/* The size of that buffer. */
bool dnn_measure_streamed_weights(const dnn_cpu_threads *cpus, dnn_cpu_op *ops, int count,
                                  const dnn_plan *plan, size_t *bytes, dnn_error *error);

/* Runs the next rows of an operation, reading the weights that they need. */
bool dnn_stream_step(const dnn_cpu_threads *cpus, const dnn_cpu_op *prepared, dnn_rows rows,
                     dnn_error *error);

#endif
