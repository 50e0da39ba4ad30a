/* Float convolution: a tile of pixels times a block of channels, held in registers. The input is
 * reached through a table of pointers, one per pixel and run of adjacent values.
 *
 * A block is its bias, its slopes, then its weights by tap and input channel. */
#include "cpu/floats/floats.h"

enum { MAX_VECTORS = ACCUMULATORS == 24 ? 4 : 3, TILE = DNN_FLOAT_TILE_PIXELS };

static bool accepts(const dnn_op *op)
{
    return op->family == &dnn_conv_family && dnn_op_is_float(op) && !dnn_conv_is_depthwise(op);
}

static dnn_blocking blocking(const dnn_op *op)
{
    size_t depth = dnn_conv_depth(op);
    bool is_deep = depth * MAX_VECTORS * sizeof(vfloat) > CACHED_WEIGHT_BYTES;
    int vectors = vectors_per_block(op, is_deep ? 2 : MAX_VECTORS);
    return (dnn_blocking){
        .count = op->conv.groups * blocks_per_group(op, vectors * LANES),
        .channels = vectors * LANES,
        .bytes = dnn_round_up((2 + depth) * (size_t)vectors * sizeof(vfloat), DNN_CACHE_LINE),
        .staging_bytes = depth * (size_t)vectors * sizeof(vfloat),
    };
}

static bool pack(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    int width = blocking(op).channels;
    channel_block channels = block_at(op, width, block);
    if (!dnn_conv_read_filters(op, channels.first, channels.count, staging, error))
        return false;
    float *out = packed;
    for (int c = 0; c < width; c++) {
        bool is_real = c < channels.count;
        out[c] = is_real ? op->conv.bias[channels.first + c] : 0;
        out[width + c] = is_real ? dnn_slope_of(&op->activation, channels.first + c) : 0;
    }
    size_t taps = dnn_conv_taps(op);
    size_t depth = dnn_conv_depth(op);
    size_t inputs = (size_t)dnn_conv_group_inputs(op);
    for (size_t input = 0; input < inputs; input++) {
        for (size_t tap = 0; tap < taps; tap++) {
            const float *from = (const float *)staging + input * taps + tap;
            float *to = out + (2 + tap * inputs + input) * (size_t)width;
            for (int c = 0; c < width; c++)
                to[c] = c < channels.count ? from[c * depth] : 0;
        }
    }
    return true;
}

typedef struct tile {
    const float **runs; /* by run, then pixel */
    int run_count, run_length;
    float *outputs[TILE];
    const float *addends[TILE];
    bool has_addends;
    float low, high;
    /* For finding the runs. */
    bool joins_rows;
    int first_input;
    const float *zeros;
    float *copies;
} tile;

/* A window row that reaches into the padding is copied, with zeros there. */
static const float *joined_row(const dnn_op *op, const dnn_call *call, int row, int x, float *copy)
{
    const dnn_window_axis *axis = &op->conv.window.x;
    int channels = op->inputs[0]->channels;
    int left = dnn_window_position(axis, x, 0);
    if (left >= 0 && left + axis->size <= op->inputs[0]->width)
        return dnn_pixel(&call->inputs[0], row, left);
    for (int tap = 0; tap < axis->size; tap++) {
        int column = dnn_tap_source(axis, false, x, tap, op->inputs[0]->width);
        const float *pixel = column < 0 ? NULL : dnn_pixel(&call->inputs[0], row, column);
        for (int c = 0; c < channels; c++)
            copy[tap * channels + c] = pixel ? pixel[c] : 0;
    }
    return copy;
}

static void find_runs(const dnn_op *op, const dnn_call *call, int y, int x, int pixel, tile *self)
{
    const dnn_window *window = &op->conv.window;
    bool is_transposed = op->conv.is_transposed;
    const float **run = self->runs + pixel;
    for (int tap_y = 0; tap_y < window->y.size; tap_y++) {
        int row = dnn_tap_source(&window->y, is_transposed, y, tap_y, op->inputs[0]->rows);
        if (self->joins_rows) {
            float *copy = self->copies + (size_t)(tap_y * TILE + pixel) * self->run_length;
            *run = row < 0 ? self->zeros : joined_row(op, call, row, x, copy);
            run += TILE;
            continue;
        }
        for (int tap_x = 0; tap_x < window->x.size; tap_x++, run += TILE) {
            int column = dnn_tap_source(&window->x, is_transposed, x, tap_x, op->inputs[0]->width);
            *run = row < 0 || column < 0 ? self->zeros
                                         : (const float *)dnn_pixel(&call->inputs[0], row, column) +
                                               self->first_input;
        }
    }
    self->outputs[pixel] = dnn_pixel(&call->output, y, x);
    if (self->has_addends)
        self->addends[pixel] = dnn_pixel(&call->inputs[1], y, x);
}

