/* The windows of an integer convolution, as its products take them. */
#include "backends/cpu/int/conv.h"

enum { BAND_ROWS = 3 };

/* With more steps, the start of a tile costs little beside them. */
enum { SHALLOW_STEPS = 32 };

/* `bytes` are those of the input. */
DNN_INLINE void copy_run(uint8_t *restrict to, const uint8_t *restrict from, size_t bytes,
                         vbyte flips, const copy_kind kind)
{
    dnn_type type = kind == COPY_SIGNED_BYTES ? DNN_INT8 : DNN_UINT8;
    const size_t whole = kind == COPY_FLIPPING ? sizeof(vbyte) : LANES;
    size_t done = 0;
    for (; done + whole <= bytes; done += whole) {
        if (kind == COPY_FLIPPING)
            store_bytes(to + done, whole, load_bytes(from + done, whole) ^ flips);
        else
            store_levels(DNN_INT16, to + 2 * done, LANES, load_levels(type, from + done, LANES));
    }
#ifdef HAS_MASKS
    size_t rest = bytes % whole;
    if (rest > 0 && kind == COPY_FLIPPING)
        store_bytes(to + done, rest, load_bytes(from + done, rest) ^ flips);
    else if (rest > 0)
        store_levels(DNN_INT16, to + 2 * done, (int)rest,
                     load_levels(type, from + done, (int)rest));
#else
    for (; done < bytes; done++) {
        if (kind == COPY_FLIPPING)
            to[done] = from[done] ^ (done % 2 ? flips[1] : flips[0]);
        else
            dnn_level_set(DNN_INT16, to, done, dnn_level_at(type, from, done));
    }
#endif
}

DNN_INLINE void fill(uint8_t *to, size_t bytes, vbyte padding)
{
    for (size_t done = 0; done < bytes; done += sizeof(vbyte))
        store_bytes(to + done, dnn_min_size(sizeof(vbyte), bytes - done), padding);
}

/* For pixels that are not adjacent. Narrow ones take a single move each. */
DNN_INLINE void copy_apart(uint8_t *to, const uint8_t *from, int count, const window_walk *walk,
                           const copy_kind kind)
{
    size_t bytes = walk->tap_bytes;
    size_t step = walk->input.pixel_bytes;
    if (kind == COPY_FLIPPING && bytes == SEGMENT_BYTES) {
        for (int x = 0; x < count; x++)
            store_part(to + x * bytes, SEGMENT_BYTES,
                       load_bytes(from + x * step, SEGMENT_BYTES) ^ walk->flips, 0, SEGMENTS);
        return;
    }
#ifdef HAS_MASKS
    if (kind == COPY_FLIPPING && bytes <= sizeof(vbyte)) {
        for (int x = 0; x < count; x++)
            store_part(to + x * bytes, bytes, load_part(from + x * step, bytes) ^ walk->flips, 0,
                       1);
        return;
    }
#endif
    for (int x = 0; x < count; x++)
        copy_run(to + x * bytes * (kind == COPY_FLIPPING ? 1 : 2), from + x * step, bytes,
                 walk->flips, kind);
}

/* Copies the same columns of all the rows under a band, and returns the end of the first
 * one's copy. */
DNN_INLINE uint8_t *copy_columns(const window_walk *walk, int first, int count, uint8_t *to,
                                 size_t run_stride, const copy_kind kind)
{
    const dnn_window_axis down = walk->phase.y.window;
    const dnn_view input = walk->input;
    const dnn_rows readable = walk->readable;
    const vbyte flips = walk->flips;
    const vbyte padding = walk->padding;
    const bool is_dense = input.pixel_bytes == walk->tap_bytes;
    size_t copied_bytes = walk->tap_bytes * (kind == COPY_FLIPPING ? 1 : 2);
    int inner_begin = dnn_min(dnn_max(first, 0), first + count);
    int inner = dnn_max(dnn_min(first + count, walk->input_width) - inner_begin, 0);
    size_t before = (inner_begin - first) * copied_bytes;
    size_t inner_end = before + inner * copied_bytes;
    size_t end = count * copied_bytes;
    int y = dnn_window_position(&down, walk->y, 0);
    int lines = down.size + walk->band_rows - 1;
    for (int line = 0; line < lines; line++, y += down.dilation) {
        uint8_t *run = to + line * run_stride;
        if (inner == 0 || y < readable.begin || y >= readable.end) {
            fill(run, end, padding);
            continue;
        }
        const uint8_t *from = dnn_pixel(&input, y, inner_begin);
        fill(run, before, padding);
        if (is_dense)
            copy_run(run + before, from, inner * input.pixel_bytes, flips, kind);
        else
            copy_apart(run + before, from, inner, walk, kind);
        fill(run + inner_end, end - inner_end, padding);
    }
    return to + end;
}

