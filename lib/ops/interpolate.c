#include "ops/interpolate.h"

static double share_of(const dnn_op *op, const dnn_blend *blend, bool is_high)
{
    double whole = dnn_op_is_float(op) ? 1 : 1 << DNN_SHARE_BITS;
    double share = dnn_op_is_float(op) ? blend->share : rint(blend->share * whole);
    return is_high ? share : whole - share;
}

static void blend_pixel(const dnn_op *op, const dnn_call *call, int y, int x)
{
    const dnn_blend *row = &dnn_interpolation_of(op)->rows[y];
    const dnn_blend *column = &dnn_interpolation_of(op)->columns[x];
    const void *corners[4];
    double weights[4];
    for (int i = 0; i < 4; i++) {
        corners[i] = dnn_pixel(&call->inputs[0], i / 2 ? row->high : row->low,
                               i % 2 ? column->high : column->low);
        weights[i] = share_of(op, row, i / 2) * share_of(op, column, i % 2);
    }
    void *out = dnn_pixel(&call->outputs[0], y, x);
    for (int c = 0; c < op->outputs[0]->channels && dnn_op_is_float(op); c++) {
        double sum = 0;
        for (int i = 0; i < 4; i++)
            sum += weights[i] * ((const float *)corners[i])[c];
        ((float *)out)[c] = (float)sum;
    }
    for (int c = 0; c < op->outputs[0]->channels && dnn_op_is_quantized(op); c++) {
        int64_t sum = 0;
        for (int i = 0; i < 4; i++)
            sum += (int64_t)weights[i] *
                   (dnn_level_at(op->inputs[0]->type, corners[i], c) - op->formats[0].zero_point);
        dnn_level_set(op->outputs[0]->type, out, c, dnn_requantize(&op->epilogue.requant, c, sum));
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            blend_pixel(op, call, y, x);
    }
}

static dnn_rows rows_read(const dnn_op *op, int input, dnn_rows output)
{
    (void)input;
    const dnn_blend *rows = dnn_interpolation_of(op)->rows;
    return (dnn_rows){rows[output.begin].low, rows[output.end - 1].high + 1};
}

dnn_columns dnn_blend_columns_read(const dnn_op *op, int input, dnn_columns output)
{
    (void)input;
    const dnn_blend *columns = dnn_interpolation_of(op)->columns;
    return (dnn_columns){columns[output.begin].low, columns[output.end - 1].high + 1};
}

bool dnn_narrow_blends(dnn_op *part, dnn_columns output, dnn_heap *heap, dnn_error *error)
{
    const dnn_blend *first = dnn_interpolation_of(part)->columns + output.begin;
    int count = output.end - output.begin;
    dnn_blend *columns = dnn_heap_copy(heap, first, count, sizeof *first, error);
    for (int x = 0; columns && x < count; x++) {
        columns[x].low -= first->low;
        columns[x].high -= first->low;
    }
    dnn_interpolation_of(part)->columns = columns;
    return columns != NULL;
}

static const dnn_kernel reference = {.name = "reference", .run = run};

const dnn_family dnn_interpolate_family = {
    .name = "interpolate",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_interpolation),
    .reference = &reference,
    .rows_read = rows_read,
    .columns_read = dnn_blend_columns_read,
    .narrow = dnn_narrow_blends,
};
