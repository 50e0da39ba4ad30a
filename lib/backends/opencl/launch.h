/* An operation that is ready on the device: its kernel, with its constants uploaded. */
#ifndef DNN_OPENCL_LAUNCH_H
#define DNN_OPENCL_LAUNCH_H

#include "backends/opencl/arena.h"
#include "backends/opencl/describe.h"

/* In the order of STEP_ARGUMENTS in kernels/common.cl: the constants, the inputs and the output. */
enum { DNN_CL_BUFFERS = DNN_CL_MAX_INPUTS + 2 };

/* A zeroed launcher has no kernel. */
typedef struct dnn_cl_launcher {
    cl_mem constants;
    cl_mem buffers[DNN_CL_BUFFERS];
    cl_kernel kernel;
    dnn_cl_work work;
    size_t group_limit;
} dnn_cl_launcher;

/* Uploads the constants of a description that has a source. Release the launcher also after a
 * failure. */
bool dnn_cl_launcher_create(dnn_cl_launcher *launcher, dnn_cl_description *description,
                            dnn_cl_device *device, const dnn_cl_arena *arena, dnn_error *error);

/* Gives the launcher a kernel, in place of any that it had. */
bool dnn_cl_launcher_use(dnn_cl_launcher *launcher, const dnn_cl_variant *variant,
                         const dnn_cl_device *device, dnn_cl_programs *programs, dnn_error *error);

void dnn_cl_launcher_release(dnn_cl_launcher *launcher, const dnn_cl_device *device);

/* Queues the computation of some rows. With `ms`, waits for it and adds the device's time. */
bool dnn_cl_launch(const dnn_cl_launcher *launcher, const dnn_cl_device *device, dnn_rows rows,
                   double *ms, dnn_error *error);

#endif
