/* Branches and loops. They last from reading a model until its first inference, which replaces them
 * by plain nodes. Their bodies lie in the graph like any other nodes, and they read the results. */
#ifndef DNN_GRAPH_CONTROL_H
#define DNN_GRAPH_CONTROL_H

#include "graph/builder.h"

enum { DNN_MAX_NESTING = 8, DNN_MAX_LOOP_STEPS = 4096 /* of all loops together */ };

/* Reads a condition, what each output is if that holds, and then what each is if it does not. */
extern const dnn_operator dnn_branch_operator;

/* Reads the inputs below, and has an output for each result of a step: the last one for those that
 * are carried, and a stack for the others. The attributes "axes" and "reversed", if present, say
 * how each stack is made. */
extern const dnn_operator dnn_loop_operator;
enum {
    DNN_LOOP_LIMIT,   /* optional: the most steps */
    DNN_LOOP_STARTS,  /* optional: whether there is a first step */
    DNN_LOOP_STEP,    /* the first output of its step node */
    DNN_LOOP_GOES_ON, /* optional: whether another step follows */
    DNN_LOOP_CARRIED, /* their first values; then the results of a step, the carried ones first */
};

/* Reads nothing, and gives a loop's body these outputs. */
extern const dnn_operator dnn_step_operator;
enum { DNN_STEP_NUMBER, DNN_STEP_CONDITION, DNN_STEP_CARRIED };

bool dnn_node_is_control(const dnn_node *node);
bool dnn_graph_has_control(const dnn_graph *graph);

/* Infers a tidy graph, while it chooses branches and unrolls loops. Those that cannot be replaced
 * become unsupported nodes, whose kind says why. */
bool dnn_graph_unroll(dnn_graph *graph, dnn_error *error);

/* A node, not yet inferred, that picks one of two values of one shape by a lone bool. */
dnn_node *dnn_build_choice(dnn_builder *builder, const char *name, dnn_value *condition,
                           dnn_value *if_true, dnn_value *if_false);

/* Until then, a condition that is no constant may yet follow from a shape. */
bool dnn_expect_fixed_inputs(const dnn_graph *graph, dnn_error *error);

/* False after a failure. */
bool dnn_build_truth(dnn_builder *builder, const dnn_value *constant);

/* Counts a step of a loop, and fails past the limit. */
bool dnn_build_count_step(dnn_builder *builder, int *steps);

#endif
