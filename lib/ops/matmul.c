#include "ops/matmul.h"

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
        sums->levels[c] +=
            level * (dnn_level_at(op->inputs[DNN_MATMUL_RIGHT]->type, weights, sums->first + c) -
                     op->formats[1].zero_point);
}

static void add_window(const dnn_op *op, const dnn_call *call, run *sums)
{
    const dnn_window *window = &dnn_conv_of(op)->window;

    int inputs = dnn_conv_group_inputs(op);
    int first_input = sums->first / dnn_conv_group_outputs(op) * inputs;
    for (int tap_y = 0; tap_y < window->y.size; tap_y++) {
        for (int tap_x = 0; tap_x < window->x.size; tap_x++) {
            const void *pixel = dnn_tap_pixel(op, call, sums->y, sums->x, tap_y, tap_x);
            for (int i = 0; pixel && i < inputs; i++)
                add_products(op, pixel, first_input + i,
                             dnn_pixel(&call->inputs[DNN_MATMUL_RIGHT], tap_y, tap_x * inputs + i),
                             sums);
        }
    }
}

static void compute(const dnn_op *op, const dnn_call *call, run *sums)
{
    for (int c = 0; c < sums->count; c++) {
        if (dnn_op_is_float(op))
            sums->reals[c] = dnn_conv_of(op)->bias[sums->first + c];
        else
            sums->levels[c] = dnn_conv_of(op)->integer_bias[sums->first + c];
    }
    add_window(op, call, sums);
    void *out = dnn_pixel(&call->outputs[0], sums->y, sums->x);
    for (int c = 0; c < sums->count; c++) {
        int channel = sums->first + c;
        if (dnn_op_is_float(op))
            ((float *)out)[channel] =
                dnn_activate(&op->epilogue.activation, channel, (float)sums->reals[c]);
        else
            dnn_level_set(op->outputs[0]->type, out, channel,
                          dnn_requantize(&op->epilogue.requant, channel, sums->levels[c]));
    }
}

static void run_rows(const dnn_op *op, const dnn_call *call)
{
    int outputs = dnn_conv_group_outputs(op);
    run sums = {0};
    for (sums.y = call->rows.begin; sums.y < call->rows.end; sums.y++) {
        for (sums.x = 0; sums.x < op->outputs[0]->width; sums.x++) {
            for (sums.first = 0; sums.first < op->outputs[0]->channels; sums.first += sums.count) {
                sums.count = dnn_min(RUN_CHANNELS, outputs - sums.first % outputs);
                compute(op, call, &sums);
            }
        }
    }
}

static dnn_rows rows_read(const dnn_op *op, int input, dnn_rows output)
{
    return input == DNN_MATMUL_LEFT ? dnn_conv_rows_read(op, output)
                                    : (dnn_rows){0, op->inputs[input]->rows};
}

static const dnn_kernel reference = {.name = "reference", .run = run_rows};

const dnn_family dnn_matmul_family = {
    .name = "matmul",
    .input_count = DNN_MATMUL_INPUTS,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_conv),
    .reference = &reference,
    .rows_read = rows_read,
    .macs = dnn_conv_macs,
};
