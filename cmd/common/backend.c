#include "common/backend.h"

#include <string.h>

static int backend = -1;
static int device = -1;

static const char *parse_device(const cli_option *option, char *argument)
{
    device = 0;
    if (strcmp(argument, "0") != 0 && cli_parse_count(option, argument))
        return "a number that dnn-run --list-devices shows";
    return NULL;
}

const cli_option cli_backend_options[] = {
    {"backend", "cpu|reference|opencl", cli_parse_choice, &backend,
     "which kernels run (default: cpu)", 0},
    {"device", "N", parse_device, &device, "run on this OpenCL device (default: 0)", 0},
    {.help = "Where the model runs"},
};

void cli_choose_backend(dnn_run_options *options)
{
    if (backend < 0)
        backend = device < 0 ? DNN_BACKEND_CPU : DNN_BACKEND_OPENCL;
    if (device >= 0 && backend != DNN_BACKEND_OPENCL)
        cli_usage_error("--device is for --backend opencl");
    options->backend = (dnn_backend_kind)backend;
    options->device = device < 0 ? 0 : device;
}
