/* Convolution with bfloat16 products and float sums. Tensors stay floats: the input under a tile of
 * pixels is rounded into a panel on the stack, as many runs at a time as fit. */
#include "backends/cpu/f32/conv_bf16.h"

enum {
    TILE_PIXELS = 12,
    PANEL_SLOTS = 192, /* each holds one pass of one input pixel */
    MOST_SHARED_TAPS = 16,
    CHUNK_PIXELS = 240,       /* that go through all blocks while they are in the cache */
    CACHED_BYTES = 256 << 10, /* of blocks that a tile goes through, if it needs only one panel */
    MOST_BLOCKS = 16,
    PREFETCH_BYTES = 8 << 10, /* how far the weights are fetched ahead of their first use */
};

/* Output pixels go by row, and within a transposed layer's row by phase: x, x + stride and so on,
 * which use the same taps. */
typedef struct cursor {
    int y, phase, x;
} cursor;

/* The pixels of a tile that lie in one row and phase. */
typedef struct segment {
    int y, x, count;
} segment;

/* One tap of one pass. The inputs of the tile's pixels are in adjacent slots. */
typedef struct panel_run {
    int first_slot, pairs;
} panel_run;

/* A tile on its way through some blocks. */
typedef struct sweep {
    _Alignas(vuint) uint32_t slots[PANEL_SLOTS][PASS_CHANNELS / 2];
    vfloat sums[ACCUMULATORS]; /* by pixel and vector */
    panel_run runs[PANEL_SLOTS];
    int slot_count, run_count;
    segment segments[TILE_PIXELS];
    int segment_count, pixels;
    bool has_sums;
    bool has_window;      /* the panel has all that the tile needs */
    const vuint *weights; /* for the panel's first run */

    const dnn_op *op;
    const dnn_call *call;
    dnn_blocking blocks;
    float_block channels;
    int x_step;           /* from pixel to pixel in the output */
    const char *upcoming; /* weights that will be needed soon; may be past their end */
    size_t upcoming_step;
} sweep;

DNN_INLINE int tile_pixels(int vectors)
{
    return dnn_min(TILE_PIXELS, ACCUMULATORS / vectors);
}

DNN_INLINE void multiply(sweep *self, int first, const int pixels, const int vectors)
{
    vfloat *kept = self->sums + first * vectors;
    vfloat sums[ACCUMULATORS];
    DNN_UNROLL_FULLY
    for (int s = 0; s < pixels * vectors; s++)
        sums[s] = self->has_sums ? kept[s] : splat(0);
    const vuint *weights = self->weights;
    const char *upcoming = self->upcoming;
    for (const panel_run *at = self->runs; at < self->runs + self->run_count; at++) {
        const uint32_t *inputs =
            &self->slots[0][0] + (at->first_slot + first) * (PASS_CHANNELS / 2);
        const uint32_t *end = inputs + at->pairs;
        do {
            if (vectors > 1) {
                __builtin_prefetch(upcoming, 0, 2);
                upcoming += self->upcoming_step;
            }
            DNN_UNROLL
            for (int p = 0; p < pixels; p++) {
                vuint input = inputs[p * (PASS_CHANNELS / 2)] + (vuint){0};
                DNN_UNROLL
                for (int v = 0; v < vectors; v++)
                    sums[p * vectors + v] =
                        add_bf16_products(sums[p * vectors + v], weights[v], input);
            }
            weights += vectors;
        } while (++inputs < end);
    }
    self->upcoming = upcoming;
    DNN_UNROLL_FULLY
    for (int s = 0; s < pixels * vectors; s++)
        kept[s] = sums[s];
}

/* A short tile is done in pieces. */
DNN_INLINE void multiply_pieces(sweep *self, const int vectors)
{
    if (self->pixels == tile_pixels(vectors)) {
        multiply(self, 0, tile_pixels(vectors), vectors);
        return;
    }
    int done = 0;
    for (; tile_pixels(vectors) > 4 && done + 4 <= self->pixels; done += 4)
        multiply(self, done, 4, vectors);
    for (; done + 2 <= self->pixels; done += 2)
        multiply(self, done, 2, vectors);
    if (done < self->pixels)
        multiply(self, done, 1, vectors);
}

