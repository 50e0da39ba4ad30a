/* Convolution and dense layers: gathers patches for the assembly kernels of matrix.inc, in the
 * scratch at the start of the arena. */
#ifndef MCU_MATRIX_H
#define MCU_MATRIX_H

#include "assembly.h"

typedef enum mcu_patches {
    MCU_PATCHES_IN_PLACE, /* the input has them as they are needed */
    MCU_PATCHES_COPIED,   /* one after another */
    MCU_PATCHES_PAIRED    /* 16-bit, taking turns four at a time; from 8 bits, as 0, 2, 1, 3 */
} mcu_patches;

typedef const uint32_t *mcu_matrix_kernel(const uint32_t *records, const void *patches, void *out,
                                          mcu_finish *finish);

typedef struct mcu_matrix {
    mcu_tensor in, out;
    mcu_window window;
    int32_t groups;
    mcu_patches patches;
    int32_t depth; /* of a patch; the weights of what lies past the window are 0 */
    int32_t tile;
    const uint32_t *records;
    mcu_matrix_kernel *kernel, *last_kernel; /* for `tile` outputs, and for the rest of a row */
    mcu_finish *finish;
} mcu_matrix;

/* One patch in the making. */
typedef struct mcu_patch {
    uint8_t *start;
    int32_t turn_bytes; /* if paired, from four of its inputs to the next four */
} mcu_patch;

typedef uint32_t __attribute__((may_alias)) mcu_word;
typedef uint16_t __attribute__((may_alias)) mcu_half;

MCU_INLINE void mcu_put_level(const mcu_matrix *layer, mcu_patch patch, uint32_t place,
                              int32_t level)
{
    if (layer->patches != MCU_PATCHES_PAIRED) {
        mcu_set(layer->in.type, patch.start, (int32_t)place, level);
        return;
    }
    uint32_t lane = place % 4;
    if (mcu_type_bytes(layer->in.type) == 1)
        lane = lane % 2 * 2 + lane / 2;
    ((mcu_half *)(void *)(patch.start + place / 4 * (uint32_t)patch.turn_bytes))[lane] =
        (uint16_t)level;
}

#ifdef __ARM_FEATURE_DSP
MCU_INLINE void mcu_widen_four(mcu_type type, mcu_word *to, const uint8_t *from)
{
    uint32_t first, second;
    __builtin_memcpy(&first, from, sizeof first);
    if (type == MCU_INT8) {
        __asm__("sxtb16 %0, %1, ror #8" : "=r"(second) : "r"(first));
        __asm__("sxtb16 %0, %0" : "+r"(first));
    } else if (type == MCU_UINT8) {
        __asm__("uxtb16 %0, %1, ror #8" : "=r"(second) : "r"(first));
        __asm__("uxtb16 %0, %0" : "+r"(first));
    } else {
        __builtin_memcpy(&second, from + sizeof first, sizeof second);
    }
    to[0] = first;
    to[1] = second;
}
#endif

MCU_INLINE void mcu_copy_bytes(uint8_t *to, const uint8_t *from, int32_t count)
{
#ifdef __ARM_FEATURE_MVE
    __asm__ volatile("dlstp.8 lr, %2\n"
                     "1: vldrb.u8 q0, [%1], #16\n"
                     "vstrb.8 q0, [%0], #16\n"
                     "letp lr, 1b"
                     : "+r"(to), "+r"(from)
                     : "r"(count)
                     : "lr", "d0", "d1", "memory");
#else
    memcpy(to, from, (size_t)count);
#endif
}

