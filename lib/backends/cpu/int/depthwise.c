/* Depthwise convolution: one vector of channels along a row at a time.
 *
 * A block is that vector's header, then a vector of weights per tap. */
#include <stdlib.h>

#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/requantize.h"
#include "backends/cpu/taps.h"

enum { TILE = 4, SPAN = 64 };

typedef struct block_header {
    lane_scalers lanes;
    vint sources; /* with a depth multiplier, each lane's input among those that are loaded */
    int first_input, input_count;
} block_header;

static bool accepts(const dnn_op *op)
{
    return dnn_op_is_quantized(op) &&
           (dnn_conv_is_depthwise(op) ||
            (dnn_conv_of(op)->groups > 1 && dnn_conv_group_inputs(op) == 1 &&
             !dnn_conv_of(op)->is_transposed));
}

static bool is_long(const dnn_op *op)
{
    return dnn_conv_of(op)->sum_bits > 32;
}

/* Whether levels less their zero point fit int16, and sums 32 bits. */
static bool is_narrow(const dnn_op *op)
{
    dnn_type type = op->inputs[0]->type;
    return (is_byte(type) || (type == DNN_INT16 && op->formats[0].zero_point == 0)) && !is_long(op);
}

static dnn_blocking blocking(const dnn_op *op)
{
    size_t weight_bytes = dnn_conv_taps(op) * sizeof(vint);
    return (dnn_blocking){(int)dnn_divide_up(op->outputs[0]->channels, LANES), LANES,
                          dnn_round_up(sizeof(block_header) + weight_bytes, DNN_CACHE_LINE),
                          weight_bytes};
}

static bool pack(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    int first = block * LANES;
    int multiplier = dnn_conv_group_outputs(op);
    lane_sums sums = {.count = dnn_min(LANES, op->outputs[0]->channels - first)};
    size_t taps = dnn_conv_taps(op);
    if (!dnn_conv_read_filters(op, first, sums.count, staging, error))
        return false;
    memset(packed, 0, blocking(op).bytes);
    block_header *header = packed;
    vint *weights = (vint *)(header + 1);
    header->first_input = first / multiplier;
    header->input_count = (first + sums.count - 1) / multiplier - header->first_input + 1;
    for (int c = 0; c < sums.count; c++) {
        const int32_t *filter = (const int32_t *)staging + c * taps;
        int64_t magnitude = 0;
        for (size_t tap = 0; tap < taps; tap++) {
            weights[tap][c] = is_narrow(op) ? filter[tap] & 0xffff : filter[tap];
            magnitude += abs(filter[tap]);
        }
        header->sources[c] = (first + c) / multiplier - header->first_input;
        sums.bias[c] = dnn_conv_of(op)->integer_bias[first + c];
        sums.largest[c] = is_long(op) ? INT64_MAX : largest_sum(op, first + c, magnitude);
    }
    dnn_requant requant = requant_from(&op->epilogue.requant, first);
    prepare_lanes(&header->lanes, &requant, &sums);
    return true;
}

/* Some pixels of one output row, for one block. */
typedef struct span {
    const dnn_op *op;
    const dnn_view *input;
    const block_header *header;
    int y, begin, end;
    dnn_rows taps_y;
    union {
        vuint sums[SPAN];
        vlong long_sums[SPAN];
    };
} span;

DNN_INLINE const uint8_t *input_row(const span *self, int tap_y, dnn_type type)
{
    int row = dnn_window_position(&dnn_conv_of(self->op)->window.y, self->y, tap_y);
    return (const uint8_t *)dnn_pixel(self->input, row, 0) +
           self->header->first_input * level_size(type);
}

DNN_INLINE vint spread(vint levels, vint sources)
{
#ifdef __clang__
    vint picked;
    for (int lane = 0; lane < LANES; lane++)
        picked[lane] = levels[sources[lane]];
    return picked;
#else
    return __builtin_shuffle(levels, sources);
#endif
}