/* Adds the panel's products to the sums. */
static __attribute__((noinline)) void multiply_panel(sweep *self)
{
    int vectors = self->channels.vectors;
    if (vectors == MAX_VECTORS)
        multiply_pieces(self, MAX_VECTORS);
    else if (vectors == 1)
        multiply_pieces(self, 1);
    else if (vectors == 2)
        multiply_pieces(self, 2);
    else
        multiply_pieces(self, MAX_VECTORS - 1);
    self->has_sums = true;
}

/* Fills a slot from each of `count` pixels, which lie `step` floats apart. */
DNN_INLINE void round_pixels(uint32_t *slot, const float *values, size_t step, int count,
                             int channels)
{
    for (int c = 0; c < channels; c += 2 * LANES, slot += LANES) {
        int lanes = dnn_min(channels - c, 2 * LANES);
        for (int p = 0; p < count; p++) {
            const float *first = values + p * step + c;
            uint32_t *pairs = slot + p * (PASS_CHANNELS / 2);
            if (lanes == 2 * LANES)
                store_bf16(pairs, load_floats(first, LANES), load_floats(first + LANES, LANES));
            else if (lanes > LANES)
                store_bf16(pairs, load_floats(first, LANES),
                           load_floats(first + LANES, lanes - LANES));
            else
                store_bf16(pairs, load_floats(first, lanes), splat(0));
        }
    }
}

/* Some taps of a window's row, and some channels. */
typedef struct window_part {
    int tap_y, tap_x, taps;
    int channel, channels;
} window_part;

/* Fills the next slots with a segment's inputs. Returns whether any lies in the image. */
static bool put_segment(sweep *self, const segment *at, const window_part *part)
{
    const dnn_conv *conv = dnn_conv_of(self->op);
    const dnn_window_axis *axis = &conv->window.x;
    const dnn_tensor *image = self->op->inputs[0];
    int row = dnn_tap_source(&conv->window.y, conv->is_transposed, at->y, part->tap_y, image->rows);
    int column = dnn_window_position(axis, at->x, part->tap_x);
    int step = conv->is_transposed ? 1 : axis->stride;
    if (conv->is_transposed) {
        int spread = at->x + axis->pad_before - part->tap_x * axis->dilation;
        row = spread % axis->stride == 0 ? row : -1;
        column = spread / axis->stride;
    }
    int first = 0;
    int end = at->count + part->taps - 1;
    uint32_t(*slots)[PASS_CHANNELS / 2] = self->slots + self->slot_count;
    self->slot_count += end;
    while (first < end && (row < 0 || column + first * step < 0))
        memset(slots[first++], 0, sizeof *slots);
    while (first < end && column + (end - 1) * step >= image->width)
        memset(slots[--end], 0, sizeof *slots);
    const dnn_view *view = &self->call->inputs[0];
    if (first < end)
        round_pixels((uint32_t *)(slots + first),
                     float_pixel(view, row, column + first * step) + part->channel,
                     step * view->pixel_bytes / sizeof(float), end - first, part->channels);
    return first < end;
}

static void empty_panel(sweep *self)
{
    if (self->run_count > 0)
        multiply_panel(self);
    for (int i = 0; i < self->run_count; i++)
        self->weights += self->runs[i].pairs * self->channels.vectors;
    self->slot_count = self->run_count = 0;
    self->has_window = false;
}

/* A part that lies wholly in the padding is skipped. */
static void put_part(sweep *self, const window_part *part)
{
    if (self->slot_count + self->pixels + part->taps - 1 > PANEL_SLOTS)
        empty_panel(self);
    panel_run first = {self->slot_count, (part->channels + 1) / 2};
    bool has_input = false;
    for (int i = 0; i < self->segment_count; i++)
        has_input |= put_segment(self, &self->segments[i], part);
    if (!has_input) {
        empty_panel(self);
        self->weights += part->taps * first.pairs * self->channels.vectors;
        return;
    }
    for (int tap = 0; tap < part->taps; tap++)
        self->runs[self->run_count++] = (panel_run){first.first_slot + tap, first.pairs};
}

