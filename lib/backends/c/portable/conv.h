/* Convolution in portable C: grouped, depthwise, dilated and transposed. */
#ifndef MCU_CONV_H
#define MCU_CONV_H

#include "requant.h"

typedef struct mcu_conv {
    mcu_tensor in, out;
    mcu_window window;
    int32_t groups;
    bool is_transposed;
    bool is_flipped; /* `other` has a pixel per output of a group, and a channel per input */
    int32_t batch;   /* if not 0, equal runs of the rows each have their share of `other` */
    /* Constant filters: output channel, window row, window column, input channel of the group. */
    mcu_type filter_type;
    const void *filters;
    /* Otherwise computed ones: a pixel per window row, column and input channel of the group. */
    mcu_tensor other;
    const int32_t *bias;
    const int64_t *wide_bias; /* in its place, if sums need more than 32 bits */
    mcu_requant requant;
} mcu_conv;

/* The input position that a tap brings to `output`; outside the input if there is none. */
MCU_INLINE int32_t mcu_conv_source(const mcu_conv *layer, const mcu_axis *axis, int32_t output,
                                   int32_t tap)
{
    if (!layer->is_transposed)
        return mcu_position(axis, output, tap);
    int32_t spread = output + axis->pad_before - tap * axis->dilation;
    return spread % axis->stride == 0 ? spread / axis->stride : -1;
}

/* `pixel` counts through all the rows. */
MCU_INLINE int32_t mcu_computed_weight(const uint8_t *arena, const mcu_tensor *weights,
                                       int32_t pixel, int32_t channel)
{
    int32_t row = weights->height == 1 ? 0 : pixel / weights->width;
    return mcu_centred(weights, mcu_input(arena, weights, row, pixel - row * weights->width),
                       channel);
}

/* `place` counts window columns and input channels together. */
MCU_INLINE int32_t mcu_conv_weight(const uint8_t *arena, const mcu_conv *layer, int32_t y,
                                   int32_t channel, int32_t tap_y, int32_t place)
{
    int32_t row_length = layer->window.x.size * (layer->in.channels / layer->groups);
    int32_t outputs = layer->out.channels / layer->groups;
    int32_t start = 0;
    if (layer->batch > 0)
        start = y / (layer->out.height / layer->batch) * (layer->is_flipped ? outputs : row_length);
    if (layer->is_flipped)
        return mcu_computed_weight(arena, &layer->other, start + channel % outputs,
                                   channel / outputs * row_length + place);
    if (!layer->filters)
        return mcu_computed_weight(arena, &layer->other, start + tap_y * row_length + place,
                                   channel);
    return mcu_get(layer->filter_type, layer->filters,
                   (channel * layer->window.y.size + tap_y) * row_length + place);
}

MCU_INLINE int32_t mcu_conv_level(const uint8_t *arena, const mcu_conv *layer, int32_t y, int32_t x,
                                  int32_t group, int32_t channel)
{
    int32_t inputs = layer->in.channels / layer->groups;
    int32_t sum = layer->wide_bias ? 0 : layer->bias[channel];
    int64_t wide_sum = layer->wide_bias ? layer->wide_bias[channel] : 0;
    for (int32_t tap_y = 0; tap_y < layer->window.y.size; tap_y++) {
        int32_t row = mcu_conv_source(layer, &layer->window.y, y, tap_y);
        if (!mcu_is_within(row, layer->in.height))
            continue;
        for (int32_t tap_x = 0; tap_x < layer->window.x.size; tap_x++) {
            int32_t column = mcu_conv_source(layer, &layer->window.x, x, tap_x);
            if (!mcu_is_within(column, layer->in.width))
                continue;
            const uint8_t *pixel = mcu_input(arena, &layer->in, row, column);
            for (int32_t i = 0; i < inputs; i++) {
                int32_t level = mcu_centred(&layer->in, pixel, group * inputs + i);
                int32_t weight =
                    mcu_conv_weight(arena, layer, y, channel, tap_y, tap_x * inputs + i);
                if (layer->wide_bias)
                    wide_sum += (int64_t)level * weight;
                else
                    sum += level * weight;
            }
        }
    }
    return mcu_requantize(&layer->requant, channel, layer->wide_bias ? wide_sum : sum);
}

MCU_INLINE void mcu_conv_rows(uint8_t *arena, const mcu_conv *layer, int32_t begin, int32_t end)
{
    int32_t outputs = layer->out.channels / layer->groups;
    for (int32_t y = begin; y < end; y++) {
        for (int32_t x = 0; x < layer->out.width; x++) {
            uint8_t *out = mcu_output(arena, &layer->out, y, x);
            for (int32_t group = 0, c = 0; group < layer->groups; group++) {
                for (int32_t i = 0; i < outputs; i++, c++)
                    mcu_set(layer->out.type, out, c, mcu_conv_level(arena, layer, y, x, group, c));
            }
        }
    }
}

#endif
