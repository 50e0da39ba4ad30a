/* Chooses among a kernel's variants by timing them on the device. */
#ifndef DNN_OPENCL_TUNE_H
#define DNN_OPENCL_TUNE_H

#include "backends/opencl/launch.h"

/* Gives the launcher the kernel that is fastest on `rows`. The choice is kept in the cache, for
 * every layer of the same shape. Timing overwrites those rows, so it must come before any pass. */
bool dnn_cl_tune(dnn_cl_launcher *launcher, const dnn_cl_description *description, dnn_rows rows,
                 dnn_cl_programs *programs, dnn_error *error);

#endif
