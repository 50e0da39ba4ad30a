/* A 3 by 3 convolution by Winograd's method along the rows alone: six pixels of each of three rows
 * give a patch of four outputs. The weights are transformed in registers, so they take no more
 * memory and no longer to stream than direct ones. The inputs are transformed a few channels at a
 * time, on the stack. Results are the same however the rows are split.
 *
 * A block is its weights by panel of input channels, vector, part, row and input channel. */
#include "backends/cpu/f32/winograd.h"

enum {
    TAPS = 3,
    OUTPUTS = DNN_WINOGRAD_ROW_OUTPUTS,
    BLOCK_VECTORS = 4,
    PANEL_CHANNELS = 16,
    PANEL_LENGTH = PANEL_CHANNELS * TAPS,
    PANEL_DEPTH = PANEL_LENGTH * TAPS,
    TILE_VECTORS = 2,
    /* With AVX-512, the loop needs only four of the 32 registers for other things than sums. */
    TILE_PATCHES = (LANES == 16 ? 28 : ACCUMULATORS) / TILE_VECTORS,
    CHUNK_PATCHES = 60 / TILE_PATCHES *
                    TILE_PATCHES,  /* that go through all blocks while they are in the cache */
    LARGE_BLOCK_BYTES = 320 << 10, /* a streaming thread holds a block, so deep ones are narrower */
    STAGED_DEPTH = 32 * PANEL_DEPTH,
    PREFETCH_BYTES = 16 << 10, /* how far the weights are fetched ahead of their first use */
};

/* A row of a window is a polynomial. It is kept as three parts, from which one multiplication gives
 * its value at any of the six points. */
enum { EVEN_AT_A, MIDDLE, EVEN_AT_B };

/* The value is the base plus the factor times the term. At zero and at infinity, that gives a
 * multiple of the first and of the last tap. */
static const struct recipe {
    int base, term;
    float factor;
} RECIPES[SIDE] = {
    {EVEN_AT_A, EVEN_AT_B, -(A *A) / (B * B)},
    {EVEN_AT_A, MIDDLE, A},
    {EVEN_AT_A, MIDDLE, -A},
    {EVEN_AT_B, MIDDLE, B},
    {EVEN_AT_B, MIDDLE, -B},
    {EVEN_AT_B, EVEN_AT_A, -1},
};

DNN_INLINE float scale_of(int point)
{
    if (point == 0)
        return lagrange_factor(0) * B * B / (B * B - A * A);
    return point == SIDE - 1 ? 1 / (B * B - A * A) : lagrange_factor(point);
}

static bool accepts(const dnn_op *op)
{
    return dnn_op_is_float(op) && dnn_conv_of(op)->has_winograd_rows;
}

static dnn_blocking blocking(const dnn_op *op)
{
    size_t depth = dnn_conv_depth(op);
    bool is_deep = depth * BLOCK_VECTORS * sizeof(vfloat) > LARGE_BLOCK_BYTES;
    int width = even_block_width(op, is_deep ? BLOCK_VECTORS / 2 : BLOCK_VECTORS);
    return (dnn_blocking){
        .count = dnn_conv_of(op)->groups * float_blocks_per_group(op, width),
        .channels = width,
        .bytes = dnn_round_up(depth, PANEL_DEPTH) * (size_t)width * sizeof(float),
        .staging_bytes = dnn_min_size(depth, STAGED_DEPTH) * sizeof(vfloat),
    };
}

/* Moves `inputs` channels of `count` filters, which lie `stride` apart, into lanes. */
static void pack_panel(const float *filters, size_t stride, int count, int inputs, vfloat *weights)
{
    vfloat columns[PANEL_DEPTH];
    int depth = inputs * TAPS * TAPS;
    for (int k = 0; k < depth; k += LANES) {
        if (count == LANES && k + LANES <= depth)
            load_transposed(filters + k, stride, LANES, LANES, columns + k);
        else
            load_transposed(filters + k, stride, count, dnn_min(LANES, depth - k), columns + k);
    }
    for (int row = 0; row < TAPS; row++) {
        for (int c = 0; c < inputs; c++, weights++) {
            const vfloat *taps = columns + (c * TAPS + row) * TAPS;
            weights[EVEN_AT_A * PANEL_LENGTH] = multiply_add(splat(A * A), taps[2], taps[0]);
            weights[MIDDLE * PANEL_LENGTH] = taps[1];
            weights[EVEN_AT_B * PANEL_LENGTH] = multiply_add(splat(B * B), taps[2], taps[0]);
        }
    }
}

