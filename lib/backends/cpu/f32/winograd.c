/* Convolution by Winograd's method in both directions. Results are the same however the rows are
 * split, as long as each range starts at a multiple of dnn_cpu_band_multiple.
 *
 * A block is its transformed weights by point and input channel. */
#include "backends/cpu/f32/winograd.h"

enum { POINTS = DNN_WINOGRAD_POINTS, MOST_TAPS = 25 };
_Static_assert(MAX_VECTORS *LANES <= DNN_WINOGRAD_BLOCK_CHANNELS, "products must fit the scratch");

static bool accepts(const dnn_op *op)
{
    return dnn_op_is_float(op) && dnn_conv_of(op)->winograd_size != 0;
}

static dnn_blocking blocking(const dnn_op *op)
{
    int width = even_block_width(op, MAX_VECTORS);
    size_t floats = POINTS * (size_t)dnn_conv_group_inputs(op) * (size_t)width;
    return (dnn_blocking){dnn_conv_of(op)->groups * float_blocks_per_group(op, width), width,
                          dnn_round_up(floats * sizeof(float), DNN_CACHE_LINE),
                          dnn_conv_depth(op) * sizeof(vfloat)};
}

/* Evaluates the polynomial whose coefficients lie `step` apart, over each point's Lagrange factor.
 */
DNN_INLINE void transform_taps(const vfloat *taps, int step, int count, vfloat *points,
                               size_t points_step)
{
    points[0] = taps[0] * lagrange_factor(0);
    DNN_UNROLL
    for (int pair = 0; pair < 2; pair++) {
        float x = pair ? B : A;
        vfloat even = taps[0] + x * x * taps[2 * step];
        vfloat odd = x * taps[step];
        if (count == 5) {
            even += x * x * x * x * taps[4 * step];
            odd += x * x * x * taps[3 * step];
        }
        float factor = lagrange_factor(1 + 2 * pair);
        points[(1 + 2 * pair) * points_step] = (even + odd) * factor;
        points[(2 + 2 * pair) * points_step] = (even - odd) * factor;
    }
    points[5 * points_step] = taps[(count - 1) * step];
}

/* A narrow block takes two input channels at a time: see tile.h. */
static int fold_of(const dnn_op *op, int vectors)
{
    return 2 * vectors <= MAX_VECTORS && dnn_conv_group_inputs(op) % 2 == 0 ? 2 : 1;
}

static void fold_weights(vfloat *weights, size_t input_count, int vectors)
{
    for (size_t input = 0; input < input_count; input += 2, weights += 2 * vectors) {
        vfloat plain[MAX_VECTORS];
        memcpy(plain, weights, 2 * vectors * sizeof(vfloat));
        for (int v = 0; v < vectors; v++) {
            weights[2 * v] = __builtin_shufflevector(plain[v], plain[vectors + v], ZIP(0));
            weights[2 * v + 1] =
                __builtin_shufflevector(plain[v], plain[vectors + v], ZIP(LANES / 2));
        }
    }
}

static bool pack(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    float_block channels = float_block_at(op, blocking(op).channels, block);
    int size = dnn_conv_of(op)->window.x.size;
    int inputs = dnn_conv_group_inputs(op);
    size_t point_vectors = (size_t)inputs * channels.vectors;
    for (int v = 0; v < channels.vectors; v++) {
        int count = dnn_min(LANES, channels.count - v * LANES);
        if (!dnn_conv_read_filters(op, channels.first + v * LANES, count, staging, error))
            return false;
        for (int input = 0; input < inputs; input++) {
            const float *filter = (const float *)staging + (size_t)input * size * size;
            vfloat taps[MOST_TAPS + LANES];
            vfloat half[SIDE][SIDE];
            for (int tap = 0; tap < size * size; tap += LANES)
                load_transposed(filter + tap, dnn_conv_depth(op), count,
                                dnn_min(LANES, size * size - tap), taps + tap);
            for (int x = 0; x < size; x++)
                transform_taps(taps + x, size, size, &half[0][x], SIDE);
            vfloat *points = (vfloat *)packed + (size_t)input * channels.vectors + v;
            for (int y = 0; y < SIDE; y++)
                transform_taps(half[y], 1, size, points + y * SIDE * point_vectors, point_vectors);
        }
    }
    if (fold_of(op, channels.vectors) == 2)
        fold_weights(packed, POINTS * (size_t)inputs, channels.vectors);
    return true;
}

/* Some consecutive patches of the call's rows. */
typedef struct chunk {
    const dnn_op *op;
    const dnn_call *call;
    dnn_winograd_layout layout;
    float *inputs, *products;
    const float *zeros;
    dnn_rows readable; /* the input rows that this call may touch */
    int across;        /* patches in a row */
    int first, count;
} chunk;

