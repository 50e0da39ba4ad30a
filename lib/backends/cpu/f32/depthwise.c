/* Depthwise float convolution: a strip of pixels times a vector of channels. A table points at the
 * inputs under the strip, or at zeros. At strides of 1 and 2, each input is loaded once for several
 * taps of a row, and serves every window that covers it.
 *
 * Under a depth multiplier, each lane picks the input channel of its output. */
#include "backends/cpu/f32/depthwise.h"

#include "backends/cpu/taps.h"

enum { STRIP = 7, SHORT_STRIP = 3 };

/* Whether the registers hold two strips and a window of 3 by 3. */
enum { PAIRS_ROWS = ACCUMULATORS >= 2 * STRIP + 9 };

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
    return (dnn_blocking){
        .count = (int)dnn_divide_up(op->outputs[0]->channels, LANES),
        .channels = LANES,
        .bytes = depthwise_block_bytes(op),
        .staging_bytes = dnn_conv_taps(op) * sizeof(vfloat),
    };
}

static bool pack(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    int first = block * LANES;
    int count = dnn_min(LANES, op->outputs[0]->channels - first);
    size_t taps = dnn_conv_taps(op);
    if (!dnn_conv_read_filters(op, first, count, staging, error))
        return false;
    memset(packed, 0, depthwise_block_bytes(op));
    for (int c = 0; c < count; c++) {
        float *lane = (float *)packed + c;
        lane[0] = dnn_conv_of(op)->bias[first + c];
        lane[LANES] = dnn_slope_of(&op->epilogue.activation, first + c);
        for (size_t tap = 0; tap < taps; tap++)
            lane[(HEADER_VECTORS + tap) * LANES] = ((const float *)staging)[c * taps + tap];
    }
    return true;
}

/* The input channels of a block. */
typedef struct sources {
    vint lanes; /* under a depth multiplier, for each output, counted from the first */
    int first, count;
} sources;

DNN_INLINE sources sources_of(const dnn_op *op, int block)
{
    int multiples = dnn_conv_group_outputs(op);
    int first = block * LANES / multiples;
    int end = dnn_min((block + 1) * LANES, op->outputs[0]->channels);
    sources found = {.first = first, .count = (end - 1) / multiples + 1 - first};
    vint outputs = lane_numbers() + block * LANES;
    for (int next = first + 1; next < first + found.count; next++)
        found.lanes -= outputs >= next * multiples;
    return found;
}

typedef struct sweep sweep;
typedef void strip_function(const sweep *self, int first_block, int end_block);

struct sweep {
    const dnn_op *op;
    const dnn_call *call;
    size_t block_bytes, output_step;
    int end_of_whole_blocks;
    int first_input; /* the channel that the table points at */
    const dnn_unary *function;
    bool has_slopes;
    float low, high;
    int inner_end; /* of the outputs whose windows end inside the input */
    strip_function *convolve;
    /* In a row of the table, taps are adjacent where windows share inputs, and else a run apart. */
    int taps_x, tap_step, row_length;

    /* Strips that follow one another along a row, of which only a lone one may be short. */
    int strips, pixels, rows;
    dnn_rows taps_y; /* that lie inside the input */
    char *outputs[2];
    const char *addend;
    const float *table[MOST_POINTERS]; /* for the first strip and the first of some channels */
};

/* What specialises the loops. A window's row is taken `size` taps at a time. */
typedef struct shape {
    int rows, pixels, size, stride;
    bool is_one_run; /* the row has just that many */
    bool has_multiples;
} shape;

DNN_INLINE void add_column(vfloat sums[STRIP], vfloat values, int column, const vfloat *weights,
                           const shape form)
{
    DNN_UNROLL
    for (int p = 0; p < form.pixels; p++) {
        int tap = column - p * form.stride;
        if (tap >= 0 && tap < form.size)
            sums[p] = multiply_add(values, weights[tap], sums[p]);
    }
}

