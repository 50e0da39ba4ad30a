/* Activations, arithmetic on two tensors, and changes of format. */

typedef struct dnn_cl_arithmetic {
    int function;
    int weights[2], term_shift; /* of integer sums */
    dnn_cl_factor terms[2];
} dnn_cl_arithmetic;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_arithmetic)

static floats float_operand(const step_data *self, int input, int y, int x, int channel, int count)
{
    global const uchar *from = operand_at(self, input, y, x, channel);
    return self->op->inputs[input].channels == 1 ? *(global const float *)from
                                                 : load_float(from, count);
}

/* Levels less their zero point. */
static ints integer_operand(const step_data *self, int input, int y, int x, int channel, int count)
{
    global const dnn_cl_operand *operand = &self->op->inputs[input];
    global const uchar *from = operand_at(self, input, y, x, channel);
    ints levels =
        operand->channels == 1 ? level_at(operand, from) : load_levels(operand, from, count);
    return levels - operand->zero_point;
}

static longs term(global const dnn_cl_layer *op, int input, longs centred)
{
    if (parameters(op)->term_shift != 0)
        centred = scale(centred << parameters(op)->term_shift, spread(parameters(op)->terms[input]),
                        DNN_ROUND_TWICE);
    return centred * (long)parameters(op)->weights[input];
}

static longs signs(longs values)
{
    return clamp(values, -1L, 1L);
}

static longs divide_levels(longs a, longs b)
{
    longs divisors = b == 0 ? (longs)1 : b;
    longs dividends = a * (1L << (DNN_QUOTIENT_BITS - 1));
    longs quotients = dividends / divisors;
    quotients = quotients * 2 + signs((dividends - quotients * divisors) * divisors);
    return b == 0 ? signs(a) * (1L << (17 + DNN_QUOTIENT_BITS)) : quotients;
}

static longs combine_levels(global const dnn_cl_layer *op, longs a, longs b)
{
    switch (parameters(op)->function) {
    case DNN_BINARY_DIV:
        return divide_levels(a, b);
    case DNN_BINARY_MAX:
        return max(term(op, 0, a), term(op, 1, b));
    case DNN_BINARY_MIN:
        return min(term(op, 0, a), term(op, 1, b));
    case DNN_BINARY_MUL:
        return a * b;
    default:
        return term(op, 0, a) + term(op, 1, b);
    }
}

static floats combine(int function, floats a, floats b)
{
    switch (function) {
    case DNN_BINARY_ADD:
        return a + b;
    case DNN_BINARY_DIV:
        return a / b;
    case DNN_BINARY_MAX:
        return (a > b) | isnan(a) ? a : b;
    case DNN_BINARY_MIN:
        return (a < b) | isnan(a) ? a : b;
    case DNN_BINARY_MUL:
        return a * b;
    case DNN_BINARY_PRELU:
        return a < 0 ? a * b : a;
    default:
        return a - b;
    }
}

static void compute_from_floats(const step_data *self, int y, int x, int channel, int count)
{
    global const dnn_cl_layer *op = self->op;
    global uchar *to = output_at(self, y, x, channel);
    floats values = float_operand(self, 0, y, x, channel, count);
    if (op->inputs[1].rows > 0)
        values =
            combine(parameters(op)->function, values, float_operand(self, 1, y, x, channel, count));
    if (op->output.type == DNN_FLOAT32)
        store_float(activate(op, channel, values), to, count);
    else
        store_levels(self, quantize(op, values), to, count);
}

static void compute_from_integers(const step_data *self, int y, int x, int channel, int count)
{
    global const dnn_cl_layer *op = self->op;
    global uchar *to = output_at(self, y, x, channel);
    ints first = integer_operand(self, 0, y, x, channel, count);
    if (op->output.type == DNN_FLOAT32) {
        store_float(CONVERT(float)(first) * op->inputs[0].scale, to, count);
        return;
    }
    longs results = CONVERT(long)(first);
    if (op->inputs[1].rows > 0) {
        longs second = CONVERT(long)(integer_operand(self, 1, y, x, channel, count));
        results = combine_levels(op, results, second);
    }
    store_levels(self, requantize(op, channel, results), to, count);
}

static void compute(const step_data *self, int y, int x, int channel, int count)
{
    if (self->op->inputs[0].type == DNN_FLOAT32)
        compute_from_floats(self, y, x, channel, count);
    else
        compute_from_integers(self, y, x, channel, count);
}
#endif
