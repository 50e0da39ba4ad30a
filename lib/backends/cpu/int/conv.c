/* The order of an integer convolution's work: sweeps of blocks, bands, phases and panels. */
#include "backends/cpu/int/conv.h"
#include "backends/cpu/kernels.h"

static void run_block(const dnn_op *op, const conv_form *form, panel *self,
                      const lane_scalers *lanes, channel_block channels)
{
    const vint *weights = (const vint *)(lanes + form->vectors);
    dnn_type type = op->outputs[0]->type;
    pixel_list out = {.type = type,
                      .pixels = self->outputs,
                      .offset = channels.first * level_size(type),
                      .count = self->pixels,
                      .channels = channels.count};
    self->vectors = (channels.count + LANES - 1) / LANES;
    if (lanes->is_long) {
        vlong totals[PANEL_SUMS];
        multiply_long(self, form, weights, totals);
        store_long_pixels(&op->epilogue.requant, lanes, totals, self->vectors, &out);
    } else {
        multiply_panel(self, form, weights);
        store_pixels(&op->epilogue.requant, lanes, self->sums, self->vectors, &out);
    }
}

/* Whether each output has one column or row of the input under it. */
static bool takes_one(const dnn_window_axis *axis, int outputs, int inputs)
{
    return axis->size == 1 && axis->pad_before == 0 &&
           dnn_window_position(axis, outputs - 1, 0) < inputs;
}

/* Whether each window is a pixel of the input, just as the products take it. */
static bool needs_no_copy(const window_source *source, int end_y, int width)
{
    size_t size = level_size(source->op->inputs[0]->type);
    return source->phase->y.first_tap >= 0 && source->form->centre == 0 &&
           source->form->takes_bytes == (size == 1) && source->channels * size % 4 == 0 &&
           takes_one(&source->phase->y.window, end_y, source->readable.end) &&
           takes_one(&source->phase->x.window, width, source->op->inputs[0]->width);
}

/* The pixels of a phase that are still to do. */
typedef struct cursor {
    int y, x;
    int end_y, width;
    const conv_phase *phase;
    const dnn_view *output;
} cursor;

DNN_INLINE void add_span(panel *self, cursor *next, int count, uint8_t *first, size_t step)
{
    const conv_phase *phase = next->phase;
    uint8_t *output =
        dnn_pixel(next->output, phase->y.first_output + next->y * phase->y.output_step,
                  phase->x.first_output + next->x * phase->x.output_step);
    list_pixels(self->windows + self->pixels, first, step, count);
    list_pixels(self->outputs + self->pixels, output,
                next->output->pixel_bytes * phase->x.output_step, count);
    self->pixels += count;
    next->x = next->x + count < next->width ? next->x + count : 0;
    next->y += next->x == 0;
}

static void point_panel(const window_source *source, int most, cursor *next, panel *self)
{
    const dnn_window_axis *down = &source->phase->y.window;
    const dnn_window_axis *along = &source->phase->x.window;
    for (self->pixels = 0; self->pixels < most && next->y < next->end_y;)
        add_span(self, next, dnn_min(most - self->pixels, next->width - next->x),
                 dnn_pixel(&source->input, next->y * down->stride, next->x * along->stride),
                 along->stride * source->input.pixel_bytes);
}

