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
    size_t run_steps, run_stride;
    uintptr_t ahead, ahead_end; /* the weights that come next, and are yet to be fetched */
} panel;

typedef struct step_range {
    const vint *weights;
    size_t steps;
    size_t offset, run_left; /* where a window's first step lies, and how many its run still has */
    bool continues;          /* the panel's sums */
} step_range;

/* A single vector of channels needs more pixels to hide the latency of the products. */
enum { THIN_TILE = 8 };

DNN_INLINE int tile_for(int vectors)
{
    return vectors == 1 ? THIN_TILE : TILE;
}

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
    size_t offset = range.offset;
    for (size_t left = range.steps, run = range.run_left; left > 0; run = self->run_steps) {
        run = dnn_min_size(run, left);
        left -= run;
        size_t end = offset + 4 * run;
        do {
            __builtin_prefetch((const void *)ahead, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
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
            weights += vectors;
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

DNN_INLINE void multiply_tiles(panel *self, step_range range, const int vectors,
                               const bool takes_bytes)
{
    int done = 0;
    const int tile = tile_for(vectors);
    for (; done + tile <= self->pixels; done += tile)
        multiply_tile(self, done, range, tile, vectors, takes_bytes);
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
        multiply_widened(self, form, range_of(self, plane + begin * form->vectors, begin, end));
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

static void run_block(const window_source *source, const dnn_view *output, panel *self,
                      const lane_scalers *lanes, channel_block channels)
{
    const dnn_op *op = source->op;
    const conv_form *form = source->form;
    const conv_phase *phase = source->phase;
    const vint *weights = (const vint *)(lanes + form->vectors);
    vlong totals[PANEL_SUMS];
    if (lanes->is_long)
        multiply_long(self, form, weights, totals);
    else
        multiply(self, form, weights, 0, form->steps);
    dnn_type type = op->outputs[0]->type;
    for (int i = 0, done = 0; i < self->span_count; done += self->spans[i++].count) {
        pixel_span span = self->spans[i];
        uint8_t *pixel = dnn_pixel(output, phase->y.first_output + span.y * phase->y.output_step,
                                   phase->x.first_output + span.x * phase->x.output_step);
        for (int v = 0; v * LANES < channels.count; v++) {
            level_run out = {type, pixel + (channels.first + v * LANES) * level_size(type),
                             output->pixel_bytes * phase->x.output_step, span.count,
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

/* The pixels of a phase that are still to do. */
typedef struct cursor {
    int y, x;
    int end_y, width;
} cursor;

static void add_span(panel *self, cursor *next, int count, const uint8_t *first, size_t step)
{
    for (int i = 0; i < count; i++)
        self->windows[self->pixels + i] = first + i * step;
    self->pixels += count;
    self->spans[self->span_count++] = (pixel_span){.y = next->y, .x = next->x, .count = count};
    next->x = next->x + count < next->width ? next->x + count : 0;
    next->y += next->x == 0;
}

static void point_panel(const window_source *source, int most, cursor *next, panel *self)
{
    const dnn_window *window = &dnn_conv_of(source->op)->window;
    for (self->pixels = self->span_count = 0; self->pixels < most && next->y < next->end_y;)
        add_span(self, next, dnn_min(most - self->pixels, next->width - next->x),
                 dnn_pixel(&source->input, next->y * window->y.stride, next->x * window->x.stride),
                 window->x.stride * source->input.pixel_bytes);
}

/* Takes as many pixels as the scratch has room for, in whole tiles where it can. */
static void fill_panel(const window_source *source, int most, uint8_t *scratch, cursor *next,
                       panel *self)
{
    const dnn_window_axis *axis = &source->phase->x.window;
    size_t tap_bytes = (size_t)source->channels * (source->form->takes_bytes ? 1 : 2);
    size_t step = tap_bytes * (windows_overlap(axis) ? axis->stride : axis->size);
    size_t run_bytes = 4 * self->run_steps;
    self->pixels = self->span_count = 0;
    for (size_t used = 0; next->y < next->end_y && used + run_bytes <= self->run_stride;) {
        int room = (int)dnn_min_size((self->run_stride - used - run_bytes) / step + 1,
                                     most - self->pixels);
        int tile = tile_for(source->form->vectors);
        if (self->pixels + room > tile)
            room -= (self->pixels + room) % tile;
        if (room <= 0)
            return;
        pixel_span span = {
            .y = next->y, .x = next->x, .count = dnn_min(room, next->width - next->x)};
        copy_windows(source, span, scratch + used);
        add_span(self, next, span.count, scratch + used, step);
        used += (span.count - 1) * step + run_bytes;
    }
}

static int outputs_before(const phase_axis *axis, int end)
{
    return axis->output_step == 1
               ? end
               : (end - axis->first_output + axis->output_step - 1) / axis->output_step;
}

/* One phase of the blocks from `first` to `end` - 1, which share a group. */
static void run_phase(const dnn_op *op, const dnn_call *call, const conv_form *form, int index,
                      int first, int end, panel *self)
{
    conv_phase phase = conv_phase_at(op, index);
    channel_block start = block_at(op, form->blocking.channels, first);
    bool copies = !needs_no_copy(op, form);
    window_source source = {
        .op = op,
        .form = form,
        .phase = &phase,
        .input = call->inputs[0],
        .channels = dnn_conv_group_inputs(op),
        .readable = dnn_conv_rows_read(op, call->rows),
        .run_stride = dnn_conv_scratch_bytes(op) / phase.y.window.size / 4 * 4,
    };
    source.input.base += (size_t)start.group * source.channels * level_size(op->inputs[0]->type);
    self->run_steps = form->run_steps;
    self->run_stride = source.run_stride;
    int most = PANEL_SUMS / form->vectors / TILE * TILE;
    int group_end = (start.group + 1) * dnn_conv_group_outputs(op);
    cursor next = {.y = outputs_before(&phase.y, call->rows.begin),
                   .end_y = outputs_before(&phase.y, call->rows.end),
                   .width = outputs_before(&phase.x, op->outputs[0]->width)};
    while (next.y < next.end_y) {
        if (copies)
            fill_panel(&source, most, call->scratch, &next, self);
        else
            point_panel(&source, most, &next, self);
        channel_block channels = start;
        for (int block = first; block < end; block++, channels.first += channels.count) {
            channels.count = dnn_min(form->blocking.channels, group_end - channels.first);
            size_t offset =
                (block - call->first_block) * form->blocking.bytes + index * form->phase_bytes;
            run_block(&source, &call->outputs[0], self,
                      (const void *)((const char *)call->packed + offset), channels);
        }
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    conv_form form = conv_form_of(op);
    panel self;
    for (int first = call->first_block, end; first < call->end_block; first = end) {
        end = end_of_sweep(op, call, &form.blocking, first);
        /* Resident weights lie one after another, so this reaches the next layer's too. */
        self.ahead = (uintptr_t)call->packed + (end - call->first_block) * form.blocking.bytes;
        self.ahead_end = self.ahead + dnn_max_size(CACHED_WEIGHT_BYTES, form.blocking.bytes);
        for (int phase = 0; phase < form.phases; phase++)
            run_phase(op, call, &form, phase, first, end, &self);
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
