/* Convolution: grouped, dilated and transposed. */
#include "ops/conv.h"

#include "ops/winograd.h"

/* Short integer windows are laid out many at a time, to spread the cost of starting a tile. */
enum { SHORT_WINDOWS_BYTES = 4096 };

bool dnn_conv_joins_rows(const dnn_op *op)
{
    const dnn_conv *conv = &op->conv;
    return conv->groups == 1 && !conv->is_transposed && conv->window.x.dilation == 1 &&
           conv->window.x.size > 1 &&
           (int64_t)conv->window.x.size * op->inputs[0]->channels <= DNN_JOINED_ROW_FLOATS;
}

bool dnn_conv_read_filters(const dnn_op *op, int first, int count, void *filters, dnn_error *error)
{
    size_t depth = dnn_conv_depth(op);
    dnn_type type = dnn_op_is_float(op) ? DNN_FLOAT32 : DNN_INT32;
    if (!dnn_data_read(op->conv.filters, first * depth, count * depth, type, filters, error))
        return false;
    int32_t *levels = filters;
    for (int c = 0; c < count && type == DNN_INT32; c++) {
        for (size_t i = 0; i < depth; i++)
            *levels++ -= op->conv.filter_zero_points[first + c];
    }
    return true;
}

static dnn_blocking blocking(const dnn_op *op)
{
    size_t bytes = dnn_round_up(dnn_conv_depth(op) * sizeof(float), DNN_CACHE_LINE);
    return (dnn_blocking){.count = op->output->channels, .channels = 1, .bytes = bytes};
}

static bool pack(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    (void)staging;
    return dnn_conv_read_filters(op, block, 1, packed, error);
}

/* The input pixel under a tap of the window for output (y, x); NULL in the padding. */
static const void *tap_pixel(const dnn_op *op, const dnn_call *call, int y, int x, size_t tap)
{
    const dnn_window *window = &op->conv.window;
    bool is_transposed = op->conv.is_transposed;
    int tap_y = (int)(tap / (size_t)window->x.size);
    int tap_x = (int)(tap % (size_t)window->x.size);
    int row = dnn_tap_source(&window->y, is_transposed, y, tap_y, op->inputs[0]->rows);
    int column = dnn_tap_source(&window->x, is_transposed, x, tap_x, op->inputs[0]->width);
    return row < 0 || column < 0 ? NULL : dnn_pixel(&call->inputs[0], row, column);
}

static void convolve_float(const dnn_op *op, const dnn_call *call, int y, int x, int channel,
                           const float *filter)
{
    size_t taps = dnn_conv_taps(op);
    int inputs = dnn_conv_group_inputs(op);
    int first_input = channel / dnn_conv_group_outputs(op) * inputs;
    double sum = op->conv.bias[channel];
    for (size_t tap = 0; tap < taps; tap++) {
        const float *pixel = tap_pixel(op, call, y, x, tap);
        for (int i = 0; pixel && i < inputs; i++)
            sum += (double)pixel[first_input + i] * filter[i * taps + tap];
    }
    if (op->inputs[1])
        sum += ((const float *)dnn_pixel(&call->inputs[1], y, x))[channel];
    float *out = dnn_pixel(&call->output, y, x);
    out[channel] = dnn_activate(&op->activation, channel, (float)sum);
}

static void convolve_integer(const dnn_op *op, const dnn_call *call, int y, int x, int channel,
                             const int32_t *filter)
{
    size_t taps = dnn_conv_taps(op);
    int inputs = dnn_conv_group_inputs(op);
    int first_input = channel / dnn_conv_group_outputs(op) * inputs;
    int64_t sum = op->conv.integer_bias[channel];
    for (size_t tap = 0; tap < taps; tap++) {
        const void *pixel = tap_pixel(op, call, y, x, tap);
        for (int i = 0; pixel && i < inputs; i++) {
            int64_t level = dnn_level_at(op->inputs[0]->type, pixel, first_input + i);
            sum += (level - op->formats[0].zero_point) * filter[i * taps + tap];
        }
    }
    dnn_level_set(op->output->type, dnn_pixel(&call->output, y, x), channel,
                  dnn_requantize(&op->requant, channel, sum));
}

static void run(const dnn_op *op, const dnn_call *call)
{
    size_t block_bytes = blocking(op).bytes;
    for (int channel = call->first_block; channel < call->end_block; channel++) {
        const void *filter =
            (const char *)call->packed + (channel - call->first_block) * block_bytes;
        for (int y = call->rows.begin; y < call->rows.end; y++) {
            for (int x = 0; x < op->output->width; x++) {
                if (dnn_op_is_float(op))
                    convolve_float(op, call, y, x, channel, filter);
                else
                    convolve_integer(op, call, y, x, channel, filter);
            }
        }
    }
}

static dnn_rows rows_read(const dnn_op *op, int input, dnn_rows output)
{
    if (input == 1)
        return output;
    if (op->conv.is_transposed)
        return dnn_transposed_window_rows(&op->conv.window.y, output, op->inputs[0]->rows);
    return dnn_window_rows(&op->conv.window.y, output, op->inputs[0]->rows);
}

/* Per pixel of a tile, integers take a 16-bit copy of the window. Floats take a pointer per tap
 * and, where rows are joined, a padded copy of the window; and one run of zeros in all. */
static size_t scratch_bytes(const dnn_op *op)
{
    if (dnn_conv_is_depthwise(op))
        return 0;
    if (op->conv.winograd_size)
        return dnn_winograd_layout_of(op).total * sizeof(float);
    size_t depth = dnn_conv_depth(op);
    size_t pixels = (size_t)op->output->rows * (size_t)op->output->width;
    if (!dnn_op_is_float(op)) {
        size_t window_bytes = dnn_round_up(depth, 2) * sizeof(int16_t);
        size_t windows = dnn_max_size(DNN_INTEGER_TILE_PIXELS, SHORT_WINDOWS_BYTES / window_bytes);
        return dnn_min_size(pixels, windows) * window_bytes;
    }
    size_t copies = dnn_conv_joins_rows(op) ? DNN_FLOAT_TILE_PIXELS * depth : 0;
    size_t zeros = (size_t)dnn_max(dnn_conv_group_inputs(op), DNN_JOINED_ROW_FLOATS);
    return DNN_FLOAT_TILE_PIXELS * dnn_conv_taps(op) * sizeof(uint64_t) +
           (copies + zeros) * sizeof(float);
}

static uint64_t macs(const dnn_op *op)
{
    const dnn_tensor *swept = op->conv.is_transposed ? op->inputs[0] : op->output;
    return (uint64_t)swept->rows * (uint64_t)swept->width * op->conv.filters->count;
}

static size_t weight_bytes(const dnn_op *op)
{
    size_t bias_size = op->conv.sum_bits > 32 ? sizeof(int64_t) : sizeof(int32_t);
    return op->conv.filters->count * dnn_type_size(op->conv.filters->type) +
           (size_t)op->output->channels * bias_size;
}

static const dnn_kernel reference = {"conv_reference", NULL, run, blocking, pack};

const dnn_family dnn_conv_family = {
    "conv", &reference, rows_read, scratch_bytes, macs, weight_bytes, .pointwise_inputs = 1U << 1,
};
