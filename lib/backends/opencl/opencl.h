/* The OpenCL backend. In a build without OpenCL, it and the list of devices fail and say so. */
#ifndef DNN_OPENCL_OPENCL_H
#define DNN_OPENCL_OPENCL_H

#include "backends/opencl/facts.h"
#include "plan/backend.h"

dnn_backend *dnn_opencl_create(const dnn_program *program, const dnn_plan *plan,
                               const dnn_run_options *options, dnn_error *error);

#endif
