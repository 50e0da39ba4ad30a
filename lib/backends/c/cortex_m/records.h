/* A convolution's constants in the order in which an assembly kernel reads them. The kernels'
 * sources describe each layout. */
#ifndef DNN_C_CORTEX_M_RECORDS_H
#define DNN_C_CORTEX_M_RECORDS_H

#include "backends/c/cortex_m/epilogue.h"
#include "backends/c/cortex_m/tiling.h"

typedef struct dnn_tiled_conv {
    const dnn_op *op;
    const int32_t *filters; /* as dnn_conv_read_filters gives them */
    dnn_tiling tiling;
    dnn_tiled_epilogue epilogue;
    const dnn_channel_epilogue *channels;
} dnn_tiled_conv;

/* The weight of a channel for a place in its patch: window row, window column, input channel. Past
 * the patch's end it is 0. */
int32_t dnn_patch_weight(const dnn_op *op, const int32_t *filters, int channel, size_t place);

/* The channels that one depthwise record is for. */
static inline int dnn_record_lanes(const dnn_tiling *tiling)
{
    return tiling->method == DNN_MULTIPLY_VECTORS ? 4 : 1;
}

/* Fills zeroed words, unless they are NULL, and returns their number. */
size_t dnn_pack_records(const dnn_tiled_conv *conv, uint32_t *words);

#endif
