/* Strided copies, for elements of any type. */
#include "backends/cpu/f32/floats.h"
#include "backends/cpu/simd/bytes.h"
#include "ops/move.h"

enum { LEAST_SIDE = 8 }; /* of a matrix that is worth turning in squares */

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

/* Copies `count` elements that are `step` apart to places `spacing` bytes apart; if both are
 * adjacent, a pixel's at a time. */
DNN_INLINE void copy_run(const dnn_tensor *input, dnn_view view, place at, place step, int count,
                         char *out, size_t spacing, const size_t size)
{
    int64_t width = input->width;
    int64_t channels = input->channels;
    bool are_adjacent = step.row == 0 && step.column == 0 && step.channel == 1 && spacing == size;
    if (!are_adjacent && step.row == 0 && at.column + (count - 1) * step.column < width &&
        at.channel + (count - 1) * step.channel < channels) {
        const char *in = (char *)dnn_pixel(&view, (int)at.row, (int)at.column) + at.channel * size;
        for (int i = 0; i < count; i++)
            memcpy(out + i * spacing,
                   in + i * (step.column * view.pixel_bytes + step.channel * size), size);
        return;
    }
    for (int64_t length = 1; count > 0; count -= (int)length, out += length * spacing) {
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
    /* A row without gaps is as good as one pixel, and its runs are then seldom broken. */
    const dnn_tensor one_pixel = {.width = 1,
                                  .channels = op->inputs[0]->width * op->inputs[0]->channels};
    bool has_gaps = call->inputs[0].pixel_bytes != op->inputs[0]->channels * size;
    const dnn_tensor *input = has_gaps ? op->inputs[0] : &one_pixel;
    int last = layout->shape.rank - 1;
    place step = place_of(input, layout->shape.dims[last] > 1 ? layout->strides[last] : 0);
    dnn_layout_cursor cursor =
        dnn_layout_seek(layout, (int64_t)y * op->outputs[0]->width * op->outputs[0]->channels);
    int width = op->outputs[0]->width;
    size_t spacing = op->outputs[0]->channels == 1 ? call->outputs[0].pixel_bytes : size;
    int joined = call->outputs[0].pixel_bytes == op->outputs[0]->channels * spacing ? width : 1;
    for (int x = 0; x < width; x += joined) {
        char *out = dnn_pixel(&call->outputs[0], y, x);
        for (int left = joined * op->outputs[0]->channels, run; left > 0;
             left -= run, out += run * spacing) {
            run = dnn_min(left, (int)(layout->shape.dims[last] - cursor.position[last]));
            copy_run(input, call->inputs[0], place_of(input, cursor.element), step, run, out,
                     spacing, size);
            dnn_layout_advance(layout, &cursor, run);
        }
    }
}

/* Copies a row whose pixels are parts of evenly spaced pixels in one row of the input, as those of
 * a strided slice are. False if it is no such row. */
static bool copy_spaced_pixels(const dnn_op *op, const dnn_call *call, int y, size_t size)
{
    const dnn_layout *layout = dnn_transpose_of(op);
    const dnn_tensor *input = op->inputs[0];
    const dnn_tensor *output = op->outputs[0];
    int last = layout->shape.rank - 1;
    if (last < 1 || layout->strides[last] != 1 || layout->shape.dims[last] != output->channels ||
        layout->shape.dims[last - 1] % output->width != 0)
        return false;
    int64_t row_length = (int64_t)output->width * output->channels;
    place first = place_of(input, dnn_layout_seek(layout, y * row_length).element);
    place step = place_of(input, layout->strides[last - 1]);
    if (step.row != 0 || step.channel != 0 || first.channel + output->channels > input->channels ||
        first.column + (output->width - 1) * step.column >= input->width)
        return false;
    const uint8_t *in = dnn_pixel(&call->inputs[0], (int)first.row, (int)first.column);
    copy_pixels(dnn_pixel(&call->outputs[0], y, 0), call->outputs[0].pixel_bytes,
                in + first.channel * size, step.column * call->inputs[0].pixel_bytes, output->width,
                output->channels * size);
    return true;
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

/* Whether those come from two runs in turn, as in ShuffleNet. */
static bool zips_channels(const dnn_op *op)
{
    const dnn_layout *layout = dnn_transpose_of(op);
    return layout->shape.rank == 3 && layout->shape.dims[2] == 2 && layout->strides[1] == 1 &&
           2 * layout->shape.dims[1] == op->outputs[0]->channels;
}

static void zip_bytes(const dnn_op *op, const dnn_call *call)
{
    const dnn_view input = call->inputs[0];
    const dnn_view output = call->outputs[0];
    const int64_t first = dnn_transpose_of(op)->offset;
    const int64_t second = first + dnn_transpose_of(op)->strides[2];
    const size_t pairs = (size_t)op->outputs[0]->channels / 2;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0, width = op->outputs[0]->width; x < width; x++) {
            const uint8_t *in = dnn_pixel(&input, y, x);
            uint8_t *out = dnn_pixel(&output, y, x);
            for (size_t done = 0; done < pairs; done += sizeof(vbyte)) {
                size_t count = dnn_min_size(sizeof(vbyte), pairs - done);
                vbyte a = deal_halves(load_part(in + first + done, count));
                vbyte b = deal_halves(load_part(in + second + done, count));
                size_t lower = dnn_min_size(sizeof(vbyte), 2 * count);
                store_part(out + 2 * done, lower, interleave_bytes(a, b, false), 0, 1);
                if (lower < 2 * count)
                    store_part(out + 2 * done + lower, 2 * count - lower,
                               interleave_bytes(a, b, true), 0, 1);
            }
        }
    }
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

/* Whether the elements along an axis of stride 1, and along the last `inner_axes`, never leave an
 * aligned run of `unit`. Other axes may go on into the next, if their strides divide it. */
static bool stays_within(const dnn_layout *layout, int64_t unit, int inner_axes)
{
    if (unit == 1) /* every step leaves such a run, but would count as 0 below */
        return false;
    int64_t last = layout->offset % unit;
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        int64_t step = (layout->strides[axis] % unit + unit) % unit;
        int64_t reach = (layout->shape.dims[axis] - 1) * step;
        bool may_go_on = axis < layout->shape.rank - inner_axes && step > 1 && unit % step == 0;
        last += may_go_on && reach >= unit ? unit - step : reach;
    }
    return last < unit;
}

