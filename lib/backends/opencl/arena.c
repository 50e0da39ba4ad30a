#include "backends/opencl/arena.h"

#include <stdlib.h>

static size_t buffer_start(const dnn_plan *plan, int buffer)
{
    if (buffer == 0)
        return 0;
    return buffer < plan->buffer_count ? plan->buffer_starts[buffer] : plan->arena_bytes;
}

static bool poison(const dnn_cl_device *device, cl_mem buffer, size_t bytes, dnn_error *error)
{
    const uint8_t pattern = 0xff; /* all bits set is NaN */
    cl_int status = device->cl.EnqueueFillBuffer(device->queue, buffer, &pattern, sizeof pattern, 0,
                                                 bytes, 0, NULL, NULL);
    return dnn_cl_check(status, "fill the arena", error);
}

bool dnn_cl_arena_create(dnn_cl_arena *arena, dnn_cl_device *device, const dnn_plan *plan,
                         dnn_error *error)
{
    int count = dnn_max(plan->buffer_count, plan->arena_bytes > 0);
    *arena = (dnn_cl_arena){plan, dnn_alloc(count, sizeof(cl_mem), error)};
    if (!arena->buffers)
        return false;
    arena->buffer_count = count;
    for (int i = 0; i < count; i++) {
        size_t bytes = buffer_start(plan, i + 1) - buffer_start(plan, i);
        arena->buffers[i] =
            dnn_cl_allocate(device, CL_MEM_READ_WRITE, bytes, "the activations", error);
        if (!arena->buffers[i] ||
            (getenv("DNN_POISON") && !poison(device, arena->buffers[i], bytes, error)))
            return false;
    }
    return true;
}

void dnn_cl_arena_release(dnn_cl_arena *arena, const dnn_cl_device *device)
{
    for (int i = 0; i < arena->buffer_count; i++)
        dnn_cl_release(device, arena->buffers[i]);
    free(arena->buffers);
    *arena = (dnn_cl_arena){0};
}

static int buffer_of(const dnn_plan *plan, const dnn_tensor *tensor)
{
    return plan->buffer_count > 0 ? dnn_plan_buffer_at(plan, plan->offsets[tensor->first_slot]) : 0;
}

cl_mem dnn_cl_arena_buffer(const dnn_cl_arena *arena, const dnn_tensor *tensor)
{
    return arena->buffers[buffer_of(arena->plan, tensor)];
}

size_t dnn_cl_arena_offset(const dnn_cl_arena *arena, const dnn_tensor *tensor, int row)
{
    const dnn_plan *plan = arena->plan;
    return plan->offsets[tensor->first_slot + row] - buffer_start(plan, buffer_of(plan, tensor)) +
           tensor->row_offset * dnn_type_size(tensor->type);
}

/* `count` pieces of `bytes`, which start `pitch` apart on the device. */
typedef struct pieces {
    cl_mem buffer;
    size_t offset, bytes, pitch, count;
} pieces;

static cl_int copy_pieces(const dnn_cl_device *device, pieces at, dnn_cl_direction direction,
                          uint8_t *host)
{
    const dnn_cl_api *cl = &device->cl;
    if (at.bytes == at.pitch || at.count == 1) {
        size_t bytes = at.bytes * at.count;
        return direction == DNN_CL_TO_HOST
                   ? cl->EnqueueReadBuffer(device->queue, at.buffer, CL_FALSE, at.offset, bytes,
                                           host, 0, NULL, NULL)
                   : cl->EnqueueWriteBuffer(device->queue, at.buffer, CL_FALSE, at.offset, bytes,
                                            host, 0, NULL, NULL);
    }
    const size_t origin[] = {at.offset % at.pitch, at.offset / at.pitch, 0};
    const size_t zero[] = {0, 0, 0};
    const size_t region[] = {at.bytes, at.count, 1};
    return direction == DNN_CL_TO_HOST
               ? cl->EnqueueReadBufferRect(device->queue, at.buffer, CL_FALSE, origin, zero, region,
                                           at.pitch, 0, 0, 0, host, 0, NULL, NULL)
               : cl->EnqueueWriteBufferRect(device->queue, at.buffer, CL_FALSE, origin, zero,
                                            region, at.pitch, 0, 0, 0, host, 0, NULL, NULL);
}

bool dnn_cl_arena_copy(const dnn_cl_arena *arena, const dnn_cl_device *device,
                       const dnn_tensor *tensor, dnn_rows rows, dnn_cl_direction direction,
                       uint8_t *host, dnn_error *error)
{
    size_t size = dnn_type_size(tensor->type);
    for (int row = rows.begin; row < rows.end;) {
        pieces next = {dnn_cl_arena_buffer(arena, tensor), dnn_cl_arena_offset(arena, tensor, row),
                       tensor->channels * size, tensor->pixel_stride * size, 0};
        for (; row < rows.end &&
               dnn_cl_arena_offset(arena, tensor, row) == next.offset + next.count * next.pitch;
             row++)
            next.count += tensor->width;
        if (!dnn_cl_check(copy_pieces(device, next, direction, host), "copy a tensor", error))
            return false;
        host += next.count * next.bytes;
    }
    return true;
}
