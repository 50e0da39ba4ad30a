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

/* Whether it is that, or a skip connection with its sum's gains. The float model has neither. */
bool dnn_is_made_for_gains(const dnn_value *value);

/* Such values follow their neighbours' widths. Those beside gains come with 16-bit formats, and
 * lose them where a table or a product does all in one step. */
void dnn_settle_gain_formats(const dnn_graph *graph, dnn_quant_plan *plan);

#endif
