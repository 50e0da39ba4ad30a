/* Fixed-point arithmetic. dnn-fixed-point(7) states it in words. */
#ifndef DNN_PROGRAM_FIXED_H
#define DNN_PROGRAM_FIXED_H

#include "base/numbers.h"
#include "tensor/type.h"

/* The integer q means (q - zero_point) * scale. A scale of 0 means "not quantized". */
typedef struct dnn_quant_params {
    float scale;
    int32_t zero_point;
} dnn_quant_params;

/* The factor multiplier / 2^shift, with a shift from 1 to 62. */
typedef struct dnn_factor {
    int32_t multiplier, shift;
} dnn_factor;

/* One channel's factors. They differ by the slope of a leaky activation. */
typedef struct dnn_scaler {
    dnn_factor positive, negative;
} dnn_scaler;

/* From an accumulator to an output: scale, round, add the zero point, clamp. Lowering
 * proves that an accumulator times its multiplier stays below 2^62. */
typedef struct dnn_requant {
    const dnn_scaler *scalers; /* one per output channel */
    int32_t zero_point, low, high;
    dnn_rounding rounding;
} dnn_requant;

/* The nearest factor whose multiplier has at most `bits` bits, in lowest terms. */
dnn_factor dnn_factor_near(double real, int bits);

/* The nearest factor for DNN_ROUND_TWICE. Magnitudes below 2^-32 give 0; they must be below 2^29.
 */
dnn_factor dnn_factor_normalized(double real);

/* What to add to a product before shifting it right. Rounding to even also adds the quotient's
 * lowest bit. Rounding twice comes to one shift too, with an offset that is 2^30 further from
 * zero; so its factors are never reduced to lowest terms. */
static inline int64_t dnn_rounding_offset(dnn_rounding rounding, int shift, bool is_negative)
{
    int64_t half = INT64_C(1) << (shift - 1);
    switch (rounding) {
    case DNN_ROUND_EVEN:
        return half - 1;
    case DNN_ROUND_UP:
        return half;
    case DNN_ROUND_AWAY:
        return half - is_negative;
    case DNN_ROUND_TWICE:
        return shift <= 31 ? half : half + (is_negative ? -(1 << 30) : 1 << 30);
    default:
        return 0;
    }
}

static inline int64_t dnn_shift_rounded(int64_t product, int shift, dnn_rounding rounding)
{
    int64_t parity = rounding == DNN_ROUND_EVEN ? product >> shift & 1 : 0;
    return (product + dnn_rounding_offset(rounding, shift, product < 0) + parity) >> shift;
}

static inline int64_t dnn_scale(int64_t value, dnn_factor factor, dnn_rounding rounding)
{
    return dnn_shift_rounded(value * factor.multiplier, factor.shift, rounding);
}

static inline int32_t dnn_requantize(const dnn_requant *requant, int channel, int64_t sum)
{
    const dnn_scaler *scaler = &requant->scalers[channel];
    int64_t rounded =
        dnn_scale(sum, sum < 0 ? scaler->negative : scaler->positive, requant->rounding);
    return (int32_t)dnn_clamp(rounded + requant->zero_point, requant->low, requant->high);
}

/* The same for sum / divisor, still with one rounding. Rounding twice needs a divisor of 1. */
int32_t dnn_requantize_mean(const dnn_requant *requant, int channel, int64_t sum, int64_t divisor);

/* As QuantizeLinear. NaN gives the zero point. Not for DNN_ROUND_TWICE. */
int32_t dnn_quantize_value(float value, dnn_quant_params format, dnn_type type,
                           dnn_rounding rounding);

/* The same for `count` values, whose levels lie `step` bytes apart. */
void dnn_quantize_values(const float *values, size_t count, dnn_quant_params format, dnn_type type,
                         dnn_rounding rounding, void *levels, size_t step);

static inline float dnn_dequantize_value(int32_t level, dnn_quant_params format)
{
    return (float)(level - format.zero_point) * format.scale;
}

/* The largest magnitude of a level less the zero point. */
static inline int64_t dnn_largest_distance(dnn_type type, int64_t zero_point)
{
    int64_t below = zero_point - dnn_type_min(type);
    int64_t above = dnn_type_max(type) - zero_point;
    return below > above ? below : above;
}

/* Element access for the four quantized types, cheap enough for inner loops. */
static inline int32_t dnn_level_at(dnn_type type, const void *levels, size_t index)
{
    switch (type) {
    case DNN_INT8:
        return ((const int8_t *)levels)[index];
    case DNN_UINT8:
        return ((const uint8_t *)levels)[index];
    case DNN_INT16:
        return ((const int16_t *)levels)[index];
    default:
        return ((const uint16_t *)levels)[index];
    }
}

static inline void dnn_level_set(dnn_type type, void *levels, size_t index, int32_t level)
{
    if (type == DNN_INT8 || type == DNN_UINT8)
        ((uint8_t *)levels)[index] = (uint8_t)level;
    else
        ((uint16_t *)levels)[index] = (uint16_t)level;
}

#endif
