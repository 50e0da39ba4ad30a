/* Which channels can be multiplied by a gain in one layer and divided by it in the next. */
#ifndef DNN_QUANT_REFIT_CHANNELS_H
#define DNN_QUANT_REFIT_CHANNELS_H

#include "quant/plan.h"

/* A channel group is the channels that must share a gain: one channel on its way through
 * activations, pools, sums and moves. A tensor group is the tensors that such operations join. */
typedef struct dnn_grouping {
    int channel_group_count;
    /* By value index. */
    int **channel_groups; /* for each index of axis 1; NULL for a tensor that must stay as it is */
    int *tensor_groups;   /* the index of the group's leader */
} dnn_grouping;

bool dnn_group_channels(const dnn_graph *graph, const dnn_quant_plan *plan, dnn_heap *heap,
                        dnn_grouping *grouping, dnn_error *error);

/* The upper limit of a Clip from 0; 0 for any other node. */
float dnn_ceiling_of(const dnn_node *node);

#endif
