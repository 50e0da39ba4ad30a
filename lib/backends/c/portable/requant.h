/* From a sum to an output level: scale, round, add the zero point, clamp. */
#ifndef MCU_REQUANT_H
#define MCU_REQUANT_H

#include "tensor.h"

typedef enum mcu_rounding {
    MCU_ROUND_EVEN,
    MCU_ROUND_UP,
    MCU_ROUND_FLOOR,
    MCU_ROUND_AWAY,
    MCU_ROUND_TWICE /* TFLite's: up at bit 31 of the product, then away from zero */
} mcu_rounding;

/* multiplier / 2^shift, with a shift from 1 to 62. No product reaches 2^62. */
typedef struct mcu_factor {
    int32_t multiplier, shift;
} mcu_factor;

typedef struct mcu_requant {
    const mcu_factor *positive, *negative; /* by the sum's sign; they differ by a leaky slope */
    bool is_per_channel;
    mcu_rounding rounding;
    int32_t zero_point, low, high;
} mcu_requant;

/* What makes a rule out of rounding halves up. */
MCU_INLINE int32_t mcu_nudge(int64_t product, int32_t shift, mcu_rounding rounding)
{
    if (rounding == MCU_ROUND_EVEN)
        return (int32_t)(product >> shift & 1) - 1;
    if (rounding == MCU_ROUND_AWAY)
        return product < 0 ? -1 : 0;
    if (rounding == MCU_ROUND_TWICE && shift > 31)
        return product < 0 ? -(INT32_C(1) << 30) : INT32_C(1) << 30;
    return 0;
}

MCU_INLINE int32_t mcu_saturate(int64_t value)
{
    if (value < INT32_MIN)
        return INT32_MIN;
    return value > INT32_MAX ? INT32_MAX : (int32_t)value;
}

/* Saturates. Most shifts are so long that the high word is enough. */
MCU_INLINE int32_t mcu_shift_rounded(int64_t product, int32_t shift, mcu_rounding rounding)
{
    if (rounding == MCU_ROUND_FLOOR)
        return mcu_saturate(product >> shift);
    product += mcu_nudge(product, shift, rounding);
    if (shift > 32)
        return (((int32_t)(product >> 32) >> (shift - 33)) + 1) >> 1;
    return mcu_saturate(((product >> (shift - 1)) + 1) >> 1);
}

MCU_INLINE int32_t mcu_scale(int64_t value, mcu_factor factor, mcu_rounding rounding)
{
    return mcu_shift_rounded(value * factor.multiplier, factor.shift, rounding);
}

MCU_INLINE mcu_factor mcu_factor_for(const mcu_requant *requant, int32_t channel, int64_t sum)
{
    return (sum < 0 ? requant->negative : requant->positive)[requant->is_per_channel ? channel : 0];
}

MCU_INLINE int32_t mcu_level_of(const mcu_requant *requant, int32_t steps)
{
    int32_t zero = requant->zero_point;
    return mcu_clamp(steps, requant->low - zero, requant->high - zero) + zero;
}

MCU_INLINE int32_t mcu_requantize(const mcu_requant *requant, int32_t channel, int64_t sum)
{
    mcu_factor factor = mcu_factor_for(requant, channel, sum);
    return mcu_level_of(requant, mcu_scale(sum, factor, requant->rounding));
}

/* The same for sum / divisor, with one rounding: a remainder only breaks ties. */
MCU_INLINE int32_t mcu_requantize_mean(const mcu_requant *requant, int32_t channel, int64_t sum,
                                       int32_t divisor)
{
    mcu_factor factor = mcu_factor_for(requant, channel, sum);
    int64_t product = sum * factor.multiplier;
    int64_t quotient = product == (int32_t)product ? (int32_t)product / divisor : product / divisor;
    int64_t remainder = product - quotient * divisor;
    mcu_rounding rounding = requant->rounding;
    if (remainder != 0 && rounding != MCU_ROUND_FLOOR)
        rounding = MCU_ROUND_UP;
    return mcu_level_of(requant,
                        mcu_shift_rounded(quotient - (remainder < 0), factor.shift, rounding));
}

#endif
