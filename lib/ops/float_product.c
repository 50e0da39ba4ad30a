#include "ops/float_product.h"

/* The weights that one tap of the window gives an output channel: one per input of its group. */
typedef struct weights {
    const float *first;
    size_t step;
} weights;

static weights weights_at(const dnn_op *op, const dnn_call *call, int channel, int tap_y, int tap_x)
{
    if (op->inputs[DNN_CONV_FILTERS]) {
        const float *filter = dnn_pixel(&call->inputs[DNN_CONV_FILTERS], channel, 0);
        return (weights){filter + tap_y * dnn_conv_of(op)->window.x.size + tap_x,
                         dnn_conv_taps(op)};
    }
    const dnn_view *right = &call->inputs[DNN_FLOAT_PRODUCT_RIGHT];
    const float *pixel = dnn_pixel(right, tap_y, tap_x * dnn_conv_group_inputs(op));
    return (weights){pixel + channel, right->pixel_bytes / sizeof(float)};
}

static void add_tap(const dnn_op *op, const dnn_call *call, const float *in, int tap_y, int tap_x,
                    float *sums)
{
    int inputs = dnn_conv_group_inputs(op);
    for (int group = 0, channel = 0; group < dnn_conv_of(op)->groups; group++, in += inputs) {
        for (int i = 0; i < dnn_conv_group_outputs(op); i++, channel++) {
            weights row = weights_at(op, call, channel, tap_y, tap_x);
            float sum = sums[channel];
            for (int j = 0; j < inputs; j++)
                sum += in[j] * row.first[j * row.step];
            sums[channel] = sum;
        }
    }
}

static void compute_pixel(const dnn_op *op, const dnn_call *call, int y, int x)
{
    const dnn_conv *conv = dnn_conv_of(op);
    float *sums = dnn_pixel(&call->outputs[0], y, x);
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        float sum = conv->bias[c];
        if (op->inputs[DNN_CONV_ADDEND])
            sum += ((const float *)dnn_pixel(&call->inputs[DNN_CONV_ADDEND], y, x))[c];
        sums[c] = sum;
    }
    for (int tap_y = 0; tap_y < conv->window.y.size; tap_y++) {
        for (int tap_x = 0; tap_x < conv->window.x.size; tap_x++) {
            const float *in = (const float *)dnn_tap_pixel(op, call, y, x, tap_y, tap_x);
            if (in)
                add_tap(op, call, in, tap_y, tap_x, sums);
        }
    }
    for (int c = 0; c < op->outputs[0]->channels; c++)
        sums[c] = dnn_activate(&op->epilogue.activation, c, sums[c]);
}

static void run(const dnn_op *op, const dnn_call *call)
{
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            compute_pixel(op, call, y, x);
    }
}

static dnn_rows rows_read(const dnn_op *op, int input, dnn_rows output)
{
    return dnn_conv_family.rows_read(op, input, output);
}

static size_t bias_bytes(const dnn_op *op)
{
    return (size_t)op->outputs[0]->channels * sizeof(float);
}

static const dnn_kernel reference = {.name = "reference", .run = run};

const dnn_family dnn_float_product_family = {
    .name = "float_product",
    .input_count = DNN_FLOAT_PRODUCT_INPUTS,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_conv),
    .reference = &reference,
    .rows_read = rows_read,
    .columns_read = dnn_conv_columns_read,
    .narrow = dnn_narrow_conv,
    .macs = dnn_conv_macs,
    .table_bytes = bias_bytes,
    .pointwise_inputs = 1U << DNN_CONV_ADDEND,
};
