#include "backends/cpu/f32/tile.h"

DNN_INLINE void run_epilogue(const tile *self, int first, vfloat sums[ACCUMULATORS],
                             const int pixels, const int vectors, const int last_lanes)
{
    if (self->addends) {
        DNN_UNROLL_FULLY
        for (int s = 0; s < pixels * vectors; s++)

            sums[s] += load_floats(self->addends[first + s / vectors] + s % vectors * LANES,
                                   s % vectors == vectors - 1 ? last_lanes : LANES);
    }
    activate_vectors(sums, pixels * vectors, self->slopes, vectors, self->low, self->high);
    apply_function(self->function, sums, pixels * vectors);
    DNN_UNROLL
    for (int p = 0; p < pixels; p++) {
        float *out = self->outputs[first + p];
        DNN_UNROLL
        for (int v = 0; v < vectors; v++)
            store_floats(out + v * LANES, v == vectors - 1 ? last_lanes : LANES,
                         sums[p * vectors + v]);
    }
}

DNN_INLINE void multiply(tile *self, int first, const int pixels, const int vectors)
{
    vfloat sums[ACCUMULATORS];
    DNN_UNROLL_FULLY
    for (int s = 0; s < pixels * vectors; s++)

        sums[s] = self->bias ? self->bias[s % vectors] : splat(0);
    if (self->addends) {
        DNN_UNROLL_FULLY
        for (int s = 0; s < pixels * vectors; s++)

            __builtin_prefetch(self->addends[first + s / vectors] + s % vectors * LANES);
    }
    DNN_UNROLL_FULLY
    for (int s = 0; s < pixels * vectors; s++)
        __builtin_prefetch(self->outputs[first + s / vectors] + s % vectors * LANES, 1);
    const vfloat *weights = self->weights;
    const char *upcoming = self->upcoming;
    for (int run = 0; run < self->run_count; run++) {
        const float *const *inputs = self->runs + (size_t)run * TILE;
        if (!inputs[0]) {
            weights += (self->end - self->begin) * vectors;
            continue;
        }
        size_t i = self->begin;
        do {
            if (vectors > 1) {
                __builtin_prefetch(upcoming, 0, 2);
                upcoming += self->upcoming_step;
            }
            DNN_UNROLL
            for (int p = 0; p < pixels; p++) {
                vfloat input = splat(inputs[first + p][i]);
                DNN_UNROLL
                for (int v = 0; v < vectors; v++)
                    sums[p * vectors + v] = multiply_add(input, weights[v], sums[p * vectors + v]);
            }
            weights += vectors;
        } while (++i < self->end);
    }
    self->upcoming = upcoming;
    run_epilogue(self, first, sums, pixels, vectors, self->last_lanes);
}

/* A short tile is done in pieces. */
DNN_INLINE void multiply_pieces(tile *self, int pixels, const int vectors)
{
    if (pixels == pixels_per_tile(vectors)) {
        multiply(self, 0, pixels_per_tile(vectors), vectors);
        return;
    }
    int done = 0;
    for (; pixels_per_tile(vectors) > 4 && done + 4 <= pixels; done += 4)
        multiply(self, done, 4, vectors);
    for (; done + 2 <= pixels; done += 2)
        multiply(self, done, 2, vectors);
    if (done < pixels)
        multiply(self, done, 1, vectors);
}

void DNN_PER_ISA(dnn_multiply_tile)(tile *self, int pixels)
{
    if (self->vectors == MAX_VECTORS)
        multiply_pieces(self, pixels, MAX_VECTORS);
    else if (self->vectors == 1)
        multiply_pieces(self, pixels, 1);
    else if (self->vectors == 2)
        multiply_pieces(self, pixels, 2);
    else
        multiply_pieces(self, pixels, MAX_VECTORS - 1);
}
