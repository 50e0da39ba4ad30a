/* Copying, transposing, padding and resizing. */
#ifndef MCU_MOVE_H
#define MCU_MOVE_H

#include "requant.h"

typedef struct mcu_copy {
    mcu_tensor in, out;
} mcu_copy;

MCU_INLINE void mcu_copy_rows(uint8_t *arena, const mcu_copy *layer, int32_t begin, int32_t end)
{
    int32_t bytes = layer->out.channels * mcu_type_bytes(layer->out.type);
    bool is_gapless = layer->in.pixel_bytes == bytes && layer->out.pixel_bytes == bytes;
    int32_t pixels = is_gapless ? layer->out.width : 1;
    for (int32_t y = begin; y < end; y++) {
        for (int32_t x = 0; x < layer->out.width; x += pixels)
            memcpy(mcu_output(arena, &layer->out, y, x), mcu_input(arena, &layer->in, y, x),
                   (size_t)pixels * (size_t)bytes);
    }
}

/* The output's elements, counted as an array of `sizes`, are the input's at `strides`. */
typedef struct mcu_gather {
    mcu_tensor in, out;
    int32_t rank, offset;
    int32_t run; /* they come in runs of so many, which are adjacent in a pixel of each */
    const int32_t *sizes, *strides;
} mcu_gather;

MCU_INLINE const uint8_t *mcu_gathered(const uint8_t *arena, const mcu_gather *layer, int32_t index)
{
    const mcu_tensor *in = &layer->in;
    int32_t element = layer->offset;
    for (int32_t axis = layer->rank - 1; axis > 0; axis--) {
        element += index % layer->sizes[axis] * layer->strides[axis];
        index /= layer->sizes[axis];
    }
    element += layer->rank > 0 ? index * layer->strides[0] : 0;
    int32_t pixel = in->height * in->width > 1 ? element / in->channels : 0;
    int32_t row = in->height > 1 ? pixel / in->width : 0;
    return mcu_input(arena, in, row, pixel - row * in->width) +
           (element - pixel * in->channels) * mcu_type_bytes(in->type);
}

MCU_INLINE void mcu_gather_rows(uint8_t *arena, const mcu_gather *layer, int32_t begin, int32_t end)
{
    int32_t bytes = mcu_type_bytes(layer->out.type);
    int32_t index = begin * layer->out.width * layer->out.channels;
    for (int32_t y = begin; y < end; y++) {
        for (int32_t x = 0; x < layer->out.width; x++) {
            uint8_t *out = mcu_output(arena, &layer->out, y, x);
            for (int32_t c = 0; c < layer->out.channels; c += layer->run, index += layer->run) {
                const uint8_t *in = mcu_gathered(arena, layer, index);
                if (layer->run == 1)
                    mcu_set(layer->out.type, out, c, mcu_get(layer->in.type, in, 0));
                else
                    memcpy(out + c * bytes, in, (size_t)(layer->run * bytes));
            }
        }
    }
}

/* For each output row, column and channel, the input's, or -1 for the fill. */
typedef struct mcu_remap {
    mcu_tensor in, out;
    const int32_t *ys, *xs, *channels;
    int32_t fill;
} mcu_remap;

MCU_INLINE void mcu_remap_rows(uint8_t *arena, const mcu_remap *layer, int32_t begin, int32_t end)
{
    mcu_type type = layer->out.type;
    for (int32_t y = begin; y < end; y++) {
        for (int32_t x = 0; x < layer->out.width; x++) {
            bool is_inside = layer->ys[y] >= 0 && layer->xs[x] >= 0;
            const uint8_t *in =
                is_inside ? mcu_input(arena, &layer->in, layer->ys[y], layer->xs[x]) : NULL;
            uint8_t *out = mcu_output(arena, &layer->out, y, x);
            for (int32_t c = 0; c < layer->out.channels; c++) {
                int32_t source = is_inside ? layer->channels[c] : -1;
                mcu_set(type, out, c, source >= 0 ? mcu_get(type, in, source) : layer->fill);
            }
        }
    }
}

/* An output position between two input positions. The share of `high` is out of MCU_WHOLE. */
#define MCU_WHOLE INT32_C(65536)
typedef struct mcu_blend {
    int32_t low, high, share;
} mcu_blend;

typedef struct mcu_resize {
    mcu_tensor in, out;
    const mcu_blend *ys, *xs;
    mcu_requant requant;
} mcu_resize;

MCU_INLINE int64_t mcu_blend_row(const uint8_t *arena, const mcu_tensor *in, int32_t row,
                                 const mcu_blend *x, int32_t channel)
{
    int64_t low = mcu_centred(in, mcu_input(arena, in, row, x->low), channel);
    int64_t high = mcu_centred(in, mcu_input(arena, in, row, x->high), channel);
    return low * (MCU_WHOLE - x->share) + high * x->share;
}

MCU_INLINE void mcu_resize_rows(uint8_t *arena, const mcu_resize *layer, int32_t begin, int32_t end)
{
    for (int32_t y = begin; y < end; y++) {
        const mcu_blend *rows = &layer->ys[y];
        for (int32_t x = 0; x < layer->out.width; x++) {
            uint8_t *out = mcu_output(arena, &layer->out, y, x);
            for (int32_t c = 0; c < layer->out.channels; c++) {
                int64_t low = mcu_blend_row(arena, &layer->in, rows->low, &layer->xs[x], c);
                int64_t high = mcu_blend_row(arena, &layer->in, rows->high, &layer->xs[x], c);
                int64_t sum = low * (MCU_WHOLE - rows->share) + high * rows->share;
                mcu_set(layer->out.type, out, c, mcu_requantize(&layer->requant, c, sum));
            }
        }
    }
}

#endif
