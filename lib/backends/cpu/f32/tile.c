#include "backends/cpu/f32/tile.h"

/* What specialises the loops. */
typedef struct shape {
    int pixels, vectors, fold;
} shape;

DNN_INLINE int result_vectors(const shape size)
{
    return (size.vectors + size.fold - 1) / size.fold;
}

DNN_INLINE vfloat shifted_vector(const vfloat *vectors, const tile_shift *at, int index)
{
    return vectors[at->weights / LANES + index];
}

/* Leaves a lane to each channel. */
DNN_INLINE void unfold(const tile *self, const tile_shift *at, vfloat sums[ACCUMULATORS],
                       const shape size)
{
    DNN_UNROLL
    for (int p = 0; p < size.pixels; p++) {
        const vfloat *folded = sums + p * size.vectors;
        vfloat first = add_pairs(folded[0], folded[size.vectors > 1]);
        vfloat last = size.vectors > 2 ? add_pairs(folded[2], folded[size.vectors - 1]) : first;
        vfloat results[2] = {size.fold == 4 ? add_pairs(first, last) : first, last};
        DNN_UNROLL
        for (int v = 0; v < result_vectors(size); v++)
            sums[p * result_vectors(size) + v] = results[v];
    }
    if (self->bias) {
        DNN_UNROLL_FULLY
        for (int s = 0; s < size.pixels * result_vectors(size); s++)
            sums[s] += shifted_vector(self->bias, at, s % result_vectors(size));
    }
}

DNN_INLINE void run_epilogue(const tile *self, int first, const tile_shift *at,
                             vfloat sums[ACCUMULATORS], const int pixels, const int vectors)
{
    int last_lanes = self->last_lanes;
    if (self->addends) {
        DNN_UNROLL_FULLY
        for (int s = 0; s < pixels * vectors; s++)
            sums[s] +=
                load_floats(self->addends[first + s / vectors] + at->addends + s % vectors * LANES,
                            s % vectors == vectors - 1 ? last_lanes : LANES);
    }
    activate_vectors(sums, pixels * vectors,
                     self->slopes ? self->slopes + at->weights / LANES : NULL, vectors, self->low,
                     self->high);
    apply_function(self->function, sums, pixels * vectors);
    DNN_UNROLL
    for (int p = 0; p < pixels; p++) {
        float *out = self->outputs[first + p] + at->outputs;
        DNN_UNROLL
        for (int v = 0; v < vectors; v++)
            store_floats(out + v * LANES, v == vectors - 1 ? last_lanes : LANES,
                         sums[p * vectors + v]);
    }
}

DNN_INLINE void prefetch_pixels(float *const *pixels, size_t shift, const shape size,
                                const bool is_written)
{
    DNN_UNROLL_FULLY
    for (int s = 0; s < size.pixels * result_vectors(size); s++) {
        const float *line =
            pixels[s / result_vectors(size)] + shift + s % result_vectors(size) * LANES;
        if (is_written)
            __builtin_prefetch(line, 1);
        else
            __builtin_prefetch(line);
    }
}

/* Takes `count` values of each pixel, from value `i` on. */
DNN_INLINE void add_step(vfloat sums[ACCUMULATORS], const float *const *inputs, size_t i,
                         const int count, const vfloat *weights, const shape size)
{
    DNN_UNROLL
    for (int p = 0; p < size.pixels; p++) {
        vfloat input = repeat_floats(inputs[p] + i, count);
        vfloat *pixel = sums + p * size.vectors;
        DNN_UNROLL
        for (int v = 0; v < size.vectors; v++)
            pixel[v] = multiply_add(input, weights[v], pixel[v]);
    }
}

DNN_INLINE void add_products(tile *self, int first, const tile_shift *at, vfloat sums[ACCUMULATORS],
                             const shape size)
{
    const vfloat *weights = self->weights + at->weights / LANES;
    const char *upcoming = self->upcoming;
    size_t length = self->end - self->begin;
    size_t end = at->inputs + self->end;
    size_t folded_end = end - length % size.fold;
    for (int run = 0; run < self->run_count; run++) {
        const float *const *inputs = self->runs + (size_t)run * TILE;
        if (!inputs[0]) {
            weights += folded_steps(length, size.fold) * size.vectors;
            continue;
        }
        size_t i = end - length;
        do {
            if (size.vectors > 1) {
                __builtin_prefetch(upcoming, 0, 2);
                upcoming += self->upcoming_step;
            }
            add_step(sums, inputs + first, i, size.fold, weights, size);
            weights += size.vectors;
            i += size.fold;
        } while (i < folded_end);
        for (; size.fold > 1 && i < end; i++, weights += size.vectors)
            add_step(sums, inputs + first, i, 1, weights, size);
    }
    self->upcoming = upcoming;
}

