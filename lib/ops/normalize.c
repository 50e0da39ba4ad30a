#include "ops/normalize.h"

/* Functions are taken in double and rounded once. Unlike powf and expf, that gives the same floats
 * in every library and on every device, and so the same integers in the next layer. */
static float inverse_power(double base, double beta)
{
    return (float)(beta == 0.75 ? 1 / (sqrt(base) * sqrt(sqrt(base))) : pow(base, -beta));
}

static void lrn_pixel(const dnn_lrn *lrn, int channels, const float *in, float *out)
{
    for (int c = 0; c < channels; c++) {
        int first = dnn_max(c - (lrn->size - 1) / 2, 0);
        int last = dnn_min(c + lrn->size / 2, channels - 1);
        float squares = 0;
        for (int i = first; i <= last; i++)
            squares += in[i] * in[i];
        out[c] =
            in[c] * inverse_power(lrn->bias + lrn->alpha / (float)lrn->size * squares, lrn->beta);
    }
}

static void run_lrn(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            lrn_pixel(dnn_lrn_of(op), op->outputs[0]->channels, dnn_pixel(&call->inputs[0], y, x),
                      dnn_pixel(&call->outputs[0], y, x));
    }
}

static void softmax_pixel(bool is_log, int channels, const float *in, float *out)
{
    float largest = -INFINITY;
    for (int c = 0; c < channels; c++)
        largest = in[c] > largest ? in[c] : largest;
    double total = 0;
    for (int c = 0; c < channels; c++) {
        float power = (float)exp((double)(in[c] - largest));
        total += power;
        out[c] = is_log ? in[c] - largest : power;
    }
    double log_total = is_log ? log(total) : 0;
    for (int c = 0; c < channels; c++)
        out[c] = (float)(is_log ? out[c] - log_total : out[c] / total);
}

static void run_softmax(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            softmax_pixel(dnn_softmax_of(op)->is_log, op->outputs[0]->channels,
                          dnn_pixel(&call->inputs[0], y, x), dnn_pixel(&call->outputs[0], y, x));
    }
}

static void layer_norm_pixel(const dnn_op *op, const dnn_call *call, int y, int x)
{
    int channels = op->outputs[0]->channels;
    const float *in = dnn_pixel(&call->inputs[DNN_NORM_INPUT], y, x);
    const float *scales = dnn_pixel(&call->inputs[DNN_NORM_SCALE], 0, 0);
    const float *shifts = op->inputs[DNN_NORM_SHIFT]
                              ? (const float *)dnn_pixel(&call->inputs[DNN_NORM_SHIFT], 0, 0)
                              : NULL;
    float *out = dnn_pixel(&call->outputs[0], y, x);
    double sum = 0;
    for (int c = 0; c < channels; c++)
        sum += in[c];
    double mean = sum / channels;
    double squares = 0;
    for (int c = 0; c < channels; c++)
        squares += (in[c] - mean) * (in[c] - mean);
    double factor = 1 / sqrt(squares / channels + dnn_layer_norm_of(op)->epsilon);
    for (int c = 0; c < channels; c++)
        out[c] = (float)((in[c] - mean) * factor * scales[c] + (shifts ? shifts[c] : 0));
}

static void run_layer_norm(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            layer_norm_pixel(op, call, y, x);
    }
}

static const dnn_kernel layer_norm_reference = {.name = "reference", .run = run_layer_norm};
static const dnn_kernel lrn_reference = {.name = "reference", .run = run_lrn};
static const dnn_kernel softmax_reference = {.name = "reference", .run = run_softmax};

const dnn_family dnn_layer_norm_family = {
    .name = "layer_norm",
    .input_count = DNN_NORM_INPUTS,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_layer_norm),
    .reference = &layer_norm_reference,
    .rows_read = dnn_same_rows,
    .columns_read = dnn_same_columns,
};

const dnn_family dnn_lrn_family = {
    .name = "lrn",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_lrn),
    .reference = &lrn_reference,
    .rows_read = dnn_same_rows,
    .columns_read = dnn_same_columns,
};

const dnn_family dnn_softmax_family = {
    .name = "softmax",
    .input_count = 1,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_softmax),
    .reference = &softmax_reference,
    .rows_read = dnn_same_rows,
    .columns_read = dnn_same_columns,
};
