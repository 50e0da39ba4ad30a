/* Takes the backend's place in a build without OpenCL. */
#include "backends/opencl/opencl.h"

static const char absent[] = "this build has no OpenCL: configure it with -Dopencl=enabled";

bool dnn_opencl_devices(dnn_cl_device_facts devices[DNN_CL_MAX_DEVICES], int *count,
                        dnn_error *error)
{
    (void)devices;
    *count = 0;
    return dnn_fail_as(error, DNN_ERROR_NO_OPENCL, "%s", absent);
}

dnn_backend *dnn_opencl_create(const dnn_program *program, const dnn_plan *plan,
                               const dnn_run_options *options, dnn_error *error)
{
    (void)program;
    (void)plan;
    (void)options;
    dnn_error_set_as(error, DNN_ERROR_NO_OPENCL, "%s", absent);
    return NULL;
}
