/* The products of an integer convolution: a panel of pixels with one block of weights. */
#include "backends/cpu/int/conv.h"

/* The products of this many steps fit 32 bits: 256 of a 16-bit input and a 9-bit weight. */
enum { SAFE_STEPS = 128 };

/* Weights of 4 bits are widened this many steps at a time. */
enum { WIDENED_STEPS = 64 };

typedef struct step_range {
    const vint *weights;
    size_t steps;
    size_t offset, run_left; /* where a window's first step lies, and how many its run still has */
    bool is_whole;           /* it has all the steps */
    bool continues;          /* the panel's sums */
} step_range;

DNN_INLINE vuint add_products(vuint sums, vint inputs, vint weights, const bool takes_bytes)
{
#ifdef BYTE_INPUT
    if (takes_bytes)
        return add_byte_products(sums, inputs, weights);
#endif
    (void)takes_bytes;
    return add_pair_products(sums, inputs, weights);
}

DNN_INLINE void multiply_tile(panel *self, int first, step_range range, const int pixels,
                              const int vectors, const bool takes_bytes)
{
    vuint sums[TILE * MAX_VECTORS] = {0};
    const uint8_t *windows[THIN_TILE];
    DNN_UNROLL
    for (int p = 0; p < pixels; p++)
        windows[p] = self->windows[first + p];
    uintptr_t ahead = self->ahead;
    size_t pace = ahead < self->ahead_end ? DNN_CACHE_LINE : 0;
    self->ahead += pace * range.steps;
    const vint *weights = range.weights;
    const size_t stored_vectors = vectors == MAX_VECTORS ? MAX_VECTORS : self->stored_vectors;
    size_t offset = range.offset;
    for (size_t left = range.steps, run = range.run_left; left > 0; run = self->run_steps) {
        run = dnn_min_size(run, left);
        left -= run;
        size_t end = offset + 4 * run;
        do {
            if (!is_narrow(vectors))                           /* those have no load to spare */
                __builtin_prefetch((const void *)ahead, 0, 2); /* NOLINT(*-no-int-to-ptr) */
            DNN_UNROLL
            for (int p = 0; p < pixels; p++) {
                int32_t inputs;
                memcpy(&inputs, windows[p] + offset, sizeof inputs);
                DNN_UNROLL
                for (int v = 0; v < vectors; v++)
                    sums[p * vectors + v] = add_products(sums[p * vectors + v], splat_int(inputs),
                                                         weights[v], takes_bytes);
            }
            ahead += pace;
            weights += stored_vectors;
            offset += 4;
        } while (offset < end);
        offset += self->run_stride - 4 * self->run_steps;
    }
    vuint *totals = self->sums + (size_t)first * vectors;
    if (range.continues) {
        DNN_UNROLL_FULLY
        for (int i = 0; i < pixels * vectors; i++)
            sums[i] += totals[i];
    }
    DNN_UNROLL_FULLY
    for (int i = 0; i < pixels * vectors; i++)
        totals[i] = sums[i];
}

/* One step of a window's row, for all its taps. */
DNN_INLINE void slide_step(const uint8_t *column, size_t slide_bytes, const vint *weights,
                           size_t tap_vectors, vuint *sums, const int pixels, const int vectors,
                           const bool takes_bytes)
{
    vint taps[SLIDING_TAPS][MAX_VECTORS];
    DNN_UNROLL
    for (int i = 0; i < SLIDING_TAPS * vectors; i++)
        taps[i / vectors][i % vectors] = weights[i / vectors * tap_vectors + i % vectors];
    DNN_UNROLL_FULLY
    for (int x = 0; x < pixels + SLIDING_TAPS - 1; x++) {
        if (x > 0 && x % 3 == 0) {
            column += 3 * slide_bytes;
            __asm__("" : "+r"(column)); /* or each column would want a register */
        }
        int32_t inputs;
        memcpy(&inputs, column + x % 3 * slide_bytes, sizeof inputs);
        DNN_UNROLL
        for (int i = 0; i < SLIDING_TAPS * vectors; i++) {
            int sum = (x - i / vectors) * vectors + i % vectors;
            if (sum >= 0 && sum < pixels * vectors)
                sums[sum] = add_products(sums[sum], splat_int(inputs),
                                         taps[i / vectors][i % vectors], takes_bytes);
        }
    }
}

/* For whole windows of adjacent pixels. */
DNN_INLINE void slide_tile(panel *self, int first, step_range range, const int pixels,
                           const int vectors, const bool takes_bytes)
{
    vuint sums[SLIDING_SUMS] = {0};
    const size_t slide_bytes = self->slide_bytes;
    const size_t stored_vectors = (size_t)self->stored_vectors;
    const size_t tap_vectors = slide_bytes / 4 * stored_vectors;
    const vint *weights = range.weights;
    for (size_t done = 0, run = 0; done < range.steps; done += self->run_steps) {
        for (size_t at = 0; at < slide_bytes; at += 4, weights += stored_vectors)
            slide_step(self->windows[first] + run + at, slide_bytes, weights, tap_vectors, sums,
                       pixels, vectors, takes_bytes);
        weights += (SLIDING_TAPS - 1) * tap_vectors;
        run += self->run_stride;
    }
    DNN_UNROLL_FULLY
    for (int i = 0; i < pixels * vectors; i++)
        self->sums[first * vectors + i] = sums[i];
}

