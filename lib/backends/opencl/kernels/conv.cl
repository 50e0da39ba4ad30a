/* Convolution for CPUs: grouped, dilated and transposed. A work item keeps TILE_PIXELS output
 * pixels by TILE_VECTORS vectors of channels in registers. A tile's channels are one panel of
 * weights. */

#define TILE_CHANNELS (TILE_VECTORS * LANES)

typedef struct tile {
    int y[TILE_PIXELS], x[TILE_PIXELS];
    int pixel_count; /* the places past it repeat the last pixel */
    sums totals[TILE_PIXELS][TILE_VECTORS];
} tile;

/* Tiles run on from one row into the next. */
static void place_tile(tile *self, int width, int first_row, int first_pixel, int pixel_count)
{
    int y = first_row + first_pixel / width;
    int x = first_pixel % width;
    self->pixel_count = pixel_count;
    UNROLLED_FOR(pixel, TILE_PIXELS) {
        self->y[pixel] = y;
        self->x[pixel] = x;
        x += pixel + 1 < pixel_count;
        y += x == width;
        x = x == width ? 0 : x;
    }
}

/* How many taps can be multiplied as one run: a whole window row, if none is in the padding. */
static int taps_per_run(global const dnn_cl_layer *op, const tile *self)
{
    if (!parameters(op)->joins_rows)
        return 1;
    bool is_inside = true;
    UNROLLED_FOR(pixel, TILE_PIXELS)
        is_inside &= is_within(window_position(parameters(op)->x, self->x[pixel], 0),
                               op->inputs[0].width - parameters(op)->x.size + 1);
    return is_inside ? parameters(op)->x.size : 1;
}

#ifdef SUMS_IN_PARTS

/* The sums need 64 bits, but this many products of a 16-bit input and an 8-bit weight fit 32. */
#define PART_LENGTH 256

static void accumulate(global const dnn_cl_layer *op, tile *self,
                       global const ELEMENT *runs[TILE_PIXELS], int length,
                       global const WEIGHT *weights)
{
    for (int first = 0; first < length; first += PART_LENGTH) {
        ints parts[TILE_PIXELS][TILE_VECTORS] = {0};
        size_t end = min(first + PART_LENGTH, length);
        for (size_t i = first; i < end; i++, weights += TILE_CHANNELS) {
            UNROLLED_FOR(vector, TILE_VECTORS) {
                ints factors = CONVERT(int)(((global const VECTOR(WEIGHT) *)weights)[vector]);
                UNROLLED_FOR(pixel, TILE_PIXELS)
                    parts[pixel][vector] += factors * CENTRED(&op->inputs[0], (int)runs[pixel][i]);
            }
        }
        UNROLLED_FOR(pixel, TILE_PIXELS) {
            UNROLLED_FOR(vector, TILE_VECTORS)
                self->totals[pixel][vector] += CONVERT(long)(parts[pixel][vector]);
        }
    }
}

#else

static void accumulate(global const dnn_cl_layer *op, tile *self,
                       global const ELEMENT *runs[TILE_PIXELS], int length,
                       global const WEIGHT *weights)
{
    for (size_t i = 0; i < (size_t)length; i++, weights += TILE_CHANNELS) {
        sums factors[TILE_VECTORS];
        UNROLLED_FOR(vector, TILE_VECTORS)
            factors[vector] = load_weights(weights + vector * LANES);
        UNROLLED_FOR(pixel, TILE_PIXELS) {
            SUM value = input_value(op, runs[pixel][i]);
            UNROLLED_FOR(vector, TILE_VECTORS)
                self->totals[pixel][vector] += factors[vector] * value;
        }
    }
}

#endif

static void convolve(const step_data *data, tile *self, int first_input,
                     global const WEIGHT *weights)
{
    global const dnn_cl_layer *op = data->op;
    global const dnn_cl_operand *input = &op->inputs[0];
    global const ELEMENT *padding = TABLE(ELEMENT, op, parameters(op)->padding);
    int run_taps = taps_per_run(op, self);
    int length = run_taps * parameters(op)->group_inputs;
    for (int tap_y = 0; tap_y < parameters(op)->y.size; tap_y++) {
        for (int tap_x = 0; tap_x < parameters(op)->x.size; tap_x += run_taps) {
            global const ELEMENT *runs[TILE_PIXELS];
            bool has_input = false;
            UNROLLED_FOR(pixel, TILE_PIXELS) {
                int y = source_position(parameters(op)->y, IS_TRANSPOSED, self->y[pixel], tap_y);
                int x = source_position(parameters(op)->x, IS_TRANSPOSED, self->x[pixel], tap_x);
                bool is_inside = is_within(y, input->rows) && is_within(x, input->width);
                runs[pixel] = is_inside
                                  ? (global const ELEMENT *)input_at(data, 0, y, x, first_input)
                                  : padding;
                has_input |= is_inside;
            }
            if (has_input)
                accumulate(op, self, runs, length, weights);
            weights += (size_t)length * TILE_CHANNELS;
        }
    }
}

/* A loop over a copy, since an unrolled one takes far longer to compile. */
static void finish_tile(const step_data *data, const tile *self, int channel, int count)
{
    sums totals[TILE_PIXELS][TILE_VECTORS];
    UNROLLED_FOR(pixel, TILE_PIXELS) {
        UNROLLED_FOR(vector, TILE_VECTORS)
            totals[pixel][vector] = self->totals[pixel][vector];
    }
    int y = self->y[0];
    int x = self->x[0];
    for (int pixel = 0; pixel < self->pixel_count; pixel++) {
        for (int vector = 0; vector < TILE_VECTORS && vector * LANES < count; vector++)
            finish(data, y, x, channel + vector * LANES, count - vector * LANES,
                   totals[pixel][vector]);
        if (++x == data->op->output.width) {
            x = 0;
            y++;
        }
    }
}

static void compute_tile(const step_data *data, tile *self, int channel_tile)
{
    global const dnn_cl_layer *op = data->op;
    global const dnn_cl_conv *conv = parameters(op);
    int group = channel_tile / conv->group_panels;
    int group_channel = channel_tile % conv->group_panels * TILE_CHANNELS;
    int channel = group * conv->group_outputs + group_channel;
    if (group_channel >= conv->group_outputs || channel >= op->output.channels)
        return;
    size_t depth = parameters(op)->y.size * parameters(op)->x.size * conv->group_inputs;
    global const WEIGHT *weights =
        TABLE(WEIGHT, op, conv->weights) + channel_tile * depth * TILE_CHANNELS;
    UNROLLED_FOR(pixel, TILE_PIXELS) {
        UNROLLED_FOR(vector, TILE_VECTORS)
            self->totals[pixel][vector] = 0;
    }
    convolve(data, self, group * conv->group_inputs, weights);
    finish_tile(data, self, channel, conv->group_outputs - group_channel);
}

/* The first axis counts tiles of pixels, and the second sets of near tiles of channels. */
kernel void run(STEP_ARGUMENTS)
{
    step_data data = STEP_DATA;
    global const dnn_cl_conv *conv = parameters(op);
    int first_pixel = get_global_id(0) * TILE_PIXELS;
    int pixels_left = (end_row - first_row) * op->output.width - first_pixel;
    if (pixels_left <= 0)
        return;
    tile self;
    place_tile(&self, op->output.width, first_row, first_pixel, min(pixels_left, TILE_PIXELS));
    for (int near = 0; near < conv->near_tiles; near++)
        compute_tile(&data, &self, get_global_id(1) * conv->near_tiles + near);
}