/* Takes as many pixels as the scratch has room for, in whole tiles where it can. */
static void fill_panel(const window_source *source, int most, uint8_t *scratch, cursor *next,
                       panel *self)
{
    const dnn_window_axis *axis = &source->phase->x.window;
    size_t tap_bytes = (size_t)source->channels * (source->form->takes_bytes ? 1 : 2);
    size_t step = tap_bytes * (windows_overlap(axis) ? axis->stride : axis->size);
    size_t run_bytes = 4 * self->run_steps;
    bool slides = is_narrow(source->form->vectors) && axis->size == SLIDING_TAPS &&
                  step == tap_bytes && tap_bytes % 4 == 0;
    self->slide_bytes = slides ? step : 0;
    self->pixels = 0;
    for (size_t used = 0; next->y < next->end_y && used + run_bytes <= self->run_stride;) {
        int room = (int)dnn_min_size((self->run_stride - used - run_bytes) / step + 1,
                                     most - self->pixels);
        int tile = self->slide_bytes > 0 ? THIN_TILE : tile_for(source->form->vectors);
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
    window_source source = {
        .op = op,
        .form = form,
        .phase = &phase,
        .input = call->inputs[0],
        .channels = dnn_conv_group_inputs(op),
        .readable = dnn_conv_rows_read(op, call->rows),
        .run_stride = self->scratch_bytes / phase.y.window.size / 4 * 4,
    };
    source.input.base += (size_t)start.group * source.channels * level_size(op->inputs[0]->type);
    self->stored_vectors = form->vectors;
    self->run_steps = form->run_steps;
    self->run_stride = source.run_stride;
    int most = PANEL_SUMS / form->vectors / TILE * TILE;
    int group_end = (start.group + 1) * dnn_conv_group_outputs(op);
    cursor next = {.y = outputs_before(&phase.y, call->rows.begin),
                   .end_y = outputs_before(&phase.y, call->rows.end),
                   .width = outputs_before(&phase.x, op->outputs[0]->width),
                   .phase = &phase,
                   .output = &call->outputs[0]};
    bool copies = !needs_no_copy(&source, next.end_y, next.width);
    self->slide_bytes = 0;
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
            run_block(op, form, self, (const void *)((const char *)call->packed + offset),
                      channels);
        }
    }
}

/* The phases of a transposed layer take turns on a few rows, while those are cached. */
static int end_of_band(const dnn_op *op, const conv_form *form, int begin, int end)
{
    enum { BAND_PIXELS = 256 }; /* of each phase */
    if (form->phases == 1)
        return end;
    const dnn_window *window = &dnn_conv_of(op)->window;
    int64_t rows = dnn_divide_up((int64_t)BAND_PIXELS * window->x.stride, op->outputs[0]->width);
    return (int)dnn_clamp(begin + rows * window->y.stride, begin, end);
}

static void convolve(const dnn_op *op, const dnn_call *call, size_t scratch_bytes)
{
    merged_conv merged;
    merge_groups(op, &merged);
    op = &merged.op;
    const conv_form form = merged.form;
    panel self;
    self.scratch_bytes = scratch_bytes;
    for (int first = call->first_block, end; first < call->end_block; first = end) {
        end = end_of_sweep(op, call, &form.blocking, first);
        /* Resident weights lie one after another, so this reaches the next layer's too. */
        self.ahead = (uintptr_t)call->packed + (end - call->first_block) * form.blocking.bytes;
        self.ahead_end = self.ahead + dnn_max_size(CACHED_WEIGHT_BYTES, form.blocking.bytes);
        dnn_call band = *call;
        for (; band.rows.begin < call->rows.end; band.rows.begin = band.rows.end) {
            band.rows.end = end_of_band(op, &form, band.rows.begin, call->rows.end);
            for (int phase = 0; phase < form.phases; phase++)
                run_phase(op, &band, &form, phase, first, end, &self);
        }
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    convolve(op, call, dnn_conv_scratch_bytes(op));
}

/* Half the scratch holds a whole tile of bytes, but only half a tile of int16, which is slower. */
static bool accepts_lean(const dnn_op *op)
{
    enum { SMALL_SCRATCH_BYTES = 8192 }; /* which loads and stores take anyway */
    return dnn_op_is_quantized(op) && dnn_conv_scratch_bytes(op) > SMALL_SCRATCH_BYTES &&
           (int64_t)op->outputs[0]->rows * op->outputs[0]->width >= TILE;
}

static size_t lean_scratch_bytes(const dnn_op *op)
{
    return dnn_conv_scratch_bytes(op) / 2;
}

static void run_lean(const dnn_op *op, const dnn_call *call)
{
    convolve(op, call, lean_scratch_bytes(op));
}

static dnn_blocking blocking(const dnn_op *op)
{
    merged_conv merged;
    merge_groups(op, &merged);
    return merged.form.blocking;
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

const dnn_kernel DNN_PER_VARIANT(dnn_conv_lean) = {
    .name = DNN_LEAN_CONV,
    .family = &dnn_conv_family,
    .accepts = accepts_lean,
    .run = run_lean,
    .blocking = blocking,
    .pack = pack_conv,
    .scratch_bytes = lean_scratch_bytes,
};
