/* A curve is a run of element-wise nodes that depend on one tensor, its source, and otherwise on
 * single numbers: a spelled-out activation, say. Between integers it is one table. */
#ifndef DNN_GRAPH_CURVES_H
#define DNN_GRAPH_CURVES_H

#include "graph/graph.h"

/* By value index, the source of each value that only the later nodes of its curve read, and NULL
 * for the others. Where `ends_in_levels`, each curve must end in QuantizeLinear nodes, and their
 * inputs count too. Otherwise a bias or an activation that a layer can apply starts no curve. */
const dnn_value **dnn_find_curves(const dnn_graph *graph, bool ends_in_levels, dnn_heap *heap,
                                  dnn_error *error);

/* Whether the value lies between an operation and an activation that can be fused with it. */
bool dnn_is_fused_away(const dnn_value *value);

/* Whether the node multiplies or divides its first input by a positive number, for a product of two
 * tensors or a softmax. On levels, that only changes their scale. */
bool dnn_only_rescales(const dnn_node *node, float *factor);

#endif
