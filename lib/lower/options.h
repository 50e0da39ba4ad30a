/* What a Program is made for. */
#ifndef DNN_LOWER_OPTIONS_H
#define DNN_LOWER_OPTIONS_H

#include "dnn/plan.h"
#include "program/variant.h"

typedef struct dnn_lower_options {
    dnn_plan_options plan;
    /* Also store every tensor of the graph, except those between a layer and its activation. */
    bool observe;
    /* Store what a device gives: no trailing float softmax, integers as they are, and images as
     * NHWC. Floats that are quantized on entry stay the load's to convert. Always so for emitted C.
     */
    bool raw;
    dnn_variant variant;
    bool observes_integer_ports; /* with `observe`, which otherwise leaves them out */
    int least_winograd_pixels;   /* a smaller result does not go by Winograd's squares */
    bool streams_for_room;       /* the weights would be resident, but for a limit on memory */
    bool multiplies_in_bf16;     /* where the CPU backend has a use for that */
} dnn_lower_options;

#endif
