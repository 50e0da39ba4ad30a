/* Rounds a convolution's weights to bfloat16, in the blocks that conv_bf16.c reads. */
#include "backends/cpu/f32/conv_bf16.h"

enum {
    LARGE_BLOCK_BYTES = 320 << 10, /* a streaming thread holds a block, so deep ones are narrower */
    MOST_STAGED_DEPTH = 4608,      /* deeper filters are staged some input channels at a time */
};

static size_t staged_depth(const dnn_op *op)
{
    size_t inputs = dnn_max_size(MOST_STAGED_DEPTH / dnn_conv_taps(op), 1);
    return dnn_min_size(dnn_conv_depth(op), inputs * dnn_conv_taps(op));
}

dnn_blocking DNN_PER_ISA(dnn_bf16_blocking)(const dnn_op *op)
{
    size_t filter_bytes =
        dnn_conv_taps(op) * dnn_round_up(dnn_conv_group_inputs(op), 2) * sizeof(uint16_t);
    bool is_deep = filter_bytes * MAX_VECTORS * LANES > LARGE_BLOCK_BYTES;
    int width = even_block_width(op, is_deep ? 2 : MAX_VECTORS);
    return (dnn_blocking){
        .count = dnn_conv_of(op)->groups * float_blocks_per_group(op, width),
        .channels = width,
        .bytes = dnn_round_up(filter_bytes * width, DNN_CACHE_LINE),
        .staging_bytes = staged_depth(op) * sizeof(vfloat),
    };
}

/* Moves `length` weights of `count` filters, from the input channel `input` on, into the lanes of
 * every `vectors`-th vector of `weights`. */
static void pack_lanes(const dnn_op *op, const float *filters, int count, size_t length,
                       size_t input, vuint *weights, int vectors)
{
    size_t taps = dnn_conv_taps(op);
    size_t inputs = dnn_conv_group_inputs(op);
    for (size_t k = 0, tap = 0; k < length; k += LANES) {
        vfloat columns[LANES];
        int used = (int)dnn_min_size(LANES, length - k);
        load_transposed(filters + k, length, count, used, columns);
        for (int i = 0; i < used; i++) {
            size_t pass_start = input - input % PASS_CHANNELS;
            size_t pairs = (dnn_min_size(PASS_CHANNELS, inputs - pass_start) + 1) / 2;
            vuint *pair =
                &weights[(pass_start / 2 * taps + tap * pairs + (input - pass_start) / 2) *
                         vectors];
            vuint rounded = round_to_bf16(columns[i]);
            if (input % 2 == 0)
                *pair = rounded >> 16;
            else
                *pair |= rounded;
            tap = tap + 1 < taps ? tap + 1 : 0;
            input += tap == 0;
        }
    }
}

bool DNN_PER_ISA(dnn_bf16_pack)(const dnn_op *op, int block, void *packed, void *staging,
                                dnn_error *error)
{
    float_block channels = float_block_at(op, DNN_PER_ISA(dnn_bf16_blocking)(op).channels, block);
    size_t depth = dnn_conv_depth(op);
    for (int v = 0; v < channels.vectors; v++) {
        int count = dnn_min(LANES, channels.count - v * LANES);
        for (size_t start = 0, length; start < depth; start += length) {
            length = dnn_min_size(staged_depth(op), depth - start);
            if (!dnn_conv_read_filter_parts(op, channels.first + v * LANES, count, start, length,
                                            staging, error))
                return false;
            pack_lanes(op, staging, count, length, start / dnn_conv_taps(op), (vuint *)packed + v,
                       channels.vectors);
        }
    }
    return true;
}
