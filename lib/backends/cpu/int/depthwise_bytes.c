/* 1x1, 3x3 and 5x5 depthwise convolution of bytes, a quad at a time and all in registers. A lane
 * stacks several columns of a window's row, so that one product takes all of those. The window
 * slides down the image, and each row that it meets adds to the sums of all the outputs that have
 * that row.
 *
 * A quad is some channels of a pixel or, where pixels are narrow and adjacent, several pixels. */
#include <stdlib.h>

#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/requantize.h"
#include "backends/cpu/int/stacks.h"

#ifdef BYTE_INPUT

enum { MOST_SIDE = 5, QUAD_BYTES = sizeof(vbyte) };

/* A window slides down this many rows, and then the one beside it, while they are still cached. */
enum { BAND_ROWS = 28 };

/* Its lanes are in the order that stack_bytes gives. */
typedef struct block {
    lane_scalers lanes[QUAD];
    vint weights[][QUAD]; /* by row, then by stack of columns */
} block;

static bool accepts(const dnn_op *op)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    int side = window->y.size;
    return dnn_op_is_quantized(op) && dnn_conv_is_depthwise(op) && side % 2 == 1 &&
           side <= MOST_SIDE && window->x.size == side && window->y.dilation == 1 &&
           window->y.stride <= dnn_min(side, 2) && dnn_conv_of(op)->sum_bits <= 32 &&
           has_byte_limits(&op->epilogue.requant, op->outputs[0]->type) && multiplies_bytes(op);
}

DNN_INLINE int stack_count(int side)
{
    return (side + STACKED - 1) / STACKED;
}

static dnn_blocking blocking(const dnn_op *op)
{
    int side = dnn_conv_of(op)->window.y.size;
    size_t bytes = sizeof(block) + sizeof(vint[QUAD]) * side * stack_count(side);
    return (dnn_blocking){
        .count = (op->outputs[0]->channels + QUAD_BYTES - 1) / QUAD_BYTES,
        .channels = QUAD_BYTES,
        .bytes = dnn_round_up(bytes, DNN_CACHE_LINE),
        .staging_bytes =
            dnn_conv_taps(op) * dnn_min(QUAD_BYTES, op->outputs[0]->channels) * sizeof(int32_t),
    };
}

static void pack_lane(const dnn_op *op, int channel, const int32_t *weight, block *self, int vector,
                      lane_sums *sums)
{
    int side = dnn_conv_of(op)->window.y.size;
    int lane = sums->count++;
    int64_t total = 0;
    int64_t magnitude = 0;
    for (int y = 0; y < side; y++) {
        for (int x = 0; x < side; x++, weight++) {
            self->weights[y * stack_count(side) + x / STACKED][vector][lane] |=
                (int32_t)stack_field(*weight, x % STACKED);
            total += *weight;
            magnitude += abs(*weight);
        }
    }
    sums->bias[lane] = dnn_conv_of(op)->integer_bias[channel] +
                       total * (stack_centre(op) - op->formats[0].zero_point);
    sums->largest[lane] = largest_sum(op, channel, magnitude);
}

/* The block's channels repeat until the quad is full. */
static bool pack(const dnn_op *op, int index, void *packed, void *staging, dnn_error *error)
{
    int first = index * QUAD_BYTES;
    int count = dnn_min(QUAD_BYTES, op->outputs[0]->channels - first);
    if (!dnn_conv_read_filters(op, first, count, staging, error))
        return false;
    block *self = memset(packed, 0, blocking(op).bytes);
    lane_sums sums[QUAD];
    dnn_scaler scalers[QUAD * LANES];
    for (int v = 0; v < QUAD; v++) {
        sums[v].count = 0;
        for (int lane = 0; lane < LANES; lane++) {
            int channel = stacked_byte(v, lane) % count;
            pack_lane(op, first + channel, (const int32_t *)staging + channel * dnn_conv_taps(op),
                      self, v, &sums[v]);
            scalers[v * LANES + lane] = op->epilogue.requant.scalers[first + channel];
        }
    }
    dnn_requant requant = op->epilogue.requant;
    requant.scalers = scalers;
    prepare_vectors(self->lanes, &requant, sums, QUAD);
    return true;
}

