/* Direct float convolution. The input is read in place, through a table of pointers per tile. One
 * table serves all the tiles that differ only by a shift: those along a row, or those of each
 * group. Between the passes of a deep layer, the output holds the sums. */
#include "backends/cpu/f32/conv.h"

enum {
    CHUNK_PIXELS = 240,      /* that go through all blocks while they are in the cache */
    GROUP_BYTES = 128 << 10, /* of the weights of the groups that share a table */
};

static bool accepts(const dnn_op *op)
{
    return dnn_op_is_float(op) && !dnn_conv_is_depthwise(op);
}

/* Output pixels go by row, and within a transposed layer's row by phase: x, x + stride and so on,
 * which use the same taps. */
typedef struct cursor {
    int y, phase, x;
} cursor;

typedef struct sweep {
    const dnn_op *op;
    const dnn_call *call;
    dnn_blocking blocks;
    tile tile;
    float *addends[TILE];
    int input_width, output_width; /* of a row, or of all if they are taken as one */
    int x_step, column_step;       /* from pixel to pixel, in the output and in the input */
    int run_taps, run_length;      /* a run is one tap, or a whole row of the window */
    bool copies_all;               /* since the pixels of a run have gaps */
    int pass_length;
    int groups_at_once;
    int first_input, first_output;
    int spare_columns; /* by which the tile could move and stay inside the input; negative if it is
                          not */
    const float *zeros;
    float *copies;
} sweep;

/* A window row that has gaps or reaches into the padding is copied, with zeros there. */
static const float *padded_run(const sweep *self, const float *row, int column, int run, int pixel)
{
    if (self->run_taps == 1)
        return self->zeros;
    float *copy = self->copies + ((size_t)run * TILE + pixel) * self->run_length;
    int channels = self->op->inputs[0]->channels;
    size_t pixel_floats = self->call->inputs[0].pixel_bytes / sizeof(float);
    for (int x = column; x < column + self->run_taps; x++) {
        const float *from = x >= 0 && x < self->input_width ? row + x * pixel_floats : self->zeros;
        for (int c = 0; c < channels; c += LANES) {
            int count = dnn_min(LANES, channels - c);
            store_floats(copy + (x - column) * channels + c, count, load_floats(from + c, count));
        }
    }
    return copy;
}

/* As space_pointers, but keeps those before `first`. */
DNN_INLINE void space_pointers_from(void *pointers, int first, const void *start, size_t step)
{
    if (first == 0) {
        space_pointers(pointers, start, step);
        return;
    }
    uintptr_t address = (uintptr_t)start;
    for (int p = first; p < TILE; p++, address += step)
        memcpy((uintptr_t *)pointers + p, &address, sizeof address);
}

/* Points pixels `first` to `end` - 1 of one run at a row of the input, from `column` on. */
DNN_INLINE void point_run(sweep *self, int run, int first, int end, const float *row, int column)
{
    const float **pointers = self->tile.runs + (size_t)run * TILE;
    if (!row) {
        space_pointers_from(pointers, first, self->zeros, 0);
        return;
    }
    size_t pixel_bytes = self->call->inputs[0].pixel_bytes;
    int step = self->column_step;
    space_pointers_from(pointers, first, (const char *)row + column * (ptrdiff_t)pixel_bytes,
                        step * pixel_bytes);
    int last_start = self->input_width - self->run_taps;
    int last = column + (end - 1 - first) * step;
    self->spare_columns =
        dnn_min(self->spare_columns, column < 0 || self->copies_all ? -1 : last_start - last);
    for (; first < end && (column < 0 || self->copies_all); first++, column += step)
        pointers[first] = padded_run(self, row, column, run, first);
    for (; first < end && last > last_start; end--, last -= step)
        pointers[end - 1] = padded_run(self, row, last, run, end - 1);
}

DNN_INLINE void point_outputs(const sweep *self, float **pointers, const dnn_view *view, cursor at,
                              int first)
{
    space_pointers_from(pointers, first, float_pixel(view, at.y, at.x) + self->first_output,
                        self->x_step * view->pixel_bytes);
}

/* Fills in the tile's pixels `first` to `end` - 1, which lie in one row and phase. */
DNN_INLINE void point_pixels(sweep *self, cursor at, int first, int end, bool fills_tile,
                             const bool is_transposed)
{
    const dnn_op *op = self->op;
    const dnn_window window = dnn_conv_of(op)->window;
    self->spare_columns = fills_tile ? INT32_MAX : -1;
    for (int tap_y = 0, run = 0; tap_y < window.y.size; tap_y++) {
        int y = dnn_tap_source(&window.y, is_transposed, at.y, tap_y, op->inputs[0]->rows);
        const float *row =
            y < 0 ? NULL : float_pixel(&self->call->inputs[0], y, 0) + self->first_input;
        for (int tap_x = 0; tap_x < window.x.size; tap_x += self->run_taps, run++) {
            int column = dnn_window_position(&window.x, at.x, tap_x);
            bool is_hit = row != NULL;
            if (is_transposed && is_hit) {
                int spread = at.x + window.x.pad_before - tap_x * window.x.dilation;
                column = spread / window.x.stride;
                is_hit = spread % window.x.stride == 0;
            }
            if (is_hit || !fills_tile)
                point_run(self, run, first, end, is_hit ? row : NULL, column);
            else
                self->tile.runs[(size_t)run * TILE] = NULL;
        }
    }
    point_outputs(self, self->tile.outputs, &self->call->outputs[0], at, first);
    if (self->tile.addends == self->addends)
        point_outputs(self, self->addends, &self->call->inputs[DNN_CONV_ADDEND], at, first);
}

