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

/* One row of the input. */
typedef struct window_row {
    const uint8_t *input; /* the group's channels in the first pixel */
    int width;            /* 0 in the padding */
    size_t pixel_bytes, tap_bytes;
    vbyte flips, padding;
} window_row;

/* Returns the end of the copy. */
DNN_INLINE uint8_t *copy_columns(const window_row *row, int first, int count, uint8_t *to,
                                 const copy_kind kind)
{
    size_t copied_bytes = row->tap_bytes * (kind == COPY_FLIPPING ? 1 : 2);
    int end = first + count;
    int inner_begin = dnn_min(dnn_max(first, 0), end);
    int inner_end = dnn_max(dnn_min(end, row->width), inner_begin);
    int joined = row->pixel_bytes == row->tap_bytes ? inner_end - inner_begin : 1;
    fill(to, (inner_begin - first) * copied_bytes, row->padding);
    for (int x = inner_begin; x < inner_end; x += joined)
        copy_run(to + (x - first) * copied_bytes, row->input + x * row->pixel_bytes,
                 joined * row->tap_bytes, row->flips, kind);
    fill(to + (inner_end - first) * copied_bytes, (end - inner_end) * copied_bytes, row->padding);
    return to + count * copied_bytes;
}

DNN_INLINE void copy_row(const window_row row, const dnn_window_axis axis, pixel_span span,
                         uint8_t *to, const copy_kind kind)
{
    if (windows_overlap(&axis)) {
        copy_columns(&row, dnn_window_position(&axis, span.x, 0),
                     (span.count - 1) * axis.stride + axis.size, to, kind);
        return;
    }
    int joined = axis.dilation == 1 ? axis.size : 1;
    for (int x = span.x; x < span.x + span.count; x++) {
        for (int tap = 0; tap < axis.size; tap += joined)
            to = copy_columns(&row, dnn_window_position(&axis, x, tap), joined, to, kind);
    }
}

void copy_windows(const window_source *source, pixel_span span, uint8_t *windows)
{
    const dnn_op *op = source->op;
    const conv_form *form = source->form;
    const conv_phase *phase = source->phase;
    dnn_type type = op->inputs[0]->type;
    window_row row = {
        .pixel_bytes = source->input.pixel_bytes,
        .tap_bytes = source->channels * level_size(type),
        .flips = splat_level(form, form->centre),
        .padding = splat_level(form, op->formats[0].zero_point - form->centre),
    };
    for (int tap = 0; tap < phase->y.window.size; tap++, windows += source->run_stride) {
        int y = dnn_window_position(&phase->y.window, span.y, tap);
        bool is_inside = y >= source->readable.begin && y < source->readable.end;
        row.input = is_inside ? dnn_pixel(&source->input, y, 0) : source->input.base;
        row.width = is_inside ? op->inputs[0]->width : 0;
        if (form->takes_bytes || !is_byte(type))
            copy_row(row, phase->x.window, span, windows, COPY_FLIPPING);
        else if (type == DNN_INT8)
            copy_row(row, phase->x.window, span, windows, COPY_SIGNED_BYTES);
        else
            copy_row(row, phase->x.window, span, windows, COPY_UNSIGNED_BYTES);
    }
}