DNN_INLINE vuint add_product(vuint sums, vint levels, vint weights, const bool narrow)
{
    if (narrow)
        return add_pair_products(sums, levels, weights);
    return sums + (vuint)(levels * weights);
}

/* Each product fits 32 bits: 65535 * 32768 is the largest. */
DNN_INLINE void convolve_tile(span *self, int x, dnn_rows taps_x, const int pixels, dnn_type type,
                              const bool narrow, const bool in_long)
{
    const dnn_op *op = self->op;
    const dnn_window_axis *axis = &dnn_conv_of(op)->window.x;
    size_t pixel_bytes = self->input->pixel_bytes;
    bool is_multiplied = op->outputs[0]->channels != op->inputs[0]->channels;
    vuint sums[TILE] = {0};
    vlong long_sums[TILE] = {0};
    for (int tap_y = self->taps_y.begin; tap_y < self->taps_y.end; tap_y++) {
        const uint8_t *row = input_row(self, tap_y, type);
        const vint *weights = (const vint *)(self->header + 1) + (size_t)tap_y * axis->size;
        for (int tap_x = taps_x.begin; tap_x < taps_x.end; tap_x++) {
            const uint8_t *input = row + dnn_window_position(axis, x, tap_x) * pixel_bytes;
            DNN_UNROLL
            for (int p = 0; p < pixels; p++) {
                vint levels = load_levels(type, input + pixel_bytes * p * axis->stride,
                                          self->header->input_count) -
                              op->formats[0].zero_point;
                levels = is_multiplied ? spread(levels, self->header->sources) : levels;
                if (in_long)
                    long_sums[p] += __builtin_convertvector(levels * weights[tap_x], vlong);
                else
                    sums[p] = add_product(sums[p], levels, weights[tap_x], narrow);
            }
        }
    }
    DNN_UNROLL
    for (int p = 0; p < pixels; p++) {
        if (in_long)
            self->long_sums[x - self->begin + p] = long_sums[p];
        else
            self->sums[x - self->begin + p] = sums[p] + self->header->lanes.short_bias;
    }
}

/* Away from the left and right edges, several pixels share each load of weights. */
DNN_INLINE void convolve_span(span *self, dnn_type type, const bool narrow, const bool in_long)
{
    const dnn_window_axis *axis = &dnn_conv_of(self->op)->window.x;
    int width = self->op->inputs[0]->width;
    for (int x = self->begin; x < self->end;) {
        if (x + TILE <= self->end && dnn_window_position(axis, x, 0) >= 0 &&
            dnn_window_position(axis, x + TILE - 1, axis->size - 1) < width) {
            convolve_tile(self, x, (dnn_rows){0, axis->size}, TILE, type, narrow, in_long);
            x += TILE;
        } else {
            convolve_tile(self, x, inner_taps(axis, x, width), 1, type, narrow, in_long);
            x++;
        }
    }
}

/* The three rows of a 3x3 window as it slides. A row in the padding has weights of zero. */
typedef struct slider {
    const uint8_t *rows[3];
    size_t pixel_bytes;
    int width, count;
    int32_t zero_point;
} slider;

DNN_INLINE void load_column(const slider *from, int column, vint levels[3], const dnn_type type)
{
    DNN_UNROLL
    for (int i = 0; i < 3; i++) {
        levels[i] = splat_int(0);
        if ((unsigned)column < (unsigned)from->width)
            levels[i] = load_levels(type, from->rows[i] + column * from->pixel_bytes, from->count) -
                        from->zero_point;
    }
}

