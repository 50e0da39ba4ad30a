/* Depthwise float convolution: a strip of pixels times a vector of channels. For the common widths
 * and strides, each input is loaded once per row and serves every window that covers it.
 *
 * A block is one vector of input channels. For each depth multiple it holds the bias, the slopes,
 * then a vector of weights per tap. */
#include "backends/cpu/f32/floats.h"
#include "backends/cpu/taps.h"

enum { STRIP = 8, HEADER_VECTORS = 2, ANY = 0 };

static bool accepts(const dnn_op *op)
{
    return dnn_op_is_float(op) && !dnn_conv_of(op)->is_transposed &&
           dnn_conv_group_inputs(op) == 1 &&
           dnn_conv_group_outputs(op) <= dnn_conv_of(op)->groups; /* else outputs fill more lanes */
}

static dnn_blocking blocking(const dnn_op *op)
{
    size_t multiples = (size_t)dnn_conv_group_outputs(op);
    size_t taps = dnn_conv_taps(op);
    return (dnn_blocking){
        .count = (int)dnn_divide_up(dnn_conv_of(op)->groups, LANES),
        .channels = LANES * (int)multiples,
        .bytes = dnn_round_up(multiples * (HEADER_VECTORS + taps) * sizeof(vfloat), DNN_CACHE_LINE),
        .staging_bytes = multiples * taps * sizeof(vfloat),
    };
}

static bool pack(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    int multiples = dnn_conv_group_outputs(op);
    int first = block * LANES * multiples;
    int count = dnn_min(LANES * multiples, op->outputs[0]->channels - first);
    size_t taps = dnn_conv_taps(op);
    if (!dnn_conv_read_filters(op, first, count, staging, error))
        return false;
    memset(packed, 0, blocking(op).bytes);
    for (int c = 0; c < count; c++) {
        float *lane =
            (float *)packed + c % multiples * (HEADER_VECTORS + taps) * LANES + c / multiples;
        lane[0] = dnn_conv_of(op)->bias[first + c];
        lane[LANES] = dnn_slope_of(&op->epilogue.activation, first + c);
        for (size_t tap = 0; tap < taps; tap++)
            lane[(HEADER_VECTORS + tap) * LANES] = ((const float *)staging)[c * taps + tap];
    }
    return true;
}

/* Up to STRIP pixels of one output row. */
typedef struct strip {
    const dnn_op *op;
    const dnn_call *call;
    size_t block_bytes;
    int y, x, pixels;
    dnn_rows taps_y;  /* that lie inside the input */
    int left;         /* the column of the first window's first tap */
    dnn_rows columns; /* that lie inside the input, counted from there */
} strip;

DNN_INLINE vfloat load_column(const strip *self, const char *row, int column, const int count,
                              const bool is_inside)
{
    if (!is_inside && (column < self->columns.begin || column >= self->columns.end))
        return splat(0);
    ptrdiff_t pixel_bytes = (ptrdiff_t)self->call->inputs[0].pixel_bytes;
    return load_floats((const float *)(row + (self->left + column) * pixel_bytes), count);
}

DNN_INLINE void add_row(const strip *self, vfloat sums[STRIP], const char *row,
                        const vfloat *weights, const int count, const int size, const int stride,
                        const bool is_inside)
{
    if (size == ANY) {
        const dnn_window_axis *axis = &dnn_conv_of(self->op)->window.x;
        for (int tap = 0; tap < axis->size; tap++) {
            DNN_UNROLL
            for (int p = 0; p < STRIP; p++) {
                int column = p * axis->stride + tap * axis->dilation;
                sums[p] = multiply_add(load_column(self, row, column, count, is_inside),
                                       weights[tap], sums[p]);
            }
        }
        return;
    }
    DNN_UNROLL_FULLY
    for (int column = 0; column < (STRIP - 1) * stride + size; column++) {
        vfloat values = load_column(self, row, column, count, is_inside);
        DNN_UNROLL
        for (int p = 0; p < STRIP; p++) {
            int tap = column - p * stride;
            if (tap >= 0 && tap < size)
                sums[p] = multiply_add(values, weights[tap], sums[p]);
        }
    }
}

DNN_INLINE void sum_windows(const strip *self, vfloat sums[STRIP], const vfloat *filter,
                            int channel, const int count, const int size, const int stride,
                            const bool is_inside)
{
    const dnn_window *window = &dnn_conv_of(self->op)->window;
    DNN_UNROLL
    for (int p = 0; p < STRIP; p++)
        sums[p] = filter[0];
    for (int tap = self->taps_y.begin; tap < self->taps_y.end; tap++) {
        int y = dnn_window_position(&window->y, self->y, tap);
        add_row(self, sums, (const char *)(float_pixel(&self->call->inputs[0], y, 0) + channel),
                filter + HEADER_VECTORS + tap * window->x.size, count, size, stride, is_inside);
    }
}

/* Its outputs are claimed early, since another core may have used that memory last. */
static inline const char *next_strip(const strip *self)
{
    if (self->x + STRIP < self->op->outputs[0]->width)
        return dnn_pixel(&self->call->outputs[0], self->y, self->x + STRIP);
    return dnn_pixel(&self->call->outputs[0], dnn_min(self->y + 1, self->call->rows.end - 1), 0);
}

