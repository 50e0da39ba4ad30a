/* TFLite's int8 LSTM, with each 16-bit number in a lane of 32 bits. */
#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/requantize.h"
#include "ops/integer_lstm.h"

enum { DEPTH = 8 }; /* the units whose terms are added between a load and a store of the sums */

typedef struct stepper {
    const dnn_integer_lstm *lstm;
    const int8_t *weights;
    size_t stride; /* from one unit's weights to the next's */
    int32_t zero_point;
    int32_t *sums;
    dnn_level_state before;
} stepper;

DNN_INLINE vint load_sums(const int32_t *sums)
{
    vint values;
    memcpy(&values, sums, sizeof values);
    return values;
}

DNN_INLINE void add_terms(const stepper *self, const vint *factors, const int8_t *weights,
                          int channel, const int depth, const int count)
{
    vuint *sums = (vuint *)(self->sums + channel);
    vuint total = *sums;
    DNN_UNROLL
    for (int i = 0; i < depth; i++)
        total = add_pair_products(
            total, factors[i], load_levels(DNN_INT8, weights + i * self->stride + channel, count));
    *sums = total;
}

/* The upper half of each factor is 0, so a pair's product is that of its lower half. */
DNN_INLINE void add_units(stepper self, int unit, const int depth)
{
    vint factors[DEPTH];
    DNN_UNROLL
    for (int i = 0; i < depth; i++) {
        int32_t level = dnn_level_at(self.before.hidden_type, self.before.hidden, unit + i);
        factors[i] = splat_int((level - self.zero_point) & UINT16_MAX);
    }
    const int8_t *weights = self.weights + unit * self.stride;
    int channels = DNN_LSTM_GATES * self.lstm->units;
    int c = 0;
    for (; c + LANES <= channels; c += LANES)
        add_terms(&self, factors, weights, c, depth, LANES);
    if (c < channels)
        add_terms(&self, factors, weights, c, depth, channels - c);
}

static void multiply_state(const stepper *self)
{
    int units = self->lstm->units;
    memset(self->sums, 0, ((size_t)DNN_LSTM_GATES * units + LANES) * sizeof *self->sums);
    int unit = 0;
    for (; unit + DEPTH <= units; unit += DEPTH)
        add_units(*self, unit, DEPTH);
    for (; unit < units; unit++)
        add_units(*self, unit, 1);
}

DNN_INLINE vint clamp_levels(vint values, int32_t low, int32_t high)
{
    return smaller_int(larger_int(values, splat_int(low)), splat_int(high));
}

DNN_INLINE vint saturate(vint values)
{
    return clamp_levels(values, INT16_MIN, INT16_MAX);
}

/* The next six are those of the reference kernel. */
DNN_INLINE vint multiply(vint a, vint b)
{
    return (a * b + (1 << 14)) >> 15;
}

DNN_INLINE vint halve(vint values, int times)
{
    return shift_away(values, splat_int(times));
}

DNN_INLINE vint exponential(vint x, int whole_bits)
{
    int quarter_bits = 13 - whole_bits;
    vint fraction = (x & ((1 << quarter_bits) - 1)) - (1 << quarter_bits);
    vint quarters = (fraction - x) >> quarter_bits;
    vint offset = (vint)((vuint)fraction << whole_bits) + (1 << 12);
    vint square = multiply(offset, offset);
    vint cube = multiply(square, offset);
    vint fourth = multiply(square, square);
    vint higher = halve(multiply(halve(fourth, 2) + cube, splat_int(DNN_Q0_THIRD)) + square, 1);
    vint result =
        saturate(DNN_Q0_EXP_CENTRE + multiply(splat_int(DNN_Q0_EXP_CENTRE), offset + higher));
    for (int bit = 0; bit < whole_bits + 2; bit++)
        result = select_int((quarters & 1 << bit) != 0,
                            multiply(result, splat_int(dnn_q0_exp_factors[bit])), result);
    return result;
}

DNN_INLINE vint twice_logistic(vint x, int whole_bits)
{
    vint half = (exponential(smaller_int(x, -x), whole_bits) + INT16_MAX + 1) >> 1;
    vint estimate = DNN_Q2_FIRST_GUESS + multiply(half, splat_int(DNN_Q2_GUESS_SLOPE));
    for (int i = 0; i < 3; i++)
        estimate += 4 * multiply(estimate, DNN_Q2_ONE - multiply(half, estimate));
    return estimate;
}

DNN_INLINE vint logistic(vint x)
{
    vint upper = saturate(2 * twice_logistic(x, DNN_GATE_WHOLE_BITS));
    return select_int(x == 0, splat_int(1 << 14), select_int(x > 0, upper, INT16_MAX - upper));
}

DNN_INLINE vint hyperbolic_tangent(vint x, int whole_bits)
{
    vint magnitude = saturate(4 * (twice_logistic(x, whole_bits + 1) - DNN_Q2_ONE));
    return select_int(x > 0, magnitude, -magnitude) & (x != 0);
}

static void take_step(const stepper *self, const int16_t *products, int16_t *state)
{
    const dnn_integer_lstm *lstm = self->lstm;
    multiply_state(self);
    for (int unit = 0; unit < lstm->units; unit += LANES) {
        int count = dnn_min(LANES, lstm->units - unit);
        vint gates[DNN_LSTM_GATES];
        DNN_UNROLL
        for (int gate = 0; gate < DNN_LSTM_GATES; gate++) {
            int channel = gate * lstm->units + unit;
            vint sums =
                saturate(load_levels(DNN_INT16, products + channel, count) +
                         scale_twice(load_sums(self->sums + channel), lstm->state_factors[gate]));
            if (gate == DNN_LSTM_CANDIDATE)
                gates[gate] = hyperbolic_tangent(sums, DNN_GATE_WHOLE_BITS);
            else
                gates[gate] = logistic(sums);
        }
        vint before = load_levels(DNN_INT16, self->before.cell + unit, count);
        vint kept = halve(gates[DNN_LSTM_FORGET] * before, 15);
        vint added =
            halve(gates[DNN_LSTM_INPUT] * gates[DNN_LSTM_CANDIDATE], 15 + lstm->cell_whole_bits);
        vint cell = clamp_levels(kept + added, lstm->lowest_cell, lstm->highest_cell);
        vint shown = gates[DNN_LSTM_OUTPUT] * hyperbolic_tangent(cell, lstm->cell_whole_bits);
        vint hidden = scale_twice(shown, lstm->hidden_factor) + lstm->hidden_zero_point;
        store_levels(DNN_INT16, state + unit, count, clamp_levels(hidden, INT8_MIN, INT8_MAX));
        store_levels(DNN_INT16, state + lstm->units + unit, count, cell);
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    const dnn_view *weights = &call->inputs[DNN_RECURRENT_WEIGHTS];
    stepper self = {
        .lstm = dnn_integer_lstm_of(op),
        .weights = dnn_pixel(weights, 0, 0),
        .stride = weights->pixel_bytes,
        .zero_point = op->formats[DNN_RECURRENT_FIRST_HIDDEN].zero_point,
        .sums = call->scratch,
    };
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++) {
            self.before = dnn_level_state_at(op, call, y, x);
            take_step(&self, dnn_pixel(&call->inputs[DNN_RECURRENT_PRODUCTS], y, x),
                      dnn_pixel(&call->outputs[0], y, x));
        }
    }
}

const dnn_kernel DNN_PER_ISA(dnn_lstm_integer) = {
    .name = "lstm_integer",
    .family = &dnn_integer_lstm_family,
    .run = run,
    .scratch_bytes = dnn_recurrent_scratch_bytes,
};