/* Moves on by some pixels, at most to the start of the next row or phase. */
DNN_INLINE void advance(const sweep *self, cursor *at, int pixels, int x_step)
{
    at->x += pixels * x_step;
    if (at->x < self->output_width)
        return;
    at->phase = at->phase + 1 < dnn_min(x_step, self->output_width) ? at->phase + 1 : 0;
    at->x = at->phase;
    at->y += at->phase == 0;
}

/* Multiplies `count` pixels from `at` on, and returns the place after them. */
DNN_INLINE cursor multiply_pixels(sweep *self, cursor at, int count, const bool is_transposed)
{
    int x_step = is_transposed ? self->x_step : 1;
    int most = pixels_per_tile(self->tile.vectors);
    while (count > 0) {
        int pixels = dnn_min(most, count);
        if (is_transposed && x_step > 1) /* the next phase has other taps */
            pixels = dnn_min(pixels, (self->output_width - at.x + x_step - 1) / x_step);
        int spare_pixels = 0;
        for (int first = 0, end; first < pixels; first = end) {
            int in_row = (self->output_width - at.x + x_step - 1) / x_step;
            end = dnn_min(pixels, first + in_row);
            point_pixels(self, at, first, end, end - first == pixels, is_transposed);
            advance(self, &at, end - first, x_step);
            spare_pixels = dnn_min(in_row, count) - pixels;
        }
        count -= pixels;
        if (self->groups_at_once == 1) {
            bool repeats = spare_pixels >= most && self->spare_columns >= 0;
            self->tile.repeats =
                repeats ? dnn_min(spare_pixels, self->spare_columns / self->column_step) / most : 0;
            advance(self, &at, self->tile.repeats * most, x_step);
            count -= self->tile.repeats * most;
        }
        DNN_PER_ISA(dnn_multiply_tile)(&self->tile, pixels);
    }
    return at;
}

static tile_shift shift_of(const sweep *self)
{
    const dnn_op *op = self->op;
    if (self->groups_at_once > 1) {
        size_t outputs = (size_t)dnn_conv_group_outputs(op);
        return (tile_shift){.inputs = (size_t)self->run_length,
                            .weights = self->blocks.bytes / sizeof(float),
                            .addends = outputs,
                            .outputs = outputs};
    }
    const dnn_call *call = self->call;
    size_t pixels = (size_t)pixels_per_tile(self->tile.vectors);
    const dnn_view *addends =
        self->tile.addends == self->addends ? &call->inputs[DNN_CONV_ADDEND] : call->outputs;
    return (tile_shift){
        .inputs = pixels * self->column_step * call->inputs[0].pixel_bytes / sizeof(float),
        .addends = pixels * self->x_step * addends->pixel_bytes / sizeof(float),
        .outputs = pixels * self->x_step * call->outputs[0].pixel_bytes / sizeof(float),
    };
}

static cursor multiply_block(sweep *self, float_block channels, const vfloat *block,
                             const void *next_block, cursor start, int pixels)
{
    const dnn_op *op = self->op;
    tile *product = &self->tile;
    self->first_input = channels.group * dnn_conv_group_inputs(op);
    self->first_output = channels.first;
    product->vectors = folded_vectors(channels.count, product->fold);
    product->last_lanes = channels.count - (channels.vectors - 1) * LANES;
    product->weights = block + 2 * channels.vectors;
    product->upcoming_step = upcoming_step(product->vectors, pixels);
    for (product->begin = 0;; product->begin = product->end) {
        product->end = dnn_min_size(product->begin + self->pass_length, self->run_length);
        bool is_first = product->begin == 0;
        bool is_last = product->end == (size_t)self->run_length;
        const vfloat *next_pass = is_last ? next_block
                                          : product->weights + (product->end - product->begin) *
                                                                   product->run_count *
                                                                   channels.vectors;
        product->upcoming = (const char *)next_pass;
        product->bias = is_first ? block : NULL;
        product->addends = !is_first                     ? product->outputs
                           : op->inputs[DNN_CONV_ADDEND] ? self->addends
                                                         : NULL;
        product->slopes =
            is_last && has_slopes(&op->epilogue.activation) ? block + channels.vectors : NULL;
        product->low = is_last ? op->epilogue.activation.low : -INFINITY;
        product->high = is_last ? op->epilogue.activation.high : INFINITY;
        product->function = is_last ? function_of(op) : NULL;
        product->shift = shift_of(self);
        cursor end = dnn_conv_of(op)->is_transposed ? multiply_pixels(self, start, pixels, true)
                                                    : multiply_pixels(self, start, pixels, false);
        if (is_last)
            return end;
        product->weights = next_pass;
    }
}

