/* Depthwise convolution of bytes under any window of more than nine taps. The columns of a span are
 * first laid out with several rows in each lane, so that one product takes all of those.
 *
 * A block is one vector of channels: its lane_scalers, then its weights by stack of rows and
 * column. */
#include <stdlib.h>

#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/requantize.h"
#include "backends/cpu/int/stacks.h"

enum { TILE = 7, SPAN = 4 * TILE, MOST_COLUMNS = 96 };

/* Each block goes down this much input before the next one does, so that it is still cached. */
enum { BAND_BYTES = 16 * 1024 };

static bool accepts(const dnn_op *op)
{
    const dnn_window_axis *axis = &dnn_conv_of(op)->window.x;
    return dnn_op_is_quantized(op) && dnn_conv_is_depthwise(op) && dnn_conv_taps(op) > 9 &&
           (SPAN - 1) * (int64_t)axis->stride + dnn_window_reach(axis) <= MOST_COLUMNS &&
           dnn_conv_of(op)->sum_bits <= 32 && multiplies_bytes(op);
}

static size_t weight_vectors(const dnn_op *op)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    return (size_t)dnn_divide_up(window->y.size, STACKED) * window->x.size;
}

static dnn_blocking blocking(const dnn_op *op)
{
    return (dnn_blocking){
        .count = (int)dnn_divide_up(op->outputs[0]->channels, LANES),
        .channels = LANES,
        .bytes =
            dnn_round_up(sizeof(lane_scalers) + weight_vectors(op) * sizeof(vint), DNN_CACHE_LINE),
        .staging_bytes = dnn_conv_taps(op) * sizeof(vint),
    };
}

static bool pack(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    int first = block * LANES;
    lane_sums sums = {.count = dnn_min(LANES, op->outputs[0]->channels - first)};
    if (!dnn_conv_read_filters(op, first, sums.count, staging, error))
        return false;
    lane_scalers *lanes = memset(packed, 0, blocking(op).bytes);
    vuint *stacks = (vuint *)(lanes + 1);
    const int32_t *weight = staging;
    for (int c = 0; c < sums.count; c++) {
        int64_t total = 0;
        int64_t magnitude = 0;
        for (int y = 0; y < window->y.size; y++) {
            for (int x = 0; x < window->x.size; x++, weight++) {
                stacks[y / STACKED * window->x.size + x][c] |= stack_field(*weight, y % STACKED);
                total += *weight;
                magnitude += abs(*weight);
            }
        }
        sums.bias[c] = dnn_conv_of(op)->integer_bias[first + c] +
                       total * (stack_centre(op) - op->formats[0].zero_point);
        sums.largest[c] = largest_sum(op, first + c, magnitude);
    }
    dnn_requant requant = requant_from(&op->epilogue.requant, first);
    prepare_lanes(lanes, &requant, &sums);
    return true;
}

/* Some pixels of one output row, for one block. */
typedef struct span {
    const dnn_op *op;
    dnn_view input;
    int channel, lanes;
    int y, x, pixels;
    int columns;            /* under the windows of its whole tiles */
    uint32_t flip, padding; /* of one level */
    vuint stacks[MOST_COLUMNS];
    vuint sums[SPAN];
} span;

/* A row in the padding is read as any other, and then masked. */
DNN_INLINE void stack_rows(span *self, int first_tap, const int count, const int lanes)
{
    const dnn_window *window = &dnn_conv_of(self->op)->window;
    const uint8_t *rows[STACKED];
    const uint8_t *any = NULL;
    uint32_t kept = 0, flips = 0, padding = 0;
    DNN_UNROLL
    for (int i = 0; i < count; i++) {
        int y = first_tap + i < window->y.size
                    ? dnn_tap_source(&window->y, false, self->y, first_tap + i,
                                     self->op->inputs[0]->rows)
                    : -1;
        rows[i] = y < 0 ? NULL : (const uint8_t *)dnn_pixel(&self->input, y, 0) + self->channel;
        any = y < 0 ? any : rows[i];
        kept |= (y < 0 ? 0 : 0xffU) << i * FIELD_BITS;
        flips |= (y < 0 ? self->padding : self->flip) << i * FIELD_BITS;
        padding |= self->padding << i * FIELD_BITS;
    }
    DNN_UNROLL
    for (int i = 0; i < count; i++)
        rows[i] = rows[i] ? rows[i] : any;
    unsigned width = any ? self->op->inputs[0]->width : 0;
    size_t pixel_bytes = self->input.pixel_bytes;
    int left = dnn_window_position(&window->x, self->x, 0);
    for (int column = 0, end = self->columns; column < end; column++) {
        vuint stack = padding + (vuint){0};
        if ((unsigned)(left + column) < width) {
            stack = (vuint){0};
            DNN_UNROLL
            for (int i = 0; i < count; i++)
                stack |=
                    (vuint)load_levels(DNN_UINT8, rows[i] + (left + column) * pixel_bytes, lanes)
                    << i * FIELD_BITS;
            stack = (stack & kept) ^ flips;
        }
        self->stacks[column] = stack;
    }
}

