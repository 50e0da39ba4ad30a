/* Padding, nearest resizing and transposition, for elements of any type. */
#include "ops/move.h"
#include "backends/cpu/f32/floats.h"

/* Most runs are a few whole vectors, too short to pay for a call. */
DNN_INLINE void copy_bytes(char *to, const char *from, size_t count)
{
    for (; count >= sizeof(vfloat);
         count -= sizeof(vfloat), to += sizeof(vfloat), from += sizeof(vfloat))
        memcpy(to, from, sizeof(vfloat));
    if (count > 0)
        memcpy(to, from, count);
}

DNN_INLINE void fill_bytes(char *to, const char pattern[sizeof(vfloat)], size_t count)
{
    for (size_t done = 0; done < count; done += sizeof(vfloat))
        copy_bytes(to + done, pattern, dnn_min_size(sizeof(vfloat), count - done));
}

/* The output channels from `first` on that are all fill, or adjacent in the input. */
static int channel_run(const dnn_op *op, int first)
{
    const int *sources = dnn_gather_of(op)->channels + first;
    int length = 1;
    while (first + length < op->outputs[0]->channels &&
           sources[length] == (sources[0] < 0 ? -1 : sources[0] + length))
        length++;
    return length;
}

static void run_gather(const dnn_op *op, const dnn_call *call)
{
    const dnn_gather *gather = dnn_gather_of(op);
    size_t size = dnn_type_size(op->outputs[0]->type);
    _Alignas(vfloat) char fill[sizeof(vfloat)];
    for (size_t i = 0; i < sizeof fill / size; i++)
        dnn_element_set_real(op->outputs[0]->type, fill, i, gather->fill);
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int c = 0, length; c < op->outputs[0]->channels; c += length) {
            length = channel_run(op, c);
            bool has_source = gather->rows[y] >= 0 && gather->channels[c] >= 0;
            for (int x = 0; x < op->outputs[0]->width; x++) {
                char *out = (char *)dnn_pixel(&call->outputs[0], y, x) + c * size;
                if (has_source && gather->columns[x] >= 0)
                    copy_bytes(
                        out,
                        (char *)dnn_pixel(&call->inputs[0], gather->rows[y], gather->columns[x]) +
                            gather->channels[c] * size,
                        length * size);
                else
                    fill_bytes(out, fill, length * size);
            }
        }
    }
}

static void run_copy(const dnn_op *op, const dnn_call *call)
{
    size_t bytes = (size_t)op->outputs[0]->channels * dnn_type_size(op->outputs[0]->type);
    bool is_dense = call->inputs[0].pixel_bytes == bytes && call->outputs[0].pixel_bytes == bytes;
    int runs = is_dense ? 1 : op->outputs[0]->width;
    bytes = is_dense ? bytes * op->outputs[0]->width : bytes;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < runs; x++)
            copy_bytes(dnn_pixel(&call->outputs[0], y, x), dnn_pixel(&call->inputs[0], y, x),
                       bytes);
    }
}

/* An element's number, or a distance between elements, in a tensor. Only the row can be negative.
 */
typedef struct place {
    int64_t row, column, channel;
} place;

static inline place place_of(const dnn_tensor *tensor, int64_t element)
{
    int length = tensor->width * tensor->channels;
    int rest = (int)element % length;
    int row = (int)element / length - (rest < 0);
    rest += rest < 0 ? length : 0;
    return (place){
        .row = row, .column = rest / tensor->channels, .channel = rest % tensor->channels};
}

/* Copies `count` elements that are `step` apart; if they are adjacent, a pixel's at a time. */
DNN_INLINE void copy_run(const dnn_tensor *input, dnn_view view, place at, place step, int count,
                         char *out, const size_t size)
{
    int64_t width = input->width;
    int64_t channels = input->channels;
    bool are_adjacent = step.row == 0 && step.column == 0 && step.channel == 1;
    if (step.channel == 0 && step.row == 0 && at.column + (count - 1) * step.column < width) {
        const char *in = (char *)dnn_pixel(&view, (int)at.row, (int)at.column) + at.channel * size;
        for (int i = 0; i < count; i++)
            memcpy(out + i * size, in + i * step.column * view.pixel_bytes, size);
        return;
    }
    for (int64_t length = 1; count > 0; count -= (int)length, out += length * size) {
        const char *in = (char *)dnn_pixel(&view, (int)at.row, (int)at.column) + at.channel * size;
        if (are_adjacent) {
            length = dnn_min(count, (int)(channels - at.channel));
            copy_bytes(out, in, length * size);
        } else {
            memcpy(out, in, size);
        }
        at.channel += length * step.channel;
        at.column += step.column;
        at.row += step.row;
        if (at.channel >= channels) {
            at.channel -= channels;
            at.column++;
        }
        if (at.column >= width) {
            at.column -= width;
            at.row++;
        }
    }
}

