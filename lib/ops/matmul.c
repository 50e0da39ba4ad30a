#include "ops/matmul.h"

enum { RUN_CHANNELS = 64 };

/* Output channels of one group, at one pixel. */
typedef struct run {
    int y, x, first, count;
    int right_start;
    double reals[RUN_CHANNELS];
    int64_t levels[RUN_CHANNELS];
} run;

static int64_t centred(const dnn_op *op, int side, const void *pixel, int channel)
{
    return dnn_level_at(op->inputs[side]->type, pixel, channel) - op->formats[side].zero_point;
}

/* `input` is a channel of the left side, and `place` counts the group's through all the taps. */
static void add_products(const dnn_op *op, const dnn_call *call, const void *pixel, int input,
                         int place, run *sums)
{
    bool is_flipped = dnn_conv_of(op)->has_flipped_right;
    int first_output = sums->first % dnn_conv_group_outputs(op);
    const void *weights = is_flipped ? NULL : dnn_right_pixel(op, call, sums->right_start + place);
    for (int c = 0; c < sums->count; c++) {
        if (is_flipped)
            weights = dnn_right_pixel(op, call, sums->right_start + first_output + c);
        int channel = is_flipped ? input : sums->first + c;
        if (dnn_op_is_float(op))
            sums->reals[c] +=
                (double)((const float *)pixel)[input] * ((const float *)weights)[channel];
        else
            sums->levels[c] += centred(op, DNN_MATMUL_LEFT, pixel, input) *
                               centred(op, DNN_MATMUL_RIGHT, weights, channel);
    }
}

static void add_window(const dnn_op *op, const dnn_call *call, run *sums)
{
    int columns = dnn_conv_of(op)->window.x.size;
    int inputs = dnn_conv_group_inputs(op);
    int first_input = sums->first / dnn_conv_group_outputs(op) * inputs;
    for (int tap = 0; tap < (int)dnn_conv_taps(op); tap++) {
        const void *pixel = dnn_tap_pixel(op, call, sums->y, sums->x, tap / columns, tap % columns);
        for (int i = 0; pixel && i < inputs; i++)
            add_products(op, call, pixel, first_input + i, tap * inputs + i, sums);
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
        sums.right_start = dnn_right_start(op, sums.y);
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
    if (input == DNN_MATMUL_LEFT)
        return dnn_conv_rows_read(op, output);
    int width = op->inputs[input]->width;
    int end = dnn_matmul_run_end(op, output.end - 1, op->outputs[0]->rows);
    return (dnn_rows){dnn_right_start(op, output.begin) / width,
                      (int)dnn_divide_up(dnn_right_start(op, end), width)};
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