/* Adds to the bias if one is given, and else to the span's sums. */
static void add_stacks(span *self, const vint *weights, const vuint *bias)
{
    const dnn_window_axis axis = dnn_conv_of(self->op)->window.x;
    for (int first = 0; first < self->pixels; first += TILE) {
        vuint sums[TILE] = {0};
        const vuint *stacks = self->stacks + (size_t)first * axis.stride;
        for (int tap = 0; tap < axis.size; tap++, stacks += axis.dilation) {
            DNN_UNROLL
            for (int p = 0; p < TILE; p++)
                sums[p] = add_stack_products(sums[p], (vint)stacks[(size_t)p * axis.stride],
                                             weights[tap]);
        }
        DNN_UNROLL
        for (int p = 0; p < TILE; p++)
            self->sums[first + p] = sums[p] + (bias ? *bias : self->sums[first + p]);
    }
}

static void convolve_span(span *self, const lane_scalers *lanes, const dnn_view *output)
{
    const dnn_window *window = &dnn_conv_of(self->op)->window;
    const vint *weights = (const vint *)(lanes + 1);
    self->columns = ((self->pixels + TILE - 1) / TILE * TILE - 1) * window->x.stride +
                    (int)dnn_window_reach(&window->x);
    for (int tap = 0; tap < window->y.size; tap += STACKED, weights += window->x.size) {
        if (self->lanes < LANES)
            stack_rows(self, tap, STACKED, self->lanes);
        else if (tap + 1 < window->y.size)
            stack_rows(self, tap, STACKED, LANES);
        else
            stack_rows(self, tap, 1, LANES);
        add_stacks(self, weights, tap == 0 ? &lanes->short_bias : NULL);
    }
    dnn_type type = self->op->outputs[0]->type;
    level_run out = {
        .type = type,
        .first = (uint8_t *)dnn_pixel(output, self->y, self->x) + self->channel * level_size(type),
        .step = output->pixel_bytes,
        .count = self->pixels,
        .lanes = self->lanes,
    };
    store_sums(&self->op->epilogue.requant, lanes, self->sums, 1, &out);
}

static void convolve_rows(span *self, const lane_scalers *lanes, const dnn_view *output,
                          dnn_rows rows)
{
    int width = self->op->outputs[0]->width;
    for (self->y = rows.begin; self->y < rows.end; self->y++) {
        for (self->x = 0; self->x < width; self->x += SPAN) {
            self->pixels = dnn_min(SPAN, width - self->x);
            convolve_span(self, lanes, output);
        }
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    size_t block_bytes = blocking(op).bytes;
    int band =
        (int)(BAND_BYTES / dnn_row_bytes(op->inputs[0]) / dnn_conv_of(op)->window.y.stride) + 1;
    span self;
    self.op = op;
    self.input = call->inputs[0];
    self.flip = (uint8_t)stack_centre(op);
    self.padding = (uint8_t)(op->formats[0].zero_point - stack_centre(op));
    for (dnn_rows rows = call->rows; rows.begin < call->rows.end; rows.begin = rows.end) {
        rows.end = dnn_min(rows.begin + band, call->rows.end);
        const char *packed = call->packed;
        for (int block = call->first_block; block < call->end_block; block++) {
            self.channel = block * LANES;
            self.lanes = dnn_min(LANES, op->outputs[0]->channels - self.channel);
            convolve_rows(&self, (const lane_scalers *)packed, &call->outputs[0], rows);
            packed += block_bytes;
        }
    }
}

const dnn_kernel DNN_PER_VARIANT(dnn_depthwise_wide) = {
    .name = "depthwise_integer",
    .family = &dnn_conv_family,
    .accepts = accepts,
    .run = run,
    .blocking = blocking,
    .pack = pack,
    .scratch_bytes = dnn_conv_scratch_bytes,
};