DNN_INLINE void transpose_row(const dnn_op *op, const dnn_call *call, int y, const size_t size)
{
    const dnn_layout *layout = dnn_transpose_of(op);
    const dnn_tensor *input = op->inputs[0];
    int last = layout->shape.rank - 1;
    place step = place_of(input, layout->shape.dims[last] > 1 ? layout->strides[last] : 0);
    dnn_layout_cursor cursor =
        dnn_layout_seek(layout, (int64_t)y * op->outputs[0]->width * op->outputs[0]->channels);
    int width = op->outputs[0]->width;
    int joined = call->outputs[0].pixel_bytes == op->outputs[0]->channels * size ? width : 1;
    for (int x = 0; x < width; x += joined) {
        char *out = dnn_pixel(&call->outputs[0], y, x);
        for (int left = joined * op->outputs[0]->channels, run; left > 0;
             left -= run, out += run * size) {
            run = dnn_min(left, (int)(layout->shape.dims[last] - cursor.position[last]));
            copy_run(input, call->inputs[0], place_of(input, cursor.element), step, run, out, size);
            dnn_layout_advance(layout, &cursor, run);
        }
    }
}

/* Whether each pixel picks single channels, and the same ones, from the input's pixel. */
static bool shuffles_channels(const dnn_op *op)
{
    const dnn_layout *layout = dnn_transpose_of(op);
    const dnn_tensor *input = op->inputs[0];
    return input->rows == op->outputs[0]->rows && input->width == op->outputs[0]->width &&
           layout->shape.dims[0] == (int64_t)input->rows * input->width &&
           layout->strides[0] == input->channels && layout->strides[layout->shape.rank - 1] != 1;
}

DNN_INLINE void shuffle_channels(const dnn_op *op, const dnn_call *call, const size_t size)
{
    enum { SPAN = 256 };
    int sources[SPAN];
    dnn_layout_cursor cursor = dnn_layout_seek(dnn_transpose_of(op), 0);
    for (int first = 0; first < op->outputs[0]->channels; first += SPAN) {
        int count = dnn_min(SPAN, op->outputs[0]->channels - first);
        for (int i = 0; i < count; i++) {
            sources[i] = (int)cursor.element;
            dnn_layout_advance(dnn_transpose_of(op), &cursor, 1);
        }
        for (int y = call->rows.begin; y < call->rows.end; y++) {
            for (int x = 0; x < op->outputs[0]->width; x++) {
                const char *in = dnn_pixel(&call->inputs[0], y, x);
                char *out = (char *)dnn_pixel(&call->outputs[0], y, x) + first * size;
                _Pragma("GCC unroll 4") for (int i = 0; i < count; i++)
                    memcpy(out + i * size, in + sources[i] * size, size);
            }
        }
    }
}

DNN_INLINE void transpose_rows(const dnn_op *op, const dnn_call *call, const size_t size)
{
    if (shuffles_channels(op)) {
        shuffle_channels(op, call, size);
        return;
    }
    for (int y = call->rows.begin; y < call->rows.end; y++)
        transpose_row(op, call, y, size);
}

static bool accepts_transpose(const dnn_op *op)
{
    return dnn_type_size(op->outputs[0]->type) <= sizeof(float);
}

static void run_transpose(const dnn_op *op, const dnn_call *call)
{
    size_t size = dnn_type_size(op->outputs[0]->type);
    if (size == 1)
        transpose_rows(op, call, 1);
    else if (size == 2)
        transpose_rows(op, call, 2);
    else
        transpose_rows(op, call, sizeof(float));
}

const dnn_kernel DNN_PER_ISA(dnn_gather_any) = {
    .name = "gather",
    .family = &dnn_gather_family,
    .run = run_gather,
    .is_exact = true,
};

const dnn_kernel DNN_PER_ISA(dnn_copy_any) = {
    .name = "copy",
    .family = &dnn_copy_family,
    .run = run_copy,
    .is_exact = true,
};

const dnn_kernel DNN_PER_ISA(dnn_transpose_any) = {
    .name = "transpose",
    .family = &dnn_transpose_family,
    .accepts = accepts_transpose,
    .run = run_transpose,
    .is_exact = true,
};
