#include "ops/byte_bias.h"

#include "program/kernel.h"

static void run(const dnn_op *op, const dnn_call *call)
{
    const int8_t *biases = op->table;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->output->width; x++) {
            const int16_t *sums = dnn_pixel(&call->inputs[0], y, x);
            uint8_t *out = dnn_pixel(&call->output, y, x);
            for (int c = 0; c < op->output->channels; c++) {
                int64_t clamped = dnn_clamp(sums[c], INT8_MIN, INT8_MAX);
                out[c] = (uint8_t)(clamped == sums[c] ? clamped + biases[c] : clamped);
            }
        }
    }
}

static size_t bias_bytes(const dnn_op *op)
{
    return (size_t)op->output->channels;
}

static const dnn_kernel reference = {"byte_bias_reference", .run = run};

const dnn_family dnn_byte_bias_family = {"byte_bias", &reference, dnn_same_rows,
                                         .weight_bytes = bias_bytes};
