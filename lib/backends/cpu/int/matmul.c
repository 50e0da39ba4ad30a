/* The product of two tensors of levels. Both lose their zero points and become 16 bits wide, a
 * panel at a time, and are multiplied in pairs. Where sums could pass 32 bits, wide levels are
 * taken a byte at a time, and each panel's sums are added up in 64 bits. */
#include "ops/matmul.h"

#include "backends/cpu/f32/vector.h"
#include "backends/cpu/int/integers.h"
#include "backends/cpu/int/requantize.h"

enum {
    TILE = DNN_INTEGER_TILE_PIXELS,
    VECTORS = ACCUMULATORS / TILE,
    PANEL_DEPTH = 128,
    PANEL_PIXELS = 10 * TILE,
};

/* Some pixels, in the order of their rows, times a block of channels. */
typedef struct product {
    const dnn_op *op;
    const dnn_call *call;
    vlong (*totals)[VECTORS]; /* NULL where the sums are enough */
    channel_block channels;
    int vectors; /* that have those channels; the others are left alone */
    int first_pixel, pixels, right_start;
    int16_t left[PANEL_PIXELS][PANEL_DEPTH];
    vint right[PANEL_DEPTH / 2][VECTORS];
    vuint sums[PANEL_PIXELS][VECTORS];
} product;

typedef enum digit { WHOLE, LOW_BYTE, HIGH_BYTES } digit;

/* Some input channels of one tap. */
typedef struct slice {
    int tap_y, tap_x, first, depth;
} slice;

DNN_INLINE vint digit_of(vint levels, digit which)
{
    if (which == LOW_BYTE)
        levels &= UINT8_MAX;
    if (which == HIGH_BYTES)
        levels >>= 8;
    return levels;
}

static bool has_bytes(const dnn_op *op, int input)
{
    dnn_type type = op->inputs[input]->type;
    return is_byte(type) && dnn_largest_distance(type, op->formats[input].zero_point) <= INT16_MAX;
}

static bool accepts(const dnn_op *op)
{
    return dnn_op_is_quantized(op) && has_bytes(op, DNN_MATMUL_LEFT) &&
           has_bytes(op, DNN_MATMUL_RIGHT) && dnn_conv_of(op)->sum_bits <= 32;
}

/* After an odd depth, the last pair is filled up with whatever: its weight is 0. */
DNN_INLINE void widen_left(product *self, slice part, digit which)
{
    const dnn_op *op = self->op;
    dnn_type type = op->inputs[DNN_MATMUL_LEFT]->type;
    int32_t zero_point = op->formats[DNN_MATMUL_LEFT].zero_point;
    int first_input = self->channels.group * dnn_conv_group_inputs(op) + part.first;
    int width = op->outputs[0]->width;
    for (int p = 0, y = self->first_pixel / width, x = self->first_pixel % width; p < self->pixels;
         p++) {
        const uint8_t *from = dnn_tap_pixel(op, self->call, y, x, part.tap_y, part.tap_x);
        for (int i = 0; i < part.depth; i += LANES) {
            int count = dnn_min(LANES, part.depth - i);
            vint levels = {0};
            if (from)
                levels = load_levels(type, from + (first_input + i) * level_size(type), count) -
                         zero_point;
            store_levels(DNN_INT16, &self->left[p][i], LANES, digit_of(levels, which));
        }
        x = x + 1 < width ? x + 1 : 0;
        y += x == 0;
    }
}

/* Each lane comes from a pixel of its own, where the two levels of a pair are already adjacent. */
static void pack_flipped(product *self, slice part, digit which)
{
    const dnn_op *op = self->op;
    channel_block channels = self->channels;
    dnn_type type = op->inputs[DNN_MATMUL_RIGHT]->type;
    int32_t zero_point = op->formats[DNN_MATMUL_RIGHT].zero_point;
    int first_pixel =
        self->right_start + channels.first - channels.group * dnn_conv_group_outputs(op);
    int first_input = channels.group * dnn_conv_group_inputs(op) + part.first;
    size_t turned_bytes = dnn_round_up(part.depth, 2 * LANES) * sizeof(int16_t);
    for (int v = 0; v < self->vectors; v++) {
        int16_t levels[LANES][PANEL_DEPTH];
        for (size_t at = 0; at < turned_bytes; at += sizeof(vbyte)) {
            for (int lane = 0; lane < LANES; lane++)
                store_bytes((uint8_t *)levels[lane] + at, sizeof(vbyte), (vbyte){0});
        }
        for (int lane = 0; lane < dnn_min(LANES, channels.count - v * LANES); lane++) {
            const uint8_t *from = dnn_right_pixel(op, self->call, first_pixel + v * LANES + lane);
            for (int i = 0; i < part.depth; i += LANES) {
                int count = dnn_min(LANES, part.depth - i);
                vint some = load_levels(type, from + (first_input + i) * level_size(type), count);
                store_levels(DNN_INT16, &levels[lane][i], count,
                             digit_of(some - zero_point, which));
            }
        }
        for (int i = 0; i < part.depth; i += 2 * LANES) {
            vfloat pairs[LANES];
            for (int lane = 0; lane < LANES; lane++)
                memcpy(&pairs[lane], &levels[lane][i], sizeof *pairs);
            transpose_square(pairs);
            for (int pair = 0; pair < LANES; pair++)
                self->right[i / 2 + pair][v] = (vint)pairs[pair];
        }
    }
}