DNN_INLINE void multiply(tile *self, int first, const shape size)
{
    const tile_shift *at = &self->moved;
    vfloat sums[ACCUMULATORS];
    DNN_UNROLL_FULLY
    for (int s = 0; s < size.pixels * size.vectors; s++)
        sums[s] = self->bias && size.fold == 1 ? shifted_vector(self->bias, at, s % size.vectors)
                                               : splat(0);
    if (self->addends)
        prefetch_pixels(self->addends + first, at->addends, size, false);
    prefetch_pixels(self->outputs + first, at->outputs, size, true);
    add_products(self, first, at, sums, size);
    __asm__("" ::: "memory"); /* so that nothing of the epilogue waits in registers meanwhile */
    if (size.fold > 1)
        unfold(self, at, sums, size);
    run_epilogue(self, first, at, sums, size.pixels, result_vectors(size));
}

typedef void piece_function(tile *self, int first);

/* A short tile is done in pieces. Each size has a function, whose loop gets all the registers. */
typedef struct pieces {
    int pixels;
    piece_function *whole, *four, *two, *one;
} pieces;

#define PIECE(name, pixels, vectors, fold, first)              \
    static void name(tile *self, int from)                     \
    {                                                          \
        (void)from;                                            \
        multiply(self, first, (shape){pixels, vectors, fold}); \
    }

#define PIXELS(vectors) (ACCUMULATORS / (vectors) < TILE ? ACCUMULATORS / (vectors) : TILE)

#define PIECES(name, vectors, fold)                                       \
    PIECE(name##_whole, PIXELS(vectors), vectors, fold, 0)                \
    PIECE(name##_four, 4, vectors, fold, from)                            \
    PIECE(name##_two, 2, vectors, fold, from)                             \
    PIECE(name##_one, 1, vectors, fold, from)                             \
    static const pieces name = {PIXELS(vectors), name##_whole,            \
                                PIXELS(vectors) > 4 ? name##_four : NULL, \
                                (fold) == 1 ? name##_two : NULL, name##_one}

PIECES(plain_1, 1, 1);
PIECES(plain_2, 2, 1);
PIECES(plain_3, 3, 1);
PIECES(pairs_1, 1, 2);
PIECES(pairs_2, 2, 2);
PIECES(pairs_3, 3, 2);
PIECES(fours_1, 1, 4);
PIECES(fours_2, 2, 4);
PIECES(fours_3, 3, 4);
PIECES(plain_4, MAX_VECTORS, 1);
PIECES(pairs_4, MAX_VECTORS, 2);
PIECES(fours_4, MAX_VECTORS, 4);

static void multiply_short_tile(const pieces *kind, tile *self, int pixels)
{
    int done = 0;
    for (; kind->four && done + 4 <= pixels; done += 4)
        kind->four(self, done);
    for (; kind->two && done + 2 <= pixels; done += 2)
        kind->two(self, done);
    for (; done < pixels; done++)
        kind->one(self, done);
}

void DNN_PER_ISA(dnn_multiply_tile)(tile *self, int pixels)
{
    static const pieces *const by_fold_and_vectors[][4] = {
        {&plain_1, &plain_2, &plain_3, MAX_VECTORS > 3 ? &plain_4 : NULL},
        {&pairs_1, &pairs_2, &pairs_3, MAX_VECTORS > 3 ? &pairs_4 : NULL},
        {&fours_1, &fours_2, &fours_3, MAX_VECTORS > 3 ? &fours_4 : NULL},
    };
    const pieces *kind = by_fold_and_vectors[self->fold / 2][self->vectors - 1];
    tile_shift moved = {0};
    for (int left = self->repeats; left >= 0; left--) {
        self->moved = moved;
        if (pixels == kind->pixels)
            kind->whole(self, 0);
        else
            multiply_short_tile(kind, self, pixels);
        moved.inputs += self->shift.inputs;
        moved.weights += self->shift.weights;
        moved.addends += self->shift.addends;
        moved.outputs += self->shift.outputs;
    }
}
