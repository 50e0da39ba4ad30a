/* Leaky ReLU and pooling at stride 1, as convolutions and ReLUs. dnn-pipecnn(7) has the method. */
#ifndef DNN_FOLD_PIPECNN_H
#define DNN_FOLD_PIPECNN_H

#include "graph/graph.h"

bool dnn_is_rewritten_for_pipecnn(const dnn_node *node);

/* Takes and leaves a tidy, inferred float graph. A note gives the cost. */
bool dnn_rewrite_for_pipecnn(dnn_graph *graph, dnn_error *error);

#endif
