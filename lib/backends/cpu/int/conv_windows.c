/* The windows of an integer convolution, as its products take them. */
#include "backends/cpu/int/conv.h"

typedef enum copy_kind {
    COPY_FLIPPING, /* the size stays, and the centre at most flips the top bit */
    COPY_SIGNED_BYTES,
    COPY_UNSIGNED_BYTES,
} copy_kind;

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

static vbyte splat_level(const conv_form *form, int32_t level)
{
    return form->takes_bytes ? (uint8_t)level + (vbyte){0} : (vbyte)((uint16_t)level + (vword){0});
}

/* The rows of the input that the windows of one output row lie on. */
typedef struct window_rows {
    dnn_view input; /* starts at the group's channels */
    dnn_rows readable;
    int first, count, dilation, width;
    size_t tap_bytes, run_stride;
    vbyte flips, padding;
} window_rows;

/* For pixels that are not adjacent. Narrow ones take a single move each. */
DNN_INLINE void copy_apart(uint8_t *to, const uint8_t *from, int count, const window_rows *rows,
                           const copy_kind kind)
{
    size_t bytes = rows->tap_bytes;
    size_t step = rows->input.pixel_bytes;
    if (kind == COPY_FLIPPING && bytes == SEGMENT_BYTES) {
        for (int x = 0; x < count; x++)
            store_part(to + x * bytes, SEGMENT_BYTES,
                       load_bytes(from + x * step, SEGMENT_BYTES) ^ rows->flips, 0, SEGMENTS);
        return;
    }
#ifdef HAS_MASKS
    if (kind == COPY_FLIPPING && bytes <= sizeof(vbyte)) {
        for (int x = 0; x < count; x++)
            store_part(to + x * bytes, bytes, load_part(from + x * step, bytes) ^ rows->flips, 0,
                       1);
        return;
    }
#endif
    for (int x = 0; x < count; x++)
        copy_run(to + x * bytes * (kind == COPY_FLIPPING ? 1 : 2), from + x * step, bytes,
                 rows->flips, kind);
}

/* Copies the same columns of all the rows, and returns the end of the first one's copy. */
DNN_INLINE uint8_t *copy_columns(const window_rows *rows, int first, int count, uint8_t *to,
                                 const copy_kind kind)
{
    size_t copied_bytes = rows->tap_bytes * (kind == COPY_FLIPPING ? 1 : 2);
    int inner_begin = dnn_min(dnn_max(first, 0), first + count);
    int inner = dnn_max(dnn_min(first + count, rows->width) - inner_begin, 0);
    size_t before = (inner_begin - first) * copied_bytes;
    size_t inner_end = before + inner * copied_bytes;
    size_t end = count * copied_bytes;
    size_t pixel_bytes = rows->input.pixel_bytes;
    for (int tap = 0; tap < rows->count; tap++) {
        uint8_t *run = to + tap * rows->run_stride;
        int y = rows->first + tap * rows->dilation;
        if (inner == 0 || y < rows->readable.begin || y >= rows->readable.end) {
            fill(run, end, rows->padding);
            continue;
        }
        const uint8_t *from = dnn_pixel(&rows->input, y, inner_begin);
        fill(run, before, rows->padding);
        if (pixel_bytes == rows->tap_bytes)
            copy_run(run + before, from, inner * pixel_bytes, rows->flips, kind);
        else
            copy_apart(run + before, from, inner, rows, kind);
        fill(run + inner_end, end - inner_end, rows->padding);
    }
    return to + end;
}

DNN_INLINE void copy_span(window_rows rows, dnn_window_axis axis, pixel_span span, uint8_t *to,
                          const copy_kind kind)
{
    if (axis.size == 1 && axis.pad_before == 0 && axis.stride > 1) { /* as if on a narrower image */
        rows.input.pixel_bytes *= axis.stride;
        rows.width = (rows.width - 1) / axis.stride + 1;
        axis.stride = 1;
    }
    bool is_shared = windows_overlap(&axis);
    int joined = axis.dilation == 1 ? axis.size : 1;
    joined += is_shared ? (span.count - 1) * axis.stride : 0;
    for (int x = span.x; x < span.x + (is_shared ? 1 : span.count); x++) {
        for (int tap = 0; tap < axis.size; tap += joined)
            to = copy_columns(&rows, dnn_window_position(&axis, x, tap), joined, to, kind);
    }
}

void copy_windows(const window_source *source, pixel_span span, uint8_t *windows)
{
    const dnn_op *op = source->op;
    const conv_form *form = source->form;
    const conv_phase *phase = source->phase;
    dnn_type type = op->inputs[0]->type;
    const window_rows rows = {
        .input = source->input,
        .readable = source->readable,
        .first = dnn_window_position(&phase->y.window, span.y, 0),
        .count = phase->y.window.size,
        .dilation = phase->y.window.dilation,
        .width = op->inputs[0]->width,
        .tap_bytes = source->channels * level_size(type),
        .run_stride = source->run_stride,
        .flips = splat_level(form, form->centre),
        .padding = splat_level(form, op->formats[0].zero_point - form->centre),
    };
    if (form->takes_bytes || !is_byte(type))
        copy_span(rows, phase->x.window, span, windows, COPY_FLIPPING);
    else if (type == DNN_INT8)
        copy_span(rows, phase->x.window, span, windows, COPY_SIGNED_BYTES);
    else
        copy_span(rows, phase->x.window, span, windows, COPY_UNSIGNED_BYTES);
}
