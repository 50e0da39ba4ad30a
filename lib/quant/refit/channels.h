/* Which channels can be multiplied by a gain in one layer and divided by it in the next. */
#ifndef DNN_QUANT_REFIT_CHANNELS_H
#define DNN_QUANT_REFIT_CHANNELS_H

#include "quant/quantize.h"

/* A wire is a channel on its way through activations, pools, sums and moves. A bundle is the
 * tensors that such operations join. */
typedef struct dnn_wiring {
    int wire_count;
    /* By value index. */
    int **wires;  /* one for each index of axis 1; NULL for a tensor that must stay as it is */
    int *bundles; /* the index of the bundle's leader */
} dnn_wiring;

bool dnn_trace_wires(const dnn_graph *graph, const dnn_design *design, dnn_heap *heap,
                     dnn_wiring *wiring, dnn_error *error);

/* The upper limit of a Clip from 0; 0 for any other node. */
float dnn_ceiling_of(const dnn_node *node);

#endif