/* Whether no axis of stride 1 leaves the input's pixel or, if that has no gaps, its row. */
static bool has_unbroken_runs(const dnn_op *op, const dnn_call *call, size_t size)
{
    const dnn_tensor *input = op->inputs[0];
    if (stays_within(dnn_transpose_of(op), input->channels, 0))
        return true;
    return call->inputs[0].pixel_bytes == input->channels * size &&
           (are_end_to_end(&call->inputs[0], (dnn_rows){0, input->rows}, input->width) ||
            stays_within(dnn_transpose_of(op), (int64_t)input->channels * input->width, 0));
}

/* The outer axis along which the input's elements are adjacent, if squares can be turned in
 * registers for the output's elements from `begin` to `end` - 1; otherwise -1. */
static int adjacent_axis(const dnn_layout *layout, int64_t begin, int64_t end)
{
    int rank = layout->shape.rank;
    int axis = rank - 2;
    while (axis >= 0 && layout->strides[axis] != 1)
        axis--;
    if (axis < 0 || layout->shape.dims[axis] < LEAST_SIDE)
        return -1;
    int64_t inner = dnn_shape_product(&layout->shape, axis + 1, rank);
    bool has_squares = inner >= LEAST_SIDE && (end - begin) / inner >= LEAST_SIDE;
    return has_squares && begin % inner == 0 && end % inner == 0 ? axis : -1;
}

