/* The CPU backends: tuned kernels, or the reference kernels alone. */
#ifndef DNN_CPU_CPU_H
#define DNN_CPU_CPU_H

#include "plan/backend.h"

/* May decide on Winograd's method, which it records in the operation. */
dnn_kernel_choice dnn_cpu_choose_kernel(dnn_op *op, const dnn_plan_options *options);

/* Streamed weights are read from the model's file on every pass. The results are the same. */
dnn_backend *dnn_cpu_create(const dnn_program *program, const dnn_plan *plan,
                            const dnn_run_options *options, bool streams_weights, dnn_error *error);

/* About what a backend with resident weights would allocate. */
uint64_t dnn_cpu_resident_bytes(const dnn_program *program, const dnn_plan *plan,
                                const dnn_run_options *options);

#endif
