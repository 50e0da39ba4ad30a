/* The product of two tensors, with the tiles of float convolution. The right side is packed as it
 * is needed, a panel at a time; the output holds the sums in between. */
#include "ops/matmul.h"

#include "backends/cpu/f32/tile.h"

enum { PANEL_DEPTH = 128, CHUNK_PIXELS = 480 };

/* Some input channels of one tap, for one block of output channels. */
typedef struct slice {
    float_block channels;
    int right_start, tap, first, depth;
} slice;

static void pack_panel(const dnn_op *op, const dnn_call *call, const slice *part, vfloat *panel)
{
    int first = part->right_start + part->tap * dnn_conv_group_inputs(op) + part->first;
    for (int i = 0; i < part->depth; i++) {
        const float *from =
            (const float *)dnn_right_pixel(op, call, first + i) + part->channels.first;
        for (int c = 0; c < part->channels.count; c += LANES)
            *panel++ = load_floats(from + c, dnn_min(LANES, part->channels.count - c));
    }
}

/* Each lane comes from a pixel of its own. */
static void pack_flipped(const dnn_op *op, const dnn_call *call, const slice *part, vfloat *panel)
{
    float_block channels = part->channels;
    int first_pixel =
        part->right_start + channels.first - channels.group * dnn_conv_group_outputs(op);
    int first_input = channels.group * dnn_conv_group_inputs(op) + part->first;
    for (int v = 0; v < channels.vectors; v++) {
        const float *from[LANES];
        for (int lane = 0; lane < LANES; lane++) {
            int pixel = first_pixel + dnn_min(v * LANES + lane, channels.count - 1);
            from[lane] = (const float *)dnn_right_pixel(op, call, pixel) + first_input;
        }
        for (int i = 0; i < part->depth; i += LANES) {
            vfloat square[LANES];
            DNN_UNROLL_FULLY
            for (int lane = 0; lane < LANES; lane++)
                square[lane] = load_floats(from[lane] + i, dnn_min(LANES, part->depth - i));
            transpose_square(square);
            DNN_UNROLL_FULLY
            for (int lane = 0; lane < LANES; lane++)
                panel[(i + lane) * channels.vectors + v] = square[lane];
        }
    }
}

/* Where some pixels are, for one tap. All the blocks of channels share this table. */
typedef struct chunk {
    int right_start, tap, count;
    const float *inputs[CHUNK_PIXELS]; /* NULL in the padding */
    float *outputs[CHUNK_PIXELS];
} chunk;

static void point_chunk(const dnn_op *op, const dnn_call *call, int first_pixel, chunk *pixels)
{
    int width = op->outputs[0]->width;
    int tap_y = pixels->tap / dnn_conv_of(op)->window.x.size;
    int tap_x = pixels->tap % dnn_conv_of(op)->window.x.size;
    for (int p = 0, y = first_pixel / width, x = first_pixel % width; p < pixels->count; p++) {
        pixels->inputs[p] = dnn_tap_pixel(op, call, y, x, tap_y, tap_x);
        pixels->outputs[p] = float_pixel(&call->outputs[0], y, x);
        x = x + 1 < width ? x + 1 : 0;
        y += x == 0;
    }
}

static void multiply_slice(const chunk *pixels, int first_input, int first_output, tile *product)
{
    static const float zeros[PANEL_DEPTH];
    int most = pixels_per_tile(product->vectors);
    for (int first = 0; first < pixels->count; first += most) {
        int count = dnn_min(most, pixels->count - first);
        for (int p = 0; p < count; p++) {
            const float *left = pixels->inputs[first + p];
            product->runs[p] = left ? left + first_input : zeros;
            product->outputs[p] = pixels->outputs[first + p] + first_output;
        }
        DNN_PER_ISA(dnn_multiply_tile)(product, count);
    }
}

static void multiply_block(const dnn_op *op, const dnn_call *call, const chunk *pixels,
                           float_block channels)
{
    const dnn_conv *conv = dnn_conv_of(op);
    const dnn_activation *activation = &op->epilogue.activation;
    vfloat panel[PANEL_DEPTH * MAX_VECTORS], bias[MAX_VECTORS], slopes[MAX_VECTORS];
    for (int v = 0; v < channels.vectors; v++) {
        int count = dnn_min(LANES, channels.count - v * LANES);
        bias[v] = load_floats(conv->bias + channels.first + v * LANES, count);
        slopes[v] = activation_for(activation, channels.first + v * LANES, count).slopes;
    }
    const float *runs[TILE];
    tile product = {
        .runs = runs,
        .run_count = 1,
        .vectors = channels.vectors,
        .last_lanes = channels.count - (channels.vectors - 1) * LANES,
        .weights = panel,
        .low = -INFINITY,
        .high = INFINITY,
        .upcoming = (const char *)panel,
    };
    int inputs = dnn_conv_group_inputs(op);
    for (slice part = {channels, pixels->right_start, pixels->tap}; part.first < inputs;
         part.first += part.depth) {
        part.depth = dnn_min(PANEL_DEPTH, inputs - part.first);
        bool is_first = part.tap == 0 && part.first == 0;
        product.bias = is_first ? bias : NULL;
        product.addends = is_first ? NULL : product.outputs;
        if (part.tap == (int)dnn_conv_taps(op) - 1 && part.first + part.depth == inputs) {
            product.slopes = has_slopes(activation) ? slopes : NULL;
            product.low = activation->low;
            product.high = activation->high;
        }
        product.end = (size_t)part.depth;
        if (conv->has_flipped_right)
            pack_flipped(op, call, &part, panel);
        else
            pack_panel(op, call, &part, panel);
        multiply_slice(pixels, channels.group * inputs + part.first, channels.first, &product);
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    int width = even_block_width(op, MAX_VECTORS);
    int blocks = dnn_conv_of(op)->groups * float_blocks_per_group(op, width);
    int row_pixels = op->outputs[0]->width;
    chunk pixels;
    for (int first = call->rows.begin * row_pixels; first < call->rows.end * row_pixels;
         first += pixels.count) {
        int end = dnn_matmul_run_end(op, first / row_pixels, call->rows.end) * row_pixels;
        pixels.right_start = dnn_right_start(op, first / row_pixels);
        pixels.count = dnn_min(CHUNK_PIXELS, end - first);
        for (pixels.tap = 0; pixels.tap < (int)dnn_conv_taps(op); pixels.tap++) {
            point_chunk(op, call, first, &pixels);
            for (int block = 0; block < blocks; block++)
                multiply_block(op, call, &pixels, float_block_at(op, width, block));
        }
    }
}

const dnn_kernel DNN_PER_ISA(dnn_matmul_float) = {
    .name = "matmul_float",
    .family = &dnn_matmul_family,
    .accepts = dnn_op_is_float,
    .run = run,
};
