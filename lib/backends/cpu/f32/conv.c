/* Direct float convolution. The input is read in place, through a table of pointers per tile.
 *
 * A deep layer takes its input channels in several passes, whose weights fit the cache; the output
 * holds the sums in between. A block is its bias, its slopes, then its weights by pass, tap and
 * input channel. */
#include "backends/cpu/f32/tile.h"

enum {
    PASS_DEPTH = 1024,
    CHUNK_PIXELS = 240,            /* that go through all blocks while they are in the cache */
    LARGE_BLOCK_BYTES = 600 << 10, /* a streaming thread holds a block, so deep ones are narrower */
    SMALL_STAGING_BYTES = 128 << 10,
    LARGE_STAGING_BYTES = 320 << 10, /* deeper filters are staged a few passes at a time */
};

static bool accepts(const dnn_op *op)
{
    return dnn_op_is_float(op) && !dnn_conv_is_depthwise(op);
}

static int channels_per_pass(const dnn_op *op)
{
    int inputs = dnn_conv_group_inputs(op);
    if (dnn_conv_joins_rows(op))
        return inputs;
    int passes = dnn_max((int)dnn_divide_up((int64_t)dnn_conv_depth(op), PASS_DEPTH), 1);
    return dnn_min(inputs, (int)dnn_round_up(dnn_divide_up(inputs, passes), LANES));
}

/* How many of a filter's weights are staged at once: all, or whole passes. */
static size_t staged_depth(const dnn_op *op)
{
    size_t most = LARGE_STAGING_BYTES / sizeof(vfloat);
    size_t depth = dnn_conv_depth(op);
    if (depth <= most)
        return depth;
    size_t pass_depth = channels_per_pass(op) * dnn_conv_taps(op);
    return dnn_max_size(most / pass_depth, 1) * pass_depth;
}

static dnn_blocking blocking(const dnn_op *op)
{
    size_t filter_bytes = dnn_conv_depth(op) * sizeof(float);
    bool is_deep = filter_bytes * MAX_VECTORS * LANES > LARGE_BLOCK_BYTES;
    int width = even_block_width(op, is_deep ? 2 : MAX_VECTORS);
    return (dnn_blocking){
        .count = dnn_conv_of(op)->groups * float_blocks_per_group(op, width),
        .channels = width,
        .bytes = dnn_round_up((2 * sizeof(float) + filter_bytes) * width, DNN_CACHE_LINE),
        .staging_bytes = staged_depth(op) * sizeof(float) *
                         (filter_bytes * width > SMALL_STAGING_BYTES ? LANES : width),
    };
}

/* Moves `count` filters, or `depth` weights of each in whole passes, into the lanes of every
 * `vectors`-th vector of `weights`. */
static void pack_lanes(const dnn_op *op, const float *filters, int count, size_t depth,
                       vfloat *weights, int vectors)
{
    size_t taps = dnn_conv_taps(op);
    size_t pass_depth = channels_per_pass(op) * taps;
    for (size_t start = 0; start < depth; start += pass_depth) {
        size_t end = dnn_min_size(start + pass_depth, depth);
        size_t inputs = (end - start) / taps;
        for (size_t k = start, input = 0, tap = 0; k < end; k += LANES) {
            vfloat columns[LANES];
            int length = (int)dnn_min_size(LANES, end - k);
            load_transposed(filters + k, depth, count, length, columns);
            DNN_UNROLL_FULLY
            for (int i = 0; i < LANES; i++) {
                if (i >= length)
                    break;
                weights[(start + tap * inputs + input) * vectors] = columns[i];
                tap = tap + 1 < taps ? tap + 1 : 0;
                input += tap == 0;
            }
        }
    }
}

/* As pack_lanes, for the filters from `first` on, when they are too deep to stage whole. */
static bool pack_in_parts(const dnn_op *op, int first, int count, float *staging, vfloat *weights,
                          int vectors, dnn_error *error)
{
    size_t depth = dnn_conv_depth(op);
    size_t part_depth = staged_depth(op);
    for (size_t start = 0; start < depth; start += part_depth) {
        size_t length = dnn_min_size(part_depth, depth - start);
        for (int i = 0; i < count; i++) {
            if (!dnn_data_read(dnn_conv_filters(op), (first + i) * depth + start, length,
                               DNN_FLOAT32, staging + i * length, error))
                return false;
        }
        pack_lanes(op, staging, count, length, weights + start * vectors, vectors);
    }
    return true;
}