static bool pack(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error)
{
    float_block channels = float_block_at(op, blocking(op).channels, block);
    size_t depth = dnn_conv_depth(op);
    for (int v = 0; v < channels.vectors; v++) {
        int count = dnn_min(LANES, channels.count - v * LANES);
        for (size_t start = 0; start < depth; start += STAGED_DEPTH) {
            size_t length = dnn_min_size(STAGED_DEPTH, depth - start);
            if (!dnn_conv_read_filter_parts(op, channels.first + v * LANES, count, start, length,
                                            staging, error))
                return false;
            for (size_t k = 0; k < length; k += PANEL_DEPTH)
                pack_panel((const float *)staging + k, length, count,
                           (int)dnn_min_size(PANEL_DEPTH, length - k) / (TAPS * TAPS),
                           (vfloat *)packed + (start + k) * channels.vectors + v * PANEL_DEPTH);
        }
    }
    return true;
}

typedef struct patch {
    int y, x;               /* of its first output */
    const char *rows[TAPS]; /* of the input; NULL in the padding */
    int outputs;            /* that lie in the image */
    int first_column;
    bool is_inside; /* it reads no padding */
} patch;

typedef vfloat patch_sums[BLOCK_VECTORS];

/* A tile of patches on its way through a block. */
typedef struct sweep {
    float inputs[SIDE][TILE_PATCHES][PANEL_LENGTH];
    patch_sums sums[SIDE][TILE_PATCHES];
    patch patches[TILE_PATCHES];
    int patch_count;

    const dnn_op *op;
    const dnn_call *call;
    int across;           /* patches in a row */
    const char *upcoming; /* weights that will be needed soon; may be past their end */
    size_t upcoming_step;
} sweep;

static void locate_patches(sweep *self, int first)
{
    const dnn_tensor *image = self->op->inputs[0];
    const dnn_window *window = &dnn_conv_of(self->op)->window;
    int y = self->call->rows.begin + first / self->across;
    int place = first % self->across;
    for (patch *at = self->patches; at < self->patches + self->patch_count; at++) {
        at->y = y;
        at->x = window->x.dilation == 1 ? place * OUTPUTS
                                        : dnn_winograd_start(&window->x, OUTPUTS, place);
        at->outputs = OUTPUTS;
        while (at->x + (at->outputs - 1) * window->x.dilation >= self->op->outputs[0]->width)
            at->outputs--;
        at->first_column = at->x - window->x.pad_before;
        at->is_inside = at->first_column >= 0 &&
                        at->first_column + (SIDE - 1) * window->x.dilation < image->width;
        for (int tap = 0; tap < TAPS; tap++) {
            int row = dnn_tap_source(&window->y, false, y, tap, image->rows);
            at->rows[tap] = row < 0 ? NULL : dnn_pixel(&self->call->inputs[0], row, 0);
            at->is_inside &= row >= 0;
        }
        place = place + 1 < self->across ? place + 1 : 0;
        y += place == 0;
    }
}

/* Transforms one vector of a patch's input channels into its panel, from `lane` on. */
DNN_INLINE void transform_patch(sweep *self, int index, int channel, int lane, int channels,
                                const int count, const bool is_inside)
{
    size_t pixel_bytes = self->call->inputs[0].pixel_bytes;
    int dilation = dnn_conv_of(self->op)->window.x.dilation;
    int width = self->op->inputs[0]->width;
    const patch place = self->patches[index];
    DNN_UNROLL
    for (int tap = 0; tap < TAPS; tap++) {
        vfloat pixels[SIDE], points[SIDE];
        DNN_UNROLL
        for (int i = 0; i < SIDE; i++) {
            int column = place.first_column + i * dilation;
            pixels[i] = splat(0);
            if (is_inside || (place.rows[tap] && column >= 0 && column < width))
                pixels[i] = load_floats(
                    (const float *)(place.rows[tap] + column * pixel_bytes) + channel, count);
        }
        transform_inputs(pixels, points);
        DNN_UNROLL
        for (int i = 0; i < SIDE; i++)
            store_floats(&self->inputs[i][index][tap * channels + lane], count, points[i]);
    }
}

