/* TFLite's activations on integers, worked out for every level. */
#include "lower/dialects/tflite.h"

static int32_t nearest_step(float steps)
{
    const float far = 1 << 20; /* past every quantized type */
    return (int32_t)fmaxf(-far, fminf(roundf(steps), far));
}

static float elu(float x)
{
    return x < 0 ? expm1f(x) : x;
}

static int32_t smooth_8_bits(dnn_unary_kind function, int32_t centred, dnn_quant_params from,
                             dnn_quant_params to)
{
    float x = from.scale * (float)centred;
    float y = elu(x);
    if (function != DNN_UNARY_ELU)
        y = function == DNN_UNARY_TANH ? tanhf(x) : 1 / (1 + expf(-x));
    return nearest_step(y * (1 / to.scale));
}

/* TFLite has no 16-bit kernels for these two, so its converter leaves them in floats. */
static int32_t through_floats(dnn_unary_kind function, int32_t centred, dnn_quant_params from,
                              dnn_quant_params to)
{
    float x = from.scale * (float)centred;
    float y = function == DNN_UNARY_ELU ? elu(x) : x * fminf(6, fmaxf(0, x + 3)) / 6;
    return nearest_step(y / to.scale);
}

/* A multiplier of 15 bits; `*exponent` is that of the factor's highest bit, plus one. */
static int64_t short_multiplier(float real, int *exponent)
{
    dnn_factor factor = dnn_factor_normalized(fminf(real, 0x1p14F));
    *exponent = 31 - factor.shift;
    return dnn_clamp(dnn_shift_rounded(factor.multiplier, 16, DNN_ROUND_UP), 0, INT16_MAX);
}

static int64_t shift_16_bits(int64_t value, int left)
{
    if (left < 0)
        return dnn_shift_rounded(value, -left, DNN_ROUND_AWAY);
    return dnn_clamp(value * (INT64_C(1) << left), INT16_MIN, INT16_MAX);
}

/* The input times a gate from 0 to 1, both in 16 bits. */
static int32_t hard_swish_8_bits(int32_t centred, dnn_quant_params from, dnn_quant_params to)
{
    int64_t fine = (int64_t)centred * 128;
    float fine_scale = from.scale / 128;
    int exponent;
    int64_t multiplier = short_multiplier(fine_scale / (3.0F / 32768), &exponent);
    int64_t ramp = shift_16_bits(fine, dnn_max(exponent - 1, 0));
    ramp =
        shift_16_bits(dnn_shift_rounded(ramp * multiplier, 15, DNN_ROUND_UP), dnn_min(exponent, 1));
    int64_t gate = (ramp - INT16_MIN) / 2;
    multiplier = short_multiplier(fine_scale / to.scale, &exponent);
    int64_t scaled = dnn_shift_rounded(fine * multiplier, 15, DNN_ROUND_UP);
    return (int32_t)shift_16_bits(gate * scaled / (1 << 15), exponent);
}

/* 16-bit sigmoids come from straight lines between points that are 1/24 apart. */
enum { SIGMOID_POINTS = 256 };

static double sigmoid_at(double point)
{
    return 0x1p16 / (1 + exp(-point / 24));
}

/* Each point is moved by half the error that a straight line makes just after it. */
static void fill_sigmoid_points(int64_t points[SIGMOID_POINTS])
{
    for (int i = 0; i < SIGMOID_POINTS - 1; i++) {
        double bulge = sigmoid_at(i + 0.5) - (sigmoid_at(i) + sigmoid_at(i + 1)) / 2;
        points[i] = llround(sigmoid_at(i) + bulge / 2);
    }
    points[SIGMOID_POINTS - 1] = UINT16_MAX;
}

/* The level in units of 1 / (3 * 2^12), by a multiplier of 15 bits that is rounded down. */
static int64_t sigmoid_argument(int32_t level, float scale)
{
    double multiplier = fmin(scale * 0x3p12, INT16_MAX);
    int shift = 0;
    for (; multiplier <= INT16_MAX / 2.0 && shift <= 30; shift++)
        multiplier *= 2;
    int64_t product = level * (int64_t)multiplier;
    return shift > 0 ? dnn_shift_rounded(product, shift, DNN_ROUND_UP) : product;
}

/* tanh(x) is 2 * sigmoid(2 * x) - 1. Negative arguments mirror positive ones. */
static int32_t smooth_16_bits(const int64_t *points, bool is_tanh, int64_t argument)
{
    int bits = is_tanh ? 8 : 9;
    int64_t magnitude = argument < 0 ? -argument : argument;
    int64_t index = magnitude >> bits;
    int64_t value = is_tanh ? UINT16_MAX << 8 : INT16_MAX << 10;
    if (index < SIGMOID_POINTS - 1)
        value =
            (points[index] << bits) + magnitude % (1 << bits) * (points[index + 1] - points[index]);
    int64_t level = is_tanh ? dnn_shift_rounded(value - (1 << 23), 8, DNN_ROUND_UP)
                            : dnn_shift_rounded(value, 10, DNN_ROUND_UP);
    return (int32_t)(argument >= 0 ? level : (is_tanh ? 0 : 1 << 15) - level);
}

void dnn_tflite_fill_table(const dnn_op *op, dnn_unary_kind function, dnn_quant_params from,
                           dnn_quant_params to, void *table)
{
    dnn_type input = op->inputs[0]->type;
    dnn_type output = op->outputs[0]->type;
    int64_t points[SIGMOID_POINTS];
    fill_sigmoid_points(points);
    int32_t lowest = (int32_t)dnn_type_min(input);
    for (int32_t level = lowest; level <= dnn_type_max(input); level++) {
        int32_t centred = level - from.zero_point;
        int32_t result;
        if (input == DNN_INT16 && (function == DNN_UNARY_HARD_SWISH || function == DNN_UNARY_ELU))
            result = through_floats(function, centred, from, to);
        else if (input == DNN_INT16)
            result = smooth_16_bits(points, function == DNN_UNARY_TANH,
                                    sigmoid_argument(centred, from.scale));
        else if (function == DNN_UNARY_HARD_SWISH)
            result = hard_swish_8_bits(centred, from, to);
        else
            result = smooth_8_bits(function, centred, from, to);
        dnn_level_set(
            output, table, (size_t)(level - lowest),
            (int32_t)dnn_clamp(result + to.zero_point, dnn_type_min(output), dnn_type_max(output)));
    }
}
