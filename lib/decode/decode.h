#ifndef DNN_DECODE_DECODE_H
#define DNN_DECODE_DECODE_H

#include "dnn/decode.h"
#include "graph/graph.h"
#include "io/inputs.h"

/* As dnn_decode. */
bool dnn_decode_outputs(const dnn_graph *graph, dnn_inputs *tensors,
                        const dnn_decode_options *options, dnn_output *output, dnn_error *error);

/* A comment line with its shape, then a line per run of its last axis. */
bool dnn_print_array(const dnn_item *item, dnn_output *output, dnn_error *error);

#endif
