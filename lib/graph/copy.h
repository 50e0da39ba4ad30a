#ifndef DNN_GRAPH_COPY_H
#define DNN_GRAPH_COPY_H

#include "graph/graph.h"

/* A graph to be edited apart from a tidy original, whose names and constants it borrows. Values
 * and nodes keep their indices, and state becomes plain inputs and outputs. Release the copy also
 * after a failure. */
bool dnn_graph_copy(const dnn_graph *original, dnn_graph *copy, dnn_error *error);

#endif
