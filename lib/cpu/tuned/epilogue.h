/* From a vector of sums to a vector of results. */
#ifndef DNN_CPU_TUNED_EPILOGUE_H
#define DNN_CPU_TUNED_EPILOGUE_H

#include "cpu/tuned/simd.h"
#include "ops/op.h"

/* As dnn_activate; NaN passes through. */
DNN_INLINE vfloat activate(vfloat values, vfloat slopes, vfloat low, vfloat high)
{
    values = (vfloat)select_int(values < 0, (vint)(values * slopes), (vint)values);
    return smaller(high, larger(low, values));
}

static inline vfloat slopes_of(const dnn_activation *activation, int first, int count)
{
    return activation->slopes ? load_floats(activation->slopes + first, count)
                              : splat(activation->slope);
}

/* The bias and scalers of one vector of channels. Index 1 is for negative sums. */
typedef struct lane_scalers {
    vlong bias;
    vint short_bias; /* its low 32 bits */
    vint multipliers[2], shifts[2];
    bool needs_long_products;
} lane_scalers;

/* `largest_sum` bounds the magnitude of the channel's sums, bias included. */
static inline void set_lane(lane_scalers *lanes, int lane, const dnn_scaler *scaler, int64_t bias,
                            int64_t largest_sum)
{
    lanes->bias[lane] = bias;
    lanes->short_bias[lane] = (int32_t)(uint32_t)bias;
    for (int sign = 0; sign < 2; sign++) {
        dnn_factor factor = sign ? scaler->negative : scaler->positive;
        lanes->multipliers[sign][lane] = factor.multiplier;
        lanes->shifts[sign][lane] = factor.shift;
        double largest_product = (double)largest_sum * fabs((double)factor.multiplier);
        if (largest_product + ldexp(1, factor.shift) + 0x1p17 >= 0x1p31)
            lanes->needs_long_products = true;
    }
}

/* Unused lanes get a harmless factor. */
static inline lane_scalers empty_lanes(void)
{
    return (lane_scalers){.shifts = {splat_int(1), splat_int(1)}};
}

/* As dnn_requantize. Wide vectors have no comparisons, so signs serve as masks. */
DNN_INLINE vint requantize_long(const dnn_requant *requant, const lane_scalers *lanes,
                                const vlong *sums)
{
    int64_t to_even = requant->rounding == DNN_ROUND_EVEN;
    int64_t to_nearest = requant->rounding != DNN_ROUND_FLOOR;
    vint is_negative = __builtin_convertvector(*sums >> 63, vint);
    vlong multipliers = __builtin_convertvector(
        select_int(is_negative, lanes->multipliers[1], lanes->multipliers[0]), vlong);
    vlong shifts =
        __builtin_convertvector(select_int(is_negative, lanes->shifts[1], lanes->shifts[0]), vlong);
    vlong products = *sums * multipliers;
    vlong offsets =
        ((to_nearest + (vlong){0}) << (shifts - 1)) - to_even + (products >> shifts & to_even);
    vlong above_low =
        ((products + offsets) >> shifts) + (int64_t)(requant->zero_point - requant->low);
    above_low &= ~(above_low >> 63);
    vlong above_high = above_low - (int64_t)(requant->high - requant->low);
    above_high &= above_high >> 63;
    return __builtin_convertvector(above_high, vint) + requant->high;
}

DNN_INLINE vint clamp_int(vint values, int32_t low, int32_t high)
{
    values = select_int(values < low, splat_int(low), values);
    return select_int(values > high, splat_int(high), values);
}

DNN_INLINE vint requantize(const dnn_requant *requant, const lane_scalers *lanes, vint sums)
{
    if (lanes->needs_long_products) {
        vlong long_sums = __builtin_convertvector(sums, vlong);
        return requantize_long(requant, lanes, &long_sums);
    }
    int32_t to_even = requant->rounding == DNN_ROUND_EVEN;
    int32_t to_nearest = requant->rounding != DNN_ROUND_FLOOR;
    vint shifts = select_int(sums < 0, lanes->shifts[1], lanes->shifts[0]);
    vint products = sums * select_int(sums < 0, lanes->multipliers[1], lanes->multipliers[0]);
    vint offsets =
        (splat_int(to_nearest) << (shifts - 1)) - to_even + (products >> shifts & to_even);
    return clamp_int(((products + offsets) >> shifts) + requant->zero_point, requant->low,
                     requant->high);
}

#endif
