/* What will run: fused operations on NHWC tensors, each after those it reads from. */
#ifndef DNN_PROGRAM_PROGRAM_H
#define DNN_PROGRAM_PROGRAM_H

#include "graph/graph.h"
#include "program/target.h"

/* A zeroed program is empty. It borrows names and weights from its graph. */
typedef struct dnn_program {
    dnn_heap heap;
    const dnn_target *target;
    dnn_op **ops;
    dnn_tensor **tensors;
    int op_count, tensor_count;
    const dnn_port **inputs;
    const dnn_port **outputs; /* the model's, then any observed tensors */
    int input_count, output_count, model_output_count;
    int slot_count; /* the rows of all the roots in the arena */
} dnn_program;

typedef struct dnn_lower_options {
    dnn_plan_options plan; /* the target and the schedule may decide an operation's algorithm */
    /* Also store every tensor of the graph, except those between a layer and its activation. */
    bool observe;
    /* Store what a device gives: no trailing float softmax, integers as they are, and images as
     * NHWC. Floats that are quantized on entry stay the load's to convert. Always so for emitted C.
     */
    bool raw;
    bool observes_integer_ports; /* with `observe`, which otherwise leaves them out */
} dnn_lower_options;

/* Needs a tidy, inferred graph. */
bool dnn_lower(const dnn_graph *graph, dnn_lower_options options, dnn_program *program,
               dnn_error *error);

/* Drops unused work, lets producers write straight into concatenations, and resolves views. */
bool dnn_program_finish(dnn_program *program, dnn_error *error);

/* Whether it computes any integers, which the last bits of its floats may then move. */
bool dnn_program_is_quantized(const dnn_program *program);

void dnn_program_release(dnn_program *program);

static inline bool dnn_tensor_is_in_arena(const dnn_tensor *tensor)
{
    return tensor && !tensor->root->constant;
}

static inline size_t dnn_tensor_bytes(const dnn_tensor *tensor)
{
    return tensor ? (size_t)tensor->rows * dnn_row_bytes(tensor) : 0;
}

#endif
