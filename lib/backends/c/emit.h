/* A planned program as C, and as assembly for its core. */
#ifndef DNN_C_EMIT_H
#define DNN_C_EMIT_H

#include "plan/plan.h"

enum { DNN_MAX_EMITTED_NAME = 64 };

static inline size_t dnn_port_bytes(const dnn_op *op)
{
    return (size_t)dnn_op_result(op)->rows * dnn_row_bytes(dnn_op_result(op));
}

/* One run of the program: the bytes of each input and output, as the emitted code has them. */
typedef struct dnn_trial {
    const void *const *inputs, *const *outputs;
} dnn_trial;

typedef struct dnn_c_job {
    const dnn_program *program;
    const dnn_plan *plan;
    const char *folder;
    const char *name;       /* a C identifier, with which all public names start */
    const dnn_trial *trial; /* for a self-test; may be NULL */
} dnn_c_job;

/* An assembly kernel still gives way to portable C where the weights' values need 64-bit sums. */
dnn_kernel_choice dnn_c_choose_kernel(dnn_op *op, const dnn_plan_options *options);

bool dnn_check_emitted_name(const char *name, dnn_error *error);

/* Refuses, by name, an operation that does not compute in integers. */
bool dnn_check_emittable(const dnn_program *program, dnn_error *error);

/* Writes the files, and sets `constant_bytes` to the size of the arrays in them, the self-test's
 * aside. */
bool dnn_emit_c(const dnn_c_job *job, uint64_t *constant_bytes, dnn_error *error);

#endif
