/* An open OpenCL device, and the memory taken from it. */
#ifndef DNN_OPENCL_DEVICE_H
#define DNN_OPENCL_DEVICE_H

#include "backends/opencl/api.h"
#include "backends/opencl/facts.h"
#include "plan/backend.h"

/* How kernels cut up their work. */
typedef struct dnn_cl_tuning {
    bool is_gpu;     /* many small work items; otherwise a few that loop, in groups of one */
    int lanes;       /* channels in a vector */
    int tile_pixels; /* of a convolution's work item */
    int least_items; /* that keep a CPU's cores evenly busy */
} dnn_cl_tuning;

/* A zeroed device is closed. */
typedef struct dnn_cl_device {
    dnn_cl_api cl;
    dnn_cl_device_facts facts;
    cl_device_id id;
    cl_context context;
    cl_command_queue queue; /* in order; its events have times */
    dnn_cl_tuning tuning;
    size_t group_limit; /* the most work items in a group */
    size_t depth_limit; /* the same along its second or third axis */
    cl_ulong local_bytes;
    bool has_doubles, divides_exactly;
    bool has_dp4a; /* NVIDIA's dot product of bytes, which OpenCL C reaches only by assembly */
    bool has_dot_extension; /* the standard one, which needs OpenCL C 3.0 */
    bool ends_long_loops;   /* see DNN_CL_MOST_TURNS */
    uint64_t allocated_bytes;
} dnn_cl_device;

/* Close the device also after a failure. */
bool dnn_cl_device_open(dnn_cl_device *device, int number, dnn_error *error);

void dnn_cl_device_close(dnn_cl_device *device);

/* `purpose` is for messages. */
cl_mem dnn_cl_allocate(dnn_cl_device *device, cl_mem_flags flags, size_t bytes, const char *purpose,
                       dnn_error *error);

/* Accepts NULL. */
void dnn_cl_release(const dnn_cl_device *device, cl_mem buffer);

/* Returns when the bytes have been taken. */
bool dnn_cl_upload(const dnn_cl_device *device, cl_mem buffer, size_t offset, size_t count,
                   const void *bytes, dnn_error *error);

/* Waits for all that is queued. */
bool dnn_cl_finish(const dnn_cl_device *device, dnn_error *error);

#endif
