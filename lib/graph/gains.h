/* Equalisation multiplies the channels of some tensors by gains, which the next layers take out
 * again. They are stored in the model, so that such tensors can be shown in their first units. */
#ifndef DNN_GRAPH_GAINS_H
#define DNN_GRAPH_GAINS_H

#include "graph/graph.h"

/* By value index, a gain for each index of axis 1, or NULL. */
typedef double **dnn_gain_table;

bool dnn_metadata_set_gains(dnn_graph *graph, double *const *gains, dnn_error *error);

/* A note for each of the values that has gains. The graph need not be inferred yet. */
bool dnn_note_gains(const dnn_graph *graph, dnn_value *const *values, int count, dnn_error *error);

/* Leaves out tensors that the graph no longer has. NULL after a failure. */
dnn_gain_table dnn_metadata_gains(const dnn_graph *graph, dnn_heap *heap, dnn_error *error);

#endif
