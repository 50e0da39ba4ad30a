/* One direction of an RNN, GRU or LSTM on levels, with the logistic function for its gates and tanh
 * for the rest. Rows are time steps, and pixels are the sequences of a batch. Gates and the cell
 * state are "reals": 32-bit numbers with DNN_REAL_BITS of fraction. */
#ifndef DNN_OPS_LEVEL_RECURRENT_H
#define DNN_OPS_LEVEL_RECURRENT_H

#include "program/kernel.h"
#include "tensor/cell.h"

/* All but the first have one row. */
enum {
    DNN_LEVEL_SEQUENCE,
    DNN_LEVEL_INPUT_WEIGHTS, /* int8 or int16, with a pixel per gate and unit, as has the next */
    DNN_LEVEL_STATE_WEIGHTS,
    DNN_LEVEL_FIRST_HIDDEN, /* int16, as is the next */
    DNN_LEVEL_FIRST_CELL,   /* of an LSTM only */
    DNN_LEVEL_RECURRENT_INPUTS,
};

/* A pixel of the output has these parts, each an int16 per unit. An RNN has the first, and a GRU
 * the first two. */
enum {
    DNN_PART_HIDDEN,
    DNN_PART_SHOWN, /* an LSTM's cell state for its readers, or a GRU's hidden state after reset */
    DNN_PART_CELL_HIGH, /* the halves of the cell state that the next step takes */
    DNN_PART_CELL_LOW,
    DNN_LSTM_PARTS,
};

enum { DNN_REAL_BITS = 16 };

/* The table of tanh has a real for every 2^DNN_TANH_STEP_BITS of its argument, from 0 to 8. */
enum { DNN_TANH_STEP_BITS = 10, DNN_TANH_POINTS = 513 };

/* What makes a real of a sum of products. */
typedef struct dnn_gate_term {
    dnn_factor factor;
    int32_t bias;
} dnn_gate_term;

typedef struct dnn_level_recurrent {
    dnn_cell_kind kind;
    int units;
    bool couples_gates, resets_product; /* as in dnn_cell, like the limits */
    int32_t gate_limit, cell_limit;
    int hidden_bits, first_cell_bits, shown_cell_bits; /* of fraction, from 0 to 15 */
    const dnn_gate_term *input_terms, *state_terms;    /* per gate and unit */
    const uint16_t *tanh;
} dnn_level_recurrent;

extern const dnn_family dnn_level_recurrent_family;

static inline dnn_level_recurrent *dnn_level_recurrent_of(const dnn_op *op)
{
    return op->parameters;
}

static inline int dnn_state_parts(dnn_cell_kind kind)
{
    if (kind == DNN_CELL_RNN)
        return 1;
    return kind == DNN_CELL_GRU ? 2 : DNN_LSTM_PARTS;
}

/* A pixel of levels. */
typedef struct dnn_level_vector {
    dnn_type type;
    const void *levels;
    int32_t zero_point;
    int count;
} dnn_level_vector;

/* The sum of the products of levels, less their zero point, with as many weights. */
typedef int64_t dnn_dot_product(const dnn_level_vector *vector, dnn_type type, const void *weights);

/* The kernel, but for its products. */
void dnn_run_level_recurrent(const dnn_op *op, const dnn_call *call, dnn_dot_product *dot);

#endif
