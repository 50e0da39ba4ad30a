/* State that lasts between passes. To ONNX it is an ordinary input, which takes the value that an
 * ordinary output had in the pass before. Only the metadata pairs them. In a settled graph they are
 * the last `state_count` inputs and outputs, in the same order. */
#ifndef DNN_GRAPH_STATE_H
#define DNN_GRAPH_STATE_H

#include "graph/builder.h"

#define DNN_KEY_STATE "dnn.state"

/* For importers: makes `before`, which has its type and shape, an input, and `after` an output.
 * Neither may be renamed later. In the first pass, every element of `before` is `start`. */
void dnn_build_state(dnn_builder *builder, dnn_value *before, dnn_value *after, double start);

/* Pairs an output and an input that the graph has. */
bool dnn_pair_state(dnn_graph *graph, const char *output, const char *input, dnn_error *error);

/* Extends the outputs of a cut by those of the state that they depend on, short of `from`. If it
 * has only `from`, it ends at the model's results. State that is in `from` becomes an ordinary
 * input. */
bool dnn_keep_state(dnn_graph *graph, dnn_value *const *from, int from_count, dnn_value ***to,
                    int *to_count, dnn_error *error);

/* Forgets state that has been cut away, moves the rest to the end of the inputs and outputs, and
 * counts it. Such a model takes one sample at a time, so open leading dimensions become 1, as do
 * all open ones of the state. */
bool dnn_settle_state(dnn_graph *graph, dnn_error *error);

/* For an inferred graph: each state's output must fit its input. */
bool dnn_check_state(const dnn_graph *graph, dnn_error *error);

/* `index` counts the state's inputs. */
bool dnn_state_start(const dnn_graph *graph, int index, double *start, dnn_error *error);

#endif