DNN_INLINE void add_taps(vfloat sums[STRIP], const float *const *inputs, size_t offset,
                         const vfloat *weights, const sources *from, const shape form)
{
    DNN_UNROLL_FULLY
    for (int column = 0; column < (form.pixels - 1) * form.stride + form.size; column++) {
        vfloat values = load_floats(inputs[column] + offset, from->count);
        if (form.has_multiples)
            values = pick_lanes(values, from->lanes);
        add_column(sums, in_register(values), column, weights, form);
    }
}

DNN_INLINE void sum_windows(const sweep *self, vfloat sums[STRIP], const vfloat *weights,
                            size_t offset, const sources *from, const shape form)
{
    shape single = form;
    single.size = 1;
    int taps = form.is_one_run ? form.size : self->taps_x;
    weights += self->taps_y.begin * taps;
    const float *const *row = self->table;
    for (int y = self->taps_y.begin; y < self->taps_y.end; y++) {
        int tap = 0;
        for (; form.size > 1 && tap + form.size <= taps; tap += form.size)
            add_taps(sums, row + tap, offset, weights + tap, from, form);
        for (; tap < taps; tap++)
            add_taps(sums, row + tap * self->tap_step, offset, weights + tap, from, single);
        weights += taps;
        row += self->row_length;
    }
}

/* Two rows of square windows, which share all but one row of their inputs. */
DNN_INLINE void sum_two_rows(const sweep *self, vfloat sums[2 * STRIP], const vfloat *weights,
                             size_t offset, const int count, const shape form)
{
    int columns = form.pixels - 1 + form.size;
    size_t row_length = dnn_round_up(STRIP - 1 + form.size, POINTER_RUN);
    DNN_UNROLL
    for (int y = 0; y <= form.size; y++) {
        DNN_UNROLL
        for (int column = 0; column < columns; column++) {
            vfloat values =
                in_register(load_floats(self->table[y * row_length + column] + offset, count));
            if (y < form.size)
                add_column(sums, values, column, weights + y * form.size, form);
            if (y > 0)
                add_column(sums + form.pixels, values, column, weights + (y - 1) * form.size, form);
        }
    }
}

/* `x` is counted from the first strip. Only a single row has an addend. */
DNN_INLINE void finish_strip(const sweep *self, vfloat sums[2 * STRIP], const vfloat *filter, int x,
                             int channel, const int count, const shape form)
{
    int stored = self->pixels;
    if (form.rows == 1 && self->addend) {
        size_t step = self->call->inputs[DNN_CONV_ADDEND].pixel_bytes;
        DNN_UNROLL
        for (int p = 0; p < form.pixels; p++) {
            const char *addend = self->addend + (size_t)(x + dnn_min(p, stored - 1)) * step;
            sums[p] += load_floats((const float *)addend + channel, count);
        }
    }
    activate_vectors(sums, form.rows * form.pixels, self->has_slopes ? filter + 1 : NULL, 1,
                     self->low, self->high);
    apply_function(self->function, sums, form.rows * form.pixels);
    size_t step = self->output_step;
    size_t place = (size_t)x * step + channel * sizeof(float);
    char *outputs[2] = {self->outputs[0], self->outputs[form.rows - 1]};
    DNN_UNROLL
    for (int p = 0; p < form.pixels; p++, place += step) {
        if (p > 0 && p >= stored)
            break;
        DNN_UNROLL
        for (int row = 0; row < dnn_min(form.rows, DNN_COUNT(outputs)); row++) {
            store_floats((float *)(outputs[row] + place), count, sums[row * form.pixels + p]);
            __builtin_prefetch(outputs[row] + place + STRIP * step, 1);
        }
    }
}

DNN_INLINE void convolve_block(const sweep *self, const vfloat *filter, size_t offset, int x,
                               int block, const int count, const shape form)
{
    vfloat sums[2 * STRIP];
    DNN_UNROLL_FULLY
    for (int s = 0; s < form.rows * form.pixels; s++)
        sums[s] = filter[0];
    sources from = form.has_multiples ? sources_of(self->op, block) : (sources){.count = count};
    if (form.rows == 2)
        sum_two_rows(self, sums, filter + HEADER_VECTORS, offset, count, form);
    else
        sum_windows(self, sums, filter + HEADER_VECTORS, offset + from.first, &from, form);
    finish_strip(self, sums, filter, x, block * LANES, count, form);
}

