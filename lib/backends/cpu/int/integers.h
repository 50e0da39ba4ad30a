/* The tuned kernels of one instruction set, and what the convolutions among them share. */
#ifndef DNN_CPU_INT_INTEGERS_H
#define DNN_CPU_INT_INTEGERS_H

#include "backends/cpu/scratch.h"
#include "backends/cpu/simd/bytes.h"

extern const dnn_kernel DNN_PER_VARIANT(dnn_conv_integer), DNN_PER_VARIANT(dnn_conv_lean),
    DNN_PER_VARIANT(dnn_depthwise_bytes), DNN_PER_VARIANT(dnn_depthwise_wide),
    DNN_PER_VARIANT(dnn_table_integer), DNN_PER_ISA(dnn_depthwise_integer),
    DNN_PER_ISA(dnn_max_pool_integer), DNN_PER_ISA(dnn_mean_pool_integer),
    DNN_PER_ISA(dnn_accumulate_integer), DNN_PER_ISA(dnn_arithmetic_integer),
    DNN_PER_ISA(dnn_rescale_integer), DNN_PER_VARIANT(dnn_lookup_integer),
    DNN_PER_ISA(dnn_convert_integer), DNN_PER_ISA(dnn_interpolate_integer),
    DNN_PER_ISA(dnn_softmax_integer), DNN_PER_ISA(dnn_matmul_integer),
    DNN_PER_ISA(dnn_lstm_integer), DNN_PER_ISA(dnn_recurrent_integer),
    DNN_PER_ISA(dnn_level_softmax_integer), DNN_PER_ISA(dnn_norm_integer),
    DNN_PER_ISA(dnn_matmul_wide), DNN_PER_ISA(dnn_arithmetic_bytes),
    DNN_PER_ISA(dnn_accumulate_maxima_integer), DNN_PER_ISA(dnn_mean_integer);

/* These have floats at both ends, and may multiply bytes in between. */
extern const dnn_kernel DNN_PER_VARIANT(dnn_dynamic_product_float),
    DNN_PER_VARIANT(dnn_recurrent_float);

/* Weights of this size stay in the second-level cache while pixels stream past them, and the
 * next are fetched. */
enum { CACHED_WEIGHT_BYTES = 320 * 1024 };

/* Blocks of `width` output channels. None spans two groups. */
typedef struct channel_block {
    int group, first, count;
} channel_block;

static inline int blocks_per_group(const dnn_op *op, int width)
{
    return (int)dnn_divide_up(dnn_conv_group_outputs(op), width);
}

static inline channel_block block_at(const dnn_op *op, int width, int block)
{
    int outputs = dnn_conv_group_outputs(op);
    int group = block / blocks_per_group(op, width);
    int first = block % blocks_per_group(op, width) * width;
    return (channel_block){group, group * outputs + first, dnn_min(width, outputs - first)};
}

/* The end of the blocks from `block` on that share a group and fit the cache together. */
static inline int end_of_sweep(const dnn_op *op, const dnn_call *call, const dnn_blocking *blocking,
                               int block)
{
    int per_group = blocks_per_group(op, blocking->channels);
    int cached = dnn_max((int)(CACHED_WEIGHT_BYTES / blocking->bytes), 1);
    return dnn_min(dnn_min(block + cached, call->end_block), (block / per_group + 1) * per_group);
}

/* The vectors per block, up to `most`, that waste least, given that narrow blocks load more. */
static inline int vectors_per_block(const dnn_op *op, int most)
{
    int best = 1;
    double least_cost = INFINITY;
    for (int vectors = 1; vectors <= most; vectors++) {
        double cost = blocks_per_group(op, vectors * LANES) * (vectors == 1 ? 1.3 : vectors + 0.1);
        if (cost <= least_cost) {
            least_cost = cost;
            best = vectors;
        }
    }
    return best;
}

/* Some pixels of one row. */
typedef struct pixel_span {
    int y, x, count;
} pixel_span;

/* Whether a row of an element-wise operation is one run of elements in all its tensors. */
static inline bool has_flat_rows(const dnn_op *op, const dnn_call *call)
{
    const dnn_tensor *output = op->outputs[0];
    bool is_flat = call->outputs[0].pixel_bytes == output->channels * dnn_type_size(output->type);
    for (int i = 0; i < op->input_count; i++) {
        const dnn_tensor *input = op->inputs[i];
        is_flat = is_flat && input->width == output->width && input->channels == output->channels &&
                  call->inputs[i].pixel_bytes == input->channels * dnn_type_size(input->type);
    }
    return is_flat;
}

static inline bool has_uniform_scalers(const dnn_op *op)
{
    const dnn_scaler *scalers = op->epilogue.requant.scalers;
    return memcmp(scalers, scalers + 1, (size_t)(op->outputs[0]->channels - 1) * sizeof *scalers) ==
           0;
}

/* Whether inputs are bytes, and weights less their zero points int8. */
static inline bool multiplies_bytes(const dnn_op *op)
{
    dnn_type type = dnn_conv_filters(op)->type;
    int32_t middle = type == DNN_UINT8 ? 128 : 0;
    int32_t differences = 0;
    for (int c = 0, count = op->outputs[0]->channels; c < count; c++)
        differences |= dnn_conv_of(op)->filter_zero_points[c] ^ middle;
    return is_byte(type) && is_byte(op->inputs[0]->type) && differences == 0;
}

/* Bounds the magnitude of a channel's sums, given that of its weights added up. */
static inline int64_t largest_sum(const dnn_op *op, int channel, int64_t weight)
{
    int64_t bias = dnn_conv_of(op)->integer_bias[channel];
    return weight * dnn_largest_distance(op->inputs[0]->type, op->formats[0].zero_point) +
           (bias < 0 ? -bias : bias);
}

#endif
