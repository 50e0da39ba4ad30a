/* One direction of an RNN, GRU or LSTM. Rows are time steps, and pixels are sequences. Gates and
 * the cell state have 16 bits of fraction. */
#ifndef MCU_RECURRENT_H
#define MCU_RECURRENT_H

#include "requant.h"

typedef enum mcu_cell_kind { MCU_CELL_RNN, MCU_CELL_GRU, MCU_CELL_LSTM } mcu_cell_kind;

enum { MCU_GRU_UPDATE, MCU_GRU_RESET, MCU_GRU_CANDIDATE };
enum { MCU_CELL_INPUT, MCU_CELL_OUTPUT, MCU_CELL_FORGET, MCU_CELL_CANDIDATE };

/* The parts of an output pixel, each an int16 per unit. The second is an LSTM's cell state for its
 * readers, or a GRU's hidden state after its reset. The last two are the whole cell state. */
enum { MCU_PART_HIDDEN, MCU_PART_SHOWN, MCU_PART_CELL_HIGH, MCU_PART_CELL_LOW };

/* What makes a part of a gate's sum from a sum of products. */
typedef struct mcu_gate_term {
    int32_t multiplier, shift, bias;
} mcu_gate_term;

typedef struct mcu_recurrent {
    mcu_tensor in, other, out; /* `other` has the input's weights, a pixel per gate and unit */
    mcu_tensor state_weights, first_hidden, first_cell;
    mcu_cell_kind kind;
    int32_t units;
    bool couples_gates, resets_product;
    int32_t gate_limit, cell_limit;
    int32_t hidden_bits, first_cell_bits, shown_cell_bits; /* of fraction */
    const mcu_gate_term *input_terms, *state_terms;
    const uint16_t *tanh; /* a point for every 1/64, from 0 to 8 */
} mcu_recurrent;

/* One unit in one step of one sequence. */
typedef struct mcu_cell_step {
    const uint8_t *arena;
    const mcu_recurrent *layer;
    const void *input;
    const int16_t *hidden;     /* before the step */
    const int16_t *first_cell; /* NULL after the first step */
    int16_t *state;
    int32_t unit;
} mcu_cell_step;

MCU_INLINE int32_t mcu_limited(int64_t value, int32_t limit)
{
    return mcu_clamp(mcu_saturate(value), -limit, limit);
}

MCU_INLINE int64_t mcu_gated(int32_t gate, int64_t value)
{
    return (gate * value + (1 << 15)) >> 16;
}

MCU_INLINE int16_t mcu_narrowed(int64_t value, int32_t fraction_bits)
{
    int32_t level = mcu_shift_rounded(value, 16 - fraction_bits, MCU_ROUND_UP);
    return (int16_t)mcu_clamp(level, INT16_MIN, INT16_MAX);
}

MCU_INLINE int32_t mcu_widened(int16_t level, int32_t fraction_bits)
{
    return level * (INT32_C(1) << (16 - fraction_bits));
}

MCU_INLINE int32_t mcu_tanh_of(const mcu_recurrent *layer, int32_t x)
{
    int32_t magnitude = mcu_clamp(x < 0 ? -x : x, 0, (INT32_C(8) << 16) - 1);
    const uint16_t *point = &layer->tanh[magnitude >> 10];
    int32_t result = point[0] + (((point[1] - point[0]) * (magnitude & 1023) + 512) >> 10);
    return x < 0 ? -result : result;
}

MCU_INLINE int32_t mcu_squashed(const mcu_recurrent *layer, int64_t sum)
{
    return mcu_tanh_of(layer, mcu_limited(sum, layer->gate_limit));
}

MCU_INLINE int64_t mcu_finish_term(const mcu_gate_term *term, int64_t sum)
{
    return (int64_t)mcu_shift_rounded(sum * term->multiplier, term->shift, MCU_ROUND_UP) +
           term->bias;
}

MCU_INLINE int64_t mcu_input_term(const mcu_cell_step *at, int32_t gate)
{
    const mcu_recurrent *layer = at->layer;
    int32_t channel = gate * layer->units + at->unit;
    const void *weights = mcu_input(at->arena, &layer->other, 0, channel);
    int64_t sum = 0;
    for (int32_t i = 0; i < layer->in.channels; i++)
        sum +=
            (int64_t)mcu_centred(&layer->in, at->input, i) * mcu_get(layer->other.type, weights, i);
    return mcu_finish_term(&layer->input_terms[channel], sum);
}

MCU_INLINE int64_t mcu_state_term(const mcu_cell_step *at, const int16_t *hidden, int32_t gate)
{
    const mcu_recurrent *layer = at->layer;
    int32_t channel = gate * layer->units + at->unit;
    const void *weights = mcu_input(at->arena, &layer->state_weights, 0, channel);
    int64_t sum = 0;
    for (int32_t i = 0; i < layer->units; i++)
        sum += (int64_t)hidden[i] * mcu_get(layer->state_weights.type, weights, i);
    return mcu_finish_term(&layer->state_terms[channel], sum);
}

MCU_INLINE int64_t mcu_gate_sum(const mcu_cell_step *at, int32_t gate)
{
    return mcu_input_term(at, gate) + mcu_state_term(at, at->hidden, gate);
}

