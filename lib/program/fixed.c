#include "program/fixed.h"

#include <math.h>

enum { MAX_SHIFT = 62 };

dnn_factor dnn_factor_near(double real, int bits)
{
    int exponent;
    frexp(real, &exponent);
    int shift = (int)dnn_clamp(bits - exponent, 1, MAX_SHIFT);
    if (shift > 1 && fabs(rint(ldexp(real, shift))) == ldexp(1, bits))
        shift--;
    double limit = ldexp(1, bits) - 1;
    int32_t multiplier = (int32_t)fmax(-limit, fmin(limit, rint(ldexp(real, shift))));
    while (shift > 1 && multiplier % 2 == 0) {
        multiplier /= 2;
        shift--;
    }
    return (dnn_factor){multiplier, shift};
}

dnn_factor dnn_factor_normalized(double real)
{
    int exponent;
    double multiplier = round(ldexp(frexp(real, &exponent), 31));
    if (fabs(multiplier) == 0x1p31) {
        multiplier /= 2;
        exponent++;
    }
    if (31 - exponent > MAX_SHIFT)
        return (dnn_factor){0, 31};
    return (dnn_factor){(int32_t)multiplier, 31 - exponent};
}

int32_t dnn_requantize_mean(const dnn_requant *requant, int channel, int64_t sum, int64_t divisor)
{
    const dnn_scaler *scaler = &requant->scalers[channel];
    dnn_factor factor = sum < 0 ? scaler->negative : scaler->positive;
    int64_t product = sum * factor.multiplier;
    /* Dividing first, rounded down, loses only whether the quotient was exact. */
    int64_t quotient = product / divisor - (product % divisor < 0);
    bool is_exact = product % divisor == 0;
    dnn_rounding rounding = requant->rounding;
    if (rounding != DNN_ROUND_FLOOR && !is_exact)
        rounding = DNN_ROUND_UP;
    int64_t rounded = dnn_shift_rounded(quotient, factor.shift, rounding);
    return (int32_t)dnn_clamp(rounded + requant->zero_point, requant->low, requant->high);
}

int32_t dnn_quantize_value(float value, dnn_quant_params format, dnn_type type,
                           dnn_rounding rounding)
{
    const float far = 1 << 20; /* past every quantized type */
    float steps = value / format.scale;
    if (isnan(steps))
        steps = 0;
    if (steps < -far || steps > far)
        steps = steps < 0 ? -far : far;
    double rounded = rounding == DNN_ROUND_EVEN
                         ? rintf(steps)
                         : floor(steps + (rounding == DNN_ROUND_UP ? 0.5 : 0));
    if (rounding == DNN_ROUND_AWAY)
        rounded = roundf(steps);
    return (int32_t)dnn_clamp((int64_t)rounded + format.zero_point, dnn_type_min(type),
                              dnn_type_max(type));
}
