/* The plan's arena in device memory: one buffer or several, and not a byte more. */
#ifndef DNN_OPENCL_ARENA_H
#define DNN_OPENCL_ARENA_H

#include "backends/opencl/device.h"

/* A zeroed arena is empty. */
typedef struct dnn_cl_arena {
    const dnn_plan *plan;
    cl_mem *buffers;
    int buffer_count;
} dnn_cl_arena;

/* Release the arena also after a failure. */
bool dnn_cl_arena_create(dnn_cl_arena *arena, dnn_cl_device *device, const dnn_plan *plan,
                         dnn_error *error);

void dnn_cl_arena_release(dnn_cl_arena *arena, const dnn_cl_device *device);

/* These take a tensor in the arena. An offset is that of a row's first element in its buffer. */
cl_mem dnn_cl_arena_buffer(const dnn_cl_arena *arena, const dnn_tensor *tensor);
size_t dnn_cl_arena_offset(const dnn_cl_arena *arena, const dnn_tensor *tensor, int row);

typedef enum dnn_cl_direction { DNN_CL_TO_HOST, DNN_CL_TO_DEVICE } dnn_cl_direction;

/* Queues a copy of a tensor's own elements, which have no gaps on the host. */
bool dnn_cl_arena_copy(const dnn_cl_arena *arena, const dnn_cl_device *device,
                       const dnn_tensor *tensor, dnn_rows rows, dnn_cl_direction direction,
                       uint8_t *host, dnn_error *error);

#endif
