/* Tensors and windows. Every kernel computes the output rows from `begin` to `end` - 1 of a layer
 * whose description is a constant, so that inlining specialises it. Shifting a negative number
 * right must round down, as it does with every compiler for these cores. */
#ifndef MCU_TENSOR_H
#define MCU_TENSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Descriptions leave out what is zero. */
#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#endif

/* Without optimization, inlining would only add up the stack frames. */
#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define MCU_INLINE static inline __attribute__((always_inline, unused))
#elif defined(__GNUC__)
#define MCU_INLINE static inline __attribute__((unused))
#else
#define MCU_INLINE static inline
#endif

/* For the code that several strips of a layer call. */
#ifdef __GNUC__
#define MCU_OUT_OF_LINE static __attribute__((noinline))
#else
#define MCU_OUT_OF_LINE static
#endif

/* A model whose offsets are all small has defined a shorter type. */
#ifndef MCU_OFFSET
#define MCU_OFFSET uint32_t
#endif

/* The address of a place in the arena. With several memories, the arena is a list of pointers to
 * them, and a place has the number of its memory above the bits of an offset. */
#ifdef MCU_PLACE_BITS
#define MCU_AT(arena, place)                                                        \
    ((uint8_t *)((void *const *)(const void *)(arena))[(place) >> MCU_PLACE_BITS] + \
     ((place) & ((UINT32_C(1) << MCU_PLACE_BITS) - 1)))
#else
#define MCU_AT(arena, place) ((arena) + (place))
#define MCU_SCRATCH 0
#endif

typedef enum mcu_type { MCU_INT8, MCU_UINT8, MCU_INT16, MCU_UINT16, MCU_INT32 } mcu_type;

/* Rows of pixels of channels. Each row has a place of its own. */
typedef struct mcu_tensor {
    mcu_type type;
    int32_t height, width, channels;
    int32_t pixel_bytes; /* from one pixel to the next */
    int32_t zero_point;
    const MCU_OFFSET *rows; /* places in the arena, or offsets into the constant */
    const void *constant;
} mcu_tensor;

typedef struct mcu_axis {
    int32_t size, stride, dilation, pad_before, pad_after;
} mcu_axis;

typedef struct mcu_window {
    mcu_axis y, x;
} mcu_window;

MCU_INLINE int32_t mcu_type_bytes(mcu_type type)
{
    if (type == MCU_INT32)
        return 4;
    return type == MCU_INT8 || type == MCU_UINT8 ? 1 : 2;
}

MCU_INLINE int32_t mcu_type_min(mcu_type type)
{
    if (type == MCU_INT8)
        return INT8_MIN;
    return type == MCU_INT16 ? INT16_MIN : 0;
}

MCU_INLINE int32_t mcu_get(mcu_type type, const void *levels, int32_t index)
{
    switch (type) {
    case MCU_INT8:
        return ((const int8_t *)levels)[index];
    case MCU_UINT8:
        return ((const uint8_t *)levels)[index];
    case MCU_INT16:
        return ((const int16_t *)levels)[index];
    case MCU_UINT16:
        return ((const uint16_t *)levels)[index];
    default:
        return ((const int32_t *)levels)[index];
    }
}

MCU_INLINE void mcu_set(mcu_type type, void *levels, int32_t index, int32_t level)
{
    if (mcu_type_bytes(type) == 1)
        ((uint8_t *)levels)[index] = (uint8_t)level;
    else if (mcu_type_bytes(type) == 2)
        ((uint16_t *)levels)[index] = (uint16_t)level;
    else
        ((int32_t *)levels)[index] = level;
}

/* A level less the zero point. */
MCU_INLINE int32_t mcu_centred(const mcu_tensor *tensor, const void *pixel, int32_t channel)
{
    return mcu_get(tensor->type, pixel, channel) - tensor->zero_point;
}

MCU_INLINE const uint8_t *mcu_input(const uint8_t *arena, const mcu_tensor *tensor, int32_t y,
                                    int32_t x)
{
    const uint8_t *row = tensor->constant ? (const uint8_t *)tensor->constant + tensor->rows[y]
                                          : MCU_AT(arena, tensor->rows[y]);
    return row + x * tensor->pixel_bytes;
}

MCU_INLINE uint8_t *mcu_output(uint8_t *arena, const mcu_tensor *tensor, int32_t y, int32_t x)
{
    return MCU_AT(arena, tensor->rows[y]) + x * tensor->pixel_bytes;
}

MCU_INLINE bool mcu_is_within(int32_t position, int32_t size)
{
    return (uint32_t)position < (uint32_t)size;
}

/* The input position under a tap of the window for `output`; it may lie in the padding. */
MCU_INLINE int32_t mcu_position(const mcu_axis *axis, int32_t output, int32_t tap)
{
    return output * axis->stride + tap * axis->dilation - axis->pad_before;
}

MCU_INLINE int32_t mcu_clamp(int32_t value, int32_t low, int32_t high)
{
    if (value < low)
        return low;
    return value > high ? high : value;
}

#endif
