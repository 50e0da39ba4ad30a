
#include "ops/conv.h"

bool dnn_conv_read_filters(const dnn_op *op, int first, int count, void *filters, dnn_error *error)
{
    size_t depth = dnn_conv_depth(op);
    dnn_type type = dnn_op_is_float(op) ? DNN_FLOAT32 : DNN_INT32;
    if (!dnn_data_read(dnn_conv_filters(op), first * depth, count * depth, type, filters, error))
        return false;
    int32_t *levels = filters;
    for (int c = 0; c < count && type == DNN_INT32; c++) {
        for (size_t i = 0; i < depth; i++)
            *levels++ -= dnn_conv_of(op)->filter_zero_points[first + c];
    }
    return true;
}

bool dnn_conv_read_filter_parts(const dnn_op *op, int first, int count, size_t start, size_t length,
                                float *parts, dnn_error *error)
{
    size_t depth = dnn_conv_depth(op);
    if (length == depth)
        return dnn_conv_read_filters(op, first, count, parts, error);
    for (int i = 0; i < count; i++) {
        if (!dnn_data_read(dnn_conv_filters(op), (first + i) * depth + start, length, DNN_FLOAT32,
                           parts + i * length, error))
            return false;
    }
    return true;
}

static dnn_blocking blocking(const dnn_op *op)
{
    size_t bytes = dnn_round_up(dnn_conv_depth(op) * sizeof(float), DNN_CACHE_LINE);
    return (dnn_blocking){.count = op->outputs[0]->channels, .channels = 1, .bytes = bytes};
}

static bool pack(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    (void)staging;
    return dnn_conv_read_filters(op, block, 1, packed, error);
}

/* By the number of the tap, in row order. */
static const void *tap_pixel(const dnn_op *op, const dnn_call *call, int y, int x, size_t tap)
{
    size_t columns = (size_t)dnn_conv_of(op)->window.x.size;
    return dnn_tap_pixel(op, call, y, x, (int)(tap / columns), (int)(tap % columns));
}

/* A value as it enters a product. bfloat16 has 8 significant bits, and ties go to even. */
static double factor_of(const dnn_op *op, float value)
{
    enum { BF16_BITS = 8 };
    if (!dnn_conv_of(op)->is_bf16 || !isfinite(value))
        return value;
    int exponent;
    float fraction = frexpf(value, &exponent);
    return ldexpf(nearbyintf(ldexpf(fraction, BF16_BITS)), exponent - BF16_BITS);
}

static void convolve_float(const dnn_op *op, const dnn_call *call, int y, int x, int channel,
                           const float *filter)
{
    size_t taps = dnn_conv_taps(op);
    int inputs = dnn_conv_group_inputs(op);
    int first_input = channel / dnn_conv_group_outputs(op) * inputs;
    double sum = dnn_conv_of(op)->bias[channel];
    for (size_t tap = 0; tap < taps; tap++) {
        const float *pixel = tap_pixel(op, call, y, x, tap);
        for (int i = 0; pixel && i < inputs; i++)
            sum += factor_of(op, pixel[first_input + i]) * factor_of(op, filter[i * taps + tap]);
    }
    if (op->inputs[DNN_CONV_ADDEND])
        sum += ((const float *)dnn_pixel(&call->inputs[DNN_CONV_ADDEND], y, x))[channel];
    float *out = dnn_pixel(&call->outputs[0], y, x);
    out[channel] = dnn_activate(&op->epilogue.activation, channel, (float)sum);
    if (op->epilogue.function.kind != DNN_UNARY_NONE)
        out[channel] = (float)dnn_unary_apply(&op->epilogue.function, out[channel]);
}