/* `count` runs of `length` adjacent elements become columns, whose rows are `stride` apart. */
static void turn_runs(const float *const runs[LANES], int count, int length, float *out,
                      size_t stride)
{
    for (int first = 0; first < length; first += LANES) {
        int rows = dnn_min(LANES, length - first);
        vfloat square[LANES];
        DNN_UNROLL_FULLY
        for (int i = 0; i < LANES; i++)
            square[i] = i < count ? load_floats(runs[i] + first, rows) : splat(0);
        transpose_square(square);
        DNN_UNROLL_FULLY
        for (int i = 0; i < LANES; i++) {
            if (i < rows)
                store_floats(out + (first + i) * stride, count, square[i]);
        }
    }
}

/* For rows of the output that lie end to end. Returns whether they suit this method. */
static bool transpose_squares(const dnn_op *op, const dnn_call *call, dnn_rows rows)
{
    int64_t row_length = (int64_t)op->outputs[0]->width * op->outputs[0]->channels;
    int axis = adjacent_axis(dnn_transpose_of(op), rows.begin * row_length, rows.end * row_length);
    if (axis < 0)
        return false;
    dnn_layout starts = *dnn_transpose_of(op);
    int side = (int)starts.shape.dims[axis];
    int inner = (int)dnn_shape_product(&starts.shape, axis + 1, starts.shape.rank);
    starts.shape.dims[axis] = 1;
    int line = (int)(rows.begin * row_length / inner);
    int end = (int)(rows.end * row_length / inner);
    dnn_layout_cursor cursor = dnn_layout_seek(&starts, (int64_t)(line / side) * inner);
    float *out = float_pixel(&call->outputs[0], rows.begin, 0);
    for (int length; line < end; line += length, out += (size_t)length * inner) {
        int skipped = line % side;
        length = dnn_min(side - skipped, end - line);
        for (int first = 0; first < inner; first += LANES) {
            const float *runs[LANES];
            int count = dnn_min(LANES, inner - first);
            for (int i = 0; i < count; i++) {
                place at = place_of(op->inputs[0], cursor.element + skipped);
                runs[i] = float_pixel(&call->inputs[0], (int)at.row, (int)at.column) + at.channel;
                dnn_layout_advance(&starts, &cursor, 1);
            }
            turn_runs(runs, count, length, out + first, (size_t)inner);
        }
    }
    return true;
}

static bool has_matrices_within(const dnn_layout *layout, int64_t unit)
{
    for (int axis = layout->shape.rank - 2; axis < layout->shape.rank; axis++) {
        if (layout->strides[axis] < 0 || layout->strides[axis] >= unit)
            return false;
    }
    return stays_within(layout, unit, 2);
}

/* Whether each matrix of the last two axes is a dense part of one row of the output, and lies in
 * one dense row of the input. Short runs then need no arithmetic of their own. */
static bool has_matrices_in_rows(const dnn_op *op, const dnn_call *call, size_t size)
{
    const dnn_layout *layout = dnn_transpose_of(op);
    const dnn_tensor *input = op->inputs[0];
    const dnn_tensor *output = op->outputs[0];
    int rank = layout->shape.rank;
    int64_t row_length = (int64_t)input->width * input->channels;
    if (rank < 2 || call->inputs[0].pixel_bytes != input->channels * size ||
        call->outputs[0].pixel_bytes != output->channels * size ||
        (layout->strides[rank - 1] == 1 && layout->shape.dims[rank - 1] >= LEAST_SIDE))
        return false;
    return (int64_t)output->width * output->channels %
                   dnn_shape_product(&layout->shape, rank - 2, rank) ==
               0 &&
           (has_matrices_within(layout, input->channels) ||
            has_matrices_within(layout, row_length));
}

static void zip_floats(const float *a, const float *b, int length, float *out)
{
    for (int i = 0; i < length; i += LANES) {
        int count = dnn_min(LANES, length - i);
        vfloat first = load_floats(a + i, count);
        vfloat second = load_floats(b + i, count);
        float *pairs = out + 2 * (size_t)i;
        store_floats(pairs, dnn_min(LANES, 2 * count),
                     __builtin_shufflevector(first, second, ZIP(0)));
        if (2 * count > LANES)
            store_floats(pairs + LANES, 2 * count - LANES,
                         __builtin_shufflevector(first, second, ZIP(LANES / 2)));
    }
}

