/* A planned program as C, and as assembly for its core. */
#ifndef DNN_C_EMIT_H
#define DNN_C_EMIT_H

#include "backends/c/job.h"

/* An assembly kernel still gives way to portable C where the weights' values need 64-bit sums. */
dnn_kernel_choice dnn_c_choose_kernel(dnn_op *op, const dnn_plan_options *options);

bool dnn_check_emitted_name(const char *name, dnn_error *error);

/* Refuses a plan that dnn_emit_c cannot write. */
bool dnn_check_emittable(const dnn_program *program, const dnn_plan *plan, dnn_error *error);

/* Writes the files, and sets `constant_bytes` to the size of the arrays in them, the self-test's
 * aside. */
bool dnn_emit_c(const dnn_c_job *job, uint64_t *constant_bytes, dnn_error *error);

#endif