/* The logistic function is (1 + tanh(x / 2)) / 2. */
MCU_INLINE int32_t mcu_open_gate(const mcu_cell_step *at, int32_t gate)
{
    int32_t sum = mcu_limited(mcu_gate_sum(at, gate), at->layer->gate_limit);
    return ((INT32_C(1) << 16) + mcu_tanh_of(at->layer, sum / 2) + 1) / 2;
}

MCU_INLINE int16_t *mcu_part(const mcu_cell_step *at, int32_t part)
{
    return &at->state[part * at->layer->units + at->unit];
}

MCU_INLINE void mcu_gru_unit(const mcu_cell_step *at)
{
    const mcu_recurrent *layer = at->layer;
    int64_t sum = mcu_input_term(at, MCU_GRU_CANDIDATE);
    if (layer->resets_product)
        sum += mcu_gated(mcu_open_gate(at, MCU_GRU_RESET),
                         mcu_state_term(at, at->hidden, MCU_GRU_CANDIDATE));
    else
        sum += mcu_state_term(at, at->state + layer->units, MCU_GRU_CANDIDATE);
    int64_t candidate = mcu_squashed(layer, sum);
    int64_t before = mcu_widened(at->hidden[at->unit], layer->hidden_bits);
    int64_t kept = mcu_gated(mcu_open_gate(at, MCU_GRU_UPDATE), before - candidate);
    *mcu_part(at, MCU_PART_HIDDEN) = mcu_narrowed(candidate + kept, layer->hidden_bits);
}

MCU_INLINE int32_t mcu_cell_before(const mcu_cell_step *at)
{
    const int16_t *parts = at->hidden + at->unit;
    if (at->first_cell)
        return mcu_widened(at->first_cell[at->unit], at->layer->first_cell_bits);
    return mcu_widened(parts[MCU_PART_CELL_HIGH * at->layer->units], 0) +
           (uint16_t)parts[MCU_PART_CELL_LOW * at->layer->units];
}

MCU_INLINE void mcu_lstm_unit(const mcu_cell_step *at)
{
    const mcu_recurrent *layer = at->layer;
    int32_t input = mcu_open_gate(at, MCU_CELL_INPUT);
    int32_t forget =
        layer->couples_gates ? (INT32_C(1) << 16) - input : mcu_open_gate(at, MCU_CELL_FORGET);
    int64_t added = mcu_gated(input, mcu_squashed(layer, mcu_gate_sum(at, MCU_CELL_CANDIDATE)));
    int32_t after = mcu_limited(mcu_gated(forget, mcu_cell_before(at)) + added, layer->cell_limit);
    int64_t hidden = mcu_gated(mcu_open_gate(at, MCU_CELL_OUTPUT), mcu_tanh_of(layer, after));
    *mcu_part(at, MCU_PART_HIDDEN) = mcu_narrowed(hidden, layer->hidden_bits);
    *mcu_part(at, MCU_PART_SHOWN) = mcu_narrowed(after, layer->shown_cell_bits);
    *mcu_part(at, MCU_PART_CELL_HIGH) = (int16_t)(after >> 16);
    *mcu_part(at, MCU_PART_CELL_LOW) = (int16_t)after;
}

MCU_INLINE void mcu_cell_take_step(mcu_cell_step *at)
{
    const mcu_recurrent *layer = at->layer;
    bool resets_state = layer->kind == MCU_CELL_GRU && !layer->resets_product;
    for (at->unit = 0; resets_state && at->unit < layer->units; at->unit++)
        *mcu_part(at, MCU_PART_SHOWN) =
            (int16_t)mcu_gated(mcu_open_gate(at, MCU_GRU_RESET), at->hidden[at->unit]);
    for (at->unit = 0; at->unit < layer->units; at->unit++) {
        if (layer->kind == MCU_CELL_LSTM)
            mcu_lstm_unit(at);
        else if (layer->kind == MCU_CELL_GRU)
            mcu_gru_unit(at);
        else
            *mcu_part(at, MCU_PART_HIDDEN) =
                mcu_narrowed(mcu_squashed(layer, mcu_gate_sum(at, 0)), layer->hidden_bits);
    }
}

MCU_INLINE void mcu_recurrent_rows(uint8_t *arena, const mcu_recurrent *layer, int32_t begin,
                                   int32_t end)
{
    for (int32_t y = begin; y < end; y++) {
        for (int32_t x = 0; x < layer->out.width; x++) {
            const void *hidden = y == 0 ? mcu_input(arena, &layer->first_hidden, 0, x)
                                        : mcu_input(arena, &layer->out, y - 1, x);
            const void *first_cell = y == 0 && layer->kind == MCU_CELL_LSTM
                                         ? mcu_input(arena, &layer->first_cell, 0, x)
                                         : NULL;
            mcu_cell_step at = {.arena = arena,
                                .layer = layer,
                                .input = mcu_input(arena, &layer->in, y, x),
                                .hidden = (const int16_t *)hidden,
                                .first_cell = (const int16_t *)first_cell,
                                .state = (int16_t *)(void *)mcu_output(arena, &layer->out, y, x),
                                .unit = 0};
            mcu_cell_take_step(&at);
        }
    }
}

#endif
