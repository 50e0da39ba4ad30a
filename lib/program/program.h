/* What will run: fused operations on NHWC tensors, each after those it reads from. */
#ifndef DNN_PROGRAM_PROGRAM_H
#define DNN_PROGRAM_PROGRAM_H

#include "program/port.h"
#include "program/target.h"
#include "program/variant.h"

/* A tensor that has all of a value, in the order of `shape`, under the value's name in a dump. */
typedef struct dnn_shown_tensor {
    const dnn_tensor *tensor;
    const char *name;
    dnn_shape shape;
    bool has_moved_channels; /* as in dnn_port */
    dnn_quant_params format;
} dnn_shown_tensor;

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
    dnn_variant variant;  /* those of the wanted changes that have changed something */
    bool has_fusions;     /* see lower/passes/fuse.c */
    bool has_final_order; /* the planner is not to reorder the operations */
    int state_count;      /* the last of the inputs and of the model's outputs; see graph/state.h */
    int slot_count;       /* the rows of all the roots in the arena */
    dnn_shown_tensor *shown; /* for emitted code only */
    int shown_count;
} dnn_program;

void dnn_program_release(dnn_program *program);

/* The working memory of one thread, once the kernels are chosen. */
size_t dnn_program_scratch_bytes(const dnn_program *program);

/* What holds the state between passes. */
size_t dnn_program_state_bytes(const dnn_program *program);

/* What a budget must cover beside the arena's rows: the scratch, and emitted code's state. */
size_t dnn_program_fixed_bytes(const dnn_program *program);

uint64_t dnn_program_macs(const dnn_program *program);

/* Whether a load, or a store, goes through its rows once for each strip. */
bool dnn_has_port_in_strips(const dnn_program *program, const dnn_family *family);

/* The load or the store of the state with that number. */
dnn_op *dnn_state_port(const dnn_program *program, const dnn_family *family, int index);

#endif
