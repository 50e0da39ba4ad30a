/* The CPU backends: tuned kernels, or the reference kernels alone. */
#ifndef DNN_CPU_CPU_H
#define DNN_CPU_CPU_H

#include "plan/backend.h"

dnn_backend *dnn_cpu_create(const dnn_program *program, const dnn_plan *plan,
                            const dnn_run_options *options, dnn_error *error);

#endif