DNN_INLINE void pack_right(product *self, slice part, digit which)
{
    const dnn_op *op = self->op;
    if (dnn_conv_of(op)->has_flipped_right) {
        pack_flipped(self, part, which);
        return;
    }
    dnn_type type = op->inputs[DNN_MATMUL_RIGHT]->type;
    int32_t zero_point = op->formats[DNN_MATMUL_RIGHT].zero_point;
    size_t size = level_size(type);
    int tap = part.tap_y * dnn_conv_of(op)->window.x.size + part.tap_x;
    int first = self->right_start + tap * dnn_conv_group_inputs(op) + part.first;
    for (int i = 0; i < part.depth; i++) {
        const uint8_t *from = dnn_right_pixel(op, self->call, first + i);
        from += self->channels.first * size;
        for (int v = 0; v < self->vectors; v++) {
            int count = dnn_min(LANES, self->channels.count - v * LANES);
            vuint levels = (vuint)digit_of(
                load_levels(type, from + v * LANES * size, count) - zero_point, which);
            vint *pair = &self->right[i / 2][v];
            if (i % 2 == 0)
                *pair = (vint)(levels & 0xffff);
            else
                *pair |= (vint)(levels << 16);
        }
    }
}

DNN_INLINE void multiply_tile(product *self, int first, int first_vector, int pairs,
                              const int pixels, const int vectors)
{
    vuint sums[TILE * VECTORS];
    DNN_UNROLL_FULLY
    for (int i = 0; i < pixels * vectors; i++)
        sums[i] = self->sums[first + i / vectors][first_vector + i % vectors];
    for (int pair = 0; pair < pairs; pair++) {
        DNN_UNROLL
        for (int p = 0; p < pixels; p++) {
            int32_t inputs;
            memcpy(&inputs, &self->left[first + p][2 * pair], sizeof inputs);
            DNN_UNROLL
            for (int v = 0; v < vectors; v++)
                sums[p * vectors + v] = add_pair_products(sums[p * vectors + v], splat_int(inputs),
                                                          self->right[pair][first_vector + v]);
        }
    }
    DNN_UNROLL_FULLY
    for (int i = 0; i < pixels * vectors; i++)
        self->sums[first + i / vectors][first_vector + i % vectors] = detached(sums[i]);
}

DNN_INLINE void multiply_tiles(product *self, int first_vector, int pairs, const int tile,
                               const int vectors)
{
    int done = 0;
    for (; done + tile <= self->pixels; done += tile)
        multiply_tile(self, done, first_vector, pairs, tile, vectors);
    for (; done < self->pixels; done++)
        multiply_tile(self, done, first_vector, pairs, 1, vectors);
}

/* A block that is not full goes a vector at a time, with more pixels to hide the latency. */
static void multiply_panel(product *self, int depth)
{
    int pairs = (depth + 1) / 2;
    if (self->vectors == VECTORS) {
        multiply_tiles(self, 0, pairs, TILE, VECTORS);
        return;
    }
    for (int v = 0; v < self->vectors; v++)
        multiply_tiles(self, v, pairs, 2 * TILE, 1);
}

static bool needs_digits(const dnn_op *op, int input)
{
    return dnn_largest_distance(op->inputs[input]->type, op->formats[input].zero_point) > UINT8_MAX;
}

static void carry_sums(product *self, int bytes)
{
    const vlong weight = SPLAT_LONG(1 << 8 * bytes);
    for (int p = 0; p < self->pixels; p++) {
        for (int v = 0; v < self->vectors; v++) {
            self->totals[p][v] += __builtin_convertvector((vint)self->sums[p][v], vlong) * weight;
            self->sums[p][v] = (vuint){0};
        }
    }
}

static void multiply_by_digits(product *self, slice part)
{
    bool splits_left = needs_digits(self->op, DNN_MATMUL_LEFT);
    bool splits_right = needs_digits(self->op, DNN_MATMUL_RIGHT);
    for (int right = 0; right <= splits_right; right++) {
        pack_right(self, part, splits_right ? (digit)(LOW_BYTE + right) : WHOLE);
        for (int left = 0; left <= splits_left; left++) {
            widen_left(self, part, splits_left ? (digit)(LOW_BYTE + left) : WHOLE);
            multiply_panel(self, part.depth);
            carry_sums(self, left + right);
        }
    }
}