static void convolve_integer(const dnn_op *op, const dnn_call *call, int y, int x, int channel,
                             const int32_t *filter)
{
    size_t taps = dnn_conv_taps(op);
    int inputs = dnn_conv_group_inputs(op);
    int first_input = channel / dnn_conv_group_outputs(op) * inputs;
    int64_t sum = dnn_conv_of(op)->integer_bias[channel];
    for (size_t tap = 0; tap < taps; tap++) {
        const void *pixel = tap_pixel(op, call, y, x, tap);
        for (int i = 0; pixel && i < inputs; i++) {
            int64_t level = dnn_level_at(op->inputs[0]->type, pixel, first_input + i);
            sum += (level - op->formats[0].zero_point) * filter[i * taps + tap];
        }
    }
    dnn_level_set(op->outputs[0]->type, dnn_pixel(&call->outputs[0], y, x), channel,
                  dnn_requantize(&op->epilogue.requant, channel, sum));
}

static void run(const dnn_op *op, const dnn_call *call)
{
    size_t block_bytes = blocking(op).bytes;
    for (int channel = call->first_block; channel < call->end_block; channel++) {
        const void *filter =
            (const char *)call->packed + (channel - call->first_block) * block_bytes;
        for (int y = call->rows.begin; y < call->rows.end; y++) {
            for (int x = 0; x < op->outputs[0]->width; x++) {
                if (dnn_op_is_float(op))
                    convolve_float(op, call, y, x, channel, filter);
                else
                    convolve_integer(op, call, y, x, channel, filter);
            }
        }
    }
}

dnn_rows dnn_conv_rows_read(const dnn_op *op, dnn_rows output)
{
    const dnn_conv *conv = dnn_conv_of(op);
    if (conv->is_transposed)
        return dnn_transposed_window_rows(&conv->window.y, output, op->inputs[0]->rows);
    return dnn_window_rows(&conv->window.y, output, op->inputs[0]->rows);
}

static dnn_rows rows_read(const dnn_op *op, int input, dnn_rows output)
{
    if (input == DNN_CONV_IMAGE)
        return dnn_conv_rows_read(op, output);
    return input == DNN_CONV_ADDEND ? output : (dnn_rows){0, op->inputs[input]->rows};
}

dnn_columns dnn_conv_columns_read(const dnn_op *op, int input, dnn_columns output)
{
    const dnn_conv *conv = dnn_conv_of(op);
    int width = op->inputs[input]->width;
    if (input != DNN_CONV_IMAGE)
        return (dnn_columns){0, width};
    return dnn_window_columns(&conv->window.x, conv->is_transposed, output, width);
}

bool dnn_narrow_conv(dnn_op *part, dnn_columns output, dnn_heap *heap, dnn_error *error)
{
    (void)heap, (void)error;
    dnn_conv *conv = dnn_conv_of(part);
    conv->window.x = dnn_narrowed_window(&conv->window.x, conv->is_transposed, output,
                                         part->whole->inputs[DNN_CONV_IMAGE]->width);
    return true;
}

uint64_t dnn_conv_macs(const dnn_op *op)
{
    const dnn_tensor *swept = dnn_conv_of(op)->is_transposed ? op->inputs[0] : op->outputs[0];
    return (uint64_t)swept->rows * (uint64_t)swept->width * dnn_conv_depth(op) *
           (uint64_t)op->outputs[0]->channels;
}

static size_t bias_bytes(const dnn_op *op)
{
    size_t bias_size = dnn_conv_of(op)->sum_bits > 32 ? sizeof(int64_t) : sizeof(int32_t);
    return (size_t)op->outputs[0]->channels * bias_size;
}

static const dnn_kernel reference = {
    .name = "reference", .run = run, .blocking = blocking, .pack = pack};

const dnn_family dnn_conv_family = {
    .name = "conv",
    .input_count = DNN_CONV_INPUTS,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_conv),
    .reference = &reference,
    .rows_read = rows_read,
    .columns_read = dnn_conv_columns_read,
    .narrow = dnn_narrow_conv,
    .macs = dnn_conv_macs,
    .table_bytes = bias_bytes,
    .pointwise_inputs = 1U << DNN_CONV_ADDEND,
    .packed_inputs = 1U << DNN_CONV_FILTERS,

};