static bool pack(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    dnn_blocking blocks = blocking(op);
    float_block channels = float_block_at(op, blocks.channels, block);
    size_t depth = dnn_conv_depth(op);
    int staged = (int)(blocks.staging_bytes / sizeof(float) / depth);
    vfloat *header = packed;
    for (int v = 0; v < channels.vectors; v++) {
        int done = v * LANES;
        int first = channels.first + done;
        int count = dnn_min(LANES, channels.count - done);
        vfloat *weights = header + 2 * channels.vectors + v;
        header[v] = load_floats(dnn_conv_of(op)->bias + first, count);
        header[channels.vectors + v] =
            activation_for(&op->epilogue.activation, first, count).slopes;
        if (staged_depth(op) < depth) {
            if (!pack_in_parts(op, first, count, staging, weights, channels.vectors, error))
                return false;
            continue;
        }
        if (done % staged == 0 &&
            !dnn_conv_read_filters(op, first, dnn_min(staged, channels.count - done), staging,
                                   error))
            return false;
        pack_lanes(op, (const float *)staging + done % staged * depth, count, depth, weights,
                   channels.vectors);
    }
    return true;
}

/* Output pixels go by row, and within a transposed layer's row by phase: x, x + stride and so on,
 * which use the same taps. */
typedef struct cursor {
    int y, phase, x;
} cursor;

typedef struct sweep {
    const dnn_op *op;
    const dnn_call *call;
    tile tile;
    float *addends[TILE];
    int x_step, column_step;  /* from pixel to pixel, in the output and in the input */
    int run_taps, run_length; /* a run is one tap, or a whole row of the window */
    int first_input, first_output;
    const float *zeros;
    float *copies;
} sweep;

/* A window row that reaches into the padding is copied, with zeros there. */
static const float *padded_run(const sweep *self, const float *row, int column, float *copy)
{
    const dnn_tensor *input = self->op->inputs[0];
    if (self->run_taps == 1)
        return self->zeros;
    int first = column * input->channels;
    for (int i = 0; i < self->run_length; i++)
        copy[i] = first + i >= 0 && first + i < input->width * input->channels ? row[first + i] : 0;
    return copy;
}

/* Points pixels `first` to `end` - 1 of one run at a row of the input, from `column` on. */
DNN_INLINE void point_run(const sweep *self, int run, int first, int end, const char *row,
                          int column)
{
    const float **pointers = self->tile.runs + (size_t)run * TILE;
    size_t pixel_bytes = self->call->inputs[0].pixel_bytes;
    int last_start = self->op->inputs[0]->width - self->run_taps;
    if (row && first == 0 && column >= 0 && column + (end - 1) * self->column_step <= last_start) {
        space_pointers(pointers, row + column * pixel_bytes, self->column_step * pixel_bytes);
        return;
    }
    for (int p = first; p < end; p++, column += self->column_step) {
        if (!row)
            pointers[p] = self->zeros;
        else if (column >= 0 && column <= last_start)
            pointers[p] = (const float *)(row + column * pixel_bytes);
        else
            pointers[p] = padded_run(self, (const float *)row, column,
                                     self->copies + ((size_t)run * TILE + p) * self->run_length);
    }
}

DNN_INLINE void point_outputs(const sweep *self, float **pointers, const dnn_view *view, cursor at,
                              int first, int end)
{
    char *pixel = (char *)(float_pixel(view, at.y, at.x) + self->first_output);
    size_t step = self->x_step * view->pixel_bytes;
    if (first == 0)
        space_pointers(pointers, pixel, step);
    for (int p = first; first > 0 && p < end; p++)
        pointers[p] = (float *)(pixel + (p - first) * step);
}

/* Fills in the tile's pixels `first` to `end` - 1, which lie in one row and phase. */
DNN_INLINE void point_pixels(sweep *self, cursor at, int first, int end, bool fills_tile,
                             const bool is_transposed)
{
    const dnn_op *op = self->op;
    const dnn_window *window = &dnn_conv_of(op)->window;
    for (int tap_y = 0, run = 0; tap_y < window->y.size; tap_y++) {
        int y = dnn_tap_source(&window->y, is_transposed, at.y, tap_y, op->inputs[0]->rows);
        const char *row =
            y < 0 ? NULL : (char *)(float_pixel(&self->call->inputs[0], y, 0) + self->first_input);
        for (int tap_x = 0; tap_x < window->x.size; tap_x += self->run_taps, run++) {
            int column = dnn_window_position(&window->x, at.x, tap_x);
            bool is_hit = row != NULL;
            if (is_transposed && is_hit) {
                int spread = at.x + window->x.pad_before - tap_x * window->x.dilation;
                column = spread / window->x.stride;
                is_hit = spread % window->x.stride == 0;
            }
            if (is_hit || !fills_tile)
                point_run(self, run, first, end, is_hit ? row : NULL, column);
            else
                self->tile.runs[(size_t)run * TILE] = NULL;
        }
    }
    point_outputs(self, self->tile.outputs, &self->call->outputs[0], at, first, end);
    if (self->tile.addends == self->addends)
        point_outputs(self, self->addends, &self->call->inputs[DNN_CONV_ADDEND], at, first, end);
}

