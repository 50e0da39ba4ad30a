#include "backends/opencl/host.h"

#include <stdlib.h>

#include "program/kernel.h"

/* An operation's operands are its inputs, then its outputs. */
static int operand_count(const dnn_op *op)
{
    return op->input_count + op->output_count;
}

/* The rows of one operand that a step touches. */
typedef struct part {
    const dnn_tensor *tensor;
    dnn_rows rows;
    size_t row_bytes; /* when staged */
    size_t bytes;
} part;

/* Constants are staged in whole rows of their root. */
static part part_of(const dnn_op *op, int operand, dnn_rows rows)
{
    const dnn_tensor *tensor =
        operand < op->input_count ? op->inputs[operand] : op->outputs[operand - op->input_count];
    if (!tensor)
        return (part){0};
    if (operand < op->input_count)
        rows = dnn_op_rows_read(op, operand, rows);
    else
        rows.begin = dnn_op_rows_reread(op, rows).begin;
    size_t row_bytes = dnn_row_bytes(tensor->root->constant ? tensor->root : tensor);
    return (part){tensor, rows, row_bytes,
                  dnn_round_up((rows.end - rows.begin) * row_bytes, DNN_CACHE_LINE)};
}

void dnn_cl_host_expect(dnn_cl_host *host, const dnn_op *op, dnn_rows rows)
{
    size_t bytes = 0;
    for (int i = 0; i < operand_count(op); i++) {
        part next = part_of(op, i, rows);
        bytes += next.bytes;
        host->most_rows = dnn_max(host->most_rows, next.tensor ? next.tensor->rows : 0);
    }
    host->most_operands = dnn_max(host->most_operands, operand_count(op));
    host->staging_bytes = dnn_max_size(host->staging_bytes, bytes);
    host->scratch_bytes =
        dnn_max_size(host->scratch_bytes, dnn_round_up(op->kernel.scratch_bytes, DNN_CACHE_LINE));
}

bool dnn_cl_host_start(dnn_cl_host *host, dnn_error *error)
{
    host->staging = dnn_alloc_aligned(host->staging_bytes, error);
    host->scratch = dnn_alloc_aligned(host->scratch_bytes, error);
    host->row_offsets =
        dnn_alloc(host->most_rows, host->most_operands * sizeof *host->row_offsets, error);
    host->views = dnn_alloc(host->most_operands, sizeof *host->views, error);
    return host->views && host->staging && host->scratch && host->row_offsets;
}

void dnn_cl_host_release(dnn_cl_host *host)
{
    free(host->staging);
    free(host->scratch);
    free(host->views);
    free(host->row_offsets);
    *host = (dnn_cl_host){0};
}

static dnn_view view_of(const part *staged, uint8_t *place, size_t *row_offsets)
{
    const dnn_tensor *tensor = staged->tensor;
    size_t size = dnn_type_size(tensor->type);
    for (int row = staged->rows.begin; row < staged->rows.end; row++)
        row_offsets[row] = (row - staged->rows.begin) * staged->row_bytes;
    if (tensor->root->constant)
        return (dnn_view){place + tensor->row_offset * size, row_offsets,
                          tensor->pixel_stride * size};
    return (dnn_view){place, row_offsets, tensor->channels * size};
}

static bool fetch(const dnn_cl_host *host, const part *input, uint8_t *place, dnn_error *error)
{
    const dnn_tensor *tensor = input->tensor;
    if (!tensor->root->constant)
        return dnn_cl_arena_copy(host->arena, host->device, tensor, input->rows, DNN_CL_TO_HOST,
                                 place, error);
    size_t length = input->row_bytes / dnn_type_size(tensor->type);
    return dnn_data_read(tensor->root->constant, (tensor->root_row + input->rows.begin) * length,
                         (input->rows.end - input->rows.begin) * length, tensor->type, place,
                         error);
}

static bool compute(const dnn_op *op, const dnn_call *call, const dnn_input_binding *inputs,
                    const dnn_output_binding *outputs, dnn_error *error)
{
    int port = dnn_op_is_port(op) ? dnn_port_of(op)->index : 0;
    if (op->family == &dnn_load_family)
        return dnn_load_rows(op, call, inputs[port].data, inputs[port].first, error);
    if (op->family == &dnn_store_family)
        return dnn_store_rows(op, call, outputs[port].sink, outputs[port].first, error);
    if (!dnn_op_check(op, call, error))
        return false;
    op->family->reference->run(op, call);
    return true;
}

bool dnn_cl_host_run(const dnn_cl_host *host, const dnn_op *op, dnn_rows rows,
                     const dnn_input_binding *inputs, const dnn_output_binding *outputs,
                     dnn_error *error)
{
    dnn_call call = {.inputs = host->views,
                     .outputs = host->views + op->input_count,
                     .rows = rows,
                     .scratch = host->scratch};
    uint8_t *place = host->staging;
    for (int i = 0; i < operand_count(op); i++) {
        part next = part_of(op, i, rows);
        if (!next.tensor)
            continue;
        host->views[i] = view_of(&next, place, host->row_offsets + (size_t)i * host->most_rows);
        if (i >= op->input_count)
            next.rows = dnn_op_rows_reread(op, rows);
        if (next.rows.begin < next.rows.end && !fetch(host, &next, place, error))
            return false;
        place += next.bytes;
    }
    if (!dnn_cl_finish(host->device, error) || !compute(op, &call, inputs, outputs, error))
        return false;
    for (int i = 0; i < op->output_count; i++) {
        if (!dnn_cl_arena_copy(host->arena, host->device, op->outputs[i], rows, DNN_CL_TO_DEVICE,
                               dnn_pixel(&call.outputs[i], rows.begin, 0), error))
            return false;
    }
    return op->output_count == 0 || dnn_cl_finish(host->device, error);
}