DNN_INLINE void convolve_strips(const sweep *self, int first_block, int end_block, const shape form)
{
    const dnn_conv *conv = dnn_conv_of(self->op);
    size_t input_step = conv->window.x.stride * self->call->inputs[0].pixel_bytes / sizeof(float);
    size_t block_step = form.has_multiples ? 0 : LANES;
    int whole_end = dnn_min(end_block, self->end_of_whole_blocks);
    for (int x = 0; x < self->strips * STRIP; x += STRIP) {
        const vfloat *filter = block_in(self->call, first_block, self->block_bytes);
        size_t offset =
            (size_t)x * input_step + (size_t)first_block * block_step - self->first_input;
        for (int block = first_block; block < whole_end; block++, offset += block_step) {
            convolve_block(self, filter, offset, x, block, LANES, form);
            filter += self->block_bytes / sizeof(vfloat);
        }
        if (whole_end < end_block)
            convolve_block(self, filter, offset, x, whole_end,
                           self->op->outputs[0]->channels % LANES, form);
    }
}

#define STRIP_FUNCTION(name, rows, size, stride, is_one_run)                                   \
    static void name(const sweep *self, int first, int end)                                    \
    {                                                                                          \
        if ((is_one_run) && self->pixels <= SHORT_STRIP)                                       \
            convolve_strips(self, first, end,                                                  \
                            (shape){rows, SHORT_STRIP, size, stride, is_one_run});             \
        else                                                                                   \
            convolve_strips(self, first, end, (shape){rows, STRIP, size, stride, is_one_run}); \
    }

STRIP_FUNCTION(convolve_3, 1, 3, 1, true)
STRIP_FUNCTION(convolve_3_twice, 2, 3, 1, true)
STRIP_FUNCTION(convolve_5, 1, 5, 1, true)
STRIP_FUNCTION(convolve_by_7, 1, 7, 1, false)
STRIP_FUNCTION(convolve_3_strided, 1, 3, 2, true)
STRIP_FUNCTION(convolve_by_5_strided, 1, 5, 2, false)
STRIP_FUNCTION(convolve_by_taps, 1, 1, 1, false)

static void convolve_multiples(const sweep *self, int first, int end)
{
    convolve_strips(
        self, first, end,
        (shape){.rows = 1, .pixels = STRIP, .size = 1, .stride = 1, .has_multiples = true});
}

static strip_function *choose_function(const dnn_op *op)
{
    const dnn_window_axis *axis = &dnn_conv_of(op)->window.x;
    if (dnn_conv_group_outputs(op) > 1)
        return convolve_multiples;
    if (axis->dilation > 1 || axis->stride > 2 || axis->size < 3)
        return convolve_by_taps;
    if (axis->stride == 2)
        return axis->size == 3 ? convolve_3_strided : convolve_by_5_strided;
    return axis->size == 3 ? convolve_3 : axis->size == 5 ? convolve_5 : convolve_by_7;
}

/* The addresses are numbers, since those in the padding are out of range. */
static void fill_table(sweep *self, int y, int x)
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
    for (int tap = self->taps_y.begin, end = self->taps_y.end + self->rows - 1; tap < end; tap++) {
        int row = dnn_window_position(&window->y, y, tap);
        uintptr_t start = (uintptr_t)(float_pixel(input, row, 0) + self->first_input);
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

static void convolve_row(sweep *self, int y, int block, int end_block)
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
        for (int row = 0; row < self->rows; row++)
            self->outputs[row] = dnn_pixel(&call->outputs[0], y + row, x);
        if (op->inputs[DNN_CONV_ADDEND])
            self->addend = dnn_pixel(&call->inputs[DNN_CONV_ADDEND], y, x);
        fill_table(self, y, x);
        if (PAIRS_ROWS && self->rows == 2)
            convolve_3_twice(self, block, end_block);
        else
            self->convolve(self, block, end_block);
    }
}

