/* The product of two tensors, with the tiles of float convolution. The right side is packed as it
 * is needed, a panel at a time; the output holds the sums in between. */
#include "ops/matmul.h"

#include "backends/cpu/f32/tile.h"

enum { PANEL_DEPTH = 128 };

/* Some input channels of one tap, for one block of output channels. */
typedef struct slice {
    float_block channels;
    int tap_y, tap_x, first, depth;
} slice;

static void pack_panel(const dnn_op *op, const dnn_call *call, const slice *part, vfloat *panel)
{
    int tap = part->tap_y * dnn_conv_of(op)->window.x.size + part->tap_x;
    int first = tap * dnn_conv_group_inputs(op) + part->first;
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
    int first_pixel = channels.first - channels.group * dnn_conv_group_outputs(op);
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

static void multiply_slice(const dnn_op *op, const dnn_call *call, const slice *part, tile *product)
{
    static const float zeros[PANEL_DEPTH];
    int first_input = part->channels.group * dnn_conv_group_inputs(op) + part->first;
    int most = pixels_per_tile(product->vectors);
    int pixels = 0;
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++) {
            const float *left = dnn_tap_pixel(op, call, y, x, part->tap_y, part->tap_x);
            product->runs[pixels] = left ? left + first_input : zeros;
            product->outputs[pixels++] =
                float_pixel(&call->outputs[0], y, x) + part->channels.first;
            if (pixels == most) {
                DNN_PER_ISA(dnn_multiply_tile)(product, pixels);
                pixels = 0;
            }
        }
    }
    if (pixels > 0)
        DNN_PER_ISA(dnn_multiply_tile)(product, pixels);
}

static void multiply_block(const dnn_op *op, const dnn_call *call, float_block channels)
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
        .bias = bias,
        .low = -INFINITY,
        .high = INFINITY,
        .upcoming = (const char *)panel,
    };
    int inputs = dnn_conv_group_inputs(op);
    int taps = (int)dnn_conv_taps(op);
    for (int tap = 0; tap < taps; tap++) {
        slice part = {channels, .tap_y = tap / conv->window.x.size,
                      .tap_x = tap % conv->window.x.size};
        for (; part.first < inputs; part.first += part.depth) {
            part.depth = dnn_min(PANEL_DEPTH, inputs - part.first);
            if (tap == taps - 1 && part.first + part.depth == inputs) {
                product.slopes = has_slopes(activation) ? slopes : NULL;
                product.low = activation->low;
                product.high = activation->high;
            }
            product.end = (size_t)part.depth;
            if (conv->has_flipped_right)
                pack_flipped(op, call, &part, panel);
            else
                pack_panel(op, call, &part, panel);
            multiply_slice(op, call, &part, &product);
            product.bias = NULL;
            product.addends = product.outputs;
        }
    }
}

static void run(const dnn_op *op, const dnn_call *call)
{
    int width = even_block_width(op, MAX_VECTORS);
    int blocks = dnn_conv_of(op)->groups * float_blocks_per_group(op, width);
    for (int block = 0; block < blocks; block++)
        multiply_block(op, call, float_block_at(op, width, block));
}

const dnn_kernel DNN_PER_ISA(dnn_matmul_float) = {
    .name = "matmul_float",
    .family = &dnn_matmul_family,
    .accepts = dnn_op_is_float,
    .run = run,
};
