/* Normalizations across the channels of a pixel. */
#include "program/kernel.h"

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
        for (int x = 0; x < op->output->width; x++)
            lrn_pixel(&op->lrn, op->output->channels, dnn_pixel(&call->inputs[0], y, x),
                      dnn_pixel(&call->output, y, x));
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
        for (int x = 0; x < op->output->width; x++)
            softmax_pixel(op->is_log_softmax, op->output->channels,
                          dnn_pixel(&call->inputs[0], y, x), dnn_pixel(&call->output, y, x));
    }
}

static void layer_norm_pixel(const dnn_layer_norm *norm, int channels, const float *in, float *out)
{
    double sum = 0;
    for (int c = 0; c < channels; c++)
        sum += in[c];
    double mean = sum / channels;
    double squares = 0;
    for (int c = 0; c < channels; c++)
        squares += (in[c] - mean) * (in[c] - mean);
    double factor = 1 / sqrt(squares / channels + norm->epsilon);
    for (int c = 0; c < channels; c++)
        out[c] = (float)((in[c] - mean) * factor * norm->scales[c] + norm->shifts[c]);
}

static void run_layer_norm(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->output->width; x++)
            layer_norm_pixel(&op->layer_norm, op->output->channels,
                             dnn_pixel(&call->inputs[0], y, x), dnn_pixel(&call->output, y, x));
    }
}

static size_t layer_norm_weight_bytes(const dnn_op *op)
{
    return 2 * (size_t)op->output->channels * sizeof(float);
}

static const dnn_kernel layer_norm_reference = {"layer_norm_reference", .run = run_layer_norm};
static const dnn_kernel lrn_reference = {"lrn_reference", .run = run_lrn};
static const dnn_kernel softmax_reference = {"softmax_reference", .run = run_softmax};

const dnn_family dnn_layer_norm_family = {"layer_norm", &layer_norm_reference, dnn_same_rows,
                                          .weight_bytes = layer_norm_weight_bytes};
const dnn_family dnn_lrn_family = {"lrn", &lrn_reference, .rows_read = dnn_same_rows};
const dnn_family dnn_softmax_family = {"softmax", &softmax_reference, .rows_read = dnn_same_rows};