static inline int top_of(const chunk *self, int patch)
{
    const dnn_conv *conv = dnn_conv_of(self->op);
    return self->call->rows.begin + dnn_winograd_start(&conv->window.y, conv->winograd_size,
                                                       (self->first + patch) / self->across);
}

static inline int left_of(const chunk *self, int patch)
{
    const dnn_conv *conv = dnn_conv_of(self->op);
    return dnn_winograd_start(&conv->window.x, conv->winograd_size,
                              (self->first + patch) % self->across);
}

DNN_INLINE void transform_patch(const float *pixels[SIDE][SIDE], int channel, const int count,
                                float *points, size_t point_floats)
{
    vfloat half[SIDE][SIDE];
    DNN_UNROLL
    for (int y = 0; y < SIDE; y++) {
        vfloat row[SIDE];
        DNN_UNROLL
        for (int x = 0; x < SIDE; x++)
            row[x] = load_floats(pixels[y][x] + channel, count);
        transform_inputs(row, half[y]);
    }
    for (int x = 0; x < SIDE; x++) {
        vfloat column[SIDE] = {half[0][x], half[1][x], half[2][x],
                               half[3][x], half[4][x], half[5][x]};
        vfloat result[SIDE];
        transform_inputs(column, result);
        DNN_UNROLL
        for (int y = 0; y < SIDE; y++)
            store_floats(points + (y * SIDE + x) * point_floats + channel, LANES, result[y]);
    }
}

static void transform_chunk(const chunk *self, int group)
{
    const dnn_op *op = self->op;
    int inputs = dnn_conv_group_inputs(op);
    const dnn_window window = dnn_conv_of(op)->window;
    for (int patch = 0; patch < self->count; patch++) {
        const float *pixels[SIDE][SIDE];
        int left = left_of(self, patch) - window.x.pad_before;
        int row = top_of(self, patch) - window.y.pad_before;
        for (int y = 0; y < SIDE; y++, row += window.y.dilation) {
            bool has_row = row >= self->readable.begin && row < self->readable.end;
            for (int x = 0, column = left; x < SIDE; x++, column += window.x.dilation) {
                bool is_inside = has_row && column >= 0 && column < op->inputs[0]->width;
                pixels[y][x] =
                    is_inside ? float_pixel(&self->call->inputs[0], row, column) + group * inputs
                              : self->zeros;
            }
        }
        float *points = self->inputs + patch * self->layout.patch_inputs;
        int c = 0;
        for (; c + LANES <= inputs; c += LANES)
            transform_patch(pixels, c, LANES, points, self->layout.point_inputs);
        if (c < inputs)
            transform_patch(pixels, c, inputs - c, points, self->layout.point_inputs);
    }
}

static void multiply_points(const chunk *self, int vectors, const vfloat *weights,
                            const void *next_block)
{
    const dnn_winograd_layout *layout = &self->layout;
    int fold = fold_of(self->op, vectors);
    int most = pixels_per_tile(vectors * fold);
    int whole = self->count / most * most;
    const float *runs[TILE];
    tile product = {
        .runs = runs,
        .run_count = 1,
        .end = (size_t)dnn_conv_group_inputs(self->op),
        .vectors = vectors * fold,
        .fold = fold,
        .last_lanes = LANES,
        .weights = weights,
        .low = -INFINITY,
        .high = INFINITY,
        .shift = {.inputs = most * layout->patch_inputs, .outputs = (size_t)most * vectors * LANES},
        .upcoming_step = upcoming_step(vectors * fold, self->count),
    };
    for (int point = 0; point < POINTS; point++) {
        const vfloat *next = product.weights + product.end * vectors;
        product.upcoming = point + 1 < POINTS ? next : next_block;
        for (int patch = 0, count; patch < self->count; patch += count) {
            count = patch < whole ? whole : self->count - whole;
            space_pointers(
                runs, self->inputs + point * layout->point_inputs + patch * layout->patch_inputs,
                layout->patch_inputs * sizeof(float));
            space_pointers(product.outputs,
                           self->products + point * layout->point_products +
                               patch * vectors * LANES,
                           vectors * sizeof(vfloat));
            product.repeats = (count - 1) / most;
            DNN_PER_ISA(dnn_multiply_tile)(&product, dnn_min(most, count));
        }
        product.weights = next;
    }
}

