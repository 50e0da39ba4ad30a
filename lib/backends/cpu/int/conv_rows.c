/* The products of an integer convolution's narrow blocks, for evenly spaced pixels of a row. */
#include "backends/cpu/int/conv_tile.h"

typedef struct weight_range {
    const vint *begin, *end;
} weight_range;

/* One step of a window's row, for `taps` taps that lie as far apart as the pixels. */
DNN_INLINE void multiply_columns(const uint8_t *column, size_t spacing, const vint *weights,
                                 size_t tap_vectors, vuint *sums, const int pixels,
                                 const int vectors, const int taps, const bool takes_bytes)
{
    vint held[SLIDING_TAPS][MAX_VECTORS];
    DNN_UNROLL
    for (int i = 0; i < taps * vectors; i++)
        held[i / vectors][i % vectors] = weights[i / vectors * tap_vectors + i % vectors];
    DNN_UNROLL_FULLY
    for (int x = 0; x < pixels + taps - 1; x++) {
        if (x > 0 && x % 3 == 0) {
            column += 3 * spacing;
            __asm__("" : "+r"(column)); /* or each column would want a register */
        }
        int32_t inputs;
        memcpy(&inputs, column + x % 3 * spacing, sizeof inputs);
        DNN_UNROLL
        for (int i = 0; i < taps * vectors; i++) {
            int sum = (x - i / vectors) * vectors + i % vectors;
            if (sum >= 0 && sum < pixels * vectors)
                sums[sum] = add_products(sums[sum], splat_int(inputs),
                                         held[i / vectors][i % vectors], takes_bytes);
        }
    }
}

DNN_INLINE int multiply_row(panel *self, int first, weight_range range, const int pixels,
                            const int vectors, const int taps, const bool takes_bytes)
{
    const size_t spacing = self->spacing;
    const size_t tap_bytes = taps == 1 ? 4 * self->run_steps : spacing;
    const size_t run_stride = self->run_stride;
    const size_t stored_vectors = (size_t)self->stored_vectors;
    const size_t tap_vectors = tap_bytes / 4 * stored_vectors;
    for (const int end = self->row_ends[first]; first + pixels <= end; first += pixels) {
        vuint sums[ROW_SUMS];
        start_sums(self, sums, pixels, vectors);
        const uint8_t *run = self->windows[first];
        const vint *weights = range.begin;
        do {
            const uint8_t *column = run;
            do {
                multiply_columns(column, spacing, weights, tap_vectors, sums, pixels, vectors, taps,
                                 takes_bytes);
                weights += stored_vectors;
                column += 4;
            } while (column < run + tap_bytes);
            weights += (taps - 1) * tap_vectors;
            run += run_stride;
        } while (weights < range.end);
        finish_tile(self, first, sums, pixels, vectors, takes_bytes);
    }
    return first;
}

DNN_INLINE int multiply_row_as(panel *self, int first, weight_range range, const int vectors,
                               const int taps, const bool takes_bytes)
{
    const int longest = ROW_SUMS / vectors;
    if (longest > THIN_TILE && first + longest <= self->row_ends[first])
        return multiply_row(self, first, range, longest, vectors, taps, takes_bytes);
    return multiply_row(self, first, range, THIN_TILE, vectors, taps, takes_bytes);
}

DNN_INLINE int multiply_row_of(panel *self, int first, weight_range range, const int taps,
                               const bool takes_bytes)
{
    if (is_narrow(2) && self->vectors == 2)
        return multiply_row_as(self, first, range, 2, taps, takes_bytes);
    return multiply_row_as(self, first, range, 1, taps, takes_bytes);
}

int multiply_neighbours(panel *self, int first, const vint *weights, size_t steps, bool takes_bytes)
{
    const weight_range range = {weights, weights + steps * self->stored_vectors};
#ifdef BYTE_INPUT
    if (takes_bytes)
        return self->row_taps == 1 ? multiply_row_of(self, first, range, 1, true)
                                   : multiply_row_of(self, first, range, SLIDING_TAPS, true);
#endif
    (void)takes_bytes;
    return self->row_taps == 1 ? multiply_row_of(self, first, range, 1, false)
                               : multiply_row_of(self, first, range, SLIDING_TAPS, false);
}