static void start_sums(product *self, const lane_scalers lanes[VECTORS])
{
    for (int v = 0; v < self->vectors; v++) {
        vuint start = self->totals ? (vuint){0} : lanes[v].short_bias;
        for (int p = 0; p < self->pixels; p++)
            self->sums[p][v] = start;
        for (int p = 0; self->totals && p < self->pixels; p++)
            self->totals[p][v] = (vlong){0};
    }
}

static void multiply(product *self)
{
    const dnn_window *window = &dnn_conv_of(self->op)->window;
    int inputs = dnn_conv_group_inputs(self->op);
    for (int tap = 0; tap < (int)dnn_conv_taps(self->op); tap++) {
        slice part = {.tap_y = tap / window->x.size, .tap_x = tap % window->x.size};
        for (; part.first < inputs; part.first += part.depth) {
            part.depth = dnn_min(PANEL_DEPTH, inputs - part.first);
            if (self->totals) {
                multiply_by_digits(self, part);
            } else {
                widen_left(self, part, WHOLE);
                pack_right(self, part, WHOLE);
                multiply_panel(self, part.depth);
            }
        }
    }
}

static void prepare_scalers(const product *self, lane_scalers lanes[VECTORS])
{
    const dnn_op *op = self->op;
    channel_block channels = self->channels;
    const dnn_conv *conv = dnn_conv_of(op);
    for (int done = 0; done < channels.count; done += LANES) {
        lane_sums sums =
            sums_up_to(self->totals ? INT64_MAX : (INT64_C(1) << (conv->sum_bits - 1)) - 1,
                       dnn_min(LANES, channels.count - done));
        memcpy(sums.bias, conv->integer_bias + channels.first + done, sums.count * sizeof(int64_t));
        dnn_requant requant = requant_from(&op->epilogue.requant, channels.first + done);
        prepare_lanes(&lanes[done / LANES], &requant, &sums);
    }
}

static void store(const product *self, const lane_scalers lanes[VECTORS])
{
    const dnn_tensor *output = self->op->outputs[0];
    const dnn_view *view = &self->call->outputs[0];
    uint8_t *pixels[PANEL_PIXELS + LIST_SPARE];
    int y = self->first_pixel / output->width;
    int x = self->first_pixel % output->width;
    for (int p = 0, count; p < self->pixels; p += count, y++, x = 0) {
        count = dnn_min(self->pixels - p, output->width - x);
        list_pixels(pixels + p, dnn_pixel(view, y, x), view->pixel_bytes, count);
    }
    pixel_list out = {.type = output->type,
                      .pixels = pixels,
                      .offset = self->channels.first * level_size(output->type),
                      .count = self->pixels,
                      .channels = self->channels.count};
    const dnn_requant *requant = &self->op->epilogue.requant;
    if (self->totals)
        store_long_pixels(requant, lanes, self->totals[0], VECTORS, &out);
    else
        store_pixels(requant, lanes, self->sums[0], VECTORS, &out);
}

static void run_with(const dnn_op *op, const dnn_call *call, vlong (*totals)[VECTORS])
{
    product self;
    self.totals = totals;
    self.op = op;
    self.call = call;
    int width = op->outputs[0]->width;
    int blocks = dnn_conv_of(op)->groups * blocks_per_group(op, VECTORS * LANES);
    for (int block = 0; block < blocks; block++) {
        lane_scalers lanes[VECTORS];
        self.channels = block_at(op, VECTORS * LANES, block);
        self.vectors = (self.channels.count + LANES - 1) / LANES;
        prepare_scalers(&self, lanes);
        self.first_pixel = call->rows.begin * width;
        for (; self.first_pixel < call->rows.end * width; self.first_pixel += self.pixels) {
            int end = dnn_matmul_run_end(op, self.first_pixel / width, call->rows.end) * width;
            self.right_start = dnn_right_start(op, self.first_pixel / width);
            self.pixels = dnn_min(PANEL_PIXELS, end - self.first_pixel);
            start_sums(&self, lanes);
            multiply(&self);
            store(&self, lanes);
        }
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    run_with(op, call, NULL);
}

static void run_wide(const dnn_op *op, const dnn_call *call)
{
    vlong totals[PANEL_PIXELS][VECTORS];
    run_with(op, call, totals);
}

const dnn_kernel DNN_PER_ISA(dnn_matmul_integer) = {
    .name = "matmul_integer",
    .family = &dnn_matmul_family,
    .accepts = accepts,
    .run = run,
};

const dnn_kernel DNN_PER_ISA(dnn_matmul_wide) = {
    .name = "matmul_wide",
    .family = &dnn_matmul_family,
    .accepts = dnn_op_is_quantized,
    .run = run_wide,
};
