/* One direction of an RNN, GRU or LSTM. Rows are time steps, and pixels are the sequences of a
 * batch. A pixel of the output is the whole state after that step: the hidden state, and then an
 * LSTM's cell state, or the hidden state that a GRU has reset before its product. */
#ifndef DNN_OPS_RECURRENT_H
#define DNN_OPS_RECURRENT_H

#include "ops/dynamic_product.h"
#include "tensor/cell.h"

/* Gates follow one another along the channels. All but the first two inputs are optional. */
enum {
    DNN_RECURRENT_PRODUCTS,     /* of each step's input with its weights, and that bias */
    DNN_RECURRENT_WEIGHTS,      /* one row, with a pixel per unit of the hidden state */
    DNN_RECURRENT_FIRST_HIDDEN, /* one row; zeros if absent, as is the next */
    DNN_RECURRENT_FIRST_CELL,
    DNN_RECURRENT_BIAS, /* one pixel, as is the next */
    DNN_RECURRENT_PEEPHOLES,
    DNN_RECURRENT_INPUTS,
};

/* An LSTM's weights may be those of a dynamic product, with one range for the hidden states of all
 * sequences. They then have formats. */
typedef struct dnn_recurrent {
    dnn_cell cell;
    dnn_weight_formats weight_formats;
    bool sums_in_floats; /* for a core that is slow at doubles */
} dnn_recurrent;

extern const dnn_family dnn_recurrent_family;

static inline dnn_recurrent *dnn_recurrent_of(const dnn_op *op)
{
    return op->parameters;
}

static inline bool dnn_recurs_dynamically(const dnn_op *op)
{
    return dnn_recurrent_of(op)->weight_formats.scales != NULL;
}

static inline dnn_cell *dnn_cell_of(const dnn_op *op)
{
    return &dnn_recurrent_of(op)->cell;
}

static inline int dnn_state_channels(const dnn_cell *cell)
{
    bool resets_state = cell->kind == DNN_CELL_GRU && !cell->resets_product;
    return cell->kind == DNN_CELL_LSTM || resets_state ? 2 * cell->units : cell->units;
}

/* The operands of one step of one sequence. NULL stands for zeros. */
typedef struct dnn_cell_step {
    const float *products, *bias, *peepholes;
    const float *hidden, *cell; /* before the step */
    float *state;
} dnn_cell_step;

static inline const float *dnn_optional_pixel(const dnn_op *op, const dnn_call *call, int input,
                                              int column)
{
    return op->inputs[input] ? (const float *)dnn_pixel(&call->inputs[input], 0, column) : NULL;
}

static inline dnn_cell_step dnn_cell_step_at(const dnn_op *op, const dnn_call *call, int y, int x)
{
    dnn_cell_step step = {
        .products = dnn_pixel(&call->inputs[DNN_RECURRENT_PRODUCTS], y, x),
        .bias = dnn_optional_pixel(op, call, DNN_RECURRENT_BIAS, 0),
        .peepholes = dnn_optional_pixel(op, call, DNN_RECURRENT_PEEPHOLES, 0),
        .state = dnn_pixel(&call->outputs[0], y, x),
    };
    if (y == 0) {
        step.hidden = dnn_optional_pixel(op, call, DNN_RECURRENT_FIRST_HIDDEN, x);
        step.cell = dnn_optional_pixel(op, call, DNN_RECURRENT_FIRST_CELL, x);
    } else {
        step.hidden = dnn_pixel(&call->outputs[0], y - 1, x);
        step.cell = step.hidden + dnn_cell_of(op)->units;
    }
    return step;
}

/* Such weights' factors, but for the hidden state and its format. */
dnn_dynamic_factors dnn_state_factors(const dnn_op *op, const dnn_call *call);

/* For the tables of families whose inputs start as this one's do. */
dnn_rows dnn_recurrent_rows_read(const dnn_op *op, int input, dnn_rows output);
uint64_t dnn_recurrent_macs(const dnn_op *op);

#endif
