/* Following the samples of a batch through a graph's nodes. */
#ifndef DNN_GRAPH_SAMPLES_H
#define DNN_GRAPH_SAMPLES_H

#include "graph/graph.h"

/* Position p along `axis` belongs to sample p / run % batch. A zeroed one has no samples. */
typedef struct dnn_sample_place {
    int axis;
    int64_t run;
} dnn_sample_place;

/* Sets the places of the outputs from those of the inputs; `places` is by value index. False unless
 * each sample's results come from that sample alone. The node must also be valid for one sample,
 * which shows that its constants do not span the batch. */
bool dnn_follow_samples(const dnn_node *node, int64_t batch, dnn_sample_place *places);

/* The axis of a constant input that lines up with the samples of the first output, or a
 * negative number. */
int dnn_axis_along_samples(const dnn_node *node, int input, const dnn_sample_place *places);

#endif
