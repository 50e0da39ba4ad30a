/* Writing gains into a float graph. Weights and constants take on most of them. Around a function
 * that no gain passes, gain nodes multiply the channels by constants. */
#ifndef DNN_QUANT_REFIT_APPLY_H
#define DNN_QUANT_REFIT_APPLY_H

#include "quant/refit/equalise.h"

/* Changes the equaliser's graph, or a copy of it. Its outputs stay the same, and so do the indices
 * of its values, but not those of its nodes. */
bool dnn_apply_gains(const dnn_equaliser *equaliser, dnn_graph *graph, dnn_error *error);

bool dnn_is_gain_node(const dnn_node *node);

/* Whether the value lies between a gain node and its function or product. */
bool dnn_is_beside_gains(const dnn_value *value);

/* Such values take the formats of wide tensors. Where the function's input has 8 bits or fewer they
 * need none, since a table or an exact product then does all: this takes theirs away. */
void dnn_unround_beside_gains(const dnn_graph *graph, dnn_quant_plan *plan);

#endif
