/* From a graph to a simpler one with the same results. */
#ifndef DNN_FOLD_FOLD_H
#define DNN_FOLD_FOLD_H

#include "graph/builder.h"

/* Takes and leaves a tidy, inferred graph. With `explain`, notes say what was done and what not. */
bool dnn_fold(dnn_graph *graph, bool explain, dnn_error *error);

/* Moves a per-channel scale and shift into the layer before it, where that is safe. */
void dnn_fold_affine(dnn_builder *builder, dnn_node *node, bool explain);

/* Makes `node` one operator if it ends a spelled-out activation or layer norm, and says whether
 * it did. The nodes before it are left to be dropped. */
bool dnn_fuse(dnn_builder *builder, dnn_node *node);

/* Whether it is a float32 constant that no node computes. */
bool dnn_is_stored_float(const dnn_value *value);

/* Makes the producer of `value`, which only `node` reads, write the result of `node` instead. */
void dnn_fold_into_producer(dnn_node *node, dnn_value *value);

#endif
