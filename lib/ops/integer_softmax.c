/* Softmax from integers to integers, with every rounding of TFLite's reference kernels. Results
 * fill their type: 8-bit inputs give 1/256 or 1/65536 a step from its lowest level up, and 16-bit
 * inputs give 1/32768 a step from 0. "Qn" is a 32-bit number with n bits before its point. */
#include "ops/integer_softmax.h"

#include "program/kernel.h"

/* The product of a Qm and a Qn, as a Q(m + n). */
static int64_t multiply(int64_t a, int64_t b)
{
    return dnn_shift_rounded(a * b, 31, DNN_ROUND_UP);
}

static int64_t saturate(int64_t value)
{
    return dnn_clamp(value, INT32_MIN, INT32_MAX);
}

static int64_t halve(int64_t value, int times)
{
    return dnn_shift_rounded(value, times, DNN_ROUND_AWAY);
}

static int64_t q0_of(double real)
{
    return llround(ldexp(real, 31));
}

/* exp(x) for a Q0 from -1/4 to 0, by Taylor's series around -1/8 to the fourth power. */
static int64_t small_exponential(int64_t x)
{
    int64_t centre = q0_of(exp(-0.125));
    int64_t offset = x + q0_of(0.125);
    int64_t square = multiply(offset, offset);
    int64_t cube = multiply(square, offset);
    int64_t fourth = multiply(square, square);
    int64_t higher = halve(multiply(halve(fourth, 2) + cube, q0_of(1.0 / 3)) + square, 1);
    return centre + multiply(centre, offset + higher);
}

/* exp(x) as a Q0, for a Q5 that is at most 0: a series, and a factor per bit of whole quarters. */
static int32_t exponential(int64_t x)
{
    const int64_t quarter = 1 << 24;
    if (x == 0)
        return INT32_MAX;
    int64_t fraction = (x & (quarter - 1)) - quarter;
    int64_t quarters = (fraction - x) / quarter;
    int64_t result = small_exponential(fraction * 32);
    for (int bit = 0; bit < 7; bit++) {
        if (quarters >> bit & 1)
            result = multiply(result, q0_of(exp(-ldexp(0.25, bit))));
    }
    return (int32_t)result;
}

static void fill_powers(int32_t *powers, double step)
{
    double q5_step = fmin(ldexp(step, 26), INT32_MAX);
    /* The factor is taken apart from 2^31, since it may be too large for one. */
    dnn_factor factor = dnn_factor_normalized(ldexp(q5_step, -31));
    int exponent = 62 - factor.shift;
    int64_t reach = (INT64_C(31) << 26) >> exponent;
    for (int64_t distance = 0; distance < DNN_SOFTMAX_POWERS && distance <= reach; distance++)
        powers[distance] = exponential(multiply(-(distance << exponent), factor.multiplier));
}

static double one_over_one_plus(double x)
{
    return 1 / (1 + x);
}

/* A function from `low` to `high` in units of 2^-15. Each point is moved by half the error that
 * a straight line makes in the middle of the segment after it. */
static const int16_t *new_curve(double (*function)(double), double low, double high, dnn_heap *heap,
                                dnn_error *error)
{
    const double units = 1 << 15;
    double step = (high - low) / (DNN_CURVE_POINTS - 1);
    int16_t *curve = dnn_heap_alloc(heap, DNN_CURVE_POINTS, sizeof *curve, error);
    for (int i = 0; curve && i < DNN_CURVE_POINTS; i++) {
        double point = round(function(low + i * step) * units);
        double line = round((function(low + (i + 1) * step) * units + point) / 2);
        double middle = round(function(low + i * step + step / 2) * units);
        if (i < DNN_CURVE_POINTS - 1)
            point -= round((line - middle) / 2);
        curve[i] = (int16_t)fmin(point, INT16_MAX);
    }
    return curve;
}

bool dnn_integer_softmax_prepare(dnn_integer_softmax *softmax, dnn_type type, float scale,
                                 float beta, dnn_heap *heap, dnn_error *error)
{
    double step = (double)scale * beta;
    if (!(step > 0x1p-26 && step < 0x1p12))
        return dnn_fail(error, "an input step of %g is not supported", step);
    if (dnn_type_size(type) == 1) {
        int32_t *powers = dnn_heap_alloc(heap, DNN_SOFTMAX_POWERS, sizeof *powers, error);
        if (powers)
            fill_powers(powers, step);
        softmax->powers = powers;
        return powers != NULL;
    }
    softmax->factor = dnn_factor_normalized((scale * beta) / (10.0 / UINT16_MAX));
    softmax->exponential = new_curve(exp, -10, 0, heap, error);
    softmax->reciprocal = new_curve(one_over_one_plus, 0, 1, heap, error);
    return softmax->exponential && softmax->reciprocal;
}

