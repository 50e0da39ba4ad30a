/* From a Graph to a Program. */
#ifndef DNN_LOWER_LOWER_H
#define DNN_LOWER_LOWER_H

#include "graph/graph.h"
#include "lower/options.h"
#include "program/program.h"

/* Needs a tidy, inferred graph. Leaves the kernels to be chosen. */
bool dnn_lower(const dnn_graph *graph, dnn_lower_options options, dnn_program *program,
               dnn_error *error);

/* An input that is only rounded is not dumped itself, so its rounded form takes its name. */
const char *dnn_name_in_dump(const dnn_graph *graph, const char *tensor);

#endif
