#include "ops/compress.h"

#include <string.h>

static void run(const dnn_op *op, const dnn_call *call)
{
    const dnn_tensor *data = op->inputs[DNN_COMPRESS_DATA];
    const dnn_view *kept = &call->outputs[DNN_COMPRESS_KEPT];
    const uint8_t *condition = dnn_pixel(&call->inputs[DNN_COMPRESS_CONDITION], 0, 0);
    size_t bytes = (size_t)data->channels * dnn_type_size(data->type);
    int count = 0;
    for (int x = 0; x < dnn_min(data->width, op->inputs[DNN_COMPRESS_CONDITION]->channels); x++) {
        if (condition[x])
            memcpy(dnn_pixel(kept, 0, count++), dnn_pixel(&call->inputs[DNN_COMPRESS_DATA], 0, x),
                   bytes);
    }
    for (int x = count; x < data->width; x++)
        memset(dnn_pixel(kept, 0, x), 0, bytes);
    *(int64_t *)dnn_pixel(&call->outputs[DNN_COMPRESS_COUNT], 0, 0) = count;
}

static const dnn_kernel reference = {.name = "reference", .run = run};

const dnn_family dnn_compress_family = {
    .name = "compress",
    .input_count = DNN_COMPRESS_INPUTS,
    .output_count = DNN_COMPRESS_OUTPUTS,
    .reference = &reference,
};
