#include "program/op.h"

static dnn_op *with_lists(dnn_heap *heap, const dnn_op *model, dnn_error *error)
{
    dnn_op op = *model;
    op.inputs = dnn_heap_alloc(heap, op.input_count, sizeof(dnn_tensor *), error);
    op.outputs = dnn_heap_alloc(heap, op.output_count, sizeof(dnn_tensor *), error);
    op.formats = dnn_heap_alloc(heap, op.input_count, sizeof *op.formats, error);
    if (!op.inputs || !op.outputs || !op.formats || !op.parameters)
        return NULL;
    return dnn_heap_copy(heap, &op, 1, sizeof op, error);
}

dnn_op *dnn_op_create(dnn_heap *heap, const dnn_family *family, const char *name, dnn_error *error)
{
    dnn_op op = {
        .family = family,
        .name = name,
        .input_count = family->input_count,
        .output_count = family->output_count,
        .parameters = dnn_heap_alloc(heap, 1, family->parameter_bytes, error),
        .epilogue.activation = DNN_NO_ACTIVATION,
    };
    return with_lists(heap, &op, error);
}

dnn_op *dnn_op_copy(dnn_heap *heap, const dnn_op *op, dnn_error *error)
{
    dnn_op *copy = with_lists(heap, op, error);
    for (int i = 0; copy && i < op->input_count; i++) {
        copy->inputs[i] = op->inputs[i];
        copy->formats[i] = op->formats[i];
    }
    for (int i = 0; copy && i < op->output_count; i++)
        copy->outputs[i] = op->outputs[i];
    return copy;
}

int dnn_op_rows(const dnn_op *op)
{
    return (op->family->accumulates ? op->inputs[0] : dnn_op_result(op))->rows;
}

int dnn_op_width(const dnn_op *op)
{
    return (op->family->accumulates ? op->inputs[0] : dnn_op_result(op))->width;
}

static bool is_pointwise(const dnn_op *op, int input)
{
    return op->family->pointwise_inputs >> input & 1;
}

bool dnn_op_has_columns(const dnn_op *op)
{
    bool has_columns = op->output_count <= 1;
    for (int i = 0; i < op->input_count && !op->family->columns_read; i++)
        has_columns &= !op->inputs[i] || is_pointwise(op, i);
    return has_columns;
}

dnn_columns dnn_op_columns_read(const dnn_op *op, int input, dnn_columns output)
{
    if (dnn_op_packs(op, input))
        return (dnn_columns){0, op->inputs[input]->width};
    return is_pointwise(op, input) ? dnn_same_columns(op, input, output)
                                   : op->family->columns_read(op, input, output);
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

dnn_rows dnn_op_rows_reread(const dnn_op *op, dnn_rows step)
{
    bool rereads = op->family->recurs && step.begin > 0 && step.begin < step.end;
    return (dnn_rows){step.begin - rereads, step.begin};
}

uint64_t dnn_op_macs(const dnn_op *op)
{
    return op->family->macs ? op->family->macs(op) : 0;
}

size_t dnn_op_table_bytes(const dnn_op *op)
{
    return op->family->table_bytes ? op->family->table_bytes(op) : 0;
}

size_t dnn_op_weight_bytes(const dnn_op *op)
{
    size_t bytes = dnn_op_table_bytes(op);
    for (int i = 0; i < op->input_count; i++)
        bytes += dnn_op_packs(op, i) ? dnn_tensor_bytes(op->inputs[i]) : 0;
    return bytes;
}

bool dnn_op_may_overwrite(const dnn_op *op, int input)
{
    const dnn_tensor *in = op->inputs[input];
    if (!in || op->output_count != 1 || !is_pointwise(op, input))
        return false;
    const dnn_tensor *out = op->outputs[0];
    return in->rows == out->rows && in->width == out->width && in->channels == out->channels &&
           dnn_type_size(in->type) == dnn_type_size(out->type);
}

bool dnn_op_check(const dnn_op *op, const struct dnn_call *call, dnn_error *error)
{
    return !op->family->check || op->family->check(op, call, error) ||
           dnn_fail_at(error, "layer '%s'", op->name);
}

dnn_rows dnn_same_rows(const dnn_op *op, int input, dnn_rows output)
{
    return op->inputs[input]->rows == 1 ? (dnn_rows){0, 1} : output;
}

dnn_columns dnn_same_columns(const dnn_op *op, int input, dnn_columns output)
{
    return op->inputs[input]->width == 1 ? (dnn_columns){0, 1} : output;
}
