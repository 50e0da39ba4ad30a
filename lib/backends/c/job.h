/* What the C emitter is given. */
#ifndef DNN_C_JOB_H
#define DNN_C_JOB_H

#include "backends/c/detector.h"
#include "io/preprocess.h"
#include "plan/plan.h"

enum { DNN_MAX_EMITTED_NAME = 64 };

static inline size_t dnn_port_bytes(const dnn_op *op)
{
    return (size_t)dnn_op_result(op)->rows * dnn_row_bytes(dnn_op_result(op));
}

/* Whether the firmware fills or reads this operation's tensor. State is the network's own. */
static inline bool dnn_is_public_port(const dnn_program *program, const dnn_op *op)
{
    int end = op->family == &dnn_load_family ? program->input_count : program->output_count;
    return dnn_op_is_port(op) && dnn_port_of(op)->index < end - program->state_count;
}

/* The same, once for each port: the whole of it at its first strip, or else NULL. */
static inline const dnn_op *dnn_public_port_at(const dnn_program *program, int index)
{
    const dnn_op *op = program->ops[index];
    return dnn_is_public_port(program, op) && op->strip == 0 ? dnn_whole_op(op) : NULL;
}

/* The bytes of each input and output, as the emitted code has them, after `runs` runs on the same
 * inputs from fresh state. */
typedef struct dnn_trial {
    const void *const *inputs, *const *outputs;
    int runs;
} dnn_trial;

enum { DNN_PIXEL_VALUES = 256 };

/* How an input takes a photo. */
typedef struct dnn_photo_input {
    dnn_image_shape shape; /* without channels if it takes none */
    dnn_preprocess preprocess;
    bool is_assumed;      /* the model does not say */
    const void *elements; /* for each channel and value of a pixel; NULL if they are unknown */
} dnn_photo_input;

typedef struct dnn_c_job {
    const dnn_program *program;
    const dnn_plan *plan;
    const char *folder;            /* NULL if the code is only counted */
    const char *name;              /* a C identifier, with which all public names start */
    const dnn_trial *trial;        /* for a self-test; may be NULL */
    const dnn_photo_input *photos; /* by input */
    const double *state_starts;    /* by state: the value of its elements in the first run */
    const char *labels;            /* each followed by a newline; may be NULL */
    dnn_c_detector detector;
} dnn_c_job;

#endif
