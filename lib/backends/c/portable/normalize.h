/* Softmax, normalization and lengths between any formats. The work has about 30 bits, so the
 * requantization is the one rounding that shows. "Q30" has 30 bits of fraction. */
#ifndef MCU_NORMALIZE_H
#define MCU_NORMALIZE_H

#include "softmax.h"

/* A level's distance is how far it lies below the largest of its pixel. */
typedef struct mcu_level_softmax {
    mcu_tensor in, out;
    const int32_t *powers; /* Q30 exponentials of a distance's low byte, and then of its high one */
    bool is_log;           /* then results count in 2^-14 of the input's step */
    mcu_factor log_factor; /* to those, from a binary logarithm with 24 bits of fraction */
    mcu_requant requant;
} mcu_level_softmax;

MCU_INLINE int32_t mcu_power_at(const mcu_level_softmax *layer, int32_t distance)
{
    int32_t low = layer->powers[distance & 255];
    if (mcu_type_bytes(layer->in.type) == 1)
        return low;
    return (int32_t)((int64_t)low * layer->powers[256 + (distance >> 8)] >> 30);
}

/* Of a Q30 of at least one. Each squaring of the mantissa gives a bit. */
MCU_INLINE int32_t mcu_binary_logarithm(int64_t total)
{
    int32_t result = mcu_bit_length((uint64_t)total) - 31;
    uint32_t mantissa = (uint32_t)(total >> result);
    for (int bit = 0; bit < 24; bit++) {
        mantissa = (uint32_t)((uint64_t)mantissa * mantissa >> 30);
        result = 2 * result + (int32_t)(mantissa >> 31);
        mantissa >>= mantissa >> 31;
    }
    return result;
}

MCU_INLINE void mcu_softmax_pixel(const mcu_level_softmax *layer, const void *in, void *out)
{
    int32_t largest = INT16_MIN;
    for (int32_t c = 0; c < layer->in.channels; c++)
        largest = mcu_clamp(mcu_get(layer->in.type, in, c), largest, INT32_MAX);
    int64_t total = mcu_power_at(layer, largest - mcu_get(layer->in.type, in, 0));
    for (int32_t c = 1; c < layer->in.channels; c++)
        total += mcu_power_at(layer, largest - mcu_get(layer->in.type, in, c));
    uint32_t inverse = (uint32_t)((INT64_C(1) << 61) / total);
    int64_t log_total = 0;
    if (layer->is_log)
        log_total = (int64_t)mcu_binary_logarithm(total) * layer->log_factor.multiplier >>
                    layer->log_factor.shift;
    for (int32_t c = 0; c < layer->in.channels; c++) {
        int32_t distance = largest - mcu_get(layer->in.type, in, c);
        int64_t result = layer->is_log
                             ? -(distance << 14) - log_total
                             : (int32_t)((int64_t)mcu_power_at(layer, distance) * inverse >> 31);
        mcu_set(layer->out.type, out, c, mcu_requantize(&layer->requant, c, result));
    }
}

MCU_INLINE void mcu_level_softmax_rows(uint8_t *arena, const mcu_level_softmax *layer,
                                       int32_t begin, int32_t end)
{
    for (int32_t y = begin; y < end; y++) {
        for (int32_t x = 0; x < layer->out.width; x++)
            mcu_softmax_pixel(layer, mcu_input(arena, &layer->in, y, x),
                              mcu_output(arena, &layer->out, y, x));
    }
}

/* The deviations of a pixel's channels from their mean become a Q30 vector of length one. Each is
 * multiplied by a gain, shifted right and added to an offset. */
typedef struct mcu_norm {
    mcu_tensor in, out;
    int32_t spread_bits; /* of the fraction of the sum of squared deviations, and of `epsilon` */
    int64_t epsilon;
    const int32_t *gains; /* per channel; or `period` of them, repeating over the pixels */
    const int64_t *offsets;
    int32_t period, gain_shift;
    mcu_requant requant;
} mcu_norm;

