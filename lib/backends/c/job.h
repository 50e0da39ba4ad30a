/* What the C emitter is given. */
#ifndef DNN_C_JOB_H
#define DNN_C_JOB_H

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

#endif