DNN_INLINE void copy_matrix(const dnn_layout *layout, const char *restrict in, char *restrict out,
                            const size_t size)
{
    int last = layout->shape.rank - 1;
    size_t rows = (size_t)layout->shape.dims[last - 1];
    size_t columns = (size_t)layout->shape.dims[last];
    size_t row_step = (size_t)layout->strides[last - 1] * size;
    size_t column_step = (size_t)layout->strides[last] * size;
    if (columns == 2 && row_step == size && size == sizeof(float)) {
        zip_floats((const float *)in, (const float *)(in + column_step), (int)rows, (float *)out);
        return;
    }
    if (columns == 2 && row_step == size) { /* the compiler makes this a vector's zip */
        for (size_t row = 0; row < rows; row++) {
            memcpy(out + 2 * row * size, in + row * size, size);
            memcpy(out + (2 * row + 1) * size, in + row * size + column_step, size);
        }
        return;
    }
    for (size_t column = 0; column < columns; column++) {
        DNN_UNROLL
        for (size_t row = 0; row < rows; row++)
            memcpy(out + (row * columns + column) * size,
                   in + row * row_step + column * column_step, size);
    }
}

DNN_INLINE void transpose_matrices(const dnn_op *op, const dnn_call *call, int y, const size_t size)
{
    const dnn_layout *layout = dnn_transpose_of(op);
    int rank = layout->shape.rank;
    int count = (int)dnn_shape_product(&layout->shape, rank - 2, rank);
    int length = op->outputs[0]->width * op->outputs[0]->channels;
    int input_length = op->inputs[0]->width * op->inputs[0]->channels;
    dnn_layout corners = *layout;
    corners.shape.rank -= 2;
    dnn_layout_cursor cursor = dnn_layout_seek(&corners, (int64_t)y * length / count);
    char *out = dnn_pixel(&call->outputs[0], y, 0);
    for (int done = 0; done < length; done += count) {
        const char *in = dnn_pixel(&call->inputs[0], (int)cursor.element / input_length, 0);
        copy_matrix(layout, in + (int)cursor.element % input_length * size, out + done * size,
                    size);
        dnn_layout_advance(&corners, &cursor, 1);
    }
}

DNN_INLINE void transpose_rows(const dnn_op *op, const dnn_call *call, const size_t size)
{
    const dnn_tensor *output = op->outputs[0];
    bool has_gaps = call->outputs[0].pixel_bytes != output->channels * size;
    bool may_turn = size == sizeof(float) && (output->width == 1 || !has_gaps) &&
                    has_unbroken_runs(op, call, size);
    if (may_turn && !has_gaps && are_end_to_end(&call->outputs[0], call->rows, output->width) &&
        transpose_squares(op, call, call->rows))
        return;
    const dnn_layout *layout = dnn_transpose_of(op);
    bool has_matrices = has_matrices_in_rows(op, call, size);
    if (size == 1 && shuffles_channels(op) && zips_channels(op)) {
        zip_bytes(op, call);
        return;
    }
    if (shuffles_channels(op) &&
        !(has_matrices && layout->shape.dims[layout->shape.rank - 1] == 2)) {
        shuffle_channels(op, call, size);
        return;
    }
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        if (may_turn && transpose_squares(op, call, (dnn_rows){y, y + 1}))
            continue;
        if (has_matrices)
            transpose_matrices(op, call, y, size);
        else if (!copy_spaced_pixels(op, call, y, size))
            transpose_row(op, call, y, size);
    }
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

const dnn_kernel DNN_PER_ISA(dnn_transpose_any) = {
    .name = "transpose",
    .family = &dnn_transpose_family,
    .accepts = accepts_transpose,
    .run = run_transpose,
    .is_exact = true,
};