/* The blocks that have all their lanes, without a depth multiplier. Returns the next block. */
DNN_INLINE int convolve_whole_blocks(const strip *given, const int size, const int stride,
                                     const bool is_inside)
{
    /* Local copies, which the stores below cannot be taken to change. */
    dnn_call call = *given->call;
    strip self = *given;
    self.call = &call;
    const dnn_op *op = self.op;
    char *out = dnn_pixel(&call.outputs[0], self.y, self.x);
    const char *addend = op->inputs[DNN_CONV_ADDEND]
                             ? dnn_pixel(&call.inputs[DNN_CONV_ADDEND], self.y, self.x)
                             : NULL;
    const char *upcoming = next_strip(&self);
    lane_activation activation = {splat(1), splat(op->epilogue.activation.low),
                                  splat(op->epilogue.activation.high)};
    int end = dnn_min(call.end_block, dnn_conv_of(op)->groups / LANES);
    for (int block = call.first_block; block < end; block++) {
        const vfloat *filter = block_in(&call, block, self.block_bytes);
        int channel = block * LANES;
        DNN_UNROLL
        for (int p = 0; p < STRIP; p++)
            __builtin_prefetch(upcoming + p * call.outputs[0].pixel_bytes + channel * sizeof(float),
                               1);
        vfloat sums[STRIP];
        sum_windows(&self, sums, filter, channel, LANES, size, stride, is_inside);
        activation.slopes = filter[1];
        DNN_UNROLL
        for (int p = 0; p < STRIP; p++) {
            if (!is_inside && p >= self.pixels)
                break;
            if (addend)
                sums[p] += load_floats(
                    (const float *)(addend + p * call.inputs[DNN_CONV_ADDEND].pixel_bytes) +
                        channel,
                    LANES);
            store_floats((float *)(out + p * call.outputs[0].pixel_bytes) + channel, LANES,
                         activate_lanes(&activation, sums[p]));
        }
    }
    return dnn_max(end, call.first_block);
}

/* Stores one pixel's results for channels that lie `spacing` apart. */
static void store_spaced(const strip *self, int x, int first, int spacing, int count, vfloat sums)
{
    const dnn_op *op = self->op;
    float *out = float_pixel(&self->call->outputs[0], self->y, x);
    const float *addend = op->inputs[DNN_CONV_ADDEND]
                              ? float_pixel(&self->call->inputs[DNN_CONV_ADDEND], self->y, x)
                              : NULL;
    if (spacing == 1) {
        lane_activation activation = activation_for(&op->epilogue.activation, first, count);
        if (addend)
            sums += load_floats(addend + first, count);
        store_floats(out + first, count, activate_lanes(&activation, sums));
        return;
    }
    for (int lane = 0, c = first; lane < count; lane++, c += spacing)
        out[c] =
            dnn_activate(&op->epilogue.activation, c, addend ? sums[lane] + addend[c] : sums[lane]);
}

static void convolve_any_block(const strip *self, int block)
{
    const dnn_op *op = self->op;
    int multiples = dnn_conv_group_outputs(op);
    int count = dnn_min(LANES, dnn_conv_of(op)->groups - block * LANES);
    const vfloat *filter = block_in(self->call, block, self->block_bytes);
    for (int multiple = 0; multiple < multiples; multiple++) {
        vfloat sums[STRIP];
        sum_windows(self, sums, filter, block * LANES, count, ANY, ANY, false);
        for (int p = 0; p < self->pixels; p++)
            store_spaced(self, self->x + p, block * LANES * multiples + multiple, multiples, count,
                         sums[p]);
        filter += HEADER_VECTORS + dnn_conv_taps(op);
    }
}

DNN_INLINE int convolve_shaped(const strip *self, const int size, const int stride)
{
    const dnn_window_axis *axis = &dnn_conv_of(self->op)->window.x;
    bool is_inside =
        self->pixels == STRIP && self->columns.begin <= 0 &&
        self->columns.end >= (STRIP - 1) * (int64_t)axis->stride + dnn_window_reach(axis);
    return is_inside ? convolve_whole_blocks(self, size, stride, true)
                     : convolve_whole_blocks(self, size, stride, false);
}

static void convolve_strip(const strip *self)
{
    const dnn_window_axis *axis = &dnn_conv_of(self->op)->window.x;
    int size = axis->dilation == 1 ? axis->size : ANY;
    int block;
    if (dnn_conv_group_outputs(self->op) > 1)
        block = self->call->first_block;
    else if (size == 3 && axis->stride == 1)
        block = convolve_shaped(self, 3, 1);
    else if (size == 3 && axis->stride == 2)
        block = convolve_shaped(self, 3, 2);
    else if (size == 5 && axis->stride == 1)
        block = convolve_shaped(self, 5, 1);
    else if (size == 5 && axis->stride == 2)
        block = convolve_shaped(self, 5, 2);
    else if (size == 7 && axis->stride == 1)
        block = convolve_shaped(self, 7, 1);
    else
        block = convolve_shaped(self, ANY, ANY);
    for (; block < self->call->end_block; block++)
        convolve_any_block(self, block);
}

static void run(const dnn_op *op, const dnn_call *call)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    strip self = {op, call, blocking(op).bytes};
    for (self.y = call->rows.begin; self.y < call->rows.end; self.y++) {
        self.taps_y = inner_taps(&window->y, self.y, op->inputs[0]->rows);
        for (self.x = 0; self.x < op->outputs[0]->width; self.x += STRIP) {
            self.pixels = dnn_min(STRIP, op->outputs[0]->width - self.x);
            self.left = dnn_window_position(&window->x, self.x, 0);
            self.columns = (dnn_rows){-self.left, op->inputs[0]->width - self.left};
            convolve_strip(&self);
        }
    }
}

const dnn_kernel DNN_PER_ISA(dnn_depthwise_float) = {
    .name = "depthwise_float",
    .family = &dnn_conv_family,
    .accepts = accepts,
    .run = run,
    .blocking = blocking,
    .pack = pack,
    .scratch_bytes = dnn_conv_scratch_bytes,
};