/* Whether the copies of neighbouring windows share their common columns. */
DNN_INLINE bool windows_overlap(const dnn_window_axis *axis)
{
    return axis->dilation == 1 && axis->stride <= axis->size;
}

/* Copies the windows of the next `count` columns of a band. */
DNN_INLINE void copy_span(const window_walk *walk, int count, uint8_t *to, size_t run_stride,
                          const copy_kind kind)
{
    const dnn_window_axis *axis = &walk->phase.x.window;
    bool is_shared = windows_overlap(axis);
    int joined = axis->dilation == 1 ? axis->size : 1;
    joined += is_shared ? (count - 1) * axis->stride : 0;
    for (int x = walk->x; x < walk->x + (is_shared ? 1 : count); x++) {
        for (int tap = 0; tap < axis->size; tap += joined)
            to =
                copy_columns(walk, dnn_window_position(axis, x, tap), joined, to, run_stride, kind);
    }
}

/* Lists the next `count` columns of a band, whose windows start at `first`. */
DNN_INLINE void add_span(window_walk *walk, panel *self, int count, uint8_t *first)
{
    const conv_phase *phase = &walk->phase;
    const size_t step = self->spacing;
    const size_t output_step = self->output_step;
    const int end_y = walk->y + walk->band_rows;
    int listed = self->pixels;
    self->has_whole_quads = self->has_whole_quads && count % QUAD == 0;
    for (int y = walk->y; y < end_y; y++, listed += count) {
        uint8_t *output = dnn_pixel(&walk->output, phase->y.first_output + y * phase->y.output_step,
                                    phase->x.first_output + walk->x * phase->x.output_step);
        list_pixels(self->windows + listed, first + (y - walk->y) * self->run_stride, step, count);
        list_pixels(self->outputs + listed, output, output_step, count);
        for (int done = 0; done < count; done += sizeof(vbyte))
            store_bytes(self->row_ends + listed + done, sizeof(vbyte),
                        (uint8_t)(listed + count) + (vbyte){0});
    }
    self->pixels = listed;
    walk->x = walk->x + count < walk->width ? walk->x + count : 0;
    walk->y = walk->x == 0 ? end_y : walk->y;
}

static void point_panel(window_walk *walk, panel *self)
{
    while (self->pixels < walk->most_columns && walk->y < walk->end_y) {
        int count = dnn_min(walk->most_columns - self->pixels, walk->width - walk->x);
        uint8_t *first = dnn_pixel(&walk->input, walk->y * walk->phase.y.window.stride, walk->x);
        add_span(walk, self, count, first);
    }
}

/* The columns that a panel takes after `taken`, if `spare` bytes follow the next one's window. */
DNN_INLINE int room_for(const window_walk *walk, const panel *self, int taken, size_t spare)
{
    int room = walk->most_columns - taken;
    if (room > 0 && (room - 1) * self->spacing > spare) {
        room = (int)(spare / self->spacing) + 1;
        if (taken + room > walk->tile_columns)
            room -= (taken + room) % walk->tile_columns;
    }
    return room;
}

DNN_INLINE void copy_panel(window_walk *walk, panel *self, const copy_kind kind)
{
    const size_t run_bytes = 4 * self->run_steps;
    const size_t run_stride = self->run_stride;
    size_t used = 0;
    int taken = 0;
    while (walk->y + walk->band_rows <= walk->end_y && used + run_bytes <= run_stride) {
        int count = dnn_min(room_for(walk, self, taken, run_stride - used - run_bytes),
                            walk->width - walk->x);
        if (count <= 0)
            return;
        copy_span(walk, count, walk->scratch + used, run_stride, kind);
        add_span(walk, self, count, walk->scratch + used);
        used += (count - 1) * self->spacing + run_bytes;
        taken += count;
    }
}

static void set_band(window_walk *walk, panel *self, int rows)
{
    size_t stride = self->scratch_bytes / (walk->phase.y.window.size + rows - 1);
    self->run_stride = stride - stride % (rows > 1 ? sizeof(vbyte) : 4);
    walk->band_rows = rows;
    walk->tile_columns = self->row_taps > 0 ? THIN_TILE : tile_for(self->stored_vectors);
    walk->most_columns = PANEL_SUMS / self->stored_vectors / rows;
    walk->most_columns -= walk->most_columns % walk->tile_columns;
}

void fill_panel(window_walk *walk, panel *self)
{
    if (walk->y + walk->band_rows > walk->end_y)
        set_band(walk, self, 1);
    self->pixels = 0;
    self->has_whole_quads = true;
    if (walk->kind == COPY_NOTHING)
        point_panel(walk, self);
    else if (walk->kind == COPY_FLIPPING)
        copy_panel(walk, self, COPY_FLIPPING);
    else if (walk->kind == COPY_SIGNED_BYTES)
        copy_panel(walk, self, COPY_SIGNED_BYTES);
    else
        copy_panel(walk, self, COPY_UNSIGNED_BYTES);
}

