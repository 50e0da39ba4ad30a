/* The usual convolutions in portable C: a block of channels at a time, so that each input is loaded
 * once for all of them and their sums stay in registers. */
#ifndef MCU_BLOCKS_H
#define MCU_BLOCKS_H

#include "requant.h"

enum { MCU_BLOCK = 8 };

#if defined(__clang__) || __GNUC__ >= 8
#define MCU_UNROLL_BLOCK _Pragma("GCC unroll 8")
#else
#define MCU_UNROLL_BLOCK
#endif

/* A group's channels are cut into blocks, of which the last may be short; a depthwise layer's count
 * as one group. Filters go by block, window row, window column, input channel and then channel of
 * the block. Weights of 4 bits start with a byte's low half, and with a new byte for each input. */
typedef struct mcu_blocks {
    mcu_tensor in, out;
    mcu_window window;
    int32_t groups;
    bool is_depthwise;
    int32_t weight_bits;
    const void *filters;
    const int32_t *bias;
    mcu_requant requant;
} mcu_blocks;

MCU_INLINE int32_t mcu_block_weight(const mcu_blocks *layer, const uint8_t *weights, int32_t lane)
{
    if (layer->weight_bits > 4)
        return mcu_get(layer->weight_bits == 8 ? MCU_INT8 : MCU_INT16, weights, lane);
    int32_t byte = mcu_get(MCU_INT8, weights, lane / 2);
    return lane % 2 ? byte >> 4 : (int32_t)((uint32_t)byte << 28) >> 28;
}

MCU_INLINE int32_t mcu_block_inputs(const mcu_blocks *layer)
{
    return layer->is_depthwise ? 1 : layer->in.channels / layer->groups;
}

MCU_INLINE int32_t mcu_block_step(const mcu_blocks *layer, int32_t lanes)
{
    return (lanes * layer->weight_bits + 7) / 8;
}

/* Adds the products of one tap. `pixel` is at the first input that the block reads. */
MCU_INLINE void mcu_block_tap(const mcu_blocks *layer, const uint8_t *pixel, const uint8_t *weights,
                              int32_t lanes, int32_t *sums)
{
    for (int32_t i = 0; i < mcu_block_inputs(layer); i++) {
        MCU_UNROLL_BLOCK
        for (int32_t lane = 0; lane < lanes; lane++)
            sums[lane] += mcu_centred(&layer->in, pixel, layer->is_depthwise ? lane : i) *
                          mcu_block_weight(layer, weights, lane);
        weights += mcu_block_step(layer, lanes);
    }
}

/* Computes the channels from `first` on, and returns the next block's filters. */
MCU_INLINE const uint8_t *mcu_block(uint8_t *arena, const mcu_blocks *layer, int32_t y, int32_t x,
                                    int32_t group, int32_t first, int32_t lanes,
                                    const uint8_t *weights)
{
    int32_t input = layer->is_depthwise ? first : group * mcu_block_inputs(layer);
    int32_t tap_bytes = mcu_block_inputs(layer) * mcu_block_step(layer, lanes);
    int32_t sums[MCU_BLOCK];
    int32_t totals[MCU_BLOCK]; /* a copy, since a variable index would keep `sums` in memory */
    MCU_UNROLL_BLOCK
    for (int32_t lane = 0; lane < lanes; lane++)
        sums[lane] = layer->bias[first + lane];
    for (int32_t tap_y = 0; tap_y < layer->window.y.size; tap_y++) {
        int32_t row = mcu_position(&layer->window.y, y, tap_y);
        if (!mcu_is_within(row, layer->in.height)) {
            weights += layer->window.x.size * tap_bytes;
            continue;
        }
        const uint8_t *start =
            mcu_input(arena, &layer->in, row, 0) + input * mcu_type_bytes(layer->in.type);
        for (int32_t tap_x = 0; tap_x < layer->window.x.size; tap_x++, weights += tap_bytes) {
            int32_t column = mcu_position(&layer->window.x, x, tap_x);
            if (mcu_is_within(column, layer->in.width))
                mcu_block_tap(layer, start + column * layer->in.pixel_bytes, weights, lanes, sums);
        }
    }
    MCU_UNROLL_BLOCK
    for (int32_t lane = 0; lane < lanes; lane++)
        totals[lane] = sums[lane];
    uint8_t *out = mcu_output(arena, &layer->out, y, x);
    for (int32_t c = first; c < first + lanes; c++)
        mcu_set(layer->out.type, out, c, mcu_requantize(&layer->requant, c, totals[c - first]));
    return weights;
}

MCU_INLINE void mcu_blocks_rows(uint8_t *arena, const mcu_blocks *layer, int32_t begin, int32_t end)
{
    int32_t outputs = layer->out.channels / layer->groups;
    int32_t rest = outputs % MCU_BLOCK;
    for (int32_t y = begin; y < end; y++) {
        for (int32_t x = 0; x < layer->out.width; x++) {
            const uint8_t *weights = (const uint8_t *)layer->filters;
            for (int32_t group = 0; group < layer->groups; group++) {
                int32_t last = (group + 1) * outputs - rest;
                for (int32_t first = group * outputs; first < last; first += MCU_BLOCK)
                    weights = mcu_block(arena, layer, y, x, group, first, MCU_BLOCK, weights);
                if (rest > 0)
                    weights = mcu_block(arena, layer, y, x, group, last, rest, weights);
            }
        }
    }
}

#endif
