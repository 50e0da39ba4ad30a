#include "program/planes.h"

#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"

enum { LOOKAHEAD = 256 }; /* pixels; the cores' own prefetching stops at each page */
enum { WRITE_LOOKAHEAD = 32 };

typedef float quad
    __attribute__((vector_size(4 * sizeof(float)), aligned(sizeof(float)), may_alias));

/* Four floats of each row, from `x` on, become a column of four rows that lie `step` apart. */
static inline void turn_square(const float *const rows[4], size_t x, float *out, size_t step)
{
    quad a = *(const quad *)(rows[0] + x), b = *(const quad *)(rows[1] + x);
    quad c = *(const quad *)(rows[2] + x), d = *(const quad *)(rows[3] + x);
    quad low_ab = __builtin_shufflevector(a, b, 0, 4, 1, 5);
    quad low_cd = __builtin_shufflevector(c, d, 0, 4, 1, 5);
    quad high_ab = __builtin_shufflevector(a, b, 2, 6, 3, 7);
    quad high_cd = __builtin_shufflevector(c, d, 2, 6, 3, 7);
    *(quad *)out = __builtin_shufflevector(low_ab, low_cd, 0, 1, 4, 5);
    *(quad *)(out + step) = __builtin_shufflevector(low_ab, low_cd, 2, 3, 6, 7);
    *(quad *)(out + 2 * step) = __builtin_shufflevector(high_ab, high_cd, 0, 1, 4, 5);
    *(quad *)(out + 3 * step) = __builtin_shufflevector(high_ab, high_cd, 2, 3, 6, 7);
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
        for (size_t x = 0; x < squares_end; x += 4) {
            for (int i = 0; i < 4 && x % (DNN_CACHE_LINE / sizeof(float)) == 0; i++)
                __builtin_prefetch(rows[i] + x + LOOKAHEAD);
            __builtin_prefetch(pixels + (x + LOOKAHEAD) * channels + first, 1);
            turn_square(rows, x, pixels + x * channels + first, channels);
        }
    }
    for (size_t x = squares_end; x < width; x++) {
        for (size_t c = 0; c < channels; c++)
            pixels[x * channels + c] = planes[c * plane_length + x];
    }
}

void dnn_split_planes(const float *pixels, size_t pixel_step, size_t channels, size_t width,
                      float *planes, size_t plane_length)
{
    size_t squares_end = channels < 4 ? 0 : width / 4 * 4;
    for (size_t done = 0; done < channels && squares_end > 0; done += 4) {
        size_t first = dnn_min_size(done, channels - 4);
        for (size_t x = 0; x < squares_end; x += 4) {
            /* There are too many planes for a core to follow by itself. */
            __builtin_prefetch(planes + (first + x / 4 % 4) * plane_length + x + WRITE_LOOKAHEAD,
                               1);
            const float *pixel = pixels + x * pixel_step + first;
            const float *const square[4] = {pixel, pixel + pixel_step, pixel + 2 * pixel_step,
                                            pixel + 3 * pixel_step};
            turn_square(square, 0, planes + first * plane_length + x, plane_length);
        }
    }
    for (size_t c = 0; c < channels; c++) {
        for (size_t x = squares_end; x < width; x++)
            planes[c * plane_length + x] = pixels[x * pixel_step + c];
    }
}