/* Whether each output has one column or row of the input under it. */
static bool takes_one(const dnn_window_axis *axis, int outputs, int inputs)
{
    return axis->size == 1 && axis->pad_before == 0 &&
           dnn_window_position(axis, outputs - 1, 0) < inputs;
}

static copy_kind copy_kind_of(const window_walk *walk, const conv_form *form, dnn_type type)
{
    if (is_byte(type) && !form->takes_bytes)
        return type == DNN_INT8 ? COPY_SIGNED_BYTES : COPY_UNSIGNED_BYTES;
    bool is_ready = walk->phase.y.first_tap >= 0 && form->centre == 0 && walk->tap_bytes % 4 == 0 &&
                    takes_one(&walk->phase.y.window, walk->end_y, walk->readable.end) &&
                    takes_one(&walk->phase.x.window, walk->width, walk->input_width);
    return is_ready ? COPY_NOTHING : COPY_FLIPPING;
}

static vbyte splat_level(const conv_form *form, int32_t level)
{
    return form->takes_bytes ? (uint8_t)level + (vbyte){0} : (vbyte)((uint16_t)level + (vword){0});
}

static int outputs_before(const phase_axis *axis, int end)
{
    return axis->output_step == 1
               ? end
               : (end - axis->first_output + axis->output_step - 1) / axis->output_step;
}

/* Narrow blocks would spend much of their time copying each row once for every row of a window. */
static bool suits_bands(const window_walk *walk, const panel *self)
{
    const dnn_window_axis *down = &walk->phase.y.window;
    size_t line_bytes = 4 * self->run_steps + (2 * THIN_TILE - 1) * self->spacing + sizeof(vbyte);
    return is_narrow(self->stored_vectors) && down->size > 1 && down->stride == 1 &&
           down->dilation == 1 && (down->size + BAND_ROWS - 1) * line_bytes <= self->scratch_bytes;
}

/* Sets where the windows lie, once the walk knows its input. */
static void lay_out(window_walk *walk, const conv_form *form, int channels, panel *self)
{
    const dnn_window_axis *axis = &walk->phase.x.window;
    size_t copied_bytes = (size_t)channels * (form->takes_bytes ? 1 : 2);
    self->spacing = walk->kind == COPY_NOTHING
                        ? walk->input.pixel_bytes
                        : copied_bytes * (windows_overlap(axis) ? axis->stride : axis->size);
    bool slides =
        axis->size == SLIDING_TAPS && self->spacing == copied_bytes && copied_bytes % 4 == 0;
    bool has_row_tiles = is_narrow(form->vectors) && walk->width >= THIN_TILE &&
                         (slides || form->steps <= SHALLOW_STEPS);
    self->row_taps = !has_row_tiles ? 0 : slides ? SLIDING_TAPS : 1;
    self->output_step = walk->output.pixel_bytes * walk->phase.x.output_step;
    self->stored_vectors = form->vectors;
    self->run_steps = form->run_steps;
    set_band(walk, self, suits_bands(walk, self) ? BAND_ROWS : 1);
}

void start_walk(window_walk *walk, const dnn_op *op, const dnn_call *call, const conv_form *form,
                const conv_phase *phase, int group, panel *self)
{
    dnn_type type = op->inputs[0]->type;
    int channels = dnn_conv_group_inputs(op);
    *walk = (window_walk){
        .flips = splat_level(form, form->centre),
        .padding = splat_level(form, op->formats[0].zero_point - form->centre),
        .phase = *phase,
        .input = call->inputs[0],
        .output = call->outputs[0],
        .readable = dnn_conv_rows_read(op, call->rows),
        .input_width = op->inputs[0]->width,
        .width = outputs_before(&phase->x, op->outputs[0]->width),
        .tap_bytes = channels * level_size(type),
        .scratch = call->scratch,
        .y = outputs_before(&phase->y, call->rows.begin),
        .end_y = outputs_before(&phase->y, call->rows.end),
    };
    walk->input.base += group * walk->tap_bytes;
    dnn_window_axis *axis = &walk->phase.x.window;
    if (axis->size == 1 && axis->pad_before == 0 && axis->stride > 1) { /* as on a narrower image */
        walk->input.pixel_bytes *= axis->stride;
        walk->input_width = (walk->input_width - 1) / axis->stride + 1;
        axis->stride = 1;
    }
    walk->kind = copy_kind_of(walk, form, type);
    lay_out(walk, form, channels, self);
}
