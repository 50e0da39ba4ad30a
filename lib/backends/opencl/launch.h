/* An operation that is ready on the device: its kernel, with its constants uploaded. */
#ifndef DNN_OPENCL_LAUNCH_H
#define DNN_OPENCL_LAUNCH_H

#include "backends/opencl/arena.h"
#include "backends/opencl/describe.h"

/* A zeroed launcher has no kernel. */
typedef struct dnn_cl_launcher {
    cl_kernel kernel;
    cl_mem constants;
    size_t group_limit;
    int pixel_items, row_items;
    bool recurs;                                /* for kernels/steps.cl */
    int channel_tiles, near_tiles, tile_pixels; /* for kernels/conv.cl; otherwise 0 */
} dnn_cl_launcher;

/* Takes a description that has a source. Release the launcher also after a failure. */
bool dnn_cl_launcher_create(dnn_cl_launcher *launcher, dnn_cl_description *description,
                            dnn_cl_device *device, const dnn_cl_arena *arena,
                            dnn_cl_programs *programs, dnn_error *error);

void dnn_cl_launcher_release(dnn_cl_launcher *launcher, const dnn_cl_device *device);

/* Queues the computation of some rows, or of none. `event` may be NULL. */
bool dnn_cl_launch(const dnn_cl_launcher *launcher, const dnn_cl_device *device, dnn_rows rows,
                   cl_event *event, dnn_error *error);

#endif