DNN_INLINE void finish_square(const chunk *self, int top, int left, const float *products,
                              int channel, const int count, const int size)
{
    const dnn_op *op = self->op;
    const dnn_call *call = self->call;
    vfloat half[SIDE][SIDE];
    DNN_UNROLL
    for (int x = 0; x < SIDE; x++) {
        vfloat column[SIDE];
        DNN_UNROLL
        for (int y = 0; y < SIDE; y++)
            column[y] = load_floats(products + (y * SIDE + x) * self->layout.point_products, LANES);
        transform_products(column, half[x], size);
    }
    vfloat bias = load_floats(dnn_conv_of(op)->bias + channel, count);
    const dnn_activation *activation = &op->epilogue.activation;
    vfloat slopes = activation_for(activation, channel, count).slopes;
    int x_step = dnn_conv_of(op)->window.x.dilation;
    int y_step = dnn_conv_of(op)->window.y.dilation;
    int width = op->outputs[0]->width - left;
    vfloat square[SIDE * SIDE];
    int rows = 0;
    DNN_UNROLL
    for (; rows < size; rows++) {
        int y = top + rows * y_step;
        if (y >= call->rows.end)
            break;
        vfloat row[SIDE] = {half[0][rows], half[1][rows], half[2][rows],
                            half[3][rows], half[4][rows], half[5][rows]};
        vfloat sums[SIDE];
        transform_products(row, sums, size);
        DNN_UNROLL
        for (int x = 0; x < size; x++) {
            sums[x] += bias;
            if (op->inputs[DNN_CONV_ADDEND] && x * x_step < width)
                sums[x] += load_floats(
                    float_pixel(&call->inputs[DNN_CONV_ADDEND], y, left + x * x_step) + channel,
                    count);
        }
        activate_vectors(sums, size, has_slopes(activation) ? &slopes : NULL, 1, activation->low,
                         activation->high);
        DNN_UNROLL
        for (int x = 0; x < size; x++)
            square[rows * size + x] = sums[x];
    }
    if (function_of(op))
        DNN_PER_ISA(dnn_apply_function)
    (function_of(op), (float *)square, (float *)square, rows * size);
    size_t step = call->outputs[0].pixel_bytes / sizeof(float) * x_step;
    for (int y = 0; y < rows; y++) {
        float *out = float_pixel(&call->outputs[0], top + y * y_step, left) + channel;
        DNN_UNROLL
        for (int x = 0; x < size; x++) {
            if (x * x_step < width)
                store_floats(out + x * step, count, square[y * size + x]);
        }
    }
}

static void finish_block(const chunk *self, float_block channels)
{
    for (int patch = 0; patch < self->count; patch++) {
        int top = top_of(self, patch);
        int left = left_of(self, patch);
        for (int v = 0; v < channels.vectors; v++) {
            const float *products = self->products + (patch * channels.vectors + v) * LANES;
            int count = dnn_min(LANES, channels.count - v * LANES);
            if (dnn_conv_of(self->op)->winograd_size == 4)
                finish_square(self, top, left, products, channels.first + v * LANES, count, 4);
            else
                finish_square(self, top, left, products, channels.first + v * LANES, count, 2);
        }
    }
}

static void run_chunk(const chunk *self, const dnn_blocking *blocks)
{
    const dnn_call *call = self->call;
    for (int block = call->first_block, group = -1; block < call->end_block; block++) {
        float_block channels = float_block_at(self->op, blocks->channels, block);
        if (channels.group != group)
            transform_chunk(self, channels.group);
        group = channels.group;
        int next = block + 1 < call->end_block ? block + 1 : call->first_block;
        multiply_points(self, channels.vectors, block_in(call, block, blocks->bytes),
                        block_in(call, next, blocks->bytes));
        finish_block(self, channels);
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    int size = dnn_conv_of(op)->winograd_size;
    dnn_blocking blocks = blocking(op);
    chunk self = {op, call, dnn_winograd_layout_of(op), call->scratch};
    self.products = self.inputs + POINTS * self.layout.point_inputs;
    self.zeros = memset(self.products + POINTS * self.layout.point_products, 0,
                        self.layout.patch_inputs * sizeof(float));
    self.readable = dnn_op_rows_read(op, 0, call->rows);
    const dnn_window *window = &dnn_conv_of(op)->window;
    self.across = dnn_winograd_squares(&window->x, size, op->outputs[0]->width);
    int total =
        self.across * dnn_winograd_squares(&window->y, size, call->rows.end - call->rows.begin);
    for (; self.first < total; self.first += self.count) {
        /* Even chunks of whole tiles, so that none reads all the weights for a few patches. */
        int left = total - self.first;
        size_t even = (size_t)dnn_divide_up(left, dnn_divide_up(left, self.layout.patches));
        self.count = dnn_min(
            dnn_min((int)dnn_round_up(even, pixels_per_tile(MAX_VECTORS)), self.layout.patches),
            left);
        run_chunk(&self, &blocks);
    }
}

const dnn_kernel DNN_PER_ISA(dnn_winograd_float) = {
    .name = "winograd_float",
    .family = &dnn_conv_family,
    .accepts = accepts,
    .run = run,
    .blocking = blocking,
    .pack = pack,
    .scratch_bytes = dnn_conv_scratch_bytes,
};