/* One block on a band of rows. */
typedef struct sweep {
    const dnn_op *op;
    const dnn_view *input, *output;
    const block *block;
    int channel, channels;
    int rows;
    /* The offsets of the band's rows, and of those from under the first turn's first tap on. */
    size_t output_rows[BAND_ROWS], input_rows[2 * BAND_ROWS + MOST_SIDE];
    vbyte padding; /* as the input has it */
} sweep;

#define PADDING_ROW SIZE_MAX

/* The pixels of one quad, in any row. */
typedef struct strip {
    int pixels;
    /* A column in the padding has a mask of 0 for the rows' offsets. */
    const uint8_t *columns[MOST_SIDE];
    size_t row_masks[MOST_SIDE];
    size_t read_bytes;
    uint8_t *output;
    size_t stored_bytes; /* 0 if the pixels are stored one by one */
} strip;

/* Several pixels go together only if none of their windows leaves the sides of the image. */
DNN_INLINE strip strip_at(const sweep *self, int x, const int side)
{
    const dnn_window_axis *axis = &dnn_conv_of(self->op)->window.x;
    const dnn_view *input = self->input;
    const dnn_view *output = self->output;
    int width = self->op->inputs[0]->width;
    int first = dnn_window_position(axis, x, 0);
    int spare = width - 1 - dnn_window_position(axis, x, side - 1); /* columns after the window */
    size_t step = input->pixel_bytes;
    bool is_dense = step == (size_t)self->op->inputs[0]->channels;
    strip at = {.pixels = 1, .output = output->base + x * output->pixel_bytes + self->channel};
    if (is_dense && 2 * step <= QUAD_BYTES && first >= 0 && spare > 0) {
        int more = dnn_min(QUAD_BYTES / self->channels - 1, spare) / axis->stride;
        at.pixels = dnn_min(1 + more, self->op->outputs[0]->width - x);
    }
    size_t own_bytes = (dnn_max(spare, 0) + 1) * step - self->channel;
    at.read_bytes = is_dense ? dnn_min_size(QUAD_BYTES, own_bytes) : (size_t)self->channels;
    bool is_one_run = at.pixels == 1 || (axis->stride == 1 && output->pixel_bytes == step);
    at.stored_bytes = is_one_run ? (size_t)at.pixels * self->channels : 0;
    DNN_UNROLL
    for (int tap = 0; tap < side; tap++) {
        int column = first + tap * axis->dilation;
        bool is_inside = column >= 0 && column < width;
        at.columns[tap] = is_inside ? input->base + column * step + self->channel
                                    : (const uint8_t *)&self->padding;
        at.row_masks[tap] = is_inside ? SIZE_MAX : 0;
    }
    return at;
}

DNN_INLINE void store_apart(const sweep *self, uint8_t *to, int pixels, vbyte levels)
{
    size_t step = (size_t)dnn_conv_of(self->op)->window.x.stride * self->channels;
    size_t output_step = self->output->pixel_bytes;
    for (size_t x = 0, bytes = (size_t)self->channels; x < (size_t)pixels; x++)
        store_from(to + x * output_step, levels, x * step, bytes);
}

/* The block's constants, for a loop to keep. */
typedef struct constants {
    const block *block;
    scaling by[QUAD];
    byte_limits limits;
    vbyte flips;
    vint padding; /* as a stack has it */
} constants;

DNN_INLINE void load_columns(const constants *with, const strip *at, size_t row, size_t bytes,
                             vint quad[QUAD], const int first, const int side)
{
    vbyte columns[STACKED] = {0};
    DNN_UNROLL
    for (int tap = first; tap < dnn_min(first + STACKED, side); tap++)
        columns[tap - first] =
            load_part(at->columns[tap] + (row & at->row_masks[tap]), bytes) ^ with->flips;
    stack_bytes(columns[0], columns[1], columns[2], columns[3], quad);
}

