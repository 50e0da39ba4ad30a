/* The CPU backends: tuned kernels, or the reference kernels alone. */
#ifndef DNN_CPU_CPU_H
#define DNN_CPU_CPU_H

#include "lower/options.h"
#include "plan/backend.h"

/* May decide on bfloat16 or on Winograd's method, which it records in the operation. */
dnn_kernel_choice dnn_cpu_choose_kernel(dnn_op *op, const dnn_lower_options *options);

bool dnn_op_uses_winograd(const dnn_op *op);

#define DNN_ALL_RESIDENT UINT64_MAX

/* Up to `resident_limit` bytes of packed weights are resident, and with DNN_ALL_RESIDENT the other
 * constants too. The rest are read from the model's file on every pass. The results are the same.
 */
dnn_backend *dnn_cpu_create(const dnn_program *program, const dnn_plan *plan,
                            const dnn_run_options *options, uint64_t resident_limit,
                            dnn_error *error);

int dnn_cpu_threads_for(const dnn_run_options *options);

/* Makes a note if bfloat16 would be widened to floats. */
bool dnn_cpu_note_slow_bf16(const dnn_run_options *options, dnn_error *error);

typedef struct dnn_cpu_needs {
    uint64_t bytes, resident_bytes; /* in all, and of the packed weights that are resident */
    double cost;                    /* an estimate of the time of a pass, to compare with others */
} dnn_cpu_needs;

/* About what dnn_cpu_create would allocate. Without `options`, it is for one thread, and does not
 * depend on the machine. */
bool dnn_cpu_needs_of(const dnn_program *program, const dnn_plan *plan,
                      const dnn_run_options *options, uint64_t resident_limit, dnn_cpu_needs *needs,
                      dnn_error *error);

#endif
