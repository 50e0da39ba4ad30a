/* From a Graph to a Program with its kernels, and a Plan for it. */
#ifndef DNN_COMPILE_H
#define DNN_COMPILE_H

#include "lower/lower.h"
#include "plan/plan.h"

/* Where the options ask for little memory, it also tries variants, and keeps the smallest plan.
 * `stored` is the text of a plan to restore, or NULL; `options.plan` must then be the options that
 * it records. Release the program and the plan also after a failure. */
bool dnn_compile(const dnn_graph *graph, dnn_lower_options options, const char *stored,
                 dnn_program *program, dnn_plan *plan, dnn_error *error);

/* The part of that which is for options with memories. */
bool dnn_compile_for_memories(const dnn_graph *graph, dnn_lower_options options,
                              dnn_program *program, dnn_plan *plan, dnn_error *error);

/* The same for the plan that the graph carries. */
bool dnn_compile_as_planned(const dnn_graph *graph, dnn_program *program, dnn_plan *plan,
                            dnn_error *error);

#endif
