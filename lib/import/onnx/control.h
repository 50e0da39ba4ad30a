/* ONNX's If, Loop and Scan as the nodes of graph/control.h. */
#ifndef DNN_IMPORT_ONNX_CONTROL_H
#define DNN_IMPORT_ONNX_CONTROL_H

#include "graph/builder.h"

/* The ends of a subgraph whose nodes have been added to the graph. Nothing produces its inputs. */
typedef struct dnn_onnx_body {
    dnn_value **inputs, **outputs;
    int input_count, output_count;
} dnn_onnx_body;

/* Each takes the node as the file has it, with all its outputs. */
void dnn_onnx_wire_if(dnn_builder *builder, dnn_node *node, dnn_onnx_body if_true,
                      dnn_onnx_body if_false);
void dnn_onnx_wire_loop(dnn_builder *builder, dnn_node *node, dnn_onnx_body body);
void dnn_onnx_wire_scan(dnn_builder *builder, dnn_node *node, dnn_onnx_body body);

#endif