/* Leaves the last runs in the panel. Adjacent outputs share the slots of a window's row. */
static void put_window(sweep *self)
{
    const dnn_conv *conv = dnn_conv_of(self->op);
    const dnn_window_axis *axis = &conv->window.x;
    bool shares = self->segment_count == 1 && !conv->is_transposed && axis->stride == 1 &&
                  axis->dilation == 1 && axis->size <= MOST_SHARED_TAPS;
    window_part part = {.taps = shares ? axis->size : 1};
    self->slot_count = self->run_count = 0;
    self->has_window = conv->groups == 1;
    int inputs = dnn_conv_group_inputs(self->op);
    for (int done = 0; done < inputs; done += PASS_CHANNELS) {
        part.channel = self->channels.group * inputs + done;
        part.channels = dnn_min(PASS_CHANNELS, inputs - done);
        for (part.tap_y = 0; part.tap_y < conv->window.y.size; part.tap_y++) {
            for (part.tap_x = 0; part.tap_x < axis->size; part.tap_x += part.taps)
                put_part(self, &part);
        }
    }
}

static void sum_windows(sweep *self, const vuint *block)
{
    self->weights = block;
    self->has_sums = false;
    if (!self->has_window)
        put_window(self);
    multiply_panel(self);
}

DNN_INLINE void find_pixels(const sweep *self, const dnn_view *view, float **pixels)
{
    size_t step = self->x_step * view->pixel_bytes / sizeof(float);
    for (const segment *at = self->segments; at < self->segments + self->segment_count; at++) {
        float *first = float_pixel(view, at->y, at->x);
        for (int p = 0; p < at->count; p++)
            *pixels++ = first + p * step;
    }
}

/* The epilogue but for its function, on one vector of channels. Without `outputs`, in place. */
DNN_INLINE void activate_vector(sweep *self, int vector, const int count, float *const *addends,
                                float *const *outputs)
{
    int channel = self->channels.first + vector * LANES;
    const dnn_activation *activation = &self->op->epilogue.activation;
    lane_activation lanes = activation_for(activation, channel, count);
    bool is_leaky = has_slopes(activation);
    vfloat bias = load_floats(dnn_conv_of(self->op)->bias + channel, count);
    int pixels = self->pixels;
    int vectors = self->channels.vectors;
    for (int p = 0; p < pixels; p++) {
        vfloat sum = self->sums[p * vectors + vector] + bias;
        if (addends)
            sum += load_floats(addends[p] + channel, count);
        sum = is_leaky ? activate_lanes(&lanes, sum) : clamp_floats(sum, lanes.low, lanes.high);
        if (outputs)
            store_floats(outputs[p] + channel, count, sum);
        else
            self->sums[p * vectors + vector] = sum;
    }
}

static void finish_block(sweep *self, float *const *addends, float *const *outputs)
{
    const dnn_unary *function = function_of(self->op);
    float_block channels = self->channels;
    int pixels = self->pixels;
    for (int v = 0; v < channels.vectors; v++) {
        int count = channels.count - v * LANES;
        if (count >= LANES)
            activate_vector(self, v, LANES, addends, function ? NULL : outputs);
        else
            activate_vector(self, v, count, addends, function ? NULL : outputs);
    }
    if (!function)
        return;
    DNN_PER_ISA(dnn_apply_function)
    (function, (float *)self->sums, (float *)self->sums, pixels * channels.vectors);
    for (int v = 0; v < channels.vectors; v++) {
        int count = dnn_min(LANES, channels.count - v * LANES);
        for (int p = 0; p < pixels; p++)
            store_floats(outputs[p] + channels.first + v * LANES, count,
                         self->sums[p * channels.vectors + v]);
    }
}

