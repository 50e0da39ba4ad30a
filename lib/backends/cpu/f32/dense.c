/* A layer with one output pixel uses each weight once, so it is bound by memory. Its filters stay
 * rows, which plain dense layers read straight from their file.
 *
 * A block is a multiple of ROWS filters, each by tap and input channel. */
#include "backends/cpu/f32/floats.h"

enum { ROWS = 8, LEAST_CHANNELS = 8 };

static bool covers_input(const dnn_window_axis *axis, int size)
{
    return axis->size == size && axis->dilation == 1 && axis->pad_before == 0;
}

static bool accepts(const dnn_op *op)
{
    const dnn_conv *conv = dnn_conv_of(op);
    const dnn_tensor *input = op->inputs[0];
    return dnn_op_is_float(op) && conv->groups == 1 && !conv->is_transposed &&
           op->outputs[0]->rows == 1 && op->outputs[0]->width == 1 &&
           input->channels >= LEAST_CHANNELS && covers_input(&conv->window.y, input->rows) &&
           covers_input(&conv->window.x, input->width);
}

/* Where the file has a filter in each column, a block takes one read for each of its rows. */
static int block_filters(const dnn_op *op, size_t filter_bytes)
{
    enum { LARGE_BLOCK_BYTES = 512 << 10, MOST_FILTERS = 128 };
    if (!dnn_conv_filters(op)->is_transposed)
        return ROWS;
    int64_t most = dnn_clamp((int64_t)(LARGE_BLOCK_BYTES / filter_bytes), ROWS, MOST_FILTERS);
    int64_t blocks = dnn_divide_up(op->outputs[0]->channels, most / ROWS * ROWS);
    return (int)dnn_divide_up(op->outputs[0]->channels, blocks * ROWS) * ROWS;
}

static dnn_blocking blocking(const dnn_op *op)
{
    size_t filter_bytes = dnn_conv_depth(op) * sizeof(float);
    int filters = block_filters(op, filter_bytes);
    return (dnn_blocking){
        .count = (int)dnn_divide_up(op->outputs[0]->channels, filters),
        .channels = filters,
        .bytes = dnn_round_up(filters * filter_bytes, DNN_CACHE_LINE),
        .staging_bytes = dnn_conv_taps(op) > 1 ? filter_bytes : 0,
    };
}

static void transpose(const float *from, int rows, int columns, float *to)
{
    for (int row = 0; row < rows; row += LANES) {
        int height = dnn_min(LANES, rows - row);
        for (int column = 0; column < columns; column += LANES) {
            int length = dnn_min(LANES, columns - column);
            vfloat turned[LANES];
            load_transposed(from + (size_t)row * columns + column, columns, height, length, turned);
            for (int i = 0; i < length; i++)
                store_floats(to + (size_t)(column + i) * rows + row, height, turned[i]);
        }
    }
}

static bool pack(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    size_t depth = dnn_conv_depth(op);
    int width = blocking(op).channels;
    int count = dnn_min(width, op->outputs[0]->channels - block * width);
    float *filters = packed;
    if (!dnn_conv_read_filters(op, block * width, count, filters, error))
        return false;
    memset(filters + count * depth, 0, (width - count) * depth * sizeof(float));
    for (int row = 0; row < count && dnn_conv_taps(op) > 1; row++) {
        memcpy(staging, filters + row * depth, depth * sizeof(float));
        transpose(staging, op->inputs[0]->channels, (int)dnn_conv_taps(op), filters + row * depth);
    }
    return true;
}

DNN_INLINE void add_products(vfloat sums[ROWS], const float *input, const float *weights,
                             size_t depth, const int count)
{
    vfloat values = load_floats(input, count);
    DNN_UNROLL
    for (int row = 0; row < ROWS; row++)
        sums[row] = multiply_add(values, load_floats(weights + row * depth, count), sums[row]);
}

static void multiply_rows(const dnn_op *op, const dnn_call *call, const float *weights,
                          float totals[ROWS])
{
    const dnn_tensor *input = op->inputs[0];
    size_t depth = dnn_conv_depth(op);
    vfloat sums[ROWS] = {0};
    for (int y = 0; y < input->rows; y++) {
        for (int x = 0; x < input->width; x++, weights += input->channels) {
            const float *pixel = float_pixel(&call->inputs[0], y, x);
            int c = 0;
            for (; c + LANES <= input->channels; c += LANES)
                add_products(sums, pixel + c, weights + c, depth, LANES);
            if (c < input->channels)
                add_products(sums, pixel + c, weights + c, depth, input->channels - c);
        }
    }
    DNN_UNROLL
    for (int row = 0; row < ROWS; row++)
        totals[row] = sum_of_lanes(sums[row]);
}

/* For up to a vector of channels. */
static void finish(const dnn_op *op, const dnn_call *call, const float *totals, int first,
                   int count)
{
    vfloat sums = load_floats(totals, count) + load_floats(dnn_conv_of(op)->bias + first, count);
    if (op->inputs[DNN_CONV_ADDEND])
        sums += load_floats(float_pixel(&call->inputs[DNN_CONV_ADDEND], 0, 0) + first, count);
    lane_activation activation = activation_for(&op->epilogue.activation, first, count);
    sums = activate_lanes(&activation, sums);
    apply_function(function_of(op), &sums, 1);
    store_floats(float_pixel(&call->outputs[0], 0, 0) + first, count, sums);
}

static void run(const dnn_op *op, const dnn_call *call)
{
    enum { BATCH = 16 * ROWS };
    dnn_blocking blocks = blocking(op);
    int end = dnn_min(call->end_block * blocks.channels, op->outputs[0]->channels);
    for (int first = call->first_block * blocks.channels; first < end; first += BATCH) {
        float totals[BATCH];
        int count = dnn_min(BATCH, end - first);
        for (int c = 0; c < count; c += ROWS) {
            const float *block = block_in(call, (first + c) / blocks.channels, blocks.bytes);
            size_t filter = (size_t)((first + c) % blocks.channels);
            multiply_rows(op, call, block + filter * dnn_conv_depth(op), totals + c);
        }
        for (int c = 0; c < count; c += LANES)
            finish(op, call, totals + c, first + c, dnn_min(LANES, count - c));
    }
}

const dnn_kernel DNN_PER_ISA(dnn_dense_float) = {
    .name = "dense_float",
    .family = &dnn_conv_family,
    .accepts = accepts,
    .run = run,
    .blocking = blocking,
    .pack = pack,
    .scratch_bytes = dnn_conv_scratch_bytes,
};
