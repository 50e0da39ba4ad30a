/* TFLite's int8 LSTM, as lib/ops/integer_lstm.c has it. A vector comparison gives -1 where it
 * holds. */

typedef struct dnn_cl_integer_lstm {
    int units;
    dnn_cl_factor state_factors[4];
    int cell_whole_bits, lowest_cell, highest_cell;
    dnn_cl_factor hidden_factor;
    int hidden_zero_point;
    int exp_factors[9];
} dnn_cl_integer_lstm;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_integer_lstm)

enum { PRODUCTS, WEIGHTS, FIRST_HIDDEN, FIRST_CELL };
enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CANDIDATE, GATES };

static ints multiply(ints a, ints b)
{
    return (a * b + (1 << 14)) >> 15;
}

static ints halve(ints values, int times)
{
    return (values + (1 << (times - 1)) + (values < 0)) >> times;
}

static ints saturate(ints values)
{
    return clamp(values, SHRT_MIN, SHRT_MAX);
}

/* Results that are too large for 16 bits stay so. */
static ints scale_twice(ints values, dnn_cl_factor factor)
{
    longs scaled = scale(CONVERT(long)(values), spread(factor), DNN_ROUND_TWICE);
    return CONVERT(int)(clamp(scaled, -(1L << 20), 1L << 20));
}

static ints exponential(global const dnn_cl_integer_lstm *lstm, ints x, int whole_bits)
{
    int quarter_bits = 13 - whole_bits;
    ints fraction = (x & ((1 << quarter_bits) - 1)) - (1 << quarter_bits);
    ints quarters = (fraction - x) >> quarter_bits;
    ints offset = fraction * (1 << whole_bits) + (1 << 12);
    ints square = multiply(offset, offset);
    ints cube = multiply(square, offset);
    ints fourth = multiply(square, square);
    ints higher = halve(multiply(halve(fourth, 2) + cube, (ints)DNN_Q0_THIRD) + square, 1);
    ints result = saturate(DNN_Q0_EXP_CENTRE + multiply((ints)DNN_Q0_EXP_CENTRE, offset + higher));
    for (int bit = 0; bit < whole_bits + 2; bit++) {
        ints product = multiply(result, (ints)lstm->exp_factors[bit]);
        result = (quarters & 1 << bit) != 0 ? product : result;
    }
    return result;
}

static ints twice_logistic(global const dnn_cl_integer_lstm *lstm, ints x, int whole_bits)
{
    ints middle = (exponential(lstm, min(x, -x), whole_bits) + SHRT_MAX + 1) >> 1;
    ints estimate = DNN_Q2_FIRST_GUESS + multiply(middle, (ints)(DNN_Q2_GUESS_SLOPE));
    for (int i = 0; i < 3; i++)
        estimate += 4 * multiply(estimate, DNN_Q2_ONE - multiply(middle, estimate));
    return estimate;
}

static ints logistic(global const dnn_cl_integer_lstm *lstm, ints x)
{
    ints upper = saturate(2 * twice_logistic(lstm, x, DNN_GATE_WHOLE_BITS));
    ints result = x > 0 ? upper : SHRT_MAX - upper;
    return x == 0 ? (ints)(1 << 14) : result;
}

static ints hyperbolic_tangent(global const dnn_cl_integer_lstm *lstm, ints x, int whole_bits)
{
    ints magnitude = saturate(4 * (twice_logistic(lstm, x, whole_bits + 1) - DNN_Q2_ONE));
    return (x > 0 ? magnitude : -magnitude) & (x != 0);
}

static ints load_input(const step_data *self, int input, int y, int x, int channel, int count)
{
    return load_levels(&self->op->inputs[input], input_at(self, input, y, x, channel), count);
}

static ints gate_sums(const step_data *self, int y, int x, int gate, int unit, int count)
{
    global const dnn_cl_layer *op = self->op;
    global const dnn_cl_integer_lstm *lstm = parameters(op);
    global const dnn_cl_operand *first = &op->inputs[FIRST_HIDDEN];
    int channel = gate * lstm->units + unit;
    ints sums = 0;
    for (int i = 0; i < lstm->units; i++) {
        int level = y == 0 ? level_at(first, input_at(self, FIRST_HIDDEN, 0, x, i))
                           : level_at(&op->output, output_at(self, y - 1, x, i));
        sums += (level - first->zero_point) * load_input(self, WEIGHTS, 0, i, channel, count);
    }
    return saturate(load_input(self, PRODUCTS, y, x, channel, count) +
                    scale_twice(sums, lstm->state_factors[gate]));
}

static void compute(const step_data *self, int phase, int y, int x, int unit, int count)
{
    global const dnn_cl_integer_lstm *lstm = parameters(self->op);
    if (phase == 0)
        return;
    ints gates[GATES];
    for (int gate = 0; gate < GATES; gate++) {
        ints sums = gate_sums(self, y, x, gate, unit, count);
        gates[gate] = gate == CANDIDATE ? hyperbolic_tangent(lstm, sums, DNN_GATE_WHOLE_BITS)
                                        : logistic(lstm, sums);
    }
    int cell_channel = lstm->units + unit;
    ints before =
        y == 0 ? load_input(self, FIRST_CELL, 0, x, unit, count)
               : load_levels(&self->op->output, output_at(self, y - 1, x, cell_channel), count);
    ints kept = halve(gates[FORGET_GATE] * before, 15);
    ints added = halve(gates[INPUT_GATE] * gates[CANDIDATE], 15 + lstm->cell_whole_bits);
    ints cell = clamp(kept + added, lstm->lowest_cell, lstm->highest_cell);
    ints shown = gates[OUTPUT_GATE] * hyperbolic_tangent(lstm, cell, lstm->cell_whole_bits);
    ints hidden = scale_twice(shown, lstm->hidden_factor) + lstm->hidden_zero_point;
    store_levels(self, clamp(hidden, SCHAR_MIN, SCHAR_MAX), output_at(self, y, x, unit), count);
    store_levels(self, cell, output_at(self, y, x, cell_channel), count);
}
#endif
