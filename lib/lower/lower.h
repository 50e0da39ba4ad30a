/* From a Graph to a Program. */
#ifndef DNN_LOWER_LOWER_H
#define DNN_LOWER_LOWER_H

#include "graph/graph.h"
#include "program/program.h"

typedef struct dnn_lower_options {
    dnn_plan_options plan;
    /* Also store every tensor of the graph, except those between a layer and its activation. */
    bool observe;
    /* Store what a device gives: no trailing float softmax, integers as they are, and images as
     * NHWC. Floats that are quantized on entry stay the load's to convert. Always so for emitted C.
     */
    bool raw;
    /* Where a tensor would be one row, each pixel becomes a row: a time step, a token or a column.
     * The results stay the same, bit for bit, and such layers can then go by bands. */
    bool turns_rows;
    bool observes_integer_ports; /* with `observe`, which otherwise leaves them out */
} dnn_lower_options;

/* Needs a tidy, inferred graph. Leaves the kernels to be chosen. */
bool dnn_lower(const dnn_graph *graph, dnn_lower_options options, dnn_program *program,
               dnn_error *error);

#endif
