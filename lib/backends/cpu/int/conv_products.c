/* The products of an integer convolution: a panel of pixels with one block of weights. */
#include "backends/cpu/int/conv_tile.h"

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

DNN_INLINE void multiply_tile(panel *self, int first, step_range range, const int pixels,
                              const int vectors, const bool takes_bytes)
{
    vuint sums[TILE * MAX_VECTORS];
    start_sums(self, sums, pixels, vectors);
    const uint8_t *windows[THIN_TILE];
    DNN_UNROLL
    for (int p = 0; p < pixels; p++)
        windows[p] = self->windows[first + p];
    uintptr_t ahead = self->ahead;
    size_t pace = ahead < self->ahead_end ? DNN_CACHE_LINE : 0;
    if (!is_narrow(vectors))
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
    if (range.continues) {
        DNN_UNROLL_FULLY
        for (int i = 0; i < pixels * vectors; i++)
            sums[i] += self->sums[(size_t)first * vectors + i];
    }
    finish_tile(self, first, sums, pixels, vectors, takes_bytes);
}

DNN_INLINE void multiply_tiles(panel *self, step_range range, const int vectors,
                               const bool takes_bytes)
{
    const int tile = tile_for(vectors);
    bool takes_rows = is_narrow(vectors) && self->row_taps > 0 && range.is_whole;
    int done = 0;
    while (done + tile <= self->pixels) {
        if (takes_rows && done + THIN_TILE <= self->row_ends[done]) {
            done = multiply_neighbours(self, done, range.weights, range.steps, takes_bytes);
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
        memset(self->starts, 0, sizeof self->starts);
    }
}

void multiply_panel(panel *self, const conv_form *form, const lane_scalers *lanes)
{
    for (int v = 0; v < self->vectors; v++)
        self->starts[v] = lanes[v].short_bias;
    multiply(self, form, (const vint *)(lanes + form->vectors), 0, form->steps);
}

void multiply_long(panel *self, const conv_form *form, const lane_scalers *lanes, vlong *totals)
{
    const vint *weights = (const vint *)(lanes + form->vectors);
    memset(self->starts, 0, sizeof self->starts);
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
