/* Integer convolution. Each pixel's window is copied out as int16 and multiplied with pairs of
 * weights into 32-bit sums, which is exact on every CPU.
 *
 * Where 32 bits are not enough, 16-bit weights are split into a low and a high byte, and the sums
 * move to 64 bits before they can overflow.
 *
 * A block is its lane_scalers, then per byte plane its weights by tap and input channel. */
#include "cpu/tuned/tuned.h"

enum { TILE = DNN_INTEGER_TILE_PIXELS, MAX_VECTORS = ACCUMULATORS / TILE };

/* 256 products of a 16-bit input and a 9-bit weight fit 32 bits. */
enum { SAFE_PAIRS = 128 };

static bool accepts(const dnn_op *op)
{
    return op->family == &dnn_conv_family && !dnn_op_is_float(op) && !dnn_conv_is_depthwise(op);
}

static size_t pair_count(const dnn_op *op)
{
    return (dnn_conv_depth(op) + 1) / 2;
}

static int plane_count(const dnn_op *op)
{
    return op->conv.filters->type == DNN_INT16 ? 2 : 1;
}

/* What is taken off the inputs so that they fit int16. The bias makes up for the rest. */
static int32_t input_centre(const dnn_op *op)
{
    dnn_type type = op->inputs[0]->type;
    if (dnn_type_size(type) == 1)
        return op->formats[0].zero_point;
    return type == DNN_UINT16 ? 1 << 15 : 0;
}

static dnn_blocking blocking(const dnn_op *op)
{
    size_t vectors = (size_t)vectors_per_block(op, MAX_VECTORS);
    size_t vector_bytes = sizeof(lane_scalers) + plane_count(op) * pair_count(op) * sizeof(vint);
    return (dnn_blocking){
        .count = op->conv.groups * blocks_per_group(op, (int)vectors * LANES),
        .channels = (int)vectors * LANES,
        .bytes = dnn_round_up(vectors * vector_bytes, DNN_CACHE_LINE),
        .staging_bytes = dnn_conv_depth(op) * vectors * sizeof(vint),
    };
}

static bool pack(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    dnn_blocking blocks = blocking(op);
    channel_block channels = block_at(op, blocks.channels, block);
    if (!dnn_conv_read_filters(op, channels.first, channels.count, staging, error))
        return false;
    memset(packed, 0, blocks.bytes);
    lane_scalers *lanes = packed;
    for (int v = 0; v < blocks.channels / LANES; v++)
        lanes[v] = empty_lanes();
    int16_t *low_plane = (int16_t *)(lanes + blocks.channels / LANES);
    int16_t *high_plane = low_plane + 2 * pair_count(op) * (size_t)blocks.channels;
    size_t taps = dnn_conv_taps(op);
    size_t inputs = (size_t)dnn_conv_group_inputs(op);
    bool is_split = plane_count(op) == 2;
    for (int c = 0; c < channels.count; c++) {
        int channel = channels.first + c;
        const int32_t *filter = (const int32_t *)staging + c * taps * inputs;
        int64_t total = 0;
        for (size_t tap = 0, k = 0; tap < taps; tap++) {
            for (size_t input = 0; input < inputs; input++, k++) {
                int32_t weight = filter[input * taps + tap];
                size_t place = (k / 2 * (size_t)blocks.channels + (size_t)c) * 2 + k % 2;
                low_plane[place] = (int16_t)(is_split ? weight & 0xff : weight);
                if (is_split)
                    high_plane[place] = (int16_t)(weight >> 8);
                total += weight;
            }
        }
        int64_t bias =
            op->conv.integer_bias[channel] + total * (input_centre(op) - op->formats[0].zero_point);
        set_lane(&lanes[c / LANES], c % LANES, &op->requant.scalers[channel], bias,
                 largest_sum(op, channel, filter));
    }
    return true;
}

DNN_INLINE void copy_centred(dnn_type type, const void *levels, int count, int32_t centre,
                             int16_t *out)
{
    size_t size = type == DNN_INT8 || type == DNN_UINT8 ? 1 : 2;
    for (int c = 0; c < count; c += LANES) {
        int lanes = dnn_min(LANES, count - c);
        store_levels(DNN_INT16, out + c, lanes,
                     load_levels(type, (const char *)levels + c * size, lanes) - centre);
    }
}

static void copy_window(const dnn_op *op, const dnn_call *call, int y, int x, int group,
                        int16_t *out)
{
    const dnn_window *window = &op->conv.window;
    const dnn_tensor *input = op->inputs[0];
    int count = dnn_conv_group_inputs(op);
    size_t offset = (size_t)group * count * dnn_type_size(input->type);
    int32_t centre = input_centre(op);
    for (int tap_y = 0; tap_y < window->y.size; tap_y++) {
        int row = dnn_tap_source(&window->y, op->conv.is_transposed, y, tap_y, input->rows);
        for (int tap_x = 0; tap_x < window->x.size; tap_x++, out += count) {
            int column = dnn_tap_source(&window->x, op->conv.is_transposed, x, tap_x, input->width);
            if (row >= 0 && column >= 0) {
                copy_centred(input->type,
                             (const char *)dnn_pixel(&call->inputs[0], row, column) + offset, count,
                             centre, out);
                continue;
            }
            for (int c = 0; c < count; c++)
                out[c] = (int16_t)(op->formats[0].zero_point - centre);
        }
    }
    if (dnn_conv_depth(op) % 2)
        *out = 0;
}

