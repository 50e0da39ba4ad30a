/* The input and the expected output of an emitted self-test. */
#ifndef DNN_EXPORT_TRIAL_H
#define DNN_EXPORT_TRIAL_H

#include "backends/c/emit.h"
#include "dnn/inputs.h"
#include "graph/graph.h"

/* Runs the first sample of `inputs`, or without any seeded noise, on the reference kernels. The
 * result is in the program's heap. */
bool dnn_run_trial(const dnn_graph *graph, dnn_program *program, const dnn_plan *plan,
                   dnn_inputs *inputs, const double *state_starts, dnn_trial *trial,
                   dnn_error *error);

#endif
