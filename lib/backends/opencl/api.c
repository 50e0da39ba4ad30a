#include "backends/opencl/api.h"

#include <dlfcn.h>
#include <string.h>

/* A preloaded library, such as Oclgrind's, comes first, as it would if we linked the loader. */
static bool find(void *loader, const char *name, void *member, dnn_error *error)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    if (!function)
        function = dlsym(loader, name);
    memcpy(member, &function, sizeof function);
    return function ||
           dnn_fail(error, "the OpenCL loader lacks %s: install one for OpenCL 1.2 or later", name);
}

bool dnn_cl_api_load(dnn_cl_api *api, dnn_error *error)
{
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    if (!loader)
        return dnn_fail_as(error, DNN_ERROR_NO_OPENCL,
                           "cannot load OpenCL (%s): install an ICD loader, such as Debian's "
                           "ocl-icd-libopencl1",
                           dlerror());
    bool ok = true;
#define FIND(name) ok = ok && find(loader, "cl" #name, &api->name, error);
    DNN_CL_FUNCTIONS(FIND)
    return ok;
}

bool dnn_cl_check(cl_int status, const char *action, dnn_error *error)
{
    static const struct {
        cl_int status;
        dnn_error_code code;
        const char *cause;
    } known[] = {
        {CL_DEVICE_NOT_AVAILABLE, DNN_ERROR_DEVICE_FAILED, "the device is in use"},
        {CL_COMPILER_NOT_AVAILABLE, DNN_ERROR_DEVICE_FAILED, "the driver has no compiler"},
        {CL_MEM_OBJECT_ALLOCATION_FAILURE, DNN_ERROR_DEVICE_MEMORY, "out of device memory"},
        {CL_OUT_OF_RESOURCES, DNN_ERROR_DEVICE_MEMORY, "out of device resources"},
        {CL_OUT_OF_HOST_MEMORY, DNN_ERROR_DEVICE_MEMORY, "the driver is out of host memory"},
        {CL_INVALID_BUFFER_SIZE, DNN_ERROR_DEVICE_MEMORY, "the buffer is too large"},
    };
    if (status == CL_SUCCESS)
        return true;
    for (int i = 0; i < DNN_COUNT(known); i++) {
        if (known[i].status == status)
            return dnn_fail_as(error, known[i].code, "OpenCL cannot %s: %s", action,
                               known[i].cause);
    }
    return dnn_fail_as(error, DNN_ERROR_DEVICE_FAILED, "OpenCL cannot %s: driver error %d", action,
                       status);
}
