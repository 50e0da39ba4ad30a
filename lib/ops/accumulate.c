/* Global pooling in two parts, so that the input's rows can come and go one at a time. */
#include "program/kernel.h"

enum { CHANNEL_CHUNK = 256 };

/* A row is summed on its own first, which keeps rounding errors small whatever the bands. */
static void add_float_row(const dnn_op *op, const dnn_call *call, int y, float *sums)
{
    for (int first = 0; first < op->output->channels; first += CHANNEL_CHUNK) {
        int count = dnn_min(CHANNEL_CHUNK, op->output->channels - first);
        float row_sums[CHANNEL_CHUNK] = {0};
        for (int x = 0; x < op->inputs[0]->width; x++) {
            const float *pixel = (const float *)dnn_pixel(&call->inputs[0], y, x) + first;
            for (int c = 0; c < count; c++)
                row_sums[c] += pixel[c];
        }
        for (int c = 0; c < count; c++)
            sums[first + c] = y == 0 ? row_sums[c] : sums[first + c] + row_sums[c];
    }
}

static void add_integer_row(const dnn_op *op, const dnn_call *call, int y, int32_t *restrict sums)
{
    dnn_type type = op->inputs[0]->type;
    int channels = op->output->channels;
    int32_t zero_point = op->formats[0].zero_point;
    for (int c = 0; c < channels && y == 0; c++)
        sums[c] = 0;
    for (int x = 0; x < op->inputs[0]->width; x++) {
        const void *pixel = dnn_pixel(&call->inputs[0], y, x);
        for (int c = 0; c < channels; c++)
            sums[c] += dnn_level_at(type, pixel, c) - zero_point;
    }
}

static void raise_float_maxima(const dnn_op *op, const dnn_call *call, int y, float *maxima)
{
    int channels = op->output->channels;
    for (int c = 0; c < channels && y == 0; c++)
        maxima[c] = -INFINITY;
    for (int x = 0; x < op->inputs[0]->width; x++) {
        const float *pixel = dnn_pixel(&call->inputs[0], y, x);
        for (int c = 0; c < channels; c++)
            maxima[c] = pixel[c] > maxima[c] ? pixel[c] : maxima[c];
    }
}

static void raise_integer_maxima(const dnn_op *op, const dnn_call *call, int y, void *maxima)
{
    dnn_type type = op->output->type;
    for (int x = 0; x < op->inputs[0]->width; x++) {
        const void *pixel = dnn_pixel(&call->inputs[0], y, x);
        for (int c = 0; c < op->output->channels; c++) {
            int32_t level = dnn_level_at(type, pixel, c);
            if ((y == 0 && x == 0) || level > dnn_level_at(type, maxima, c))
                dnn_level_set(type, maxima, c, level);
        }
    }
}

static void run_accumulate(const dnn_op *op, const dnn_call *call)
{
    void *totals = dnn_pixel(&call->output, 0, 0);
    bool is_max = op->pooling.kind == DNN_POOL_MAX;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        if (is_max && dnn_op_is_float(op))
            raise_float_maxima(op, call, y, totals);
        else if (is_max)
            raise_integer_maxima(op, call, y, totals);
        else if (dnn_op_is_float(op))
            add_float_row(op, call, y, totals);
        else
            add_integer_row(op, call, y, totals);
    }
}

static void run_mean(const dnn_op *op, const dnn_call *call)
{
    const void *sums = dnn_pixel(&call->inputs[0], 0, 0);
    void *means = dnn_pixel(&call->output, 0, 0);
    for (int c = 0; c < op->output->channels; c++) {
        if (dnn_op_is_float(op))
            ((float *)means)[c] = (float)(((const float *)sums)[c] / (double)op->mean_count);
        else
            dnn_level_set(
                op->output->type, means, c,
                dnn_requantize_mean(&op->requant, c, ((const int32_t *)sums)[c], op->mean_count));
    }
}

static const dnn_kernel accumulate_reference = {"accumulate_reference", .run = run_accumulate};
static const dnn_kernel mean_reference = {"mean_reference", .run = run_mean};

const dnn_family dnn_accumulate_family = {"accumulate", &accumulate_reference, dnn_same_rows,
                                          .accumulates = true};
const dnn_family dnn_mean_family = {"mean", &mean_reference, .pointwise_inputs = 1};