/* Multiplies `count` pixels from `at` on, and returns the place after them. */
DNN_INLINE cursor multiply_pixels(sweep *self, cursor at, int count, const bool is_transposed)
{
    int width = self->op->outputs[0]->width;
    int x_step = is_transposed ? self->x_step : 1;
    int most = pixels_per_tile(self->tile.vectors);
    for (int pixels; count > 0; count -= pixels) {
        pixels = dnn_min(most, count);
        for (int first = 0, end; first < pixels; first = end) {
            end = dnn_min(pixels, first + (width - at.x + x_step - 1) / x_step);
            point_pixels(self, at, first, end, end - first == pixels, is_transposed);
            at.x += (end - first) * x_step;
            if (at.x < width)
                continue;
            at.phase = at.phase + 1 < dnn_min(x_step, width) ? at.phase + 1 : 0;
            at.x = at.phase;
            at.y += at.phase == 0;
        }
        DNN_PER_ISA(dnn_multiply_tile)(&self->tile, pixels);
    }
    return at;
}

static cursor multiply_block(sweep *self, float_block channels, const vfloat *block,
                             const void *next_block, cursor start, int pixels)
{
    const dnn_op *op = self->op;
    tile *product = &self->tile;
    self->first_input = channels.group * dnn_conv_group_inputs(op);
    self->first_output = channels.first;
    product->vectors = channels.vectors;
    product->last_lanes = channels.count - (channels.vectors - 1) * LANES;
    product->weights = block + 2 * channels.vectors;
    product->upcoming_step = upcoming_step(channels.vectors, pixels);
    size_t pass_length = (size_t)channels_per_pass(op) * self->run_taps;
    for (product->begin = 0;; product->begin = product->end) {
        product->end = dnn_min_size(product->begin + pass_length, self->run_length);
        bool is_first = product->begin == 0;
        bool is_last = product->end == (size_t)self->run_length;
        const vfloat *next_pass = product->weights + (product->end - product->begin) *
                                                         product->run_count * channels.vectors;
        product->upcoming = is_last ? next_block : next_pass;
        product->bias = is_first ? block : NULL;
        product->addends = !is_first                     ? product->outputs
                           : op->inputs[DNN_CONV_ADDEND] ? self->addends
                                                         : NULL;
        product->slopes =
            is_last && has_slopes(&op->epilogue.activation) ? block + channels.vectors : NULL;
        product->low = is_last ? op->epilogue.activation.low : -INFINITY;
        product->high = is_last ? op->epilogue.activation.high : INFINITY;
        product->function = is_last ? function_of(op) : NULL;
        cursor end = dnn_conv_of(op)->is_transposed ? multiply_pixels(self, start, pixels, true)
                                                    : multiply_pixels(self, start, pixels, false);
        if (is_last)
            return end;
        product->weights = next_pass;
    }
}

static sweep start_sweep(const dnn_op *op, const dnn_call *call)
{
    const dnn_conv *conv = dnn_conv_of(op);
    const dnn_window_axis *axis = &conv->window.x;
    int inputs = dnn_conv_group_inputs(op);
    bool is_dense = call->inputs[0].pixel_bytes == (size_t)inputs * sizeof(float);
    int run_taps = dnn_conv_joins_rows(op) && is_dense ? axis->size : 1;
    const float **runs = call->scratch;
    /* A long joined row has its zeros where it needs no pointers. */
    float *zeros = (float *)(runs + TILE * (dnn_conv_taps(op) / run_taps));
    memset(zeros, 0, (size_t)inputs * run_taps * sizeof(float));
    return (sweep){
        .op = op,
        .call = call,
        .tile = {.runs = runs, .run_count = (int)dnn_conv_taps(op) / run_taps},
        .x_step = conv->is_transposed ? axis->stride : 1,
        .column_step = conv->is_transposed ? 1 : axis->stride,
        .run_taps = run_taps,
        .run_length = inputs * run_taps,
        .zeros = zeros,
        .copies = zeros + inputs * run_taps,
    };
}

static void run(const dnn_op *op, const dnn_call *call)
{
    dnn_blocking blocks = blocking(op);
    sweep self = start_sweep(op, call);
    cursor start = {call->rows.begin};
    int left = (call->rows.end - call->rows.begin) * op->outputs[0]->width;
    for (int pixels; left > 0; left -= pixels) {
        pixels = left < CHUNK_PIXELS * 3 / 2 ? left : CHUNK_PIXELS;
        cursor end = start;
        for (int block = call->first_block; block < call->end_block; block++) {
            int next = block + 1 < call->end_block ? block + 1 : call->first_block;
            end = multiply_block(&self, float_block_at(op, blocks.channels, block),
                                 block_in(call, block, blocks.bytes),
                                 block_in(call, next, blocks.bytes), start, pixels);
        }
        start = end;
    }
}

const dnn_kernel DNN_PER_ISA(dnn_conv_float) = {
    .name = "conv_float",
    .family = &dnn_conv_family,
    .accepts = accepts,
    .run = run,
    .blocking = blocking,
    .pack = pack,
    .scratch_bytes = dnn_conv_scratch_bytes,
};
