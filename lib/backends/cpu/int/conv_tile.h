/* How a tile of an integer convolution starts and ends: some pixels' sums, all in registers. */
#ifndef DNN_CPU_INT_CONV_TILE_H
#define DNN_CPU_INT_CONV_TILE_H

#include "backends/cpu/int/conv.h"

/* For a narrow block's whole windows. It takes the neighbours in a row from `first` on, which are
 * at least THIN_TILE, for as long as they fill tiles, and returns the first pixel that is left. */
#define multiply_neighbours DNN_PER_VARIANT(dnn_multiply_neighbours)
int multiply_neighbours(panel *self, int first, const vint *weights, size_t steps,
                        bool takes_bytes);

DNN_INLINE vuint add_products(vuint sums, vint inputs, vint weights, const bool takes_bytes)
{
#ifdef BYTE_INPUT
    if (takes_bytes)
        return add_byte_products(sums, inputs, weights);
#endif
    (void)takes_bytes;
    return add_pair_products(sums, inputs, weights);
}

DNN_INLINE void start_sums(const panel *self, vuint *sums, const int pixels, const int vectors)
{
    DNN_UNROLL_FULLY
    for (int i = 0; i < pixels * vectors; i++)
        sums[i] = self->starts[i % vectors];
}

DNN_INLINE void store_tile(panel *self, int first, const vuint *sums, const int pixels,
                           const int vectors, const scaling_method method)
{
    const int parts = QUAD / vectors;
    const pixel_list to = self->out;
    const byte_limits limits = self->limits;
    scaling by[MAX_VECTORS];
    DNN_UNROLL
    for (int v = 0; v < vectors; v++)
        by[v] = scaling_for(self->requant, &self->direct_lanes[v]);
    DNN_UNROLL
    for (int p = 0; p < pixels; p += parts) {
        vbyte levels =
            narrow_quad(by, &limits, sums + p * vectors, vectors, vectors, method, false);
        if (takes_whole_quads(&to, parts))
            store_bytes(to.pixels[first + p] + to.offset, sizeof levels, levels);
        else
            store_parts(&to, first + p, levels, parts);
    }
    self->stored = first + pixels;
}

/* Stores the levels of a whole tile where the panel allows that, and otherwise leaves it the sums.
 */
DNN_INLINE void finish_tile(panel *self, int first, vuint *sums, const int pixels,
                            const int vectors, const bool takes_bytes)
{
    __asm__ volatile(
        ""
        : "+r"(first)); /* or addresses made from it take registers from the products */
    DNN_UNROLL_FULLY
    for (int i = 0; i < pixels * vectors; i++)
        sums[i] = detached(sums[i]);
    if (!takes_bytes || pixels < TILE || !self->direct_lanes) {
        vuint *totals = self->sums + (size_t)first * vectors;
        DNN_UNROLL_FULLY
        for (int i = 0; i < pixels * vectors; i++)
            totals[i] = sums[i];
    } else if (self->direct_lanes->method == SCALE_FLOAT) {
        store_tile(self, first, sums, pixels, vectors, SCALE_FLOAT);
    } else {
        store_tile(self, first, sums, pixels, vectors, SCALE_HIGH);
    }
}

#endif
