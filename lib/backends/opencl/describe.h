/* From an operation to its kernel, and to what that kernel must be told. */
#ifndef DNN_OPENCL_DESCRIBE_H
#define DNN_OPENCL_DESCRIBE_H

#include "backends/opencl/description.h"

/* Fills in all but the operands' row offsets and the place of the weights. A failure shows in the
 * tables. */
void dnn_cl_describe(dnn_cl_description *self);

void dnn_cl_description_release(dnn_cl_description *self);

#endif