/* One stack of columns in one row. Its fields past the window have no weight. */
DNN_INLINE void load_stack(const constants *with, const strip *at, size_t row, vint quad[QUAD],
                           const int stack, const int side)
{
    if (__builtin_expect(row == PADDING_ROW, 0))
        quad[0] = quad[1] = quad[2] = quad[3] = with->padding;
    else if (__builtin_expect(at->read_bytes == QUAD_BYTES, 1))
        load_columns(with, at, row, QUAD_BYTES, quad, stack * STACKED, side);
    else
        load_columns(with, at, row, at->read_bytes, quad, stack * STACKED, side);
}

/* With SCALE_LONG, each vector goes by its own method, and may be leaky. */
DNN_INLINE void store_quad(const sweep *self, const constants *with, const strip *at, int y,
                           const vuint sums[QUAD], const scaling_method method)
{
    vint quad[QUAD];
    DNN_UNROLL
    for (int v = 0; v < QUAD; v++) {
        const lane_scalers *lanes = &with->block->lanes[v];
        if (method != SCALE_LONG)
            quad[v] = scale_sums(&with->by[v], sums[v], method, false);
        else if (__builtin_expect(lanes->method == SCALE_TWICE && !lanes->is_leaky, 1))
            quad[v] = scale_sums(&with->by[v], sums[v], SCALE_TWICE, false);
        else if (__builtin_expect(lanes->method != SCALE_LONG, 1))
            quad[v] = scale_sums(&with->by[v], sums[v], lanes->method, lanes->is_leaky);
        else
            quad[v] = scale_widened(&self->op->epilogue.requant, lanes, (vint)sums[v]);
    }
    vbyte levels = limit_quad(&with->limits, quad);
    uint8_t *to = at->output + self->output_rows[y];
    if (__builtin_expect(at->stored_bytes > 0, 1))
        store_part(to, at->stored_bytes, levels, 0, 1);
    else
        store_apart(self, to, at->pixels, levels);
}

/* Adds a stack to the outputs from `y` on, for the first of which its row lies under `tap`. */
DNN_INLINE void add_stack(const constants *with, const vint quad[QUAD], int y, int rows,
                          vuint sums[][QUAD], const int tap, const int stack, const int side,
                          const int stride)
{
    DNN_UNROLL
    for (int later = 0; later <= tap / stride; later++) {
        if (side > 3 && (unsigned)(y + later) >= (unsigned)rows)
            continue;
        const vint *weights =
            with->block->weights[(tap - later * stride) * stack_count(side) + stack];
        DNN_UNROLL
        for (int v = 0; v < QUAD; v++)
            sums[later][v] = add_stack_products(sums[later][v], quad[v], weights[v]);
    }
}

/* Each turn completes the sums of one output row, except that the first few only start some. They
 * are stored in the next turn, while its input is on its way. */
DNN_INLINE void slide(const sweep *self, const constants *with, const strip *at, const int side,
                      const int stride, const scaling_method method)
{
    const int last = (side - 1) / stride;
    const int rows = self->rows;
    const size_t *row = self->input_rows;
    vuint sums[MOST_SIDE][QUAD] = {0};
    for (int y = -last;; y++, row += stride) {
        vint quad[QUAD];
        load_stack(with, at, row[0], quad, 0, side);
        if (y > 0)
            store_quad(self, with, at, y - 1, sums[0], method);
        if (y == rows)
            return;
        DNN_UNROLL_FULLY
        for (int i = 0; i < (last + 1) * QUAD; i++)
            sums[i / QUAD][i % QUAD] = i < last * QUAD ? sums[i / QUAD + 1][i % QUAD]
                                                       : with->block->lanes[i % QUAD].short_bias;
        DNN_UNROLL
        for (int i = 0; i < stride * stack_count(side); i++) {
            int down = i / stack_count(side);
            int stack = i % stack_count(side);
            if (i > 0)
                load_stack(with, at, row[down], quad, stack, side);
            add_stack(with, quad, y, rows, sums, side - stride + down, stack, side, stride);
        }
    }
}

