/* Telling the inputs which model they are for. */
#ifndef DNN_GRAPH_TAKERS_H
#define DNN_GRAPH_TAKERS_H

#include "graph/graph.h"
#include "io/inputs.h"

/* Call it before the first item is looked at: names choose among an npz file's arrays, and the
 * number of the graph's inputs decides whether operands are paired. `inputs` may be NULL. */
bool dnn_graph_expect_inputs(const dnn_graph *graph, dnn_inputs *inputs, dnn_error *error);

#endif
