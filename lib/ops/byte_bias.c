#include "ops/byte_bias.h"

#include "program/kernel.h"

static void run(const dnn_op *op, const dnn_call *call)
{
    const int8_t *biases = dnn_wrapping_bias_of(op)->biases;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++) {
            const int16_t *sums = dnn_pixel(&call->inputs[0], y, x);
            uint8_t *out = dnn_pixel(&call->outputs[0], y, x);
            for (int c = 0; c < op->outputs[0]->channels; c++) {
                int64_t clamped = dnn_clamp(sums[c], INT8_MIN, INT8_MAX);
                out[c] = (uint8_t)(clamped == sums[c] ? clamped + biases[c] : clamped);
            }
        }
    }
}

static size_t bias_bytes(const dnn_op *op)
{
    return (size_t)op->outputs[0]->channels;
}

static const dnn_kernel reference = {.name = "reference", .run = run};

const dnn_family dnn_byte_bias_family = {
    .name = "byte_bias",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_wrapping_bias),
    .reference = &reference,
    .rows_read = dnn_same_rows,
    .columns_read = dnn_same_columns,
    .table_bytes = bias_bytes,
};
