/* Depthwise float convolution: a strip of pixels times a vector of channels. A table points at the
 * inputs under the strip, or at zeros. At strides of 1 and 2, each input is loaded once for several
 * taps of a row, and serves every window that covers it.
 *
 * A block is one vector of input channels. For each depth multiple it holds the bias, the slopes,
 * then a vector of weights per tap. */
#include "backends/cpu/f32/floats.h"
#include "backends/cpu/taps.h"

enum { STRIP = 7, SHORT_STRIP = 3, HEADER_VECTORS = 2 };

/* The table is filled so many pointers at a time. It is large enough for a window of 31 by 31. */
enum { POINTER_RUN = 8, MOST_POINTERS = 1280 };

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

typedef struct sweep sweep;
typedef void strip_function(const sweep *self, int first_block, int end_block);

struct sweep {
    const dnn_op *op;
    const dnn_call *call;
    size_t block_bytes, output_step;
    int end_of_whole_blocks;
    const dnn_unary *function;
    bool has_slopes;
    float low, high;
    int inner_end; /* of the outputs whose windows end inside the input */
    strip_function *convolve;
    /* In a row of the table, taps are adjacent where windows share inputs, and else a run apart. */
    int taps_x, tap_step, row_length;

    /* Strips that follow one another along a row, of which only a lone one may be short. */
    int strips, pixels;
    dnn_rows taps_y; /* that lie inside the input */
    char *output;
    const char *addend;
    const float *table[MOST_POINTERS]; /* for the first strip and the first of some channels */
};

DNN_INLINE void add_taps(vfloat sums[STRIP], const float *const *inputs, size_t offset,
                         const vfloat *weights, const int count, const int pixels, const int size,
                         const int stride)
{
    DNN_UNROLL_FULLY
    for (int column = 0; column < (pixels - 1) * stride + size; column++) {
        vfloat values = in_register(load_floats(inputs[column] + offset, count));
        DNN_UNROLL
        for (int p = 0; p < pixels; p++) {
            int tap = column - p * stride;
            if (tap >= 0 && tap < size)
                sums[p] = multiply_add(values, weights[tap], sums[p]);
        }
    }
}

DNN_INLINE void sum_windows(const sweep *self, vfloat sums[STRIP], const vfloat *filter,
                            size_t offset, const int count, const int pixels, const int size,
                            const int stride, const bool is_one_run)
{
    DNN_UNROLL
    for (int p = 0; p < pixels; p++)
        sums[p] = filter[0];
    int taps = is_one_run ? size : self->taps_x;
    const vfloat *weights = filter + HEADER_VECTORS + self->taps_y.begin * taps;
    const float *const *row = self->table;
    for (int y = self->taps_y.begin; y < self->taps_y.end; y++) {
        int tap = 0;
        for (; size > 1 && tap + size <= taps; tap += size)
            add_taps(sums, row + tap, offset, weights + tap, count, pixels, size, stride);
        for (; tap < taps; tap++)
            add_taps(sums, row + tap * self->tap_step, offset, weights + tap, count, pixels, 1,
                     stride);
        weights += taps;
        row += self->row_length;
    }
}

/* `x` is counted from the first strip. */
DNN_INLINE void finish_strip(const sweep *self, vfloat sums[STRIP], const vfloat *filter, int x,
                             int channel, const int count, const int pixels)
{
    int stored = self->pixels;
    if (self->addend) {
        size_t step = self->call->inputs[DNN_CONV_ADDEND].pixel_bytes;
        DNN_UNROLL
        for (int p = 0; p < pixels; p++) {
            const char *addend = self->addend + (size_t)(x + dnn_min(p, stored - 1)) * step;
            sums[p] += load_floats((const float *)addend + channel, count);
        }
    }
    activate_vectors(sums, pixels, self->has_slopes ? filter + 1 : NULL, 1, self->low, self->high);
    apply_function(self->function, sums, pixels);
    size_t step = self->output_step;
    char *out = self->output + (size_t)x * step + channel * sizeof(float);
    DNN_UNROLL
    for (int p = 0; p < pixels; p++) {
        if (p > 0 && p >= stored)
            break;
        store_floats((float *)(out + p * step), count, sums[p]);
        __builtin_prefetch(out + (p + STRIP) * step, 1);
    }
}