DNN_INLINE void slide_3x3(span *self, const dnn_type type, const int stride, const bool narrow)
{
    const dnn_op *op = self->op;
    slider from = {.pixel_bytes = self->input->pixel_bytes,
                   op->inputs[0]->width,
                   self->header->input_count,
                   op->formats[0].zero_point};
    vint weights[3][3];
    DNN_UNROLL
    for (int i = 0; i < 9; i++) {
        bool is_inside = i / 3 >= self->taps_y.begin && i / 3 < self->taps_y.end;
        from.rows[i / 3] = input_row(self, is_inside ? i / 3 : self->taps_y.begin, type);
        weights[i % 3][i / 3] = ((const vint *)(self->header + 1))[i] & -is_inside;
    }
    int column = dnn_window_position(&dnn_conv_of(op)->window.x, self->begin, 0);
    vint left[3], middle[3], right[3];
    load_column(&from, column, left, type);
    if (stride == 1)
        load_column(&from, column + 1, middle, type);
    for (int i = 0, count = self->end - self->begin; i < count; i++, column += stride) {
        if (stride == 2)
            load_column(&from, column + 1, middle, type);
        load_column(&from, column + 2, right, type);
        vuint sum = self->header->lanes.short_bias;
        DNN_UNROLL
        for (int row = 0; row < 3; row++) {
            vuint part = add_product((vuint){0}, left[row], weights[0][row], narrow);
            part = add_product(part, middle[row], weights[1][row], narrow);
            sum += add_product(part, right[row], weights[2][row], narrow);
            left[row] = stride == 1 ? middle[row] : right[row];
            middle[row] = right[row];
        }
        self->sums[i] = sum;
    }
}

DNN_INLINE void convolve_as(span *self, const dnn_type type, const bool narrow)
{
    const dnn_op *op = self->op;
    const dnn_window *window = &dnn_conv_of(op)->window;
    bool slides = window->y.size == 3 && window->x.size == 3 && window->x.dilation == 1 &&
                  op->outputs[0]->channels == op->inputs[0]->channels &&
                  self->taps_y.begin < self->taps_y.end;
    if (slides && window->x.stride == 1)
        slide_3x3(self, type, 1, narrow);
    else if (slides && window->x.stride == 2)
        slide_3x3(self, type, 2, narrow);
    else
        convolve_span(self, type, narrow, false);
}

static void convolve(span *self)
{
    dnn_type type = self->op->inputs[0]->type;
    if (is_long(self->op))
        convolve_span(self, type, false, true);
    else if (type == DNN_INT8)
        convolve_as(self, DNN_INT8, true);
    else if (type == DNN_UINT8)
        convolve_as(self, DNN_UINT8, true);
    else if (is_narrow(self->op))
        convolve_as(self, DNN_INT16, true);
    else if (type == DNN_INT16)
        convolve_as(self, DNN_INT16, false);
    else
        convolve_as(self, DNN_UINT16, false);
}

static void run(const dnn_op *op, const dnn_call *call)
{
    size_t block_bytes = blocking(op).bytes;
    dnn_type type = op->outputs[0]->type;
    span self;
    self.op = op;
    self.input = &call->inputs[0];
    for (self.y = call->rows.begin; self.y < call->rows.end; self.y++) {
        self.taps_y = inner_taps(&dnn_conv_of(op)->window.y, self.y, op->inputs[0]->rows);
        for (self.begin = 0; self.begin < op->outputs[0]->width; self.begin = self.end) {
            self.end = dnn_min(self.begin + SPAN, op->outputs[0]->width);
            uint8_t *pixel = dnn_pixel(&call->outputs[0], self.y, self.begin);
            const char *packed = call->packed;
            for (int block = call->first_block; block < call->end_block; block++) {
                self.header = (const block_header *)packed;
                packed += block_bytes;
                convolve(&self);
                level_run out = {type, pixel + level_size(type) * block * LANES,
                                 call->outputs[0].pixel_bytes, self.end - self.begin,
                                 dnn_min(LANES, op->outputs[0]->channels - block * LANES)};
                if (is_long(op))
                    store_long_sums(&op->epilogue.requant, &self.header->lanes, self.long_sums, 1,
                                    &out);
                else
                    store_sums(&op->epilogue.requant, &self.header->lanes, self.sums, 1, &out);
            }
        }
    }
}

const dnn_kernel DNN_PER_ISA(dnn_depthwise_integer) = {
    .name = "depthwise_integer",
    .family = &dnn_conv_family,
    .accepts = accepts,
    .run = run,
    .blocking = blocking,
    .pack = pack,
    .scratch_bytes = dnn_conv_scratch_bytes,
};
