/* PipeCNN's way of adding an 8-bit bias, in standard operators. With `a` a layer's rounded sum:
 * a result beyond -128..127 saturates and ignores the bias; any other gets it, and wraps. */
#ifndef DNN_GRAPH_BYTE_BIAS_H
#define DNN_GRAPH_BYTE_BIAS_H

#include "graph/builder.h"

enum { DNN_BYTE_BIAS_NODES = 14 };

typedef struct dnn_byte_bias {
    dnn_value *sums; /* in levels of the result */
    dnn_value *bias; /* likewise: a constant with a number per channel */
    float step;      /* of the result */
} dnn_byte_bias;

/* The last node writes `result`, the real value. */
void dnn_build_byte_bias(dnn_builder *builder, const char *name, dnn_byte_bias terms,
                         dnn_value *result);

/* Whether the nodes from number `first` on are those above for `terms->sums`. Fills in the rest. */
bool dnn_match_byte_bias(const dnn_graph *graph, int first, dnn_byte_bias *terms);

#endif
