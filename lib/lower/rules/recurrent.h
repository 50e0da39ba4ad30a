/* What the rules for recurrent layers in floats and on levels share. */
#ifndef DNN_LOWER_RULES_RECURRENT_H
#define DNN_LOWER_RULES_RECURRENT_H

#include "graph/recurrence.h"
#include "lower/rules/rules.h"

/* One direction of a node. */
typedef struct dnn_direction {
    const dnn_node *node;
    const dnn_recurrence *layer;
    int index;
} dnn_direction;

static inline int dnn_gate_channels(const dnn_recurrence *layer)
{
    return layer->cells[0].units * dnn_cell_gates(layer->cells[0].kind);
}

/* Lists the direction's part of an input: the steps in the order in which it takes them, or else
 * its own index of the first axis. */
bool dnn_find_direction_part(dnn_lowering *self, const dnn_direction *way, int input,
                             dnn_layout *layout);

/* Gives the direction's states after each step, and the format of each of the node's outputs among
 * them. Declines unless the node lies between levels, and they can do it. */
dnn_match dnn_append_level_recurrence(dnn_lowering *self, const dnn_direction *way,
                                      dnn_tensor **states,
                                      dnn_quant_params formats[DNN_RNN_OUTPUTS]);

#endif
