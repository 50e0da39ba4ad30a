/* An LSTM with every rounding of TFLite's int8 kernel. It has the first four inputs of the
 * recurrent family: products in int16 with 12 fraction bits, int8 weights, an int8 hidden state and
 * an int16 cell state. The output is int16, and its first half holds the levels of an int8. */
#ifndef DNN_OPS_INTEGER_LSTM_H
#define DNN_OPS_INTEGER_LSTM_H

#include "ops/recurrent.h"

/* "Qn" is a 16-bit number with n bits before its point. Gates are a Q3 before their function, and a
 * Q0 after it. */
enum { DNN_GATE_WHOLE_BITS = 3, DNN_MAX_CELL_WHOLE_BITS = 6 };

/* Keeps the state's product within 31 bits. */
enum { DNN_MAX_INTEGER_UNITS = 1 << 15 };

typedef struct dnn_integer_lstm {
    int units;
    dnn_factor state_factors[DNN_LSTM_GATES]; /* from the state's product to a Q3 */
    int cell_whole_bits;
    int32_t lowest_cell, highest_cell;
    dnn_factor hidden_factor; /* from the product of two Q0 */
    int32_t hidden_zero_point;
} dnn_integer_lstm;

extern const dnn_family dnn_integer_lstm_family;

static inline dnn_integer_lstm *dnn_integer_lstm_of(const dnn_op *op)
{
    return op->parameters;
}

/* The constants of its exponential, as Q0: exp(-1/8), 1/3, and exp(-2^i / 4) for each i. Those of
 * its reciprocal, as Q2: 1, 48/17 and -32/17. */
enum { DNN_Q0_EXP_CENTRE = 28918, DNN_Q0_THIRD = 10923, DNN_Q0_EXP_FACTOR_COUNT = 9 };
extern const int16_t dnn_q0_exp_factors[DNN_Q0_EXP_FACTOR_COUNT];
enum { DNN_Q2_ONE = 1 << 13, DNN_Q2_FIRST_GUESS = 23130, DNN_Q2_GUESS_SLOPE = -15420 };

/* The state of one sequence before a step. */
typedef struct dnn_level_state {
    dnn_type hidden_type;
    const void *hidden;
    const int16_t *cell;
} dnn_level_state;

static inline dnn_level_state dnn_level_state_at(const dnn_op *op, const dnn_call *call, int y,
                                                 int x)
{
    if (y == 0)
        return (dnn_level_state){
            .hidden_type = DNN_INT8,
            .hidden = dnn_pixel(&call->inputs[DNN_RECURRENT_FIRST_HIDDEN], 0, x),
            .cell = dnn_pixel(&call->inputs[DNN_RECURRENT_FIRST_CELL], 0, x),
        };
    const int16_t *state = dnn_pixel(&call->outputs[0], y - 1, x);
    return (dnn_level_state){
        .hidden_type = DNN_INT16, .hidden = state, .cell = state + dnn_integer_lstm_of(op)->units};
}

#endif
