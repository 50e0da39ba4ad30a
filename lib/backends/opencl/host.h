/* The steps that the host runs: loads, stores, and operations without a kernel on the device. The
 * rows of one step at a time pass through a staging area. */
#ifndef DNN_OPENCL_HOST_H
#define DNN_OPENCL_HOST_H

#include "backends/opencl/arena.h"

typedef struct dnn_cl_host {
    const dnn_cl_device *device;
    const dnn_cl_arena *arena;
    size_t staging_bytes, scratch_bytes;
    int most_rows; /* of any operand */
    int most_operands;
    uint8_t *staging, *scratch;
    size_t *row_offsets;
    dnn_view *views;
} dnn_cl_host;

/* Set the first two members, announce every step that the host will run, then start. */
void dnn_cl_host_expect(dnn_cl_host *host, const dnn_op *op, dnn_rows rows);
bool dnn_cl_host_start(dnn_cl_host *host, dnn_error *error);

void dnn_cl_host_release(dnn_cl_host *host);

/* Returns with nothing left in the queue. */
bool dnn_cl_host_run(const dnn_cl_host *host, const dnn_op *op, dnn_rows rows,
                     const dnn_input_binding *inputs, const dnn_output_binding *outputs,
                     dnn_error *error);

#endif