static void fill_panel(sweep *self, int first, int count)
{
    for (int p = 0; p < self->patch_count; p++) {
        for (int lane = 0; lane < count; lane += LANES) {
            if (self->patches[p].is_inside && lane + LANES <= count)
                transform_patch(self, p, first + lane, lane, count, LANES, true);
            else
                transform_patch(self, p, first + lane, lane, count, dnn_min(LANES, count - lane),
                                false);
        }
    }
}

/* The panel's inputs times some vectors of a block, at one point. */
typedef struct product {
    const vfloat *weights;
    int length, first_vector, point;
    bool is_first; /* the sums start here */
} product;

DNN_INLINE void multiply(sweep *self, const product *job, const int patches, const int vectors)
{
    patch_sums *kept = self->sums[job->point];
    vfloat sums[TILE_PATCHES * TILE_VECTORS];
    DNN_UNROLL_FULLY
    for (int s = 0; s < patches * vectors; s++)
        sums[s] = job->is_first ? splat(0) : kept[s / vectors][job->first_vector + s % vectors];
    const vfloat *bases = job->weights + RECIPES[job->point].base * PANEL_LENGTH;
    const vfloat *terms = job->weights + RECIPES[job->point].term * PANEL_LENGTH;
    vfloat factor = splat(RECIPES[job->point].factor);
    const float *inputs = self->inputs[job->point][0];
    const float *end = inputs + job->length;
    const char *upcoming = self->upcoming;
    size_t upcoming_step = self->upcoming_step * vectors;
    do {
        __builtin_prefetch(upcoming, 0, 2);
        upcoming += upcoming_step;
        vfloat weights[TILE_VECTORS];
        DNN_UNROLL
        for (int v = 0; v < vectors; v++)
            weights[v] = multiply_add(factor, terms[v * PANEL_DEPTH], bases[v * PANEL_DEPTH]);
        DNN_UNROLL_FULLY
        for (int s = 0; s < patches * vectors; s++)
            sums[s] = multiply_add(splat(inputs[s / vectors * PANEL_LENGTH]), weights[s % vectors],
                                   sums[s]);
        bases++;
        terms++;
    } while (++inputs < end);
    self->upcoming = upcoming;
    DNN_UNROLL_FULLY
    for (int s = 0; s < patches * vectors; s++)
        kept[s / vectors][job->first_vector + s % vectors] = sums[s];
}

/* Each size of tile gets a loop of its own. */
DNN_INLINE void multiply_tile(sweep *self, const product *job, const int vectors)
{
    DNN_UNROLL_FULLY
    for (int patches = TILE_PATCHES; patches > 0; patches--) {
        if (patches == self->patch_count)
            multiply(self, job, patches, vectors);
    }
}

static __attribute__((noinline)) void multiply_point(sweep *self, const product *job, int vectors)
{
    if (vectors >= TILE_VECTORS)
        multiply_tile(self, job, TILE_VECTORS);
    else
        multiply_tile(self, job, 1);
}

static void multiply_panel(sweep *self, product job, int vectors)
{
    for (; job.first_vector < vectors; job.first_vector += TILE_VECTORS) {
        for (job.point = 0; job.point < SIDE; job.point++)
            multiply_point(self, &job, vectors - job.first_vector);
        job.weights += TILE_VECTORS * PANEL_DEPTH;
    }
}

/* A patch's outputs for one vector of channels, but for the epilogue's function. */
DNN_INLINE void sum_patch(const sweep *self, int index, int vector, int channel, const int count,
                          vfloat *outputs)
{
    const dnn_op *op = self->op;
    vfloat points[SIDE], results[SIDE];
    DNN_UNROLL
    for (int i = 0; i < SIDE; i++)
        points[i] = self->sums[i][index][vector] * scale_of(i);
    transform_products(points, results, OUTPUTS);
    const patch *at = &self->patches[index];
    const dnn_view *addends = &self->call->inputs[DNN_CONV_ADDEND];
    int dilation = dnn_conv_of(op)->window.x.dilation;
    DNN_UNROLL
    for (int i = 0; i < OUTPUTS; i++) {
        results[i] += load_floats(dnn_conv_of(op)->bias + channel, count);
        if (op->inputs[DNN_CONV_ADDEND] && i < at->outputs)
            results[i] +=
                load_floats(float_pixel(addends, at->y, at->x + i * dilation) + channel, count);
    }
    const dnn_activation *activation = &op->epilogue.activation;
    vfloat slopes = activation_for(activation, channel, count).slopes;
    activate_vectors(results, OUTPUTS, has_slopes(activation) ? &slopes : NULL, 1, activation->low,
                     activation->high);
    DNN_UNROLL
    for (int i = 0; i < OUTPUTS; i++)
        outputs[i] = results[i];
}

