/* The transposes that can be cut into strips: those that keep the columns in order, as a shuffle of
 * channels, depth to space and space to depth do. Some adjacent pixels of the input, a cell, then
 * give some adjacent pixels of the output. */
#include "ops/move.h"

typedef struct cells {
    dnn_layout layout; /* the transpose's, with an axis that counts just the cells of a row */
    int axis;
    int input_pixels, output_pixels; /* of each */
} cells;

static int64_t row_length(const dnn_tensor *tensor)
{
    return (int64_t)tensor->width * tensor->channels;
}

/* Makes two axes of one, of which the second has `count` elements. */
static bool split_axis(dnn_layout *layout, int axis, int64_t count)
{
    if (layout->shape.rank == DNN_MAX_RANK || layout->shape.dims[axis] % count != 0)
        return false;
    for (int i = layout->shape.rank++; i > axis; i--) {
        layout->shape.dims[i] = layout->shape.dims[i - 1];
        layout->strides[i] = layout->strides[i - 1];
    }
    layout->shape.dims[axis] /= count;
    layout->strides[axis] *= count;
    layout->shape.dims[axis + 1] = count;
    return true;
}

/* Whether the other axes move only from row to row, and within a cell. */
static bool stays_in_cells(const cells *self, int64_t input_row)
{
    const dnn_layout *layout = &self->layout;
    int64_t reach = layout->offset % input_row;
    for (int i = 0; i < layout->shape.rank; i++) {
        if (layout->strides[i] < 0)
            return false;
        if (i != self->axis)
            reach += layout->strides[i] % input_row * (layout->shape.dims[i] - 1);
    }
    return reach < layout->strides[self->axis];
}

/* The cells' axis is the outermost one within a row of the output. */
static bool find_cells(const dnn_op *op, cells *found)
{
    const dnn_tensor *input = op->inputs[0];
    const dnn_tensor *output = op->outputs[0];
    dnn_layout *layout = &found->layout;
    *layout = *dnn_transpose_of(op);
    int axis = layout->shape.rank - 1;
    int64_t cell_length = 1;
    for (; axis > 0 && cell_length * layout->shape.dims[axis] < row_length(output); axis--)
        cell_length *= layout->shape.dims[axis];
    if (axis < 0 || row_length(output) % cell_length != 0 || cell_length % output->channels != 0)
        return false;
    int64_t count = row_length(output) / cell_length;
    int64_t stride = layout->strides[axis];
    if (stride % input->channels != 0 || count * stride != row_length(input) ||
        (layout->shape.dims[axis] != count && !split_axis(layout, axis++, count)))
        return false;
    found->axis = axis;
    found->input_pixels = (int)(stride / input->channels);
    found->output_pixels = (int)(cell_length / output->channels);
    return stays_in_cells(found, row_length(input));
}

int dnn_transpose_column_multiple(const dnn_op *op)
{
    cells found;
    return find_cells(op, &found) ? found.output_pixels : 1;
}

dnn_columns dnn_transpose_columns_read(const dnn_op *op, int input, dnn_columns output)
{
    (void)input;
    cells found;
    if (!find_cells(op, &found))
        return (dnn_columns){0, 0};
    return (dnn_columns){output.begin / found.output_pixels * found.input_pixels,
                         output.end / found.output_pixels * found.input_pixels};
}

static int64_t in_shorter_rows(int64_t distance, int64_t old_length, int64_t new_length)
{
    return distance / old_length * new_length + distance % old_length;
}

bool dnn_narrow_transpose(dnn_op *part, dnn_columns output, dnn_heap *heap, dnn_error *error)
{
    (void)heap;
    cells found;
    if (!find_cells(part->whole, &found))
        return dnn_fail(error, "internal error: '%s' has no strips", part->name);
    dnn_layout *layout = &found.layout;
    int64_t count = (output.end - output.begin) / found.output_pixels;
    int64_t old_length = row_length(part->whole->inputs[0]);
    int64_t new_length = count * layout->strides[found.axis];
    layout->shape.dims[found.axis] = count;
    layout->offset = in_shorter_rows(layout->offset, old_length, new_length);
    for (int i = 0; i < layout->shape.rank; i++) {
        if (i != found.axis)
            layout->strides[i] = in_shorter_rows(layout->strides[i], old_length, new_length);
    }
    *dnn_transpose_of(part) = dnn_layout_simplified(layout);
    return true;
}