DNN_INLINE void convolve_by(const sweep *self, const int side, const int stride,
                            const scaling_method method)
{
    const dnn_op *op = self->op;
    constants with = {.block = self->block,
                      .limits = byte_limits_for(&op->epilogue.requant, op->outputs[0]->type),
                      .flips = (uint8_t)stack_centre(op) + (vbyte){0}};
    with.padding = (vint)(self->padding ^ with.flips);
    DNN_UNROLL
    for (int v = 0; v < QUAD; v++)
        with.by[v] = scaling_for(&op->epilogue.requant, &self->block->lanes[v]);
    for (int x = 0; x < op->outputs[0]->width;) {
        const strip at = strip_at(self, x, side);
        slide(self, &with, &at, side, stride, method);
        x += at.pixels;
    }
}

static bool has_only(const block *self, scaling_method method)
{
    bool are_alike = true;
    for (int v = 0; v < QUAD; v++)
        are_alike = are_alike && self->lanes[v].method == method && !self->lanes[v].is_leaky;
    return are_alike;
}

/* The commonest methods have loops of their own. */
DNN_INLINE void convolve_as(const sweep *self, const int side, const int stride)
{
    if (has_only(self->block, SCALE_FLOAT))
        convolve_by(self, side, stride, SCALE_FLOAT);
    else if (has_only(self->block, SCALE_HIGH))
        convolve_by(self, side, stride, SCALE_HIGH);
    else
        convolve_by(self, side, stride, SCALE_LONG);
}

static void convolve(const sweep *self)
{
    const dnn_window_axis *axis = &dnn_conv_of(self->op)->window.y;
    if (axis->size == 1)
        convolve_as(self, 1, 1);
    else if (axis->size == 3 && axis->stride == 1)
        convolve_as(self, 3, 1);
    else if (axis->size == 3)
        convolve_as(self, 3, 2);
    else if (axis->stride == 1)
        convolve_as(self, 5, 1);
    else
        convolve_as(self, 5, 2);
}

static void find_rows(sweep *self, dnn_rows rows)
{
    const dnn_window_axis *axis = &dnn_conv_of(self->op)->window.y;
    dnn_rows readable = dnn_conv_rows_read(self->op, rows);
    int last = (axis->size - 1) / axis->stride;
    int first = dnn_window_position(axis, rows.begin - last, axis->size - axis->stride);
    self->rows = rows.end - rows.begin;
    for (int i = 0, y = first; i <= (last + self->rows) * axis->stride; i++, y++)
        self->input_rows[i] =
            y >= readable.begin && y < readable.end ? self->input->row_offsets[y] : PADDING_ROW;
    for (int i = 0; i < self->rows; i++)
        self->output_rows[i] = self->output->row_offsets[rows.begin + i];
}

static void run(const dnn_op *op, const dnn_call *call)
{
    size_t block_bytes = blocking(op).bytes;
    sweep self;
    self.op = op;
    self.input = &call->inputs[0];
    self.output = &call->outputs[0];
    self.padding = (uint8_t)op->formats[0].zero_point + (vbyte){0};
    for (int y = call->rows.begin; y < call->rows.end; y += self.rows) {
        int left = call->rows.end - y;
        find_rows(&self, (dnn_rows){y, y + left / ((left + BAND_ROWS - 1) / BAND_ROWS)});
        const char *packed = call->packed;
        for (int index = call->first_block; index < call->end_block; index++) {
            self.block = (const block *)packed;
            self.channel = index * QUAD_BYTES;
            self.channels = dnn_min(QUAD_BYTES, op->outputs[0]->channels - self.channel);
            convolve(&self);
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