/* Whether each output pixel needs only its own input, and all the rows lie end to end. */
static bool is_one_row(const dnn_op *op, const dnn_call *call)
{
    const dnn_window *window = &dnn_conv_of(op)->window;
    const dnn_tensor *input = op->inputs[0];
    int width = op->outputs[0]->width;
    return dnn_conv_taps(op) == 1 && window->y.stride == 1 && window->x.stride == 1 &&
           window->y.pad_before == 0 && window->x.pad_before == 0 && input->width == width &&
           input->rows == op->outputs[0]->rows && conv_rows_join(op, call);
}

static sweep start_sweep(const dnn_op *op, const dnn_call *call)
{
    const dnn_conv *conv = dnn_conv_of(op);
    const dnn_window_axis *axis = &conv->window.x;
    int inputs = dnn_conv_group_inputs(op);
    bool is_dense = call->inputs[0].pixel_bytes == (size_t)inputs * sizeof(float);
    int fold = DNN_PER_ISA(dnn_conv_fold)(op);
    /* Where the fold leaves values over, the runs must be those that the weights were packed for.
     */
    bool joins = inputs % fold == 0 ? dnn_conv_joins_rows(op) && is_dense : folds_window_rows(op);
    int run_taps = joins ? axis->size : 1;
    int rows_as_one = is_one_row(op, call) ? call->rows.end - call->rows.begin : 1;
    const float **runs = call->scratch;
    /* A long joined row has its zeros where it needs no pointers. */
    float *zeros = (float *)(runs + TILE * (dnn_conv_taps(op) / run_taps));
    if (inputs * run_taps > ZEROS)
        memset(zeros, 0, (size_t)inputs * run_taps * sizeof(float));
    dnn_blocking blocks = DNN_PER_ISA(dnn_conv_blocking)(op);
    bool has_narrow_groups = conv->groups > 1 && blocks.count == conv->groups;
    return (sweep){
        .op = op,
        .call = call,
        .blocks = blocks,
        .tile = {.runs = runs, .run_count = (int)dnn_conv_taps(op) / run_taps, .fold = fold},
        .input_width = op->inputs[0]->width * rows_as_one,
        .output_width = op->outputs[0]->width * rows_as_one,
        .x_step = conv->is_transposed ? axis->stride : 1,
        .column_step = conv->is_transposed ? 1 : axis->stride,
        .run_taps = run_taps,
        .run_length = inputs * run_taps,
        .copies_all = run_taps > 1 && !is_dense,
        .pass_length = DNN_PER_ISA(dnn_conv_pass_channels)(op) * run_taps,
        .groups_at_once =
            has_narrow_groups
                ? dnn_max(dnn_min(ZEROS / inputs, (int)(GROUP_BYTES / blocks.bytes)), 1)
                : 1,
        .zeros = inputs * run_taps > ZEROS ? zeros : DNN_PER_ISA(dnn_zeros),
        .copies = zeros + inputs * run_taps,
    };
}

static void run(const dnn_op *op, const dnn_call *call)
{
    sweep self = start_sweep(op, call);
    cursor start = {call->rows.begin};
    int left = (call->rows.end - call->rows.begin) * op->outputs[0]->width;
    bool reads_once = self.blocks.count == 1 && self.pass_length == self.run_length;
    for (int pixels; left > 0; left -= pixels) {
        pixels = reads_once || left < CHUNK_PIXELS * 3 / 2 ? left : CHUNK_PIXELS;
        cursor end = start;
        for (int block = call->first_block, next; block < call->end_block; block = next) {
            next = dnn_min(block + self.groups_at_once, call->end_block);
            self.tile.repeats = next - block - 1;
            end = multiply_block(&self, float_block_at(op, self.blocks.channels, block),
                                 block_in(call, block, self.blocks.bytes),
                                 block_in(call, next < call->end_block ? next : call->first_block,
                                          self.blocks.bytes),
                                 start, pixels);
        }
        start = end;
    }
}

const dnn_kernel DNN_PER_ISA(dnn_conv_float) = {
    .name = "conv_float",
    .family = &dnn_conv_family,
    .accepts = accepts,
    .run = run,
    .blocking = DNN_PER_ISA(dnn_conv_blocking),
    .pack = DNN_PER_ISA(dnn_conv_pack),
    .scratch_bytes = dnn_conv_scratch_bytes,
};
