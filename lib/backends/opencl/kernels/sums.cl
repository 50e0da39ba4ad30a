/* What all convolutions share. For integers, ELEMENT is the unsigned type of the input's size,
 * WEIGHT holds a weight less its zero point, and SUM any sum. Otherwise all three are float,
 * and FUNCTION follows the activation. */
#pragma OPENCL FP_CONTRACT ON

/* An array that only such loops index can live in registers. */
#define UNROLLED_FOR(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)

typedef VECTOR(SUM) sums;

/* Weights are aligned to their vectors, which lets a GPU fetch one at a time. */
static sums load_weights(global const WEIGHT *weights)
{
    return CONVERT(SUM)(*(global const VECTOR(WEIGHT) *)weights);
}

#ifdef INTEGERS

#define CENTRED(image, stored) \
    (((stored) ^ sign_bit((image)->type)) - (sign_bit((image)->type) + (image)->zero_point))

static SUM input_value(global const dnn_cl_layer *op, ELEMENT stored)
{
    return CENTRED(&op->inputs[0], (int)stored);
}

static sums input_values(global const dnn_cl_layer *op, global const uchar *from, int count)
{
    return CONVERT(SUM)(CENTRED(&op->inputs[0], CONVERT(int)(JOIN(load_, ELEMENT)(from, count))));
}

static void finish(const step_data *self, int y, int x, int channel, int count, sums totals)
{
    global const dnn_cl_layer *op = self->op;
    longs biased = CONVERT(long)(totals) + integer_bias(op, channel);
    store_levels(self, requantize(op, channel, biased), output_at(self, y, x, channel), count);
}

#else

static float input_value(global const dnn_cl_layer *op, float stored)
{
    return stored;
}

static floats input_values(global const dnn_cl_layer *op, global const uchar *from, int count)
{
    return load_float(from, count);
}

static floats apply_function(global const dnn_cl_layer *op, floats values)
{
    if (FUNCTION == DNN_UNARY_NONE)
        return values;
    float lanes[LANES];
    VECTOR(vstore)(values, 0, lanes);
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = apply(FUNCTION, parameters(op)->alpha, parameters(op)->beta, lanes[lane]);
    return VECTOR(vload)(0, lanes);
}

static void finish(const step_data *self, int y, int x, int channel, int count, floats totals)
{
    global const dnn_cl_layer *op = self->op;
    totals += float_bias(op, channel);
    if (op->inputs[1].rows > 0)
        totals += load_float(input_at(self, 1, y, x, channel), count);
    store_float(apply_function(op, activate(op, channel, totals)), output_at(self, y, x, channel),
                count);
}

#endif
