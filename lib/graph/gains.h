/* Equalisation multiplies the channels of some tensors by gains, which the next layers take out
 * again. They are stored in the model, so that such tensors can be shown in their first units. */
#ifndef DNN_GRAPH_GAINS_H
#define DNN_GRAPH_GAINS_H

#include "graph/graph.h"

typedef struct dnn_gains {
    double *factors; /* for each index of the axis; NULL for a tensor without gains */
    int axis;
} dnn_gains;

/* Their axis in the tensor, or in its NHWC form. */
static inline int dnn_gains_axis(dnn_gains gains, bool has_moved_channels)
{
    if (!has_moved_channels || gains.axis == 0)
        return gains.axis;
    return gains.axis == 1 ? 3 : gains.axis - 1;
}

/* `gains` go by value index. */
bool dnn_metadata_set_gains(dnn_graph *graph, const dnn_gains *gains, dnn_error *error);

/* A note for each of the values that has gains. The graph need not be inferred yet. */
bool dnn_note_gains(const dnn_graph *graph, dnn_value *const *values, int count, dnn_error *error);

/* By value index. Leaves out tensors that the graph no longer has. NULL after a failure. */
dnn_gains *dnn_metadata_gains(const dnn_graph *graph, dnn_heap *heap, dnn_error *error);

#endif
