/* Reading a node's attributes and constant inputs. */
#ifndef DNN_GRAPH_NODE_H
#define DNN_GRAPH_NODE_H

#include "graph/graph.h"

/* False for NULL. */
bool dnn_node_is(const dnn_node *node, const char *kind);

/* NULL if absent. */
dnn_value *dnn_node_input(const dnn_node *node, int index);
const dnn_attribute *dnn_node_attribute(const dnn_node *node, const char *name);

int64_t dnn_node_int(const dnn_node *node, const char *name, int64_t fallback);
float dnn_node_float(const dnn_node *node, const char *name, float fallback);
const char *dnn_node_string(const dnn_node *node, const char *name, const char *fallback);

void dnn_node_drop_attribute(dnn_node *node, const char *name);

/* Counts a negative axis from the end, and checks it. */
bool dnn_resolve_axis(int64_t axis, int rank, int *resolved, dnn_error *error);

/* A short constant input: a shape, axes or pads. */
typedef struct dnn_int_list {
    int count;
    int64_t items[2 * DNN_MAX_RANK];
} dnn_int_list;

/* An absent input gives an empty list; one that is not constant is refused. */
bool dnn_node_int_list(const dnn_node *node, int input, dnn_int_list *list, dnn_error *error);

/* Leaves `*number` as it is if the input is absent. */
bool dnn_node_scalar(const dnn_node *node, int input, float *number, dnn_error *error);

/* Whether its operator takes these numbers of inputs and outputs, and these attributes. */
bool dnn_node_check_signature(const dnn_node *node, dnn_error *error);

/* Checks the node against its operator and sets its outputs' types, shapes and constants. */
bool dnn_node_infer(dnn_graph *graph, dnn_node *node, dnn_error *error);

/* Puts the node's name and kind before the message, and returns false. */
static inline bool dnn_node_failed(const dnn_node *node, dnn_error *error)
{
    return dnn_fail_at(error, "layer '%s' (%s)", node->name, node->kind);
}

#endif
