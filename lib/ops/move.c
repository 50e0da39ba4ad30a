#include "ops/move.h"

#include <string.h>

static void run_copy(const dnn_op *op, const dnn_call *call)
{
    size_t bytes = (size_t)op->outputs[0]->channels * dnn_type_size(op->outputs[0]->type);
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            memcpy(dnn_pixel(&call->outputs[0], y, x), dnn_pixel(&call->inputs[0], y, x), bytes);
    }
}

static void transpose_row(const dnn_op *op, const dnn_call *call, int y)
{
    const dnn_layout *layout = dnn_transpose_of(op);
    const dnn_tensor *input = op->inputs[0];
    size_t size = dnn_type_size(input->type);
    int channels = op->outputs[0]->channels;
    int last = layout->shape.rank - 1;
    dnn_layout_cursor cursor =
        dnn_layout_seek(layout, (int64_t)y * op->outputs[0]->width * channels);
    for (int x = 0; x < op->outputs[0]->width; x++) {
        char *out = dnn_pixel(&call->outputs[0], y, x);
        for (int c = 0, run; c < channels; c += run) {
            int pixel = (int)cursor.element / input->channels;
            int channel = (int)cursor.element % input->channels;
            run = 1;
            if (layout->strides[last] == 1)
                run = dnn_min(dnn_min(channels - c, input->channels - channel),
                              (int)(layout->shape.dims[last] - cursor.position[last]));
            const char *in =
                dnn_pixel(&call->inputs[0], pixel / input->width, pixel % input->width);
            memcpy(out + c * size, in + channel * size, run * size);
            dnn_layout_advance(layout, &cursor, run);
        }
    }
}

static void run_transpose(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++)
        transpose_row(op, call, y);
}

/* From the lowest and highest element in the box around the output's rows. */
dnn_span dnn_span_of_rows(const dnn_layout *layout, const dnn_tensor *output, dnn_rows rows)
{
    int64_t row_length = (int64_t)output->width * output->channels;
    dnn_layout_cursor first = dnn_layout_seek(layout, rows.begin * row_length);
    dnn_layout_cursor last = dnn_layout_seek(layout, rows.end * row_length - 1);
    int64_t lowest = layout->offset;
    int64_t highest = layout->offset;
    bool has_wrapped = false;
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        int64_t stride = layout->strides[axis];
        int64_t from = (has_wrapped ? 0 : first.position[axis]) * stride;
        int64_t to = (has_wrapped ? layout->shape.dims[axis] - 1 : last.position[axis]) * stride;
        lowest += from < to ? from : to;
        highest += from < to ? to : from;
        has_wrapped = has_wrapped || first.position[axis] != last.position[axis];
    }
    return (dnn_span){lowest, highest};
}

dnn_rows dnn_rows_of_span(const dnn_tensor *tensor, dnn_span span)
{
    int64_t row_length = (int64_t)tensor->width * tensor->channels;
    return (dnn_rows){(int)(span.lowest / row_length), (int)(span.highest / row_length) + 1};
}

static dnn_rows transpose_rows_read(const dnn_op *op, int input, dnn_rows output)
{
    return dnn_rows_of_span(op->inputs[input],
                            dnn_span_of_rows(dnn_transpose_of(op), op->outputs[0], output));
}

static void gather_pixel(const dnn_op *op, const char *in, char *out)
{
    const dnn_gather *gather = dnn_gather_of(op);
    size_t size = dnn_type_size(op->outputs[0]->type);
    int channels = op->outputs[0]->channels;
    for (int c = 0, run; c < channels; c += run) {
        int source = in ? gather->channels[c] : -1;
        run = 1;
        while (source >= 0 && c + run < channels && gather->channels[c + run] == source + run)
            run++;
        if (source < 0)
            dnn_element_set_real(op->outputs[0]->type, out, c, gather->fill);
        else
            memcpy(out + c * size, in + source * size, run * size);
    }
}

static void run_gather(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++) {
            int row = dnn_gather_of(op)->rows[y];
            int column = dnn_gather_of(op)->columns[x];
            gather_pixel(op,
                         row < 0 || column < 0
                             ? NULL
                             : (const char *)dnn_pixel(&call->inputs[0], row, column),
                         dnn_pixel(&call->outputs[0], y, x));
        }
    }
}

/* Bounds the rows or columns, of `size` in all, that some of the output's are taken from. */
static dnn_rows span_of_choices(const int *choices, dnn_rows output, int size)
{
    dnn_rows read = {size, 0};
    for (int i = output.begin; i < output.end; i++) {
        if (choices[i] >= 0)
            read = (dnn_rows){dnn_min(read.begin, choices[i]), dnn_max(read.end, choices[i] + 1)};
    }
    return read.end > 0 ? read : (dnn_rows){0, 0};
}

static dnn_rows gather_rows_read(const dnn_op *op, int input, dnn_rows output)
{
    return span_of_choices(dnn_gather_of(op)->rows, output, op->inputs[input]->rows);
}

static dnn_columns gather_columns_read(const dnn_op *op, int input, dnn_columns output)
{
    return span_of_choices(dnn_gather_of(op)->columns, output, op->inputs[input]->width);
}

static bool narrow_gather(dnn_op *part, dnn_columns output, dnn_heap *heap, dnn_error *error)
{
    dnn_gather *gather = dnn_gather_of(part);
    int first = gather_columns_read(part->whole, 0, output).begin;
    int count = output.end - output.begin;
    int *columns = dnn_heap_copy(heap, gather->columns + output.begin, count, sizeof(int), error);
    for (int x = 0; columns && x < count; x++)
        columns[x] -= columns[x] >= 0 ? first : 0;
    gather->columns = columns;
    return columns != NULL;
}

static const dnn_kernel copy_reference = {.name = "reference", .run = run_copy};
static const dnn_kernel transpose_reference = {.name = "reference", .run = run_transpose};
static const dnn_kernel gather_reference = {.name = "reference", .run = run_gather};

const dnn_family dnn_copy_family = {
    .name = "copy",
    .input_count = 1,
    .output_count = 1,
    .reference = &copy_reference,
    .rows_read = dnn_same_rows,
    .columns_read = dnn_same_columns,
};

const dnn_family dnn_transpose_family = {
    .name = "transpose",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_layout),
    .reference = &transpose_reference,
    .rows_read = transpose_rows_read,
    .columns_read = dnn_transpose_columns_read,
    .column_multiple = dnn_transpose_column_multiple,
    .narrow = dnn_narrow_transpose,
};

const dnn_family dnn_gather_family = {
    .name = "gather",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_gather),
    .reference = &gather_reference,
    .rows_read = gather_rows_read,
    .columns_read = gather_columns_read,
    .narrow = narrow_gather,
};
