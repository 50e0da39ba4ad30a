#include "ops/float_product.h"

static float add_products(float sum, const float *in, int count, const float *weights, size_t step)
{
    for (int j = 0; j < count; j++)
        sum += in[j] * weights[j * step];
    return sum;
}

/* A tap of the window, and for a right side the pixel at which that of the output's row starts. */
typedef struct tap_place {
    int tap, right_start;
} tap_place;

/* Adds what one tap of the window gives an output channel, from the inputs `in` of its group. */
static float add_channel(const dnn_op *op, const dnn_call *call, const float *in, tap_place at,
                         int channel, float sum)
{
    int inputs = dnn_conv_group_inputs(op);
    if (op->inputs[DNN_CONV_FILTERS]) {
        const float *filter = dnn_pixel(&call->inputs[DNN_CONV_FILTERS], channel, 0);
        return add_products(sum, in, inputs, filter + at.tap, dnn_conv_taps(op));
    }
    const dnn_view *right = &call->inputs[DNN_FLOAT_PRODUCT_RIGHT];
    int width = op->inputs[DNN_FLOAT_PRODUCT_RIGHT]->width;
    if (dnn_conv_of(op)->has_flipped_right) {
        int outputs = dnn_conv_group_outputs(op);
        int index = at.right_start + channel % outputs;
        const float *pixel = dnn_pixel(right, index / width, index % width);
        return add_products(sum, in, inputs, pixel + channel / outputs * inputs, 1);
    }
    int row = (at.right_start + at.tap * inputs) / width;
    int column = (at.right_start + at.tap * inputs) % width;
    for (int j = 0; j < inputs; j++) {
        const float *pixel = dnn_pixel(right, row, column);
        sum += in[j] * pixel[channel];
        column = column + 1 < width ? column + 1 : 0;
        row += column == 0;
    }
    return sum;
}

static void add_tap(const dnn_op *op, const dnn_call *call, const float *in, tap_place at,
                    float *sums)
{
    int inputs = dnn_conv_group_inputs(op);
    for (int group = 0, channel = 0; group < dnn_conv_of(op)->groups; group++, in += inputs) {
        for (int i = 0; i < dnn_conv_group_outputs(op); i++, channel++)
            sums[channel] = add_channel(op, call, in, at, channel, sums[channel]);
    }
}

static void compute_pixel(const dnn_op *op, const dnn_call *call, int y, int x)
{
    const dnn_conv *conv = dnn_conv_of(op);
    const dnn_tensor *right = op->inputs[DNN_FLOAT_PRODUCT_RIGHT];
    tap_place at = {0, 0};
    if (conv->batch > 1)
        at.right_start =
            y / (op->outputs[0]->rows / conv->batch) * (right->rows * right->width / conv->batch);
    float *sums = dnn_pixel(&call->outputs[0], y, x);
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        float sum = conv->bias[c];
        if (op->inputs[DNN_CONV_ADDEND])
            sum += ((const float *)dnn_pixel(&call->inputs[DNN_CONV_ADDEND], y, x))[c];
        sums[c] = sum;
    }
    for (int tap_y = 0; tap_y < conv->window.y.size; tap_y++) {
        for (int tap_x = 0; tap_x < conv->window.x.size; tap_x++, at.tap++) {
            const float *in = (const float *)dnn_tap_pixel(op, call, y, x, tap_y, tap_x);
            if (in)
                add_tap(op, call, in, at, sums);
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
