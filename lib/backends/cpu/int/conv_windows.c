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

static void fill(uint8_t *to, size_t bytes, vbyte padding)
{
    for (size_t done = 0; done < bytes; done += sizeof(vbyte))
        store_bytes(to + done, dnn_min_size(sizeof(vbyte), bytes - done), padding);
}

static vbyte splat_level(const conv_form *form, int32_t level)
{
    return form->takes_bytes ? (uint8_t)level + (vbyte){0} : (vbyte)((uint16_t)level + (vword){0});
}

/* One row of the windows of a span. */
typedef struct window_row {
    const dnn_op *op;
    const uint8_t *input; /* the group's channels in the row's first pixel; NULL in the padding */
    size_t pixel_bytes, tap_bytes, window_bytes;
    vbyte flips, padding;
} window_row;

DNN_INLINE void copy_taps(const window_row *row, int x, uint8_t *to, const copy_kind kind)
{
    const dnn_op *op = row->op;
    size_t copied_bytes = row->tap_bytes * (kind == COPY_FLIPPING ? 1 : 2);
    for (int tap = 0; tap < dnn_conv_of(op)->window.x.size; tap++, to += copied_bytes) {
        int column = dnn_tap_source(&dnn_conv_of(op)->window.x, dnn_conv_of(op)->is_transposed, x,
                                    tap, op->inputs[0]->width);
        if (row->input && column >= 0)
            copy_run(to, row->input + column * row->pixel_bytes, row->tap_bytes, row->flips, kind);
        else
            fill(to, copied_bytes, row->padding);
    }
}

/* Away from the edges, the taps of a row are one run if the pixels have no gaps. */
DNN_INLINE void copy_row(const window_row *given, pixel_span span, uint8_t *to,
                         const copy_kind kind)
{
    const window_row row = *given;
    const dnn_window_axis axis = dnn_conv_of(row.op)->window.x;
    bool is_joined = row.input && !dnn_conv_of(row.op)->is_transposed &&
                     (axis.size == 1 || (axis.dilation == 1 && row.pixel_bytes == row.tap_bytes));
    int end = span.x + span.count;
    int inner_begin = end;
    int inner_end = end;
    int room = row.op->inputs[0]->width - axis.size + axis.pad_before;
    if (is_joined && room >= 0) {
        inner_begin =
            (int)dnn_clamp(dnn_divide_up(dnn_max(axis.pad_before, 0), axis.stride), span.x, end);
        inner_end = (int)dnn_clamp(room / axis.stride + 1, inner_begin, end);
    }
    for (int x = span.x; x < inner_begin; x++, to += row.window_bytes)
        copy_taps(given, x, to, kind);
    size_t bytes = axis.size * row.tap_bytes;
    size_t offset = dnn_window_position(&axis, inner_begin, 0) * row.pixel_bytes;
    for (int x = inner_begin; x < inner_end; x++, to += row.window_bytes) {
        copy_run(to, row.input + offset, bytes, row.flips, kind);
        offset += axis.stride * row.pixel_bytes;
    }
    for (int x = inner_end; x < end; x++, to += row.window_bytes)
        copy_taps(given, x, to, kind);
}

void copy_windows(const dnn_op *op, const conv_form *form, const dnn_view *input, int group,
                  pixel_span span, uint8_t *windows)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    dnn_type type = op->inputs[0]->type;
    size_t inputs = (size_t)dnn_conv_group_inputs(op);
    window_row row = {
        .op = op,
        .pixel_bytes = input->pixel_bytes,
        .tap_bytes = inputs * level_size(type),
        .window_bytes = 4 * form->steps,
        .flips = splat_level(form, form->centre),
        .padding = splat_level(form, op->formats[0].zero_point - form->centre),
    };
    bool has_spare_bytes = dnn_conv_depth(op) * (form->takes_bytes ? 1 : 2) < row.window_bytes;
    for (int i = 1; has_spare_bytes && i <= span.count; i++)
        memset(windows + i * row.window_bytes - 4, 0, 4);
    for (int tap = 0; tap < window->y.size; tap++) {
        int y = dnn_tap_source(&window->y, dnn_conv_of(op)->is_transposed, span.y, tap,
                               op->inputs[0]->rows);
        row.input = y < 0 ? NULL : (const uint8_t *)dnn_pixel(input, y, 0) + group * row.tap_bytes;
        uint8_t *to = windows + inputs * tap * window->x.size * (form->takes_bytes ? 1 : 2);
        if (form->takes_bytes || !is_byte(type))
            copy_row(&row, span, to, COPY_FLIPPING);
        else if (type == DNN_INT8)
            copy_row(&row, span, to, COPY_SIGNED_BYTES);
        else
            copy_row(&row, span, to, COPY_UNSIGNED_BYTES);
    }
}
