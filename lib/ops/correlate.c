/* Convolution with filters that are computed. They are the second input: a row per row of the
 * window; in it a pixel per column of the window and input channel of a group, the column
 * outermost; and a channel per output channel. The bias is as in a convolution. */
#include "ops/conv.h"

enum { RUN_CHANNELS = 64 };

/* Output channels of one group, at one pixel. */
typedef struct run {
    int y, x, first, count;
    double reals[RUN_CHANNELS];
    int64_t levels[RUN_CHANNELS];
} run;

static void add_products(const dnn_op *op, const void *pixel, int channel, const void *weights,
                         run *sums)
{
    if (dnn_op_is_float(op)) {
        double value = ((const float *)pixel)[channel];
        for (int c = 0; c < sums->count; c++)
            sums->reals[c] += value * ((const float *)weights)[sums->first + c];
        return;
    }
    int64_t level = dnn_level_at(op->inputs[0]->type, pixel, channel) - op->formats[0].zero_point;
    for (int c = 0; c < sums->count; c++)
        sums->levels[c] += level * (dnn_level_at(op->inputs[1]->type, weights, sums->first + c) -
                                    op->formats[1].zero_point);
}

static void add_window(const dnn_op *op, const dnn_call *call, run *sums)
{
    const dnn_window *window = &op->conv.window;
    const dnn_tensor *image = op->inputs[0];
    bool is_transposed = op->conv.is_transposed;
    int inputs = dnn_conv_group_inputs(op);
    int first_input = sums->first / dnn_conv_group_outputs(op) * inputs;
    for (int tap_y = 0; tap_y < window->y.size; tap_y++) {
        int row = dnn_tap_source(&window->y, is_transposed, sums->y, tap_y, image->rows);
        for (int tap_x = 0; row >= 0 && tap_x < window->x.size; tap_x++) {
            int column = dnn_tap_source(&window->x, is_transposed, sums->x, tap_x, image->width);
            for (int i = 0; column >= 0 && i < inputs; i++)
                add_products(op, dnn_pixel(&call->inputs[0], row, column), first_input + i,
                             dnn_pixel(&call->inputs[1], tap_y, tap_x * inputs + i), sums);
        }
    }
}

static void compute(const dnn_op *op, const dnn_call *call, run *sums)
{
    for (int c = 0; c < sums->count; c++) {
        if (dnn_op_is_float(op))
            sums->reals[c] = op->conv.bias[sums->first + c];
        else
            sums->levels[c] = op->conv.integer_bias[sums->first + c];
    }
    add_window(op, call, sums);
    void *out = dnn_pixel(&call->output, sums->y, sums->x);
    for (int c = 0; c < sums->count; c++) {
        int channel = sums->first + c;
        if (dnn_op_is_float(op))
            ((float *)out)[channel] = dnn_activate(&op->activation, channel, (float)sums->reals[c]);
        else
            dnn_level_set(op->output->type, out, channel,
                          dnn_requantize(&op->requant, channel, sums->levels[c]));
    }
}

static void run_rows(const dnn_op *op, const dnn_call *call)
{
    int outputs = dnn_conv_group_outputs(op);
    run sums = {0};
    for (sums.y = call->rows.begin; sums.y < call->rows.end; sums.y++) {
        for (sums.x = 0; sums.x < op->output->width; sums.x++) {
            for (sums.first = 0; sums.first < op->output->channels; sums.first += sums.count) {
                sums.count = dnn_min(RUN_CHANNELS, outputs - sums.first % outputs);
                compute(op, call, &sums);
            }
        }
    }
}

static dnn_rows rows_read(const dnn_op *op, int input, dnn_rows output)
{
    return input == 1 ? (dnn_rows){0, op->inputs[1]->rows}
                      : dnn_conv_family.rows_read(op, input, output);
}

static uint64_t macs(const dnn_op *op)
{
    const dnn_tensor *swept = op->conv.is_transposed ? op->inputs[0] : op->output;
    return (uint64_t)swept->rows * (uint64_t)swept->width * dnn_conv_depth(op) *
           (uint64_t)op->output->channels;
}

static const dnn_kernel reference = {"correlate_reference", .run = run_rows};

const dnn_family dnn_correlate_family = {"correlate", &reference, rows_read, .macs = macs};