/* Makes a tile of the pixels from `at` on, and moves that past them. */
static void start_tile(sweep *self, cursor *at, int pixels)
{
    int width = self->op->outputs[0]->width;
    self->pixels = pixels;
    self->has_window = false;
    for (self->segment_count = 0; pixels > 0; self->segment_count++) {
        int count = dnn_min(pixels, (width - at->x + self->x_step - 1) / self->x_step);
        self->segments[self->segment_count] = (segment){at->y, at->x, count};
        pixels -= count;
        at->x += count * self->x_step;
        if (at->x < width)
            continue;
        at->phase = at->phase + 1 < dnn_min(self->x_step, width) ? at->phase + 1 : 0;
        at->x = at->phase;
        at->y += at->phase == 0;
    }
}

static void run_tile(sweep *self, const float_block *blocks, int first, int count)
{
    bool has_addend = self->op->inputs[DNN_CONV_ADDEND] != NULL;
    float *outputs[TILE_PIXELS] = {0}, *addends[TILE_PIXELS] = {0};
    find_pixels(self, &self->call->outputs[0], outputs);
    if (has_addend)
        find_pixels(self, &self->call->inputs[DNN_CONV_ADDEND], addends);
    for (int i = 0; i < count; i++) {
        self->channels = blocks[i];
        for (int c = 0; c < blocks[i].count; c += DNN_CACHE_LINE / sizeof(float)) {
            for (int p = 0; p < self->pixels; p++)
                __builtin_prefetch(outputs[p] + blocks[i].first + c, 1);
        }
        sum_windows(self, block_in(self->call, first + i, self->blocks.bytes));
        finish_block(self, has_addend ? addends : NULL, outputs);
    }
}

/* Returns the place after the pixels. Only the first tile would wait for the weights, so all take a
 * share in fetching them. */
static cursor run_blocks(sweep *self, int first, int count, cursor at, int pixels)
{
    float_block blocks[MOST_BLOCKS];
    for (int i = 0; i < count; i++)
        blocks[i] = float_block_at(self->op, self->blocks.channels, first + i);
    int vectors = count == 1 ? blocks[0].vectors : self->blocks.channels / LANES;
    int tiles = (int)dnn_divide_up(pixels, tile_pixels(vectors));
    size_t bytes = count * self->blocks.bytes;
    self->upcoming = (const char *)block_in(self->call, first, self->blocks.bytes) + bytes -
                     bytes / tiles + PREFETCH_BYTES;
    self->upcoming_step = (size_t)dnn_divide_up(vectors * sizeof(vuint), tiles);
    for (; pixels > 0; pixels -= self->pixels) {
        start_tile(self, &at, dnn_min(tile_pixels(vectors), pixels));
        run_tile(self, blocks, first, count);
    }
    return at;
}

static void run(const dnn_op *op, const dnn_call *call)
{
    sweep self; /* too large to clear */
    self.op = op;
    self.call = call;
    self.blocks = DNN_PER_ISA(dnn_bf16_blocking)(op);
    self.x_step = dnn_conv_of(op)->is_transposed ? dnn_conv_of(op)->window.x.stride : 1;
    int at_once = (int)dnn_clamp((int64_t)(CACHED_BYTES / self.blocks.bytes), 1, MOST_BLOCKS);
    cursor start = {call->rows.begin};
    int left = (call->rows.end - call->rows.begin) * op->outputs[0]->width;
    for (int pixels; left > 0; left -= pixels) {
        pixels = left < CHUNK_PIXELS * 3 / 2 ? left : CHUNK_PIXELS;
        cursor end = start;
        for (int block = call->first_block; block < call->end_block; block += at_once)
            end =
                run_blocks(&self, block, dnn_min(at_once, call->end_block - block), start, pixels);
        start = end;
    }
}

static bool accepts(const dnn_op *op)
{
    return dnn_conv_of(op)->is_bf16;
}

const dnn_kernel DNN_PER_VARIANT(dnn_conv_bf16) = {
    .name = "conv_bf16",
    .family = &dnn_conv_family,
    .accepts = accepts,
    .run = run,
    .blocking = DNN_PER_ISA(dnn_bf16_blocking),
    .pack = DNN_PER_ISA(dnn_bf16_pack),
};
