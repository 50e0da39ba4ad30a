/* Results whose length depends on the data. Their shape is their capacity, so no layer may read
 * them, but they can be outputs. */
#ifndef DNN_GRAPH_VARYING_H
#define DNN_GRAPH_VARYING_H

#include "graph/graph.h"

/* The axis whose length varies; -1 for any other value. */
int dnn_varying_axis(const dnn_value *value);

/* Refuses a node of a tidy graph if its result varies and a layer reads it. One use is allowed,
 * which has a fixed shape: appending rows of -1 to suppression's picks, and taking as many rows
 * from the start. */
bool dnn_check_varying(const dnn_node *node, dnn_error *error);

#endif
