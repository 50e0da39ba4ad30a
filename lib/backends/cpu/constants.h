/* The constant inputs that kernels read by rows: each is loaded once, or else streamed. */
#ifndef DNN_CPU_CONSTANTS_H
#define DNN_CPU_CONSTANTS_H

#include "backends/cpu/step.h"

/* Zeroed but for the first three members, it is empty. */
typedef struct dnn_cpu_constants {
    const dnn_program *program;
    dnn_heap *heap;
    bool streams;
    uint8_t **loaded; /* by the index of a root */
    uint8_t *window;  /* for the streamed rows of one step */
} dnn_cpu_constants;

/* Gives the constant inputs of all operations their views. */
bool dnn_place_constants(dnn_cpu_constants *constants, dnn_cpu_op *ops, const dnn_plan *plan,
                         dnn_error *error);

/* What that would allocate for them. */
bool dnn_measure_constants(const dnn_cpu_constants *constants, dnn_cpu_op *ops,
                           const dnn_plan *plan, size_t *bytes, dnn_error *error);

/* Reads what the first of `*rows` need of an operation's streamed constants, and cuts `*rows` down
 * to those. */
bool dnn_stream_constants(const dnn_cpu_constants *constants, const dnn_cpu_op *prepared,
                          dnn_rows *rows, dnn_error *error);

#endif
