/* Global pooling in two parts, so that the input's rows can come and go one at a time. */
#include "ops/pool.h"

enum { CHANNEL_CHUNK = 256 };

/* A row is summed on its own first, which keeps rounding errors small whatever the bands. */
static void add_float_row(const dnn_op *op, const dnn_call *call, int y, float *sums)
{
    for (int first = 0; first < op->outputs[0]->channels; first += CHANNEL_CHUNK) {
        int count = dnn_min(CHANNEL_CHUNK, op->outputs[0]->channels - first);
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
    int channels = op->outputs[0]->channels;
    int32_t zero_point = op->formats[0].zero_point;
    for (int c = 0; c < channels && y == 0; c++)
        sums[c] = 0;
    for (int x = 0; x < op->inputs[0]->width; x++) {
        const void *pixel = dnn_pixel(&call->inputs[0], y, x);
        for (int c = 0; c < channels; c++)
            sums[c] += (int32_t)dnn_element_integer(type, pixel, c) - zero_point;
    }
}

static void raise_float_maxima(const dnn_op *op, const dnn_call *call, int y, float *maxima)
{
    int channels = op->outputs[0]->channels;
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
    dnn_type type = op->outputs[0]->type;
    for (int x = 0; x < op->inputs[0]->width; x++) {
        const void *pixel = dnn_pixel(&call->inputs[0], y, x);
        for (int c = 0; c < op->outputs[0]->channels; c++) {
            int32_t level = dnn_level_at(type, pixel, c);
            if ((y == 0 && x == 0) || level > dnn_level_at(type, maxima, c))
                dnn_level_set(type, maxima, c, level);
        }
    }
}

static void run_accumulate(const dnn_op *op, const dnn_call *call)
{
    void *totals = dnn_pixel(&call->outputs[0], 0, 0);
    bool is_max = dnn_pooling_of(op)->kind == DNN_POOL_MAX;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        if (is_max && dnn_op_is_float(op))
            raise_float_maxima(op, call, y, (float *)totals);
        else if (is_max)
            raise_integer_maxima(op, call, y, totals);
        else if (dnn_op_is_float(op))
            add_float_row(op, call, y, (float *)totals);
        else
            add_integer_row(op, call, y, (int32_t *)totals);
    }
}

static void run_mean(const dnn_op *op, const dnn_call *call)
{
    const void *sums = dnn_pixel(&call->inputs[0], 0, 0);
    void *means = dnn_pixel(&call->outputs[0], 0, 0);
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        if (dnn_op_is_float(op))
            ((float *)means)[c] =
                (float)(((const float *)sums)[c] / (double)dnn_mean_of(op)->count);
        else
            dnn_level_set(op->outputs[0]->type, means, c,
                          dnn_requantize_mean(&op->epilogue.requant, c, ((const int32_t *)sums)[c],
                                              dnn_mean_of(op)->count));
    }
}

/* Sums of floats depend on their order, which strips would change. */
static dnn_columns columns_read(const dnn_op *op, int input, dnn_columns output)
{
    (void)input;
    bool sums_floats = dnn_op_is_float(op) && dnn_pooling_of(op)->kind != DNN_POOL_MAX;
    return sums_floats ? (dnn_columns){0, 0} : output;
}

static const dnn_kernel accumulate_reference = {.name = "reference", .run = run_accumulate};
static const dnn_kernel mean_reference = {.name = "reference", .run = run_mean};

const dnn_family dnn_accumulate_family = {
    .name = "accumulate",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_pooling),
    .reference = &accumulate_reference,
    .rows_read = dnn_same_rows,
    .columns_read = columns_read,
    .accumulates = true,
};

const dnn_family dnn_mean_family = {
    .name = "mean",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_mean),
    .reference = &mean_reference,
    .pointwise_inputs = 1,
};
