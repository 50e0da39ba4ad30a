/* Changes of format, tables, sums and products. An output may replace an input of its size. */
#ifndef MCU_ELEMENTWISE_H
#define MCU_ELEMENTWISE_H

#include "requant.h"

typedef struct mcu_map {
    mcu_tensor in, out;
    const void *table;      /* results, from the input type's lowest level up */
    const uint8_t *choices; /* if set, which of the tables of 256 each channel has */
    mcu_requant requant;    /* without a table */
} mcu_map;

MCU_INLINE int32_t mcu_look_up(const mcu_map *layer, const uint8_t *pixel, int32_t channel)
{
    int32_t first = layer->choices ? layer->choices[channel] << 8 : 0;
    int32_t place = mcu_get(layer->in.type, pixel, channel) - mcu_type_min(layer->in.type);
    return mcu_get(layer->out.type, layer->table, first + place);
}

MCU_INLINE void mcu_map_rows(uint8_t *arena, const mcu_map *layer, int32_t begin, int32_t end)
{
    mcu_type to = layer->out.type;
    for (int32_t y = begin; y < end; y++) {
        for (int32_t x = 0; x < layer->out.width; x++) {
            const uint8_t *in = mcu_input(arena, &layer->in, y, x);
            uint8_t *out = mcu_output(arena, &layer->out, y, x);
            for (int32_t c = 0; c < layer->out.channels; c++) {
                int32_t level = layer->table ? mcu_look_up(layer, in, c)
                                             : mcu_requantize(&layer->requant, c,
                                                              mcu_centred(&layer->in, in, c));
                mcu_set(to, out, c, level);
            }
        }
    }
}

/* PipeCNN's bias: a sum beyond 8 bits saturates and ignores it; any other gets it, and wraps. */
typedef struct mcu_byte_bias {
    mcu_tensor in, out;
    const int8_t *biases;
} mcu_byte_bias;

MCU_INLINE void mcu_byte_bias_rows(uint8_t *arena, const mcu_byte_bias *layer, int32_t begin,
                                   int32_t end)
{
    for (int32_t y = begin; y < end; y++) {
        for (int32_t x = 0; x < layer->out.width; x++) {
            const uint8_t *sums = mcu_input(arena, &layer->in, y, x);
            uint8_t *out = mcu_output(arena, &layer->out, y, x);
            for (int32_t c = 0; c < layer->out.channels; c++) {
                int32_t sum = mcu_get(MCU_INT16, sums, c);
                int32_t clamped = mcu_clamp(sum, INT8_MIN, INT8_MAX);
                mcu_set(MCU_INT8, out, c, clamped == sum ? sum + layer->biases[c] : clamped);
            }
        }
    }
}

/* What an input adds to a sum: its level less the zero point, times the weight. With a shift, as
 * in TFLite, the level is first shifted left, scaled and rounded. */
typedef struct mcu_term {
    int32_t weight, shift;
    mcu_factor factor;
    const int32_t *table; /* in place of all that, from the input type's lowest level up */
} mcu_term;

typedef enum mcu_function {
    MCU_SUM,
    MCU_PRODUCT,
    MCU_QUOTIENT,
    MCU_MAXIMUM,
    MCU_MINIMUM
} mcu_function;

/* An input whose height, width or channels number 1 is repeated along that axis. */
typedef struct mcu_arithmetic {
    mcu_tensor in, other, out;
    mcu_function function;
    mcu_term terms[2]; /* for all but a product and a quotient */
    mcu_requant requant;
} mcu_arithmetic;

MCU_INLINE int64_t mcu_term_of(const mcu_term *term, const mcu_tensor *tensor, const void *pixel,
                               int32_t channel)
{
    if (term->table)
        return term->table[mcu_get(tensor->type, pixel, channel) - mcu_type_min(tensor->type)];
    int32_t centred = mcu_centred(tensor, pixel, channel);
    if (term->shift != 0)
        centred = mcu_scale(centred * (INT64_C(1) << term->shift), term->factor, MCU_ROUND_TWICE);
    return (int64_t)centred * term->weight;
}

/* With 25 bits of fraction, of which the last says whether any is left over. */
MCU_INLINE int64_t mcu_quotient(int32_t a, int32_t b)
{
    if (b == 0)
        return mcu_clamp(a, -1, 1) * (INT64_C(1) << 42);
    int64_t dividend = a * (INT64_C(1) << 24);
    int64_t quotient = dividend / b;
    int32_t rest = mcu_clamp((int32_t)(dividend - quotient * b), -1, 1);
    return quotient * 2 + (b < 0 ? -rest : rest);
}

MCU_INLINE int64_t mcu_combine(const mcu_arithmetic *layer, const void *a, const void *b,
                               int32_t channel)
{
    int32_t in_channel = layer->in.channels > 1 ? channel : 0;
    int32_t other_channel = layer->other.channels > 1 ? channel : 0;
    if (layer->function == MCU_PRODUCT)
        return (int64_t)mcu_centred(&layer->in, a, in_channel) *
               mcu_centred(&layer->other, b, other_channel);
    if (layer->function == MCU_QUOTIENT)
        return mcu_quotient(mcu_centred(&layer->in, a, in_channel),
                            mcu_centred(&layer->other, b, other_channel));
    int64_t first = mcu_term_of(&layer->terms[0], &layer->in, a, in_channel);
    int64_t second = mcu_term_of(&layer->terms[1], &layer->other, b, other_channel);
    if (layer->function != MCU_SUM)
        return (first > second) == (layer->function == MCU_MAXIMUM) ? first : second;
    int64_t sum = first + second;
    return layer->terms[0].shift != 0 ? (int32_t)sum : sum; /* TFLite's fit, and scale faster */
}

MCU_INLINE const uint8_t *mcu_repeated(const uint8_t *arena, const mcu_tensor *tensor, int32_t y,
                                       int32_t x)
{
    return mcu_input(arena, tensor, tensor->height > 1 ? y : 0, tensor->width > 1 ? x : 0);
}

MCU_INLINE void mcu_arithmetic_rows(uint8_t *arena, const mcu_arithmetic *layer, int32_t begin,
                                    int32_t end)
{
    for (int32_t y = begin; y < end; y++) {
        for (int32_t x = 0; x < layer->out.width; x++) {
            const uint8_t *a = mcu_repeated(arena, &layer->in, y, x);
            const uint8_t *b = mcu_repeated(arena, &layer->other, y, x);
            uint8_t *out = mcu_output(arena, &layer->out, y, x);
            for (int32_t c = 0; c < layer->out.channels; c++)
                mcu_set(layer->out.type, out, c,
                        mcu_requantize(&layer->requant, c, mcu_combine(layer, a, b, c)));
        }
    }
}

#endif
