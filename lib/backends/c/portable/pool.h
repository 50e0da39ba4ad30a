/* Pooling: by windows, and over a whole image that comes a row at a time. */
#ifndef MCU_POOL_H
#define MCU_POOL_H

#include "requant.h"

typedef enum mcu_pool_kind {
    MCU_POOL_MAX,
    MCU_POOL_MEAN,
    MCU_POOL_SUM,
    MCU_POOL_ARGMAX /* the first tap, in row order, that holds the maximum */
} mcu_pool_kind;

typedef struct mcu_pool {
    mcu_tensor in, out;
    mcu_window window;
    mcu_pool_kind kind;
    bool counts_padding;
    mcu_requant requant; /* of means and sums */
} mcu_pool;

/* The taps along one axis that a mean counts. */
MCU_INLINE int32_t mcu_pool_taps(const mcu_pool *layer, const mcu_axis *axis, int32_t output,
                                 int32_t size)
{
    int32_t before = layer->counts_padding ? axis->pad_before : 0;
    int32_t after = layer->counts_padding ? axis->pad_after : 0;
    int32_t count = 0;
    for (int32_t tap = 0; tap < axis->size; tap++)
        count += mcu_is_within(mcu_position(axis, output, tap) + before, before + size + after);
    return count > 0 ? count : 1;
}

MCU_INLINE int32_t mcu_pool_level(const uint8_t *arena, const mcu_pool *layer, int32_t y, int32_t x,
                                  int32_t channel, int32_t divisor)
{
    int32_t largest = mcu_type_min(layer->in.type);
    int32_t winner = -1;
    int64_t sum = 0;
    for (int32_t tap_y = 0; tap_y < layer->window.y.size; tap_y++) {
        int32_t row = mcu_position(&layer->window.y, y, tap_y);
        if (!mcu_is_within(row, layer->in.height))
            continue;
        for (int32_t tap_x = 0; tap_x < layer->window.x.size; tap_x++) {
            int32_t column = mcu_position(&layer->window.x, x, tap_x);
            if (!mcu_is_within(column, layer->in.width))
                continue;
            const uint8_t *pixel = mcu_input(arena, &layer->in, row, column);
            int32_t level = mcu_get(layer->in.type, pixel, channel);
            sum += level - layer->in.zero_point;
            if (level > largest || winner < 0)
                winner = tap_y * layer->window.x.size + tap_x;
            largest = level > largest ? level : largest;
        }
    }
    if (layer->kind == MCU_POOL_MAX || layer->kind == MCU_POOL_ARGMAX)
        return layer->kind == MCU_POOL_MAX ? largest : winner;
    return mcu_requantize_mean(&layer->requant, channel, sum, divisor);
}

MCU_INLINE void mcu_pool_rows(uint8_t *arena, const mcu_pool *layer, int32_t begin, int32_t end)
{
    for (int32_t y = begin; y < end; y++) {
        for (int32_t x = 0; x < layer->out.width; x++) {
            int32_t divisor = 1;
            if (layer->kind == MCU_POOL_MEAN)
                divisor = mcu_pool_taps(layer, &layer->window.y, y, layer->in.height) *
                          mcu_pool_taps(layer, &layer->window.x, x, layer->in.width);
            uint8_t *out = mcu_output(arena, &layer->out, y, x);
            for (int32_t c = 0; c < layer->out.channels; c++)
                mcu_set(layer->out.type, out, c, mcu_pool_level(arena, layer, y, x, c, divisor));
        }
    }
}

/* Running sums or maxima in one output pixel. Here `begin` and `end` are rows of the input. */
typedef struct mcu_totals {
    mcu_tensor in, out;
    bool is_max;
} mcu_totals;

MCU_INLINE void mcu_totals_rows(uint8_t *arena, const mcu_totals *layer, int32_t begin, int32_t end)
{
    uint8_t *totals = mcu_output(arena, &layer->out, 0, 0);
    int32_t start = layer->is_max ? mcu_type_min(layer->in.type) : 0;
    for (int32_t y = begin; y < end; y++) {
        const uint8_t *row = mcu_input(arena, &layer->in, y, 0);
        for (int32_t c = 0; c < layer->out.channels; c++) {
            int32_t total = y == 0 ? start : mcu_get(layer->out.type, totals, c);
            for (int32_t x = 0; x < layer->in.width; x++) {
                int32_t level = mcu_get(layer->in.type, row + x * layer->in.pixel_bytes, c);
                if (!layer->is_max)
                    total += level - layer->in.zero_point;
                else if (level > total)
                    total = level;
            }
            mcu_set(layer->out.type, totals, c, total);
        }
    }
}

/* From those sums to means. */
typedef struct mcu_mean {
    mcu_tensor in, out;
    int32_t count;
    mcu_requant requant;
} mcu_mean;

MCU_INLINE void mcu_mean_rows(uint8_t *arena, const mcu_mean *layer, int32_t begin, int32_t end)
{
    for (int32_t y = begin; y < end; y++) {
        const uint8_t *sums = mcu_input(arena, &layer->in, y, 0);
        uint8_t *out = mcu_output(arena, &layer->out, y, 0);
        for (int32_t c = 0; c < layer->out.channels; c++) {
            int32_t sum = mcu_get(MCU_INT32, sums, c);
            mcu_set(layer->out.type, out, c,
                    mcu_requantize_mean(&layer->requant, c, sum, layer->count));
        }
    }
}

#endif
