#include "backends/cpu/int/conv.h"

/* The vectors of sums that wait to be scaled together. */
enum { PANEL_SUMS = 96 };

/* The products of this many steps fit 32 bits: 256 of a 16-bit input and a 9-bit weight. */
enum { SAFE_STEPS = 128 };

/* Weights of 4 bits are widened this many steps at a time. */
enum { WIDENED_STEPS = 64 };

/* Pixels whose windows are laid out together, and then meet every block. */
typedef struct panel {
    vuint sums[PANEL_SUMS]; /* by pixel, then by vector */
    const uint8_t *windows[PANEL_SUMS];
    pixel_span spans[PANEL_SUMS];
    int pixels, span_count;
    uintptr_t ahead, ahead_end; /* the weights that come next, and are yet to be fetched */
} panel;

typedef struct step_range {
    const vint *weights; /* from `begin` on */
    size_t begin, end;
    bool continues; /* the panel's sums */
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
    const uint8_t *windows[TILE];
    DNN_UNROLL
    for (int p = 0; p < pixels; p++)
        windows[p] = self->windows[first + p];
    uintptr_t ahead = self->ahead;
    size_t pace = ahead < self->ahead_end ? DNN_CACHE_LINE : 0;
    self->ahead += pace * (range.end - range.begin);
    for (size_t step = range.begin; step < range.end; step++, ahead += pace) {
        __builtin_prefetch((const void *)ahead, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
        DNN_UNROLL
        for (int p = 0; p < pixels; p++) {
            int32_t inputs;
            memcpy(&inputs, windows[p] + 4 * step, sizeof inputs);
            DNN_UNROLL
            for (int v = 0; v < vectors; v++)
                sums[p * vectors + v] =
                    add_products(sums[p * vectors + v], splat_int(inputs),
                                 range.weights[(step - range.begin) * vectors + v], takes_bytes);
        }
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

DNN_INLINE void multiply_tiles(panel *self, step_range range, const int vectors,
                               const bool takes_bytes)
{
    int done = 0;
    for (; done + TILE <= self->pixels; done += TILE)
        multiply_tile(self, done, range, TILE, vectors, takes_bytes);
    for (; done + 2 <= self->pixels; done += 2)
        multiply_tile(self, done, range, 2, vectors, takes_bytes);
    if (done < self->pixels)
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
        multiply_vectors(self, range, form->vectors, true);
        return;
    }
#endif
    multiply_vectors(self, range, form->vectors, false);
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

/* Sets the panel's sums, from some steps of a plane. */
static void multiply(panel *self, const conv_form *form, const vint *plane, size_t begin,
                     size_t end)
{
    if (form->shared_steps == 1) {
        multiply_widened(self, form,
                         (step_range){.weights = plane + begin * form->vectors, begin, end});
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
        multiply_widened(self, form, (step_range){widened, first, first + steps, first > begin});
    }
}

static void multiply_long(panel *self, const conv_form *form, const vint *weights, vlong *totals)
{
    int count = self->pixels * form->vectors;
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

static void run_block(const dnn_op *op, const dnn_call *call, const conv_form *form, panel *self,
                      int block, channel_block channels)
{
    const lane_scalers *lanes = (const void *)((const char *)call->packed +
                                               (block - call->first_block) * form->blocking.bytes);
    const vint *weights = (const vint *)(lanes + form->vectors);
    vlong totals[PANEL_SUMS];
    if (lanes->is_long)
        multiply_long(self, form, weights, totals);
    else
        multiply(self, form, weights, 0, form->steps);
    dnn_type type = op->outputs[0]->type;
    for (int i = 0, done = 0; i < self->span_count; done += self->spans[i++].count) {
        pixel_span span = self->spans[i];
        uint8_t *pixel = dnn_pixel(&call->outputs[0], span.y, span.x);
        for (int v = 0; v * LANES < channels.count; v++) {
            level_run out = {type, pixel + (channels.first + v * LANES) * level_size(type),
                             call->outputs[0].pixel_bytes, span.count,
                             dnn_min(LANES, channels.count - v * LANES)};
            int first = done * form->vectors + v;
            if (lanes->is_long)
                store_long_sums(&op->epilogue.requant, &lanes[v], &totals[first], form->vectors,
                                &out);
            else
                store_sums(&op->epilogue.requant, &lanes[v], &self->sums[first], form->vectors,
                           &out);
        }
    }
}

/* Whether each window is a pixel of the input, just as the products take it. */
static bool needs_no_copy(const dnn_op *op, const conv_form *form)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    size_t size = level_size(op->inputs[0]->type);
    return dnn_conv_taps(op) == 1 && !dnn_conv_of(op)->is_transposed && form->centre == 0 &&
           form->takes_bytes == (size == 1) && dnn_conv_depth(op) * size % 4 == 0 &&
           window->y.pad_before == 0 && window->x.pad_before == 0 &&
           dnn_window_position(&window->y, op->outputs[0]->rows - 1, 0) < op->inputs[0]->rows &&
           dnn_window_position(&window->x, op->outputs[0]->width - 1, 0) < op->inputs[0]->width;
}

/* Takes up to `most` pixels from `*next` on. Without `scratch`, windows stay where they are. */
static void fill_panel(const dnn_op *op, const dnn_call *call, const conv_form *form, int group,
                       int most, uint8_t *scratch, pixel_span *next, panel *self)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    size_t window_bytes = 4 * form->steps;
    for (self->pixels = self->span_count = 0; self->pixels < most && next->y < call->rows.end;) {
        pixel_span span = {next->y, next->x,
                           dnn_min(most - self->pixels, op->outputs[0]->width - next->x)};
        const uint8_t *first;
        size_t step = window_bytes;
        if (scratch) {
            first = scratch + self->pixels * window_bytes;
            copy_windows(op, form, &call->inputs[0], group, span, scratch + self->pixels * step);
        } else {
            first =
                dnn_pixel(&call->inputs[0], span.y * window->y.stride, span.x * window->x.stride);
            first += group * window_bytes;
            step = window->x.stride * call->inputs[0].pixel_bytes;
        }
        for (int i = 0; i < span.count; i++)
            self->windows[self->pixels + i] = first + i * step;
        self->pixels += span.count;
        self->spans[self->span_count++] = span;
        next->x = span.x + span.count < op->outputs[0]->width ? span.x + span.count : 0;
        next->y += next->x == 0;
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    conv_form form = conv_form_of(op);
    uint8_t *scratch = needs_no_copy(op, &form) ? NULL : call->scratch;
    size_t most = PANEL_SUMS / form.vectors;
    if (scratch)
        most = dnn_min_size(most, dnn_conv_scratch_bytes(op) / (4 * form.steps));
    most -= most > TILE ? most % TILE : 0;
    panel self;
    for (int first = call->first_block, end; first < call->end_block; first = end) {
        end = end_of_sweep(op, call, &form.blocking, first);
        channel_block start = block_at(op, form.blocking.channels, first);
        /* Resident weights lie one after another, so this reaches the next layer's too. */
        self.ahead = (uintptr_t)call->packed + (end - call->first_block) * form.blocking.bytes;
        self.ahead_end = self.ahead + dnn_max_size(CACHED_WEIGHT_BYTES, form.blocking.bytes);
        int group_end = (start.group + 1) * dnn_conv_group_outputs(op);
        for (pixel_span next = {call->rows.begin, 0, 0}; next.y < call->rows.end;) {
            fill_panel(op, call, &form, start.group, (int)most, scratch, &next, &self);
            channel_block channels = start;
            for (int block = first; block < end; block++, channels.first += channels.count) {
                channels.count = dnn_min(form.blocking.channels, group_end - channels.first);
                run_block(op, call, &form, &self, block, channels);
            }
        }
    }
}

static dnn_blocking blocking(const dnn_op *op)
{
    return conv_form_of(op).blocking;
}

const dnn_kernel DNN_PER_VARIANT(dnn_conv_integer) = {
    .name = "conv_integer",
    .family = &dnn_conv_family,
    .accepts = dnn_op_is_quantized,
    .run = run,
    .blocking = blocking,
    .pack = pack_conv,
    .scratch_bytes = dnn_conv_scratch_bytes,
};