DNN_INLINE void convolve_strips(const sweep *self, int first_block, int end_block, const int pixels,
                                const int size, const int stride, const bool is_one_run)
{
    const dnn_conv *conv = dnn_conv_of(self->op);
    size_t input_step = conv->window.x.stride * self->call->inputs[0].pixel_bytes / sizeof(float);
    int whole_end = dnn_min(end_block, self->end_of_whole_blocks);
    for (int x = 0; x < self->strips * STRIP; x += STRIP) {
        const vfloat *filter = block_in(self->call, first_block, self->block_bytes);
        size_t offset = (size_t)x * input_step;
        vfloat sums[STRIP];
        for (int block = first_block; block < whole_end; block++, offset += LANES) {
            sum_windows(self, sums, filter, offset, LANES, pixels, size, stride, is_one_run);
            finish_strip(self, sums, filter, x, block * LANES, LANES, pixels);
            filter += self->block_bytes / sizeof(vfloat);
        }
        if (whole_end < end_block) {
            int count = conv->groups % LANES;
            sum_windows(self, sums, filter, offset, count, pixels, size, stride, is_one_run);
            finish_strip(self, sums, filter, x, whole_end * LANES, count, pixels);
        }
    }
}

/* For windows whose rows are taken `size` taps at a time. */
#define STRIP_FUNCTION(name, size, stride, is_one_run)                                            \
    static void name(const sweep *self, int first_block, int end_block)                           \
    {                                                                                             \
        if ((is_one_run) && self->pixels <= SHORT_STRIP)                                          \
            convolve_strips(self, first_block, end_block, SHORT_STRIP, size, stride, is_one_run); \
        else                                                                                      \
            convolve_strips(self, first_block, end_block, STRIP, size, stride, is_one_run);       \
    }

STRIP_FUNCTION(convolve_3, 3, 1, true)
STRIP_FUNCTION(convolve_5, 5, 1, true)
STRIP_FUNCTION(convolve_by_7, 7, 1, false)
STRIP_FUNCTION(convolve_3_strided, 3, 2, true)
STRIP_FUNCTION(convolve_by_5_strided, 5, 2, false)
STRIP_FUNCTION(convolve_by_taps, 1, 1, false)

static strip_function *choose_function(const dnn_window_axis *axis)
{
    if (axis->dilation > 1 || axis->stride > 2 || axis->size < 3)
        return convolve_by_taps;
    if (axis->stride == 2)
        return axis->size == 3 ? convolve_3_strided : convolve_by_5_strided;
    return axis->size == 3 ? convolve_3 : axis->size == 5 ? convolve_5 : convolve_by_7;
}

/* The addresses are numbers, since those in the padding are out of range. */
static void fill_table(sweep *self, int y, int x, int channel)
{
    typedef uintptr_t addresses __attribute__((vector_size(POINTER_RUN * sizeof(uintptr_t))));
    const dnn_window *window = &dnn_conv_of(self->op)->window;
    const dnn_view *input = &self->call->inputs[0];
    bool is_shared = self->tap_step == 1;
    size_t lane_step = (is_shared ? 1 : (size_t)window->x.stride) * input->pixel_bytes;
    size_t run_step = (is_shared ? POINTER_RUN : (size_t)window->x.dilation) * input->pixel_bytes;
    size_t row_bytes = (size_t)self->op->inputs[0]->width * input->pixel_bytes;
    addresses first = (addresses){0, 1, 2, 3, 4, 5, 6, 7} * lane_step +
                      (size_t)dnn_window_position(&window->x, x, 0) * input->pixel_bytes;
    int row_length = self->row_length;
    const float **pointers = self->table;
    for (int tap = self->taps_y.begin, end = self->taps_y.end; tap < end; tap++) {
        int row = dnn_window_position(&window->y, y, tap);
        uintptr_t start = (uintptr_t)(float_pixel(input, row, 0) + channel);
        addresses offsets = first;
        for (int i = 0; i < row_length; i += POINTER_RUN, pointers += POINTER_RUN) {
            addresses is_inside = (addresses)(offsets < row_bytes);
            addresses run =
                ((start + offsets) & is_inside) | ((uintptr_t)DNN_PER_ISA(dnn_zeros) & ~is_inside);
            memcpy(pointers, &run, sizeof run);
            offsets += run_step;
        }
    }
}