MCU_INLINE uint32_t mcu_square_root(uint64_t value)
{
    uint32_t root = 0;
    for (uint32_t bit = UINT32_C(1) << 30; bit > 0; bit >>= 1) {
        if ((uint64_t)(root + bit) * (root + bit) <= value)
            root += bit;
    }
    return root;
}

/* The squares are taken about a whole level next to the mean, which keeps them exact. */
MCU_INLINE uint64_t mcu_spread(const mcu_norm *layer, const void *in, int64_t sum)
{
    int32_t count = layer->in.channels;
    int32_t whole = (int32_t)(sum / count);
    int64_t rest = sum - (int64_t)whole * count;
    int64_t squares = 0;
    for (int32_t c = 0; c < count; c++) {
        int32_t distance = mcu_get(layer->in.type, in, c) - whole;
        squares += (int64_t)distance * distance;
    }
    return (uint64_t)((squares << layer->spread_bits) -
                      (rest * rest << layer->spread_bits) / count + layer->epsilon);
}

MCU_INLINE void mcu_norm_pixel(const mcu_norm *layer, const void *in, void *out, int32_t pixel)
{
    int64_t sum = 0;
    for (int32_t c = 0; c < layer->in.channels; c++)
        sum += mcu_get(layer->in.type, in, c);
    int32_t mean = (int32_t)(sum * (1 << 14) / layer->in.channels);
    uint64_t spread = mcu_spread(layer, in, sum);
    int32_t room = (62 - mcu_bit_length(spread)) / 2;
    uint32_t inverse = (uint32_t)((UINT64_C(1) << 61) / mcu_square_root(spread << 2 * room));
    int32_t shift = 45 - layer->spread_bits / 2 - room;
    for (int32_t c = 0; c < layer->in.channels; c++) {
        int32_t deviation = mcu_get(layer->in.type, in, c) * (1 << 14) - mean;
        int32_t unit = (int32_t)((int64_t)deviation * inverse >> shift);
        int32_t index = layer->period > 0 ? pixel % layer->period : c;
        int64_t result =
            ((int64_t)unit * layer->gains[index] >> layer->gain_shift) + layer->offsets[index];
        mcu_set(layer->out.type, out, c, mcu_requantize(&layer->requant, c, result));
    }
}

MCU_INLINE void mcu_norm_rows(uint8_t *arena, const mcu_norm *layer, int32_t begin, int32_t end)
{
    for (int32_t y = begin; y < end; y++) {
        for (int32_t x = 0; x < layer->out.width; x++)
            mcu_norm_pixel(layer, mcu_input(arena, &layer->in, y, x),
                           mcu_output(arena, &layer->out, y, x), y * layer->out.width + x);
    }
}

/* The sum of the magnitudes or of the squares of a pixel's channels, or the root of that. */
typedef struct mcu_length {
    mcu_tensor in, out;
    bool squares, takes_root;
    int32_t root_bits; /* of its fraction */
    mcu_requant requant;
} mcu_length;

MCU_INLINE void mcu_length_rows(uint8_t *arena, const mcu_length *layer, int32_t begin, int32_t end)
{
    for (int32_t y = begin; y < end; y++) {
        for (int32_t x = 0; x < layer->out.width; x++) {
            const uint8_t *in = mcu_input(arena, &layer->in, y, x);
            int64_t sum = 0;
            for (int32_t c = 0; c < layer->in.channels; c++) {
                int32_t centred = mcu_centred(&layer->in, in, c);
                sum += (int64_t)centred * (layer->squares ? centred : mcu_clamp(centred, -1, 1));
            }
            if (layer->takes_root)
                sum = mcu_square_root((uint64_t)sum << 2 * layer->root_bits);
            mcu_set(layer->out.type, mcu_output(arena, &layer->out, y, x), 0,
                    mcu_requantize(&layer->requant, 0, sum));
        }
    }
}

#endif
