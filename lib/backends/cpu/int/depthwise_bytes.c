/* 3x3 depthwise convolution with the CPU's products of bytes. A lane holds one column of a window,
 * so a pixel takes three products, and the columns slide along the row. */
#include <stdlib.h>

#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/requantize.h"

#ifdef BYTE_INPUT

enum { SIDE = 3 };

/* Each block goes down this much input before the next one does, so that it is still cached. */
enum { BAND_BYTES = 16 * 1024 };

/* One vector of channels. */
typedef struct block {
    lane_scalers lanes;
    vint weights[SIDE]; /* by column; a byte per row */
} block;

static bool accepts(const dnn_op *op)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    return dnn_op_is_quantized(op) && dnn_conv_is_depthwise(op) &&
           op->outputs[0]->channels == op->inputs[0]->channels && window->y.size == SIDE &&
           window->x.size == SIDE && window->x.dilation == 1 && window->x.stride <= 2 &&
           dnn_conv_of(op)->sum_bits <= 32 && is_byte(op->outputs[0]->type) && multiplies_bytes(op);
}

static dnn_blocking blocking(const dnn_op *op)
{
    return (dnn_blocking){(int)dnn_divide_up(op->outputs[0]->channels, LANES), LANES,
                          dnn_round_up(sizeof(block), DNN_CACHE_LINE), sizeof(vint) * SIDE * SIDE};
}

static bool pack(const dnn_op *op, int index, void *packed, void *staging, dnn_error *error)
{
    int first = index * LANES;
    lane_sums sums = {.count = dnn_min(LANES, op->outputs[0]->channels - first)};
    if (!dnn_conv_read_filters(op, first, sums.count, staging, error))
        return false;
    block *self = memset(packed, 0, sizeof *self);
    const int32_t *weight = staging;
    for (int c = 0; c < sums.count; c++) {
        int64_t magnitude = 0;
        for (int tap = 0; tap < SIDE * SIDE; tap++, weight++) {
            self->weights[tap % SIDE][c] |= (*weight & 0xff) << tap / SIDE * 8;
            magnitude += abs(*weight);
        }
        sums.bias[c] = dnn_conv_of(op)->integer_bias[first + c];
        sums.largest[c] = largest_sum(op, first + c, magnitude);
    }
    dnn_requant requant = requant_from(&op->epilogue.requant, first);
    prepare_lanes(&self->lanes, &requant, &sums);
    return true;
}

/* The input under one output row. A row in the padding is any other, with weights of zero. */
typedef struct slider {
    const uint8_t *rows[SIDE];
    size_t pixel_bytes;
    int width, count;
    int32_t row_mask;
    vint flips, padding;
} slider;

DNN_INLINE vint load_column(const slider *from, int column)
{
    if ((unsigned)column >= (unsigned)from->width)
        return from->padding;
    size_t offset = column * from->pixel_bytes;
    return (load_levels(DNN_UINT8, from->rows[0] + offset, from->count) |
            load_levels(DNN_UINT8, from->rows[1] + offset, from->count) << 8 |
            load_levels(DNN_UINT8, from->rows[2] + offset, from->count) << 16) ^
           from->flips;
}

DNN_INLINE void aim(slider *from, const dnn_op *op, const dnn_view *input, int y, int channel)
{
    from->row_mask = 0;
    const uint8_t *any = NULL;
    DNN_UNROLL
    for (int tap = 0; tap < SIDE; tap++) {
        int row = dnn_tap_source(&dnn_conv_of(op)->window.y, false, y, tap, op->inputs[0]->rows);
        from->rows[tap] = row < 0 ? NULL : (const uint8_t *)dnn_pixel(input, row, 0) + channel;
        from->row_mask |= row < 0 ? 0 : 0xff << 8 * tap;
        any = row < 0 ? any : from->rows[tap];
    }
    DNN_UNROLL
    for (int tap = 0; tap < SIDE; tap++)
        from->rows[tap] = from->rows[tap] ? from->rows[tap] : any;
    from->width = any ? op->inputs[0]->width : 0;
}

