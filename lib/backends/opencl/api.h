/* OpenCL's functions. The ICD loader is opened only when they are needed, so that a run on the CPU
 * pays nothing for it and works where it is not installed. */
#ifndef DNN_OPENCL_API_H
#define DNN_OPENCL_API_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "base/error.h"

/* clang-format off */
#define DNN_CL_FUNCTIONS(X)                                                                        \
    X(BuildProgram) X(CreateBuffer) X(CreateCommandQueue) X(CreateContext) X(CreateKernel)         \
    X(CreateProgramWithBinary) X(CreateProgramWithSource) X(EnqueueFillBuffer)                     \
    X(EnqueueNDRangeKernel) X(EnqueueReadBuffer) X(EnqueueReadBufferRect) X(EnqueueWriteBuffer)    \
    X(EnqueueWriteBufferRect) X(Finish) X(GetDeviceIDs) X(GetDeviceInfo) X(GetEventProfilingInfo)  \
    X(GetKernelWorkGroupInfo) X(GetPlatformIDs) X(GetPlatformInfo) X(GetProgramBuildInfo)          \
    X(GetProgramInfo) X(ReleaseCommandQueue) X(ReleaseContext) X(ReleaseEvent) X(ReleaseKernel)    \
    X(ReleaseMemObject) X(ReleaseProgram) X(SetKernelArg)
/* clang-format on */

typedef struct dnn_cl_api {
#define DNN_CL_MEMBER(name) __typeof__(cl##name) *(name);
    DNN_CL_FUNCTIONS(DNN_CL_MEMBER)
#undef DNN_CL_MEMBER
} dnn_cl_api;

/* The loader stays open: drivers do not expect to be unloaded. */
bool dnn_cl_api_load(dnn_cl_api *api, dnn_error *error);

/* Unless `status` is success, fails with "cannot <action>" and the cause. */
bool dnn_cl_check(cl_int status, const char *action, dnn_error *error);

#endif