typedef struct tile {
    const int16_t *windows;
    size_t pairs; /* per window */
    int pixels, vectors;
    char *outputs[TILE];
    vuint sums[TILE][MAX_VECTORS];
} tile;

DNN_INLINE void multiply(tile *self, int first_pixel, const vint *weights, size_t begin, size_t end,
                         const int pixels, const int vectors)
{
    vuint sums[TILE][MAX_VECTORS] = {0};
    const int16_t *windows = self->windows + 2 * self->pairs * (size_t)first_pixel;
    for (size_t pair = begin; pair < end; pair++) {
        DNN_UNROLL
        for (int p = 0; p < pixels; p++) {
            int32_t inputs;
            memcpy(&inputs, windows + 2 * (p * self->pairs + pair), sizeof inputs);
            DNN_UNROLL
            for (int v = 0; v < vectors; v++)
                sums[p][v] += multiply_pairs(splat_int(inputs), weights[pair * vectors + v]);
        }
    }
    DNN_UNROLL
    for (int p = 0; p < pixels; p++) {
        DNN_UNROLL
        for (int v = 0; v < vectors; v++)
            self->sums[first_pixel + p][v] = sums[p][v];
    }
}

DNN_INLINE void multiply_tile(tile *self, const vint *weights, size_t begin, size_t end,
                              const int vectors)
{
    if (self->pixels == TILE) {
        multiply(self, 0, weights, begin, end, TILE, vectors);
        return;
    }
    for (int p = 0; p < self->pixels; p++)
        multiply(self, p, weights, begin, end, 1, vectors);
}

/* Sets the tile's sums from the pairs `begin` to `end` - 1 of one plane. */
static void sum_pairs(tile *self, const vint *weights, size_t begin, size_t end)
{
    if (self->vectors == 1)
        multiply_tile(self, weights, begin, end, 1);
    else if (self->vectors == 2)
        multiply_tile(self, weights, begin, end, 2);
    else if (self->vectors == MAX_VECTORS)
        multiply_tile(self, weights, begin, end, MAX_VECTORS);
    else
        multiply_tile(self, weights, begin, end, MAX_VECTORS - 1);
}

static void sum_long(const dnn_op *op, tile *self, const lane_scalers *lanes,
                     vlong totals[TILE][MAX_VECTORS])
{
    for (int p = 0; p < self->pixels; p++) {
        for (int v = 0; v < self->vectors; v++)
            totals[p][v] = lanes[v].bias;
    }
    const vint *weights = (const vint *)(lanes + self->vectors);
    for (int plane = 0; plane < plane_count(op); plane++, weights += self->pairs * self->vectors) {
        for (size_t begin = 0; begin < self->pairs; begin += SAFE_PAIRS) {
            sum_pairs(self, weights, begin, dnn_min_size(begin + SAFE_PAIRS, self->pairs));
            for (int p = 0; p < self->pixels; p++) {
                for (int v = 0; v < self->vectors; v++) {
                    vlong part = __builtin_convertvector((vint)self->sums[p][v], vlong);
                    totals[p][v] += part * (INT64_C(1) << 8 * plane);
                }
            }
        }
    }
}

static void finish_block(const dnn_op *op, tile *self, const lane_scalers *lanes,
                         channel_block channels)
{
    bool is_long = op->conv.sum_bits > 32 || plane_count(op) == 2;
    vlong totals[TILE][MAX_VECTORS];
    if (is_long)
        sum_long(op, self, lanes, totals);
    else
        sum_pairs(self, (const vint *)(lanes + self->vectors), 0, self->pairs);
    dnn_requant requant = op->requant;
    dnn_type type = op->output->type;
    size_t size = dnn_type_size(type);
    for (int v = 0; v < self->vectors && v * LANES < channels.count; v++) {
        int count = dnn_min(LANES, channels.count - v * LANES);
        for (int p = 0; p < self->pixels; p++) {
            vint levels = is_long
                              ? requantize_long(&requant, &lanes[v], &totals[p][v])
                              : requantize(&requant, &lanes[v],
                                           (vint)(self->sums[p][v] + (vuint)lanes[v].short_bias));
            store_levels(type, self->outputs[p] + (size_t)(channels.first + v * LANES) * size,
                         count, levels);
        }
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    dnn_blocking blocks = blocking(op);
    int16_t *windows = call->scratch;
    tile self = {.windows = windows, .pairs = pair_count(op), .vectors = blocks.channels / LANES};
    for (int first = call->first_block, end; first < call->end_block; first = end) {
        end = end_of_sweep(op, call, &blocks, first);
        int group = block_at(op, blocks.channels, first).group;
        for (int y = call->rows.begin, x = 0; y < call->rows.end;) {
            for (self.pixels = 0; self.pixels < TILE && y < call->rows.end; self.pixels++) {
                copy_window(op, call, y, x, group, windows + 2 * self.pairs * self.pixels);
                self.outputs[self.pixels] = dnn_pixel(&call->output, y, x);
                x = x + 1 < op->output->width ? x + 1 : 0;
                y += x == 0;
            }
            for (int block = first; block < end; block++) {
                const char *packed =
                    (const char *)call->packed + (block - call->first_block) * blocks.bytes;
                finish_block(op, &self, (const lane_scalers *)packed,
                             block_at(op, blocks.channels, block));
            }
        }
    }
}

const dnn_kernel DNN_PER_ISA(dnn_conv_integer) = {"conv_integer", accepts, run, blocking, pack};