DNN_INLINE void store_patch(const sweep *self, const patch *at, int channel, const int count,
                            const vfloat *outputs)
{
    const dnn_view *view = &self->call->outputs[0];
    size_t step = view->pixel_bytes / sizeof(float) * dnn_conv_of(self->op)->window.x.dilation;
    float *first = float_pixel(view, at->y, at->x) + channel;
    int used = at->outputs;
    DNN_UNROLL
    for (int i = 0; i < OUTPUTS; i++) {
        if (i < used)
            store_floats(first + i * step, count, outputs[i]);
    }
}

DNN_INLINE void finish_vector(const sweep *self, int vector, int channel, const int count)
{
    enum { BATCH = ACCUMULATORS / OUTPUTS };
    const dnn_unary *function = function_of(self->op);
    for (int first = 0; first < self->patch_count; first += BATCH) {
        vfloat outputs[BATCH * OUTPUTS];
        int patches = dnn_min(BATCH, self->patch_count - first);
        for (int p = 0; p < patches; p++)
            sum_patch(self, first + p, vector, channel, count, outputs + p * OUTPUTS);
        if (function)
            DNN_PER_ISA(dnn_apply_function)
        (function, (float *)outputs, (float *)outputs, patches * OUTPUTS);
        for (int p = 0; p < patches; p++)
            store_patch(self, &self->patches[first + p], channel, count, outputs + p * OUTPUTS);
    }
}

static void run_tile(sweep *self, float_block channels, const vfloat *block)
{
    int inputs = dnn_conv_group_inputs(self->op);
    for (int c = 0; c < inputs; c += PANEL_CHANNELS) {
        int count = dnn_min(PANEL_CHANNELS, inputs - c);
        product job = {.weights = block + c * TAPS * TAPS * channels.vectors,
                       .length = count * TAPS,
                       .is_first = c == 0};
        fill_panel(self, channels.group * inputs + c, count);
        multiply_panel(self, job, channels.vectors);
    }
    for (int v = 0; v < channels.vectors; v++) {
        int left = channels.count - v * LANES;
        if (left >= LANES)
            finish_vector(self, v, channels.first + v * LANES, LANES);
        else
            finish_vector(self, v, channels.first + v * LANES, left);
    }
}

/* Only the first tile would wait for the weights, so all take a share in fetching them. */
static void run_block(sweep *self, const dnn_blocking *blocks, int block, int first, int end)
{
    const vfloat *weights = block_in(self->call, block, blocks->bytes);
    int tiles = (int)dnn_divide_up(end - first, TILE_PATCHES);
    self->upcoming = (const char *)weights + blocks->bytes - blocks->bytes / tiles + PREFETCH_BYTES;
    self->upcoming_step = (size_t)dnn_divide_up(sizeof(vfloat) * TAPS / SIDE, tiles);
    for (; tiles > 0; tiles--, first += self->patch_count) {
        self->patch_count = (int)dnn_divide_up(end - first, tiles);
        locate_patches(self, first);
        run_tile(self, float_block_at(self->op, blocks->channels, block), weights);
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    dnn_blocking blocks = blocking(op);
    sweep self; /* too large to clear */
    self.op = op;
    self.call = call;
    self.across = dnn_winograd_squares(&dnn_conv_of(op)->window.x, OUTPUTS, op->outputs[0]->width);
    int total = self.across * (call->rows.end - call->rows.begin);
    for (int first = 0, end; first < total; first = end) {
        end = total - first < CHUNK_PATCHES * 3 / 2 ? total : first + CHUNK_PATCHES;
        for (int block = call->first_block; block < call->end_block; block++)
            run_block(&self, &blocks, block, first, end);
    }
}

const dnn_kernel DNN_PER_ISA(dnn_winograd_rows_float) = {
    .name = "winograd_rows_float",
    .family = &dnn_conv_family,
    .accepts = accepts,
    .run = run,
    .blocking = blocking,
    .pack = pack,
};