/* For windows too large for the table. */
static void convolve_pixel(const dnn_op *op, const dnn_call *call, const vfloat *filter, int block,
                           int y, int x)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    dnn_rows taps_y = inner_taps(&window->y, y, op->inputs[0]->rows);
    dnn_rows taps_x = inner_taps(&window->x, x, op->inputs[0]->width);
    sources from = sources_of(op, block);
    vfloat sums = filter[0];
    for (int tap_y = taps_y.begin; tap_y < taps_y.end; tap_y++) {
        for (int tap_x = taps_x.begin; tap_x < taps_x.end; tap_x++) {
            const float *pixel =
                float_pixel(&call->inputs[0], dnn_window_position(&window->y, y, tap_y),
                            dnn_window_position(&window->x, x, tap_x));
            sums = multiply_add(pick_lanes(load_floats(pixel + from.first, from.count), from.lanes),
                                filter[HEADER_VECTORS + tap_y * window->x.size + tap_x], sums);
        }
    }
    int first = block * LANES;
    int count = dnn_min(LANES, op->outputs[0]->channels - first);
    if (op->inputs[DNN_CONV_ADDEND])
        sums += load_floats(float_pixel(&call->inputs[DNN_CONV_ADDEND], y, x) + first, count);
    activate_vectors(&sums, 1, filter + 1, 1, op->epilogue.activation.low,
                     op->epilogue.activation.high);
    apply_function(function_of(op), &sums, 1);
    store_floats(float_pixel(&call->outputs[0], y, x) + first, count, sums);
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

static bool only_scales(const dnn_op *op)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    return dnn_conv_is_depthwise(op) && dnn_conv_taps(op) == 1 && window->y.stride == 1 &&
           window->x.stride == 1 && op->inputs[0]->rows == op->outputs[0]->rows &&
           op->inputs[0]->width == op->outputs[0]->width && window->y.pad_before == 0 &&
           window->x.pad_before == 0;
}

static void run(const dnn_op *op, const dnn_call *call)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    if (only_scales(op)) {
        DNN_PER_ISA(dnn_scale_channels)(op, call);
        return;
    }
    sweep self; /* its table is too large to clear */
    self.convolve = choose_function(op);
    self.taps_x = window->x.size;
    self.tap_step =
        self.convolve == convolve_by_taps || self.convolve == convolve_multiples ? POINTER_RUN : 1;
    int64_t row_length = self.tap_step == 1 ? (STRIP - 1) * window->x.stride + (int64_t)self.taps_x
                                            : (int64_t)self.taps_x * POINTER_RUN;
    row_length = (int64_t)dnn_round_up((size_t)row_length, POINTER_RUN);
    if (row_length > MOST_POINTERS / window->y.size) {
        run_by_pixels(op, call);
        return;
    }
    self.op = op;
    self.call = call;
    self.output_step = call->outputs[0].pixel_bytes;
    self.row_length = (int)row_length;
    self.block_bytes = blocking(op).bytes;
    self.end_of_whole_blocks = op->outputs[0]->channels / LANES;
    self.function = function_of(op);
    self.has_slopes = has_slopes(&op->epilogue.activation);
    self.addend = NULL;
    self.low = op->epilogue.activation.low;
    self.high = op->epilogue.activation.high;
    self.inner_end =
        dnn_min(op->outputs[0]->width, inner_outputs(&window->x, op->inputs[0]->width).end);
    bool pairs_rows = PAIRS_ROWS && self.convolve == convolve_3 && window->y.size == 3 &&
                      window->y.stride == 1 && window->y.dilation == 1 &&
                      !op->inputs[DNN_CONV_ADDEND];
    dnn_rows inner = inner_outputs(&window->y, op->inputs[0]->rows);
    for (int block = call->first_block; block < call->end_block; block += ZEROS / LANES) {
        self.first_input = block * LANES / dnn_conv_group_outputs(op);
        for (int y = call->rows.begin; y < call->rows.end; y += self.rows) {
            self.rows =
                pairs_rows && y >= inner.begin && y + 2 <= dnn_min(inner.end, call->rows.end) ? 2
                                                                                              : 1;
            convolve_row(&self, y, block, dnn_min(block + ZEROS / LANES, call->end_block));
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
