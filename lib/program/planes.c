#include "program/planes.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

enum { LOOKAHEAD = 256 }; /* pixels; the cores' own prefetching stops at each page */

typedef float quad
    __attribute__((vector_size(4 * sizeof(float)), aligned(sizeof(float)), may_alias));

/* Writes four floats for each of four pixels, in order. */
static inline void turn_square(const float *const rows[4], size_t x, float *pixel, size_t channels)
{
    for (int i = 0; i < 4 && x % (DNN_CACHE_LINE / sizeof(float)) == 0; i++)
        __builtin_prefetch(rows[i] + x + LOOKAHEAD);
    __builtin_prefetch(pixel + LOOKAHEAD * channels, 1);
    quad a = *(const quad *)(rows[0] + x), b = *(const quad *)(rows[1] + x);
    quad c = *(const quad *)(rows[2] + x), d = *(const quad *)(rows[3] + x);
    quad low_ab = __builtin_shufflevector(a, b, 0, 4, 1, 5);
    quad low_cd = __builtin_shufflevector(c, d, 0, 4, 1, 5);
    quad high_ab = __builtin_shufflevector(a, b, 2, 6, 3, 7);
    quad high_cd = __builtin_shufflevector(c, d, 2, 6, 3, 7);
    *(quad *)pixel = __builtin_shufflevector(low_ab, low_cd, 0, 1, 4, 5);
    *(quad *)(pixel + channels) = __builtin_shufflevector(low_ab, low_cd, 2, 3, 6, 7);
    *(quad *)(pixel + 2 * channels) = __builtin_shufflevector(high_ab, high_cd, 0, 1, 4, 5);
    *(quad *)(pixel + 3 * channels) = __builtin_shufflevector(high_ab, high_cd, 2, 3, 6, 7);
}

void dnn_interleave_planes(const float *planes, size_t plane_length, size_t channels, size_t width,
                           float *pixels)
{
    if (channels == 1) {
        memcpy(pixels, planes, width * sizeof(float));
        return;
    }
    /* A pixel of under four channels spills into the next, so the last is left to the end. */
    size_t squares_end = (width - (channels < 4)) / 4 * 4;
    for (size_t done = 0; done < channels; done += 4) {
        size_t first = channels < 4 ? 0 : dnn_min_size(done, channels - 4);
        const float *rows[4];
        for (size_t i = 0; i < 4; i++)
            rows[i] = planes + dnn_min_size(first + i, channels - 1) * plane_length;
        for (size_t x = 0; x < squares_end; x += 4)
            turn_square(rows, x, pixels + x * channels + first, channels);
    }
    for (size_t x = squares_end; x < width; x++) {
        for (size_t c = 0; c < channels; c++)
            pixels[x * channels + c] = planes[c * plane_length + x];
    }
}