DNN_INLINE vuint window_sums(vuint sums, vint left, vint middle, vint right, const vint *weights)
{
    sums = add_byte_products(sums, left, weights[0]);
    return add_byte_products(add_byte_products(sums, middle, weights[1]), right, weights[2]);
}

DNN_INLINE void convolve(const dnn_op *op, const dnn_call *call, const block *self, int channel,
                         dnn_rows rows, const int count, const scaling_method method)
{
    const scaling by = scaling_for(&op->epilogue.requant, &self->lanes);
    const bool is_leaky = self->lanes.is_leaky;
    const int stride = dnn_conv_of(op)->window.x.stride;
    const size_t step = call->outputs[0].pixel_bytes;
    slider from = {.pixel_bytes = call->inputs[0].pixel_bytes, .count = count};
    from.flips = splat_int(op->inputs[0]->type == BYTE_INPUT ? 0 : 0x808080);
    from.padding = splat_int((op->formats[0].zero_point & 0xff) * 0x010101) ^ from.flips;
    for (int y = rows.begin; y < rows.end; y++) {
        aim(&from, op, &call->inputs[0], y, channel);
        const vint weights[SIDE] = {self->weights[0] & from.row_mask,
                                    self->weights[1] & from.row_mask,
                                    self->weights[2] & from.row_mask};
        vuint start = -window_sums((vuint){0}, from.padding, from.padding, from.padding, weights);
        int column = dnn_window_position(&dnn_conv_of(op)->window.x, 0, 0);
        vint left = load_column(&from, column);
        vint middle = load_column(&from, column + 1);
        uint8_t *out = (uint8_t *)dnn_pixel(&call->outputs[0], y, 0) + channel;
        for (int x = op->outputs[0]->width; x > 0; x--, out += step) {
            vint right = load_column(&from, column + 2);
            vuint sums = window_sums(start, left, middle, right, weights);
            if (method == SCALE_LONG)
                store_sums(&op->epilogue.requant, &self->lanes, &sums, 1,
                           &(level_run){DNN_UINT8, out, 0, 1, count});
            else
                store_levels(DNN_UINT8, out, count, scale_sums(&by, sums, method, is_leaky));
            column += stride;
            left = stride == 1 ? middle : right;
            middle = stride == 1 ? right : load_column(&from, column + 1);
        }
    }
}

DNN_INLINE void convolve_lanes(const dnn_op *op, const dnn_call *call, const block *self,
                               int channel, dnn_rows rows, const int count)
{
    if (self->lanes.method == SCALE_FLOAT)
        convolve(op, call, self, channel, rows, count, SCALE_FLOAT);
    else if (self->lanes.method == SCALE_SHORT)
        convolve(op, call, self, channel, rows, count, SCALE_SHORT);
    else if (self->lanes.method == SCALE_HIGH)
        convolve(op, call, self, channel, rows, count, SCALE_HIGH);
    else if (self->lanes.method == SCALE_TWICE)
        convolve(op, call, self, channel, rows, count, SCALE_TWICE);
    else
        convolve(op, call, self, channel, rows, count, SCALE_LONG);
}

static void run(const dnn_op *op, const dnn_call *call)
{
    size_t block_bytes = blocking(op).bytes;
    int band =
        (int)(BAND_BYTES / dnn_row_bytes(op->inputs[0]) / dnn_conv_of(op)->window.y.stride) + 1;
    for (dnn_rows rows = call->rows; rows.begin < call->rows.end; rows.begin = rows.end) {
        rows.end = dnn_min(rows.begin + band, call->rows.end);
        const char *packed = call->packed;
        for (int index = call->first_block; index < call->end_block; index++) {
            int count = op->outputs[0]->channels - index * LANES;
            if (count >= LANES)
                convolve_lanes(op, call, (const block *)packed, index * LANES, rows, LANES);
            else
                convolve_lanes(op, call, (const block *)packed, index * LANES, rows, count);
            packed += block_bytes;
        }
    }
}

const dnn_kernel DNN_PER_VARIANT(dnn_depthwise_bytes) = {
    .name = "depthwise_integer",
    .family = &dnn_conv_family,
    .accepts = accepts,
    .run = run,
    .blocking = blocking,
    .pack = pack,
    .scratch_bytes = dnn_conv_scratch_bytes,
};

#endif
