/* From a Graph to a Program. */
#ifndef DNN_LOWER_LOWER_H
#define DNN_LOWER_LOWER_H

#include "graph/graph.h"
#include "lower/options.h"
#include "program/program.h"

/* Needs a tidy, inferred graph. Leaves the kernels to be chosen. */
bool dnn_lower(const dnn_graph *graph, dnn_lower_options options, dnn_program *program,
               dnn_error *error);

/* Cuts the strips of `options->variant`, in a program that has its kernels and its final order. It
 * leaves out any that cannot be made. The kernels must then be chosen again. */
bool dnn_cut_strips(dnn_program *program, const dnn_lower_options *options, dnn_error *error);

/* An input that is only rounded is not dumped itself, so its rounded form takes its name. */
const char *dnn_name_in_dump(const dnn_graph *graph, const char *tensor);

#endif
