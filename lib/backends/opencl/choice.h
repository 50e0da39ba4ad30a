/* Which kernel an operation gets on a device. This is in every build, as plans name them. */
#ifndef DNN_OPENCL_CHOICE_H
#define DNN_OPENCL_CHOICE_H

#include "dnn/plan.h"
#include "program/op.h"

/* The file in kernels/, less its ending; NULL if the host must run the operation. */
const char *dnn_cl_kernel_name(const dnn_op *op);

dnn_kernel_choice dnn_opencl_choose_kernel(dnn_op *op, const dnn_plan_options *options);

#endif
