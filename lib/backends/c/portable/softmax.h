/* TFLite's softmax from integers to integers, with all its roundings. "Qn" is a 32-bit number with
 * n bits before its point. */
#ifndef MCU_SOFTMAX_H
#define MCU_SOFTMAX_H

#include "requant.h"

/* A level's distance is how far it lies below the largest of its pixel. */
typedef struct mcu_softmax {
    mcu_tensor in, out;
    const int32_t *powers; /* 8-bit inputs: the exponential of each distance, as a Q0 */
    int32_t last_power;    /* which all greater distances have too */
    /* 16-bit inputs: from a negated distance to the first curve's argument, and two curves. */
    mcu_factor factor;
    const int16_t *exponential, *reciprocal;
} mcu_softmax;

MCU_INLINE int32_t mcu_bit_length(uint64_t value)
{
    int32_t length = 0;
    for (; value != 0; value >>= 1)
        length++;
    return length;
}

/* The product of a Qm and a Qn, as a Q(m + n). */
MCU_INLINE int32_t mcu_q_product(int32_t a, int32_t b)
{
    return mcu_shift_rounded((int64_t)a * b, 31, MCU_ROUND_UP);
}

/* 1 / (2 half) as a Q0, for a Q0 from 1/2 to 1: Newton's method in Q2, from 48/17 - 32/17 half. */
MCU_INLINE int32_t mcu_q_reciprocal(int32_t half)
{
    const int32_t one = INT32_C(1) << 29;
    int32_t estimate = 1515870810 + mcu_q_product(half, -1010580540);
    for (int i = 0; i < 3; i++) {
        int64_t error = mcu_q_product(estimate, one - mcu_q_product(half, estimate));
        estimate += mcu_saturate(4 * error);
    }
    return mcu_saturate(2 * (int64_t)estimate);
}

MCU_INLINE int32_t mcu_narrow_power(const mcu_softmax *layer, int32_t distance)
{
    return layer->powers[distance < layer->last_power ? distance : layer->last_power];
}

MCU_INLINE void mcu_narrow_softmax(const mcu_softmax *layer, const void *in, int32_t largest,
                                   void *out)
{
    mcu_type from = layer->in.type;
    mcu_type to = layer->out.type;
    int32_t bits = 8 * mcu_type_bytes(to);
    uint64_t total = 0; /* in units of 2^-19 */
    for (int32_t c = 0; c < layer->in.channels; c++)
        total +=
            ((uint32_t)mcu_narrow_power(layer, largest - mcu_get(from, in, c)) + (1U << 11)) >> 12;
    int32_t length = mcu_bit_length(total | 1);
    int32_t inverse = mcu_q_reciprocal((int32_t)(total << (64 - length) >> 33));
    for (int32_t c = 0; c < layer->in.channels; c++) {
        int32_t share =
            mcu_q_product(inverse, mcu_narrow_power(layer, largest - mcu_get(from, in, c)));
        int32_t steps = mcu_shift_rounded(share, length + 11 - bits, MCU_ROUND_AWAY);
        mcu_set(to, out, c, mcu_clamp(steps, 0, (INT32_C(1) << bits) - 1) + mcu_type_min(to));
    }
}

/* A curve has a point for every 128 of its argument, from 0 to 2^16. */
MCU_INLINE int32_t mcu_curve_at(const int16_t *curve, int32_t argument)
{
    argument = mcu_clamp(argument, 0, UINT16_MAX);
    const int16_t *point = &curve[argument >> 7];
    return point[0] + (((point[1] - point[0]) * (argument & 127) + 64) >> 7);
}

MCU_INLINE void mcu_wide_softmax(const mcu_softmax *layer, const void *in, int32_t largest,
                                 void *out)
{
    int64_t total = 0;
    for (int32_t c = 0; c < layer->in.channels; c++) {
        int32_t distance = largest - mcu_get(MCU_INT16, in, c);
        int32_t below = mcu_scale(-distance, layer->factor, MCU_ROUND_TWICE);
        int32_t power = mcu_curve_at(layer->exponential, UINT16_MAX + below);
        mcu_set(MCU_INT16, out, c, power);
        total += power;
    }
    int32_t length = mcu_bit_length((uint64_t)total | 2);
    int32_t mantissa = mcu_shift_rounded(total << 17, length, MCU_ROUND_UP);
    int64_t inverse = mcu_curve_at(layer->reciprocal, mantissa - (INT32_C(1) << 16));
    for (int32_t c = 0; c < layer->in.channels; c++) {
        int32_t level =
            mcu_shift_rounded(mcu_get(MCU_INT16, out, c) * inverse, length - 1, MCU_ROUND_UP);
        mcu_set(MCU_INT16, out, c, mcu_clamp(level, 0, INT16_MAX));
    }
}

MCU_INLINE void mcu_softmax_rows(uint8_t *arena, const mcu_softmax *layer, int32_t begin,
                                 int32_t end)
{
    for (int32_t y = begin; y < end; y++) {
        for (int32_t x = 0; x < layer->out.width; x++) {
            const uint8_t *in = mcu_input(arena, &layer->in, y, x);
            uint8_t *out = mcu_output(arena, &layer->out, y, x);
            int32_t largest = INT16_MIN;
            for (int32_t c = 0; c < layer->in.channels; c++)
                largest = mcu_clamp(mcu_get(layer->in.type, in, c), largest, INT32_MAX);
            if (layer->powers)
                mcu_narrow_softmax(layer, in, largest, out);
            else
                mcu_wide_softmax(layer, in, largest, out);
        }
    }
}

#endif
