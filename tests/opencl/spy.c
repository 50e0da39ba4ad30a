/* Preloaded between a tool and the OpenCL loader. It adds a line per call to the file SPY_LOG, and
 * plays the faulty or modest driver that SPY_FAULT names. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/opencl/api.h"

#define REAL(name) \
    (__extension__(__typeof__(name) *) dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name))

static void record(const char *event, size_t amount)
{
    const char *path = getenv("SPY_LOG");
    FILE *log = path ? fopen(path, "ae") : NULL;
    if (!log)
        return;
    fprintf(log, "%s %zu\n", event, amount);
    fclose(log);
}

static bool has_fault(const char *name)
{
    const char *fault = getenv("SPY_FAULT");
    return fault && strcmp(fault, name) == 0;
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    record("start", 1);
    return REAL(clGetPlatformIDs)(room, platforms, count);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info question, size_t room, void *answer,
                       size_t *size)
{
    cl_int status = REAL(clGetDeviceInfo)(device, question, room, answer, size);
    const char *largest = getenv("SPY_LARGEST_BUFFER");
    if (question == CL_DEVICE_MAX_MEM_ALLOC_SIZE && largest)
        *(cl_ulong *)answer = strtoull(largest, NULL, 10);
    if (question == CL_DEVICE_SINGLE_FP_CONFIG && has_fault("inexact-division"))
        *(cl_device_fp_config *)answer &= ~CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    if (question == CL_DEVICE_DOUBLE_FP_CONFIG && has_fault("inexact-division"))
        *(cl_device_fp_config *)answer = 0;
    if (question == CL_DRIVER_VERSION && has_fault("other-driver"))
        snprintf(answer, room, "another");
    if (question == CL_DEVICE_PROFILE && has_fault("embedded"))
        snprintf(answer, room, "EMBEDDED_PROFILE");
    return status;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                      cl_int *status)
{
    const char *kind = flags & CL_MEM_READ_ONLY ? "constants" : "activations";
    record(kind, size);
    if (has_fault(kind)) {
        *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
        return NULL;
    }
    return REAL(clCreateBuffer)(context, flags, size, host, status);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts,
                                     const size_t *lengths, cl_int *status)
{
    const char *broken = "#error the spy was here\n";
    record("compile", 1);
    return REAL(clCreateProgramWithSource)(context, count, has_fault("compile") ? &broken : texts,
                                           lengths, status);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *sizes, const unsigned char **binaries,
                                     cl_int *statuses, cl_int *status)
{
    if (has_fault("binary"))
        return NULL;
    return REAL(clCreateProgramWithBinary)(context, count, devices, sizes, binaries, statuses,
                                           status);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                              const size_t *offsets, const size_t *items, const size_t *group,
                              cl_uint count, const cl_event *after, cl_event *event)
{
    record("items", items[0] * items[1] * items[2]);
    if (event)
        record("timed", 1);
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, axes, offsets, items, group, count, after,
                                        event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                            size_t size, const void *host, cl_uint count, const cl_event *after,
                            cl_event *event)
{
    record("write", size);
    return REAL(clEnqueueWriteBuffer)(queue, buffer, blocks, offset, size, host, count, after,
                                      event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t size, void *host, cl_uint count, const cl_event *after,
                           cl_event *event)
{
    record("read", size);
    return REAL(clEnqueueReadBuffer)(queue, buffer, blocks, offset, size, host, count, after,
                                     event);
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                                const size_t *origin, const size_t *host_origin,
                                const size_t *region, size_t row, size_t slice, size_t host_row,
                                size_t host_slice, const void *host, cl_uint count,
                                const cl_event *after, cl_event *event)
{
    record("write", region[0] * region[1] * region[2]);
    return REAL(clEnqueueWriteBufferRect)(queue, buffer, blocks, origin, host_origin, region, row,
                                          slice, host_row, host_slice, host, count, after, event);
}

cl_int clEnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                               const size_t *origin, const size_t *host_origin,
                               const size_t *region, size_t row, size_t slice, size_t host_row,
                               size_t host_slice, void *host, cl_uint count, const cl_event *after,
                               cl_event *event)
{
    record("read", region[0] * region[1] * region[2]);
    return REAL(clEnqueueReadBufferRect)(queue, buffer, blocks, origin, host_origin, region, row,
                                         slice, host_row, host_slice, host, count, after, event);
}