/* 1 / (1 + x) for a Q0 from 0 to 1, by three steps of Newton's method in Q2. */
static int64_t reciprocal(int64_t x)
{
    const int64_t one = 1 << 29;
    int64_t half = (x + INT32_MAX + 1) / 2;
    int64_t estimate = q0_of(48.0 / 17 / 4) + multiply(half, q0_of(-32.0 / 17 / 4));
    for (int i = 0; i < 3; i++)
        estimate += saturate(4 * multiply(estimate, one - multiply(half, estimate)));
    return saturate(2 * estimate);
}

dnn_softmax_divisor dnn_softmax_divisor_of(uint64_t total, dnn_type output_type)
{
    int length = dnn_bit_length(total | 1);
    int64_t fraction = (int64_t)(total << (64 - length) >> 32) - INT32_MAX - 1;
    int output_bits = 8 * (int)dnn_type_size(output_type);
    return (dnn_softmax_divisor){(int32_t)reciprocal(fraction),
                                 length - 1 + DNN_SOFTMAX_SUM_SHIFT - output_bits};
}

static int32_t largest_level(const dnn_op *op, const void *in)
{
    int32_t largest = INT16_MIN;
    for (int c = 0; c < op->outputs[0]->channels; c++)
        largest = dnn_max(largest, dnn_level_at(op->inputs[0]->type, in, c));
    return largest;
}

static void narrow_pixel(const dnn_op *op, const void *in, void *out)
{
    dnn_type from = op->inputs[0]->type;
    dnn_type to = op->outputs[0]->type;
    const int32_t *powers = dnn_integer_softmax_of(op)->powers;
    int32_t largest = largest_level(op, in);
    uint64_t total = 0; /* in units of 2^-19 */
    for (int c = 0; c < op->outputs[0]->channels; c++)
        total +=
            (uint64_t)halve(powers[largest - dnn_level_at(from, in, c)], DNN_SOFTMAX_SUM_SHIFT);
    dnn_softmax_divisor divisor = dnn_softmax_divisor_of(total, to);
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        int64_t share = multiply(divisor.inverse, powers[largest - dnn_level_at(from, in, c)]);
        int64_t level = halve(share, divisor.shift) + dnn_type_min(to);
        dnn_level_set(to, out, c, (int32_t)dnn_clamp(level, dnn_type_min(to), dnn_type_max(to)));
    }
}

/* The curve's ends are at the arguments 0 and 2^16. */
static int16_t curve_at(const int16_t *curve, int64_t argument)
{
    argument = dnn_clamp(argument, 0, UINT16_MAX);
    const int16_t *point = &curve[argument >> DNN_CURVE_STEP_BITS];
    int64_t rise = (point[1] - point[0]) * (argument % (1 << DNN_CURVE_STEP_BITS));
    return (int16_t)(point[0] + dnn_shift_rounded(rise, DNN_CURVE_STEP_BITS, DNN_ROUND_UP));
}

dnn_factor dnn_wide_softmax_factor(const dnn_integer_softmax *softmax, int64_t total)
{
    int length = dnn_bit_length((uint64_t)total | 2);
    int64_t mantissa = dnn_shift_rounded(total << 17, length, DNN_ROUND_UP);
    dnn_factor factor = {curve_at(softmax->reciprocal, mantissa - (1 << 16)), length - 1};
    return factor;
}

static void wide_pixel(const dnn_op *op, const int16_t *in, int16_t *out)
{
    const dnn_integer_softmax *softmax = dnn_integer_softmax_of(op);
    int32_t largest = largest_level(op, in);
    int64_t total = 0;
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        int64_t below = dnn_scale(in[c] - largest, softmax->factor, DNN_ROUND_TWICE);
        out[c] = curve_at(softmax->exponential, UINT16_MAX + below);
        total += out[c];
    }
    dnn_factor share = dnn_wide_softmax_factor(softmax, total);
    for (int c = 0; c < op->outputs[0]->channels; c++)
        out[c] = (int16_t)dnn_clamp(dnn_scale(out[c], share, DNN_ROUND_UP), 0, INT16_MAX);
}

static void run(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++) {
            const void *in = dnn_pixel(&call->inputs[0], y, x);
            if (dnn_integer_softmax_of(op)->powers)
                narrow_pixel(op, in, dnn_pixel(&call->outputs[0], y, x));
            else
                wide_pixel(op, in, dnn_pixel(&call->outputs[0], y, x));
        }
    }
}

static size_t table_bytes(const dnn_op *op)
{
    return dnn_integer_softmax_of(op)->powers ? sizeof(int32_t[DNN_SOFTMAX_POWERS])
                                              : sizeof(int16_t[2][DNN_CURVE_POINTS]);
}

static const dnn_kernel reference = {.name = "reference", .run = run};

const dnn_family dnn_integer_softmax_family = {
    .name = "integer_softmax",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_integer_softmax),
    .reference = &reference,
    .rows_read = dnn_same_rows,
    .table_bytes = table_bytes,
};