DNN_INLINE bool are_adjacent(const panel *self, int first, int pixels)
{
    return first + pixels <= self->pixels &&
           (size_t)(self->windows[first + pixels - 1] - self->windows[first]) ==
               (pixels - 1) * self->slide_bytes;
}

DNN_INLINE void multiply_tiles(panel *self, step_range range, const int vectors,
                               const bool takes_bytes)
{
    const int tile = tile_for(vectors);
    const int longest = SLIDING_SUMS / vectors;
    bool slides = is_narrow(vectors) && self->slide_bytes > 0 && range.is_whole;
    int done = 0;
    while (done + tile <= self->pixels) {
        if (slides && are_adjacent(self, done, longest)) {
            slide_tile(self, done, range, longest, vectors, takes_bytes);
            done += longest;
        } else if (slides && longest > THIN_TILE && are_adjacent(self, done, THIN_TILE)) {
            slide_tile(self, done, range, THIN_TILE, vectors, takes_bytes);
            done += THIN_TILE;
        } else {
            multiply_tile(self, done, range, tile, vectors, takes_bytes);
            done += tile;
        }
    }
    for (; done + 3 <= self->pixels; done += 3)
        multiply_tile(self, done, range, 3, vectors, takes_bytes);
    if (done + 2 == self->pixels)
        multiply_tile(self, done, range, 2, vectors, takes_bytes);
    else if (done < self->pixels)
        multiply_tile(self, done, range, 1, vectors, takes_bytes);
}

DNN_INLINE void multiply_vectors(panel *self, step_range range, int vectors, const bool takes_bytes)
{
    if (vectors == 1)
        multiply_tiles(self, range, 1, takes_bytes);
    else if (vectors == MAX_VECTORS)
        multiply_tiles(self, range, MAX_VECTORS, takes_bytes);
    else if (vectors == 2)
        multiply_tiles(self, range, 2, takes_bytes);
    else if (MAX_VECTORS > 3)
        multiply_tiles(self, range, MAX_VECTORS - 1, takes_bytes);
}

static void multiply_widened(panel *self, const conv_form *form, step_range range)
{
#ifdef BYTE_INPUT
    if (form->takes_bytes) {
        multiply_vectors(self, range, self->vectors, true);
        return;
    }
#endif
    (void)form;
    multiply_vectors(self, range, self->vectors, false);
}

DNN_INLINE void widen_steps(const vint *stored, size_t steps, int vectors, vint *widened,
                            const bool takes_bytes)
{
    const int shared_steps = takes_bytes ? 2 : 4;
    for (size_t step = 0; step < steps; step += shared_steps) {
        for (int v = 0; v < vectors; v++) {
            vword shared = (vword)*stored++;
            DNN_UNROLL
            for (int i = 0; i < shared_steps; i++) {
                vint bytes = (vint)((vbyte)((shared >> 4 * i & 0x0f0f) ^ 0x0808) - 8);
                vint words = (vint)((vshort)(shared << (12 - 4 * i)) >> 12);
                widened[(step + i) * vectors + v] = takes_bytes ? bytes : words;
            }
        }
    }
}

static step_range range_of(const panel *self, const vint *weights, size_t begin, size_t end)
{
    size_t run = begin ? begin / self->run_steps : 0;
    size_t done = begin - run * self->run_steps;
    return (step_range){.weights = weights,
                        .steps = end - begin,
                        .offset = run * self->run_stride + 4 * done,
                        .run_left = self->run_steps - done};
}

/* Sets the panel's sums, from some steps of a plane. */
static void multiply(panel *self, const conv_form *form, const vint *plane, size_t begin,
                     size_t end)
{
    if (form->shared_steps == 1) {
        step_range range = range_of(self, plane + begin * form->vectors, begin, end);
        range.is_whole = range.steps == form->steps;
        multiply_widened(self, form, range);
        return;
    }
    vint widened[WIDENED_STEPS * MAX_VECTORS];
    for (size_t first = begin; first < end; first += WIDENED_STEPS) {
        size_t steps = dnn_min_size(WIDENED_STEPS, end - first);
        const vint *stored = plane + first / form->shared_steps * form->vectors;
        if (form->takes_bytes)
            widen_steps(stored, steps, form->vectors, widened, true);
        else
            widen_steps(stored, steps, form->vectors, widened, false);
        step_range range = range_of(self, widened, first, first + steps);
        range.continues = first > begin;
        multiply_widened(self, form, range);
    }
}

void multiply_panel(panel *self, const conv_form *form, const vint *weights)
{
    multiply(self, form, weights, 0, form->steps);
}

void multiply_long(panel *self, const conv_form *form, const vint *weights, vlong *totals)
{
    int count = self->pixels * self->vectors;
    memset(totals, 0, (size_t)count * sizeof *totals);
    for (int plane = 0; plane < form->planes; plane++, weights += form->steps * form->vectors) {
        for (size_t begin = 0; begin < form->steps; begin += SAFE_STEPS) {
            multiply(self, form, weights, begin, dnn_min_size(begin + SAFE_STEPS, form->steps));
            for (int i = 0; i < count; i++) {
                vlong part = __builtin_convertvector((vint)self->sums[i], vlong);
                totals[i] += part * (INT64_C(1) << 8 * plane);
            }
        }
    }
}