DNN_INLINE void multiply(const tile *self, int first_pixel, const vfloat *block,
                         channel_block channels, const int pixels, const int vectors)
{
    vfloat sums[TILE][MAX_VECTORS];
    DNN_UNROLL
    for (int p = 0; p < pixels; p++) {
        DNN_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[p][v] = block[v];
    }
    const vfloat *slopes = block + vectors;
    const vfloat *weights = slopes + vectors;
    for (int run = 0; run < self->run_count; run++) {
        const float *const *inputs = self->runs + (size_t)run * TILE + first_pixel;
        for (size_t i = 0; i < (size_t)self->run_length; i++, weights += vectors) {
            DNN_UNROLL
            for (int p = 0; p < pixels; p++) {
                vfloat input = splat(inputs[p][i]);
                DNN_UNROLL
                for (int v = 0; v < vectors; v++)
                    sums[p][v] = multiply_add(input, weights[v], sums[p][v]);
            }
        }
    }
    vfloat low = splat(self->low);
    vfloat high = splat(self->high);
    DNN_UNROLL
    for (int v = 0; v < vectors; v++) {
        int channel = channels.first + v * LANES;
        int count = dnn_min(LANES, channels.count - v * LANES);
        DNN_UNROLL
        for (int p = 0; p < pixels; p++) {
            if (count <= 0)
                break;
            vfloat sum = sums[p][v];
            if (self->has_addends)
                sum += load_floats(self->addends[first_pixel + p] + channel, count);
            store_floats(self->outputs[first_pixel + p] + channel, count,
                         activate(sum, slopes[v], low, high));
        }
    }
}

static inline int pixels_per_tile(int vectors)
{
    return dnn_min(TILE, ACCUMULATORS / vectors);
}

/* A short tile is done in pieces. Every output is summed in the same order whatever the piece. */
DNN_INLINE void multiply_tile(const tile *self, int pixels, const vfloat *block,
                              channel_block channels, const int vectors)
{
    if (pixels == pixels_per_tile(vectors)) {
        multiply(self, 0, block, channels, pixels_per_tile(vectors), vectors);
        return;
    }
    int done = 0;
    for (; done + 3 <= pixels; done += 3)
        multiply(self, done, block, channels, 3, vectors);
    for (; done < pixels; done++)
        multiply(self, done, block, channels, 1, vectors);
}

static void multiply_block(const tile *self, int pixels, const vfloat *block,
                           channel_block channels, int vectors)
{
    if (vectors == 1)
        multiply_tile(self, pixels, block, channels, 1);
    else if (vectors == 2)
        multiply_tile(self, pixels, block, channels, 2);
    else if (vectors == 3)
        multiply_tile(self, pixels, block, channels, 3);
    else
        multiply_tile(self, pixels, block, channels, MAX_VECTORS);
}

static tile start_tile(const dnn_op *op, const dnn_call *call)
{
    int inputs = dnn_conv_group_inputs(op);
    bool joins_rows =
        dnn_conv_joins_rows(op) && call->inputs[0].pixel_bytes == (size_t)inputs * sizeof(float);
    int joined = joins_rows ? op->conv.window.x.size : 1;
    const float **runs = call->scratch;
    float *zeros = (float *)(runs + TILE * dnn_conv_taps(op));
    size_t zero_count = (size_t)inputs * joined;
    memset(zeros, 0, zero_count * sizeof(float));
    return (tile){
        .runs = runs,
        .run_count = (int)dnn_conv_taps(op) / joined,
        .run_length = inputs * joined,
        .has_addends = op->inputs[1] != NULL,
        .low = op->activation.low,
        .high = op->activation.high,
        .joins_rows = joins_rows,
        .zeros = zeros,
        .copies = zeros + zero_count,
    };
}

static void run(const dnn_op *op, const dnn_call *call)
{
    dnn_blocking blocks = blocking(op);
    int vectors = blocks.channels / LANES;
    tile self = start_tile(op, call);
    for (int first = call->first_block, end; first < call->end_block; first = end) {
        end = end_of_sweep(op, call, &blocks, first);
        channel_block start = block_at(op, blocks.channels, first);
        int group_end = (start.group + 1) * dnn_conv_group_outputs(op);
        self.first_input = start.group * dnn_conv_group_inputs(op);
        for (int y = call->rows.begin, x = 0; y < call->rows.end;) {
            int pixels = 0;
            for (; pixels < pixels_per_tile(vectors) && y < call->rows.end; pixels++) {
                find_runs(op, call, y, x, pixels, &self);
                x = x + 1 < op->output->width ? x + 1 : 0;
                y += x == 0;
            }
            channel_block channels = start;
            for (int block = first; block < end; block++, channels.first += blocks.channels) {
                const char *packed =
                    (const char *)call->packed + (block - call->first_block) * blocks.bytes;
                channels.count = dnn_min(blocks.channels, group_end - channels.first);
                multiply_block(&self, pixels, (const vfloat *)packed, channels, vectors);
            }
        }
    }
}

const dnn_kernel DNN_PER_ISA(dnn_conv_float) = {"conv_float", accepts, run, blocking, pack};
