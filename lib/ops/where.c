#include "ops/where.h"

#include <string.h>

static const uint8_t *element_of(const dnn_op *op, const dnn_call *call, int input, int y, int x,
                                 int channel)
{
    const dnn_tensor *tensor = op->inputs[input];
    const uint8_t *pixel =
        dnn_pixel(&call->inputs[input], tensor->rows == 1 ? 0 : y, tensor->width == 1 ? 0 : x);
    return pixel + (tensor->channels == 1 ? 0 : channel) * dnn_type_size(tensor->type);
}

static void run(const dnn_op *op, const dnn_call *call)
{
    const dnn_tensor *output = op->outputs[0];
    size_t size = dnn_type_size(output->type);
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < output->width; x++) {
            uint8_t *out = dnn_pixel(&call->outputs[0], y, x);
            for (int c = 0; c < output->channels; c++) {
                bool holds = *element_of(op, call, DNN_WHERE_CONDITION, y, x, c) != 0;
                int chosen = holds ? DNN_WHERE_IF_TRUE : DNN_WHERE_IF_FALSE;
                memmove(out + c * size, element_of(op, call, chosen, y, x, c), size);
            }
        }
    }
}

static const dnn_kernel reference = {.name = "reference", .run = run};

const dnn_family dnn_where_family = {
    .name = "where",
    .input_count = DNN_WHERE_INPUTS,
    .output_count = 1,
    .reference = &reference,
    .rows_read = dnn_same_rows,
    .pointwise_inputs = (1U << DNN_WHERE_INPUTS) - 1,
};