/* Copies whole pixels, or the channels of one group. */
MCU_INLINE void mcu_put_levels(const mcu_matrix *layer, mcu_patch patch, int32_t place,
                               const uint8_t *from, int32_t count)
{
    mcu_type type = layer->in.type;
    int32_t bytes = mcu_type_bytes(type);
    if (layer->patches != MCU_PATCHES_PAIRED) {
        mcu_copy_bytes(patch.start + place * bytes, from, count * bytes);
        return;
    }
#ifdef __ARM_FEATURE_DSP
    if (layer->in.channels / layer->groups % 4 == 0) {
        uint8_t *to = patch.start + (place >> 2) * patch.turn_bytes;
        for (int32_t i = 0; i < count; i += 4, to += patch.turn_bytes)
            mcu_widen_four(type, (mcu_word *)(void *)to, from + i * bytes);
        return;
    }
#endif
    for (int32_t i = 0; i < count; i++)
        mcu_put_level(layer, patch, (uint32_t)(place + i), mcu_get(type, from, i));
}

MCU_INLINE void mcu_gather_patch(const uint8_t *arena, const mcu_matrix *layer, mcu_patch patch,
                                 int32_t y, int32_t x, int32_t group)
{
    const mcu_tensor *in = &layer->in;
    const mcu_axis *across = &layer->window.x;
    int32_t inputs = in->channels / layer->groups;
    int32_t bytes = inputs * mcu_type_bytes(in->type);
    int32_t left = mcu_position(across, x, 0);
    bool is_one_run = across->size > 1 && across->dilation == 1 && bytes == in->pixel_bytes &&
                      left >= 0 && left + across->size <= in->width;
    for (int32_t tap_y = 0; tap_y < layer->window.y.size; tap_y++) {
        int32_t row = mcu_position(&layer->window.y, y, tap_y);
        int32_t place = tap_y * across->size * inputs;
        if (is_one_run && mcu_is_within(row, in->height)) {
            mcu_put_levels(layer, patch, place, mcu_input(arena, in, row, left),
                           across->size * inputs);
            continue;
        }
        for (int32_t tap_x = 0; tap_x < across->size; tap_x++, place += inputs) {
            int32_t column = mcu_position(across, x, tap_x);
            if (mcu_is_within(row, in->height) && mcu_is_within(column, in->width)) {
                mcu_put_levels(layer, patch, place,
                               mcu_input(arena, in, row, column) + group * bytes, inputs);
                continue;
            }
            for (int32_t i = 0; i < inputs; i++)
                mcu_put_level(layer, patch, (uint32_t)(place + i), in->zero_point);
        }
    }
}

MCU_INLINE const uint8_t *mcu_patches_at(uint8_t *arena, const mcu_matrix *layer, int32_t y,
                                         int32_t x, int32_t count, int32_t group)
{
    int32_t bytes = mcu_type_bytes(layer->in.type);
    if (layer->patches == MCU_PATCHES_IN_PLACE)
        return mcu_input(arena, &layer->in, y * layer->window.y.stride,
                         x * layer->window.x.stride) +
               group * (layer->in.channels / layer->groups) * bytes;
    mcu_patch patch = {arena, 8 * count};
    for (int32_t i = 0; i < count; i++) {
        mcu_gather_patch(arena, layer, patch, y, x + i, group);
        patch.start += layer->patches == MCU_PATCHES_PAIRED ? 8 : layer->depth * bytes;
    }
    return arena;
}

MCU_INLINE void mcu_matrix_rows(uint8_t *arena, const mcu_matrix *layer, int32_t begin, int32_t end)
{
    int32_t rest = layer->out.width % layer->tile;
    int32_t group_bytes = layer->out.channels / layer->groups * mcu_type_bytes(layer->out.type);
    for (int32_t y = begin; y < end; y++) {
        for (int32_t x = 0; x < layer->out.width; x += layer->tile) {
            bool is_rest = rest > 0 && x + rest == layer->out.width;
            mcu_matrix_kernel *kernel = is_rest ? layer->last_kernel : layer->kernel;
            const uint32_t *records = layer->records;
            uint8_t *out = mcu_output(arena, &layer->out, y, x);
            for (int32_t group = 0; group < layer->groups; group++) {
                const uint8_t *patches =
                    mcu_patches_at(arena, layer, y, x, is_rest ? rest : layer->tile, group);
                records = kernel(records, patches, out + group * group_bytes, layer->finish);
            }
        }
    }
}

#endif
