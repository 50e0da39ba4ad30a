/* Which channels can be multiplied by a gain in one layer and divided by it in the next. */
#ifndef DNN_QUANT_REFIT_CHANNELS_H
#define DNN_QUANT_REFIT_CHANNELS_H

#include "quant/plan.h"

/* A channel group is the channels that must share a gain: one channel on its way through
 * rectifiers, pools, sums and moves. A tensor group is the tensors that such operations join. */
typedef struct dnn_grouped_tensor {
    const dnn_value *value;
    int *channel_groups; /* for each index of the axis; NULL for a tensor that must stay as it is */
    int axis, channels;
    int leader; /* of its tensor group, by value index */
    /* Of a sum or a product: the operand whose gains a gain node turns into this tensor's. */
    const dnn_value *loose_operand;
    /* Of a leader: whether gain nodes take the group's gains off, put them on, or change them
     * before a sum. */
    bool is_divided, is_multiplied, has_loose_sums;
} dnn_grouped_tensor;

typedef struct dnn_grouping {
    int channel_group_count, tensor_count;
    dnn_grouped_tensor *tensors; /* by value index */
} dnn_grouping;

/* `loose_operands` may be NULL. By the index of a sum's result, it has the operand that is to keep
 * gains of its own. */
bool dnn_group_channels(const dnn_graph *graph, const dnn_quant_plan *plan,
                        const dnn_value *const *loose_operands, dnn_heap *heap,
                        dnn_grouping *grouping, dnn_error *error);

static inline bool dnn_has_gain_nodes(const dnn_grouping *grouping,
                                      const dnn_grouped_tensor *tensor)
{
    const dnn_grouped_tensor *leader = &grouping->tensors[tensor->leader];
    return leader->is_divided || leader->is_multiplied || leader->loose_operand;
}

/* The upper limit of a Clip from 0; 0 for any other node. */
float dnn_ceiling_of(const dnn_node *node);

/* Swish and its kin, which no gain passes, although their results have no upper limit. */
bool dnn_is_smooth_rectifier(const dnn_node *node);

/* Whether the node's operands must all have the gains of its result. */
bool dnn_needs_equal_gains(const dnn_node *node);

#endif
