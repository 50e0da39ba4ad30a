#include "backends/cpu/f32/conv.h"

enum {
    PASS_DEPTH = 1024,
    LARGE_BLOCK_BYTES = 600 << 10, /* a streaming thread holds a block, so deep ones are narrower */
    SMALL_STAGING_BYTES = 128 << 10,
    LARGE_STAGING_BYTES = 320 << 10, /* deeper filters are staged a few passes at a time */
    PAIR_SUM_COST = 4,               /* in multiplications of vectors */
};

int DNN_PER_ISA(dnn_conv_pass_channels)(const dnn_op *op)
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
    size_t pass_depth = DNN_PER_ISA(dnn_conv_pass_channels)(op) * dnn_conv_taps(op);
    return dnn_max_size(most / pass_depth, 1) * pass_depth;
}

static size_t fold_length(const dnn_op *op)
{
    return (size_t)dnn_conv_group_inputs(op) *
           (folds_window_rows(op) ? dnn_conv_of(op)->window.x.size : 1);
}

static size_t step_count(const dnn_op *op, int fold)
{
    return dnn_conv_depth(op) / fold_length(op) * folded_steps(fold_length(op), fold);
}

/* For one pixel, in multiplications of vectors. Some cores do two of those for each load. */
static double cost_of_fold(const dnn_op *op, int fold)
{
    int vectors = folded_vectors(dnn_conv_group_outputs(op), fold);
    double loads = 1 + (double)vectors / pixels_per_tile(vectors);
    int pair_sums = fold == 1 ? 0 : (vectors + 1) / 2 + (fold == 4);
    return (double)step_count(op, fold) * (vectors > 2 * loads ? vectors : 2 * loads) +
           PAIR_SUM_COST * pair_sums;
}

int DNN_PER_ISA(dnn_conv_fold)(const dnn_op *op)
{
    int best = 1;
    for (int fold = 2; fold <= MOST_FOLD && dnn_conv_depth(op) <= PASS_DEPTH; fold *= 2) {
        if (folded_vectors(dnn_conv_group_outputs(op), fold) <= MAX_VECTORS &&
            fold_length(op) >= (size_t)fold && cost_of_fold(op, fold) < cost_of_fold(op, best))
            best = fold;
    }
    return best;
}

dnn_blocking DNN_PER_ISA(dnn_conv_blocking)(const dnn_op *op)
{
    size_t filter_bytes = dnn_conv_depth(op) * sizeof(float);
    bool is_deep = filter_bytes * MAX_VECTORS * LANES > LARGE_BLOCK_BYTES;
    int width = even_block_width(op, is_deep ? 2 : MAX_VECTORS);
    int fold = DNN_PER_ISA(dnn_conv_fold)(op);
    size_t weight_bytes = fold == 1 ? filter_bytes * width
                                    : step_count(op, fold) *
                                          folded_vectors(dnn_conv_group_outputs(op), fold) *
                                          sizeof(vfloat);
    return (dnn_blocking){
        .count = dnn_conv_of(op)->groups * float_blocks_per_group(op, width),
        .channels = width,
        .bytes = dnn_round_up(2 * sizeof(float) * width + weight_bytes, DNN_CACHE_LINE),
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
    size_t pass_depth = DNN_PER_ISA(dnn_conv_pass_channels)(op) * taps;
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

/* A folded layer has one pass, and one block for each group. */
static bool pack_folded(const dnn_op *op, float_block channels, int fold, float *staging,
                        float *weights, dnn_error *error)
{
    if (!dnn_conv_read_filters(op, channels.first, channels.count, staging, error))
        return false;
    size_t taps = dnn_conv_taps(op);
    size_t inputs = (size_t)dnn_conv_group_inputs(op);
    size_t lanes = (size_t)folded_vectors(channels.count, fold) * LANES;
    size_t length = fold_length(op);
    memset(weights, 0, step_count(op, fold) * lanes * sizeof(float));
    for (size_t done = 0; done < taps * inputs; weights += lanes) {
        int count = done % length + fold <= length ? fold : 1;
        float share = (float)count / (float)fold;
        for (int lane = 0; lane < fold; lane++) {
            size_t value = done + lane % count;
            const float *first = staging + value % inputs * taps + value / inputs;
            for (int c = 0; c < channels.count; c++)
                weights[c * fold + lane] = first[c * taps * inputs] * share;
        }
        done += count;
    }
    return true;
}

bool DNN_PER_ISA(dnn_conv_pack)(const dnn_op *op, int block, void *packed, void *staging,
                                dnn_error *error)
{
    dnn_blocking blocks = DNN_PER_ISA(dnn_conv_blocking)(op);
    float_block channels = float_block_at(op, blocks.channels, block);
    size_t depth = dnn_conv_depth(op);
    int staged = (int)(blocks.staging_bytes / sizeof(float) / depth);
    int fold = DNN_PER_ISA(dnn_conv_fold)(op);
    vfloat *header = packed;
    for (int v = 0; v < channels.vectors; v++) {
        int done = v * LANES;
        int first = channels.first + done;
        int count = dnn_min(LANES, channels.count - done);
        vfloat *weights = header + 2 * channels.vectors + v;
        header[v] = load_floats(dnn_conv_of(op)->bias + first, count);
        header[channels.vectors + v] =
            activation_for(&op->epilogue.activation, first, count).slopes;
        if (fold > 1)
            continue;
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
    return fold == 1 || pack_folded(op, channels, fold, staging,
                                    (float *)(header + 2 * channels.vectors), error);
}