static void convolve_row(sweep *self, int y)
{
    const dnn_op *op = self->op;
    const dnn_call *call = self->call;
    const dnn_window *window = &dnn_conv_of(op)->window;
    int end = op->outputs[0]->width;
    self->taps_y = inner_taps(&window->y, y, op->inputs[0]->rows);
    for (int x = 0; x < end; x += self->strips * STRIP) {
        bool is_inside = dnn_window_position(&window->x, x, 0) >= 0;
        self->strips = is_inside ? dnn_max((self->inner_end - x) / STRIP, 1) : 1;
        self->pixels = dnn_min(STRIP, end - x);
        self->output = dnn_pixel(&call->outputs[0], y, x);
        if (op->inputs[DNN_CONV_ADDEND])
            self->addend = dnn_pixel(&call->inputs[DNN_CONV_ADDEND], y, x);
        for (int block = call->first_block; block < call->end_block; block += ZEROS / LANES) {
            fill_table(self, y, x, block * LANES);
            self->convolve(self, block, dnn_min(block + ZEROS / LANES, call->end_block));
        }
    }
}

/* For depth multipliers, whose outputs lie apart, and for windows too large for the table. */
static void convolve_pixel(const dnn_op *op, const dnn_call *call, const vfloat *filter, int block,
                           int y, int x)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    dnn_rows taps_y = inner_taps(&window->y, y, op->inputs[0]->rows);
    dnn_rows taps_x = inner_taps(&window->x, x, op->inputs[0]->width);
    int multiples = dnn_conv_group_outputs(op);
    int count = dnn_min(LANES, dnn_conv_of(op)->groups - block * LANES);
    for (int multiple = 0; multiple < multiples; multiple++) {
        vfloat sums = filter[0];
        for (int tap_y = taps_y.begin; tap_y < taps_y.end; tap_y++) {
            for (int tap_x = taps_x.begin; tap_x < taps_x.end; tap_x++) {
                const float *pixel =
                    float_pixel(&call->inputs[0], dnn_window_position(&window->y, y, tap_y),
                                dnn_window_position(&window->x, x, tap_x));
                sums = multiply_add(load_floats(pixel + block * LANES, count),
                                    filter[HEADER_VECTORS + tap_y * window->x.size + tap_x], sums);
            }
        }
        int first = block * LANES * multiples + multiple;
        for (int lane = 0; lane < count && op->inputs[DNN_CONV_ADDEND]; lane++)
            sums[lane] +=
                float_pixel(&call->inputs[DNN_CONV_ADDEND], y, x)[first + lane * multiples];
        activate_vectors(&sums, 1, filter + 1, 1, op->epilogue.activation.low,
                         op->epilogue.activation.high);
        apply_function(function_of(op), &sums, 1);
        for (int lane = 0; lane < count; lane++)
            float_pixel(&call->outputs[0], y, x)[first + lane * multiples] = sums[lane];
        filter += HEADER_VECTORS + dnn_conv_taps(op);
    }
}

static void run_by_pixels(const dnn_op *op, const dnn_call *call)
{
    size_t block_bytes = blocking(op).bytes;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++) {
            for (int block = call->first_block; block < call->end_block; block++)
                convolve_pixel(op, call, block_in(call, block, block_bytes), block, y, x);
        }
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    sweep self; /* its table is too large to clear */
    self.convolve = choose_function(&window->x);
    self.taps_x = window->x.size;
    self.tap_step = self.convolve == convolve_by_taps ? POINTER_RUN : 1;
    int64_t row_length = self.tap_step == 1 ? (STRIP - 1) * window->x.stride + (int64_t)self.taps_x
                                            : (int64_t)self.taps_x * POINTER_RUN;
    row_length = (int64_t)dnn_round_up((size_t)row_length, POINTER_RUN);
    if (dnn_conv_group_outputs(op) > 1 || row_length > MOST_POINTERS / window->y.size) {
        run_by_pixels(op, call);
        return;
    }
    self.op = op;
    self.call = call;
    self.output_step = call->outputs[0].pixel_bytes;
    self.row_length = (int)row_length;
    self.block_bytes = blocking(op).bytes;
    self.end_of_whole_blocks = dnn_conv_of(op)->groups / LANES;
    self.function = function_of(op);
    self.has_slopes = has_slopes(&op->epilogue.activation);
    self.addend = NULL;
    self.low = op->epilogue.activation.low;
    self.high = op->epilogue.activation.high;
    self.inner_end =
        dnn_min(op->outputs[0]->width, inner_outputs(&window->x, op->inputs[0]->width).end);
    for (int y = call->rows.begin; y < call->rows.end; y++)
        convolve_row(&self, y);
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
