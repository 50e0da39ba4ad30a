/* The meaning of RNN, GRU and LSTM nodes. */
#ifndef DNN_GRAPH_RECURRENCE_H
#define DNN_GRAPH_RECURRENCE_H

#include "graph/node.h"
#include "tensor/cell.h"

/* Their inputs. Only an LSTM has the last two. */
enum {
    DNN_RNN_SEQUENCE,
    DNN_RNN_INPUT_WEIGHTS,
    DNN_RNN_STATE_WEIGHTS,
    DNN_RNN_BIASES,
    DNN_RNN_LENGTHS,
    DNN_RNN_FIRST_HIDDEN,
    DNN_RNN_FIRST_CELL,
    DNN_RNN_PEEPHOLES,
    DNN_RNN_INPUTS,
};

/* ONNX Runtime's DynamicQuantizeLSTM has 8-bit weights with their last two axes swapped. Each of
 * the two has a scale and then a zero point as further inputs, per direction or also per gate
 * channel. */
enum {
    DNN_RNN_INPUT_FORMAT = DNN_RNN_INPUTS,
    DNN_RNN_STATE_FORMAT = DNN_RNN_INPUT_FORMAT + 2,
    DNN_RNN_DYNAMIC_INPUTS = DNN_RNN_STATE_FORMAT + 2,
};

/* Their outputs. */
enum { DNN_RNN_ALL_HIDDEN, DNN_RNN_LAST_HIDDEN, DNN_RNN_LAST_CELL, DNN_RNN_OUTPUTS };

typedef struct dnn_recurrence {
    int64_t steps, batch; /* either may be open */
    bool is_batch_first, is_dynamic;
    int directions;
    bool is_reversed[2];
    dnn_cell cells[2];
} dnn_recurrence;

bool dnn_node_recurrence(const dnn_node *node, dnn_recurrence *recurrence, dnn_error *error);

#endif
