/* From a Graph to a Program. */
#ifndef DNN_LOWER_LOWER_H
#define DNN_LOWER_LOWER_H

#include "graph/graph.h"
#include "lower/options.h"
#include "program/program.h"

/* Needs a tidy, inferred graph. Leaves the kernels to be chosen. */
bool dnn_lower(const dnn_graph *graph, dnn_lower_options options, dnn_program *program,
               dnn_error *error);

#endif
