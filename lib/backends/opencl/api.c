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
        return dnn_fail(error,
                        "cannot load OpenCL (%s): install an ICD loader, such as Debian's "
                        "ocl-icd-libopencl1, or use --backend cpu",
                        dlerror());
    bool ok = true;
#define FIND(name) ok = ok && find(loader, "cl" #name, &api->name, error);
    DNN_CL_FUNCTIONS(FIND)
    return ok;
}

bool dnn_cl_check(cl_int status, const char *action, dnn_error *error)
{
    static const char other_device[] = "try another --device, or --backend cpu";
    static const struct {
        cl_int status;
        const char *cause, *remedy;
    } known[] = {
        {CL_DEVICE_NOT_AVAILABLE, "the device is in use", other_device},
        {CL_COMPILER_NOT_AVAILABLE, "the driver has no compiler", other_device},
        {CL_MEM_OBJECT_ALLOCATION_FAILURE, "out of device memory", DNN_CL_MEMORY_REMEDY},
        {CL_OUT_OF_RESOURCES, "out of device resources", DNN_CL_MEMORY_REMEDY},
        {CL_OUT_OF_HOST_MEMORY, "the driver is out of host memory", DNN_CL_MEMORY_REMEDY},
        {CL_INVALID_BUFFER_SIZE, "the buffer is too large", DNN_CL_MEMORY_REMEDY},
    };
    if (status == CL_SUCCESS)
        return true;
    for (int i = 0; i < DNN_COUNT(known); i++) {
        if (known[i].status == status)
            return dnn_fail(error, "OpenCL cannot %s: %s; %s", action, known[i].cause,
                            known[i].remedy);
    }
    return dnn_fail(error, "OpenCL cannot %s: driver error %d; %s", action, status, other_device);
}
