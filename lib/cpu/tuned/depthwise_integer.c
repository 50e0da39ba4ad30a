/* Depthwise convolution, a vector of channels at a time. Away from the left and right edges,
 * several pixels share each load of weights.
 *
 * A block is one vector of channels: its lane_scalers, then a vector of
 * weights per tap. */
#include "cpu/tuned/tuned.h"

enum { TILE = 4 };

static bool accepts_integer(const dnn_op *op)
{
    return op->family == &dnn_conv_family && dnn_conv_is_depthwise(op) && !dnn_op_is_float(op);
}

static dnn_blocking blocking(const dnn_op *op)
{
    size_t weight_bytes = dnn_conv_taps(op) * sizeof(vfloat);
    size_t header_bytes = sizeof(lane_scalers);
    return (dnn_blocking){(int)dnn_divide_up(op->output->channels, LANES), LANES,
                          dnn_round_up(header_bytes + weight_bytes, DNN_CACHE_LINE), weight_bytes};
}

static bool pack(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    int first = block * LANES;
    int count = dnn_min(LANES, op->output->channels - first);
    size_t taps = dnn_conv_taps(op);
    if (!dnn_conv_read_filters(op, first, count, staging, error))
        return false;
    memset(packed, 0, blocking(op).bytes);

    lane_scalers *lanes = packed;
    char *weights = (char *)(lanes + 1);
    *lanes = empty_lanes();
    for (int c = 0; c < count; c++) {
        const int32_t *filter = (const int32_t *)staging + c * taps;
        for (size_t tap = 0; tap < taps; tap++)
            memcpy(weights + (tap * LANES + c) * sizeof *filter, &filter[tap], sizeof *filter);
        set_lane(lanes, c, &op->requant.scalers[first + c], op->conv.integer_bias[first + c],
                 largest_sum(op, first + c, filter));
    }
    return true;
}

/* Some pixels of one output row, and the taps of their windows that lie inside the input. */
typedef struct tile {
    const dnn_op *op;
    const dnn_call *call;
    int y, x;
    dnn_rows taps_y, taps_x;
    size_t tap_bytes, pixel_bytes; /* in the input, from tap to tap and from window to window */
    size_t block_bytes;
} tile;

static dnn_rows inner_taps(const dnn_window_axis *axis, int output, int size)
{
    dnn_rows taps = {0, axis->size};
    while (taps.begin < taps.end && dnn_window_position(axis, output, taps.begin) < 0)
        taps.begin++;
    while (taps.begin < taps.end && dnn_window_position(axis, output, taps.end - 1) >= size)
        taps.end--;
    return taps;
}

DNN_INLINE const char *first_tap(const tile *self, int tap_y, size_t channel_offset)
{
    const dnn_window *window = &self->op->conv.window;
    int row = dnn_window_position(&window->y, self->y, tap_y);
    int column = dnn_window_position(&window->x, self->x, self->taps_x.begin);
    return (const char *)dnn_pixel(&self->call->inputs[0], row, column) + channel_offset;
}

/* Each product fits 32 bits: 65535 * 32768 is the largest. */
DNN_INLINE void convolve_integers(const tile *self, const lane_scalers *lanes, int channel,
                                  const int count, const int pixels, const bool is_long)
{
    const dnn_op *op = self->op;
    dnn_type type = op->inputs[0]->type;
    size_t size = type == DNN_INT8 || type == DNN_UINT8 ? 1 : 2;
    int32_t zero_point = op->formats[0].zero_point;
    vint sums[TILE];
    vlong long_sums[TILE];
    DNN_UNROLL
    for (int p = 0; p < pixels; p++) {
        sums[p] = lanes->short_bias;
        long_sums[p] = lanes->bias;
    }
    for (int tap_y = self->taps_y.begin; tap_y < self->taps_y.end; tap_y++) {
        const char *input = first_tap(self, tap_y, channel * size);
        const vint *weights = (const vint *)(lanes + 1) + (size_t)tap_y * op->conv.window.x.size;
        for (int tap_x = self->taps_x.begin; tap_x < self->taps_x.end; tap_x++) {
            DNN_UNROLL
            for (int p = 0; p < pixels; p++) {
                vint levels = load_levels(type, input + p * self->pixel_bytes, count);
                vint products = (levels - zero_point) * weights[tap_x];
                if (is_long)
                    long_sums[p] += __builtin_convertvector(products, vlong);
                else
                    sums[p] += products;
            }
            input += self->tap_bytes;
        }
    }
    dnn_type out_type = op->output->type;
    size_t offset = (size_t)channel * (out_type == DNN_INT8 || out_type == DNN_UINT8 ? 1 : 2);
    DNN_UNROLL
    for (int p = 0; p < pixels; p++) {
        vint levels = is_long ? requantize_long(&op->requant, lanes, &long_sums[p])
                              : requantize(&op->requant, lanes, sums[p]);
        store_levels(out_type,
                     (char *)dnn_pixel(&self->call->output, self->y, self->x + p) + offset, count,
                     levels);
    }
}

DNN_INLINE void convolve_blocks(const tile *self, const int pixels)
{
    const dnn_op *op = self->op;
    const char *block = self->call->packed;
    for (int index = self->call->first_block; index < self->call->end_block; index++) {
        int channel = index * LANES;
        int count = dnn_min(LANES, op->output->channels - channel);
        if (op->conv.sum_bits > 32)
            convolve_integers(self, (const lane_scalers *)block, channel, count, pixels, true);
        else
            convolve_integers(self, (const lane_scalers *)block, channel, count, pixels, false);
        block += self->block_bytes;
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    const dnn_window *window = &op->conv.window;
    int width = op->inputs[0]->width;
    tile self = {
        .op = op,
        .call = call,
        .tap_bytes = window->x.dilation * call->inputs[0].pixel_bytes,
        .pixel_bytes = window->x.stride * call->inputs[0].pixel_bytes,
        .block_bytes = blocking(op).bytes,
    };
    for (self.y = call->rows.begin; self.y < call->rows.end; self.y++) {
        dnn_rows taps_y = inner_taps(&window->y, self.y, op->inputs[0]->rows);
        for (self.x = 0; self.x < op->output->width;) {
            self.taps_x = inner_taps(&window->x, self.x, width);
            self.taps_y = self.taps_x.begin < self.taps_x.end ? taps_y : (dnn_rows){0, 0};
            int last = self.x + TILE - 1;
            if (self.taps_x.begin == 0 && last < op->output->width &&
                dnn_window_position(&window->x, last, window->x.size - 1) < width) {
                convolve_blocks(&self, TILE);
                self.x += TILE;
            } else {
                convolve_blocks(&self, 1);
                self.x++;
            }
        }
    }
}

const dnn_kernel DNN_PER_ISA(dnn_depthwise_integer) = {"depthwise_integer", accepts_integer, run,
                                                       blocking, pack};
