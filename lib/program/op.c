#include "program/op.h"

int dnn_op_rows(const dnn_op *op)
{
    return (op->output && !op->family->accumulates ? op->output : op->inputs[0])->rows;
}

dnn_rows dnn_op_rows_written(const dnn_op *op, dnn_rows step)
{
    return op->family->accumulates ? (dnn_rows){0, 1} : step;
}

dnn_rows dnn_op_rows_read(const dnn_op *op, int input, dnn_rows output)
{
    if (op->family->rows_read)
        return op->family->rows_read(op, input, output);
    return (dnn_rows){0, op->inputs[input]->rows};
}

size_t dnn_op_scratch_bytes(const dnn_op *op)
{
    return op->family->scratch_bytes ? op->family->scratch_bytes(op) : 0;
}

uint64_t dnn_op_macs(const dnn_op *op)
{
    return op->family->macs ? op->family->macs(op) : 0;
}

size_t dnn_op_weight_bytes(const dnn_op *op)
{
    return op->family->weight_bytes ? op->family->weight_bytes(op) : 0;
}

bool dnn_op_may_overwrite(const dnn_op *op, int input)
{
    const dnn_tensor *in = op->inputs[input];
    const dnn_tensor *out = op->output;
    return (op->family->pointwise_inputs >> input & 1) && in && in->rows == out->rows &&
           in->width == out->width && in->channels == out->channels &&
           dnn_type_size(in->type) == dnn_type_size(out->type);
}

dnn_rows dnn_same_rows(const dnn_op *op, int input, dnn_rows output)
{
    return op->inputs[input]->rows == 1 ? (dnn_rows){0, 1} : output;
}

static dnn_rows within(int64_t first, int64_t last, int rows)
{
    int begin = (int)dnn_clamp(first, 0, rows);
    return (dnn_rows){begin, (int)dnn_clamp(last + 1, begin, rows)};
}

dnn_rows dnn_window_rows(const dnn_window_axis *axis, dnn_rows output, int input_rows)
{
    return within(dnn_window_position(axis, output.begin, 0),
                  dnn_window_position(axis, output.end - 1, axis->size - 1), input_rows);
}

dnn_rows dnn_transposed_window_rows(const dnn_window_axis *axis, dnn_rows output, int input_rows)
{
    int64_t lowest = output.begin + axis->pad_before - (dnn_window_reach(axis) - 1);
    return within(lowest > 0 ? dnn_divide_up(lowest, axis->stride) : 0,
                  (output.end - 1 + axis->pad_before) / axis->stride, input_rows);
}
