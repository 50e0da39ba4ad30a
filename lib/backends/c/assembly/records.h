/* A convolution's constants in the order in which its kernel reads them.
 *
 * A record is for a block of channels: their biases, their weights, a byte for each one's shift if
 * those differ, padding to a word, and each one's finishing words. A bias makes up for the input's
 * zero point. Sums may wrap on their way. */
#ifndef DNN_C_ASSEMBLY_RECORDS_H
#define DNN_C_ASSEMBLY_RECORDS_H

#include "backends/c/assembly/epilogue.h"
#include "backends/c/assembly/tiling.h"

typedef struct dnn_tiled_conv {
    const dnn_op *op;
    const int32_t *filters; /* as dnn_conv_read_filters gives them */
    dnn_tiling tiling;
    dnn_tiled_epilogue epilogue;
    const dnn_channel_epilogue *channels;
    dnn_type patch_type;  /* if it is not the input's, levels are gathered with 128 added */
    int64_t sparse_words; /* what dnn_count_sparse_words gives */
} dnn_tiled_conv;

/* The weight of a channel for a place in its patch: window row, window column, input channel. Past
 * the patch's end it is 0. */
int32_t dnn_patch_weight(const dnn_op *op, const int32_t *filters, int channel, size_t place);

/* The channels that one depthwise record is for. */
static inline int dnn_record_lanes(const dnn_tiling *tiling)
{
    return tiling->method == DNN_MULTIPLY_VECTORS ? DNN_VECTOR_LANES : 1;
}

/* How often the kernel runs for each output row. */
static inline int dnn_kernel_turns(const dnn_tiled_conv *conv)
{
    bool is_depthwise = conv->tiling.kind == DNN_TILING_DEPTHWISE;
    return is_depthwise ? dnn_conv_group_outputs(conv->op) : dnn_conv_of(conv->op)->groups;
}

/* The bytes that so many weights take. */
static inline int64_t dnn_weight_bytes(const dnn_tiling *tiling, int64_t count)
{
    return (count * tiling->weight_bits + 7) / 8;
}

/* The length of all the lists of weights that a sparse kernel would have. */
int64_t dnn_count_sparse_words(const dnn_op *op, const int32_t *filters);

size_t dnn_record_words(const dnn_tiled_conv *conv);

/* Fills zeroed words. */
void dnn_pack_records(const dnn_tiled_conv *conv, uint32_t *words);

#endif
