/* A planned program as C, and as assembly for its core. */
#ifndef DNN_C_EMIT_H
#define DNN_C_EMIT_H

#include "backends/c/job.h"
#include "dnn/emit.h"

/* An assembly kernel still gives way to portable C where the weights' values need 64-bit sums. */
dnn_kernel_choice dnn_c_choose_kernel(dnn_op *op, const dnn_plan_options *options);

bool dnn_check_emitted_name(const char *name, dnn_error *error);

/* Refuses a plan that dnn_emit_c cannot write. */
bool dnn_check_emittable(const dnn_program *program, const dnn_plan *plan, dnn_error *error);

/* Writes the files, unless they miss the flash budget, and adds their figures to the plan's. The
 * self-test does not count. */
bool dnn_emit_c(const dnn_c_job *job, const dnn_emit_options *options, dnn_emit_figures *figures,
                dnn_error *error);

/* That takes one or more of these. */
typedef struct dnn_c_attempt {
    double byte_price; /* the cycles that a byte of flash is worth */
    bool keeps_files;
    dnn_emitted_layer *layers; /* to be filled in; may be NULL */
} dnn_c_attempt;

typedef struct dnn_c_totals {
    uint64_t constant_bytes, cycles;
    double assembly_bytes, compiled_bytes;
    int layer_count, untimed_layers;
} dnn_c_totals;

bool dnn_write_c(const dnn_c_job *job, dnn_c_attempt attempt, dnn_c_totals *totals,
                 dnn_error *error);

#endif
