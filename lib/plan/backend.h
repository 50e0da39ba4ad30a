/* What executes a plan. */
#ifndef DNN_PLAN_BACKEND_H
#define DNN_PLAN_BACKEND_H

#include "dnn/run.h"
#include "plan/plan.h"

/* Where one sample of an input comes from, or of an output goes to. */
typedef struct dnn_input_binding {
    const dnn_data *data;
    size_t first;
} dnn_input_binding;

typedef struct dnn_output_binding {
    dnn_sink *sink; /* NULL to skip the output */
    size_t first;
} dnn_output_binding;

/* Each kind of backend has this as its first member. It borrows its program and plan. */
typedef struct dnn_backend dnn_backend;
struct dnn_backend {
    /* One pass, with a binding per port of the program. Allocates nothing. */
    bool (*run)(dnn_backend *backend, const dnn_input_binding *inputs,
                const dnn_output_binding *outputs, dnn_error *error);
    void (*destroy)(dnn_backend *backend);
    dnn_run_stats facts; /* all but the times and the process's memory */
    /* Optional, and the caller's to set between passes. Each pass then adds the milliseconds that
     * it spent on an operation, at that operation's index in the program. */
    double *op_ms;
};

#endif
