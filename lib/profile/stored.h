/* The formats that a quantized graph has for its tensors. */
#ifndef DNN_PROFILE_STORED_H
#define DNN_PROFILE_STORED_H

#include "graph/operator.h"
#include "quant/format.h"

typedef struct dnn_stored_format {
    dnn_quant_format format;   /* 0 bits for floats; the coarsest, where channels have their own */
    dnn_channel_scales scales; /* of each channel */
    /* For a computed tensor that a node rounds: what it is before that and before clamping. */
    const dnn_value *unrounded;
    /* To add, where levels are read with another zero point than they were made with. */
    float offset;
} dnn_stored_format;

/* One for each value of the graph, by index. */
dnn_stored_format *dnn_stored_formats(const dnn_graph *graph, dnn_heap *heap, dnn_error *error);

/* Whether the value is only a step towards a format that is narrower than its storage. */
bool dnn_is_unclipped(const dnn_stored_format *formats, const dnn_value *value);

#endif
