/* What one step of a recurrent layer computes, in the terms of ONNX's RNN, GRU and LSTM. */
#ifndef DNN_TENSOR_CELL_H
#define DNN_TENSOR_CELL_H

#include <stdbool.h>

#include "tensor/function.h"

typedef enum dnn_cell_kind { DNN_CELL_RNN, DNN_CELL_GRU, DNN_CELL_LSTM } dnn_cell_kind;

/* The order of the gates in weights and biases. Peepholes have the first three of an LSTM. */
enum { DNN_GRU_UPDATE, DNN_GRU_RESET, DNN_GRU_CANDIDATE, DNN_GRU_GATES };
enum { DNN_LSTM_INPUT, DNN_LSTM_OUTPUT, DNN_LSTM_FORGET, DNN_LSTM_CANDIDATE, DNN_LSTM_GATES };

/* The functions that ONNX calls f, g and h. An RNN has the first, and a GRU the first two. */
enum { DNN_GATE_FUNCTION, DNN_CANDIDATE_FUNCTION, DNN_OUTPUT_FUNCTION, DNN_CELL_FUNCTIONS };

typedef struct dnn_cell {
    dnn_cell_kind kind;
    int units;
    dnn_unary functions[DNN_CELL_FUNCTIONS];
    float gate_limit;    /* of the magnitude that a gate's function is given; may be infinite */
    float cell_limit;    /* the same for an LSTM's cell state */
    bool couples_gates;  /* an LSTM's forget gate is 1 less its input gate */
    bool resets_product; /* a GRU's reset gate scales the state's product, not the state */
} dnn_cell;

static inline int dnn_cell_gates(dnn_cell_kind kind)
{
    if (kind == DNN_CELL_RNN)
        return 1;
    return kind == DNN_CELL_GRU ? DNN_GRU_GATES : DNN_LSTM_GATES;
}

#endif
