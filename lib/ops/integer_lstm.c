#include "ops/integer_lstm.h"

const int16_t dnn_q0_exp_factors[DNN_Q0_EXP_FACTOR_COUNT] = {25520, 19875, 12055, 4435, 600, 11};

/* The product of a Qm and a Qn, as a Q(m + n). */
static int64_t multiply(int64_t a, int64_t b)
{
    return dnn_shift_rounded(a * b, 15, DNN_ROUND_UP);
}

static int64_t halve(int64_t value, int times)
{
    return dnn_shift_rounded(value, times, DNN_ROUND_AWAY);
}

static int64_t saturate(int64_t value)
{
    return dnn_clamp(value, INT16_MIN, INT16_MAX);
}

/* exp(x) for a Q0 from -1/4 to 0, by Taylor's series around -1/8 to the fourth power. */
static int64_t small_exponential(int64_t x)
{
    int64_t offset = x + (1 << 12);
    int64_t square = multiply(offset, offset);
    int64_t cube = multiply(square, offset);
    int64_t fourth = multiply(square, square);
    int64_t higher = halve(multiply(halve(fourth, 2) + cube, DNN_Q0_THIRD) + square, 1);
    return saturate(DNN_Q0_EXP_CENTRE + multiply(DNN_Q0_EXP_CENTRE, offset + higher));
}

/* exp(x) as a Q0, for x below 0: a series, and a factor per bit of whole quarters. */
static int64_t exponential(int64_t x, int whole_bits)
{
    int64_t quarter = 1 << (13 - whole_bits);
    int64_t fraction = (x & (quarter - 1)) - quarter;
    int64_t quarters = (fraction - x) / quarter;
    int64_t result = small_exponential(fraction * (1 << whole_bits));
    for (int bit = 0; bit < DNN_Q0_EXP_FACTOR_COUNT; bit++) {
        if (quarters >> bit & 1)
            result = multiply(result, dnn_q0_exp_factors[bit]);
    }
    return result;
}

/* 2 / (1 + exp(-|x|)) as a Q2, by three steps of Newton's method. */
static int64_t twice_logistic(int64_t x, int whole_bits)
{
    int64_t half = (exponential(x < 0 ? x : -x, whole_bits) + INT16_MAX + 1) / 2;
    int64_t estimate = DNN_Q2_FIRST_GUESS + multiply(half, DNN_Q2_GUESS_SLOPE);
    for (int i = 0; i < 3; i++)
        estimate += 4 * multiply(estimate, DNN_Q2_ONE - multiply(half, estimate));
    return estimate;
}

static int64_t logistic(int64_t x)
{
    if (x == 0)
        return 1 << 14;
    int64_t upper = saturate(2 * twice_logistic(x, DNN_GATE_WHOLE_BITS));
    return x > 0 ? upper : INT16_MAX - upper;
}

static int64_t hyperbolic_tangent(int64_t x, int whole_bits)
{
    if (x == 0)
        return 0;
    int64_t magnitude = saturate(4 * (twice_logistic(x, whole_bits + 1) - DNN_Q2_ONE));
    return x > 0 ? magnitude : -magnitude;
}

static int64_t gate_sum(const dnn_op *op, const dnn_call *call, const dnn_level_state *before,
                        const int16_t *products, int channel)
{
    const dnn_integer_lstm *lstm = dnn_integer_lstm_of(op);
    int64_t sum = 0;
    for (int i = 0; i < lstm->units; i++) {
        const int8_t *weights = dnn_pixel(&call->inputs[DNN_RECURRENT_WEIGHTS], 0, i);
        int64_t level = dnn_level_at(before->hidden_type, before->hidden, i);
        sum += (level - op->formats[DNN_RECURRENT_FIRST_HIDDEN].zero_point) * weights[channel];
    }
    dnn_factor factor = lstm->state_factors[channel / lstm->units];
    return saturate(products[channel] + dnn_scale(sum, factor, DNN_ROUND_TWICE));
}

static void take_step(const dnn_op *op, const dnn_call *call, int y, int x)
{
    const dnn_integer_lstm *lstm = dnn_integer_lstm_of(op);
    const int16_t *products = dnn_pixel(&call->inputs[DNN_RECURRENT_PRODUCTS], y, x);
    dnn_level_state before = dnn_level_state_at(op, call, y, x);
    int16_t *state = dnn_pixel(&call->outputs[0], y, x);
    for (int unit = 0; unit < lstm->units; unit++) {
        int64_t gates[DNN_LSTM_GATES];
        for (int gate = 0; gate < DNN_LSTM_GATES; gate++) {
            int64_t sum = gate_sum(op, call, &before, products, gate * lstm->units + unit);
            gates[gate] = gate == DNN_LSTM_CANDIDATE ? hyperbolic_tangent(sum, DNN_GATE_WHOLE_BITS)
                                                     : logistic(sum);
        }
        int64_t kept = halve(gates[DNN_LSTM_FORGET] * before.cell[unit], 15);
        int64_t added =
            halve(gates[DNN_LSTM_INPUT] * gates[DNN_LSTM_CANDIDATE], 15 + lstm->cell_whole_bits);
        int64_t cell = dnn_clamp(kept + added, lstm->lowest_cell, lstm->highest_cell);
        int64_t shown = gates[DNN_LSTM_OUTPUT] * hyperbolic_tangent(cell, lstm->cell_whole_bits);
        int64_t hidden = dnn_scale(shown, lstm->hidden_factor, DNN_ROUND_TWICE);
        state[unit] = (int16_t)dnn_clamp(hidden + lstm->hidden_zero_point, INT8_MIN, INT8_MAX);
        state[lstm->units + unit] = (int16_t)cell;
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            take_step(op, call, y, x);
    }
}

static const dnn_kernel reference = {.name = "reference", .run = run};

const dnn_family dnn_integer_lstm_family = {
    .name = "integer_lstm",
    .input_count = DNN_RECURRENT_FIRST_CELL + 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_integer_lstm),
    .reference = &reference,
    .rows_read = dnn_recurrent_rows_read,
    .macs = dnn_recurrent_macs,
    .recurs = true,
};
