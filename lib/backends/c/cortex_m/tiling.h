/* Which of the assembly kernels a convolution gets on a core. The choice rests on shapes and
 * types alone, so that a plan's scratch is known without the weights. */
#ifndef DNN_C_CORTEX_M_TILING_H
#define DNN_C_CORTEX_M_TILING_H

#include "ops/conv.h"
#include "program/target.h"

typedef enum dnn_tiling_kind {
    DNN_TILING_NONE, /* portable C */
    DNN_TILING_DEPTHWISE,
    DNN_TILING_MATRIX,
} dnn_tiling_kind;

/* How products are formed. */
typedef enum dnn_multiply_form {
    DNN_MULTIPLY_SINGLES, /* MUL or MLA */
    DNN_MULTIPLY_PAIRS,   /* SMLAD and SMLAxy */
    DNN_MULTIPLY_VECTORS, /* Helium */
} dnn_multiply_form;

typedef struct dnn_tiling {
    dnn_tiling_kind kind;
    dnn_multiply_form method;
    int weight_bytes; /* once the zero points are taken off */
    int tile;         /* the outputs of a row that are computed together */

    /* Depthwise: so many tiles at the left touch the padding, and the next so many do not. */
    int left_tiles, inner_tiles;

    /* Matrix: an output's patch is the inputs under its window. */
    int block;                         /* the channels that are computed together */
    int run;                           /* the weights that one instruction loads for a channel */
    int depth;                         /* a patch's length, rounded up to whole runs */
    bool is_in_place;                  /* patches are read from the input, and need no scratch */
    size_t patch_bytes, scratch_bytes; /* the first is from one patch to the next */
} dnn_tiling;

/* For any operation of a finished program. */
dnn_tiling dnn_tiling_for(const dnn_target *target, const dnn_op *op);

/* A depthwise tiling, changed to another method. */
dnn_tiling dnn_depthwise_tiling(const dnn_op *op, dnn_multiply_form method);

/* 1 if the filters' levels, less their zero points, are sure to fit int8; otherwise 2. */
int dnn_filter_bytes(const dnn_op *op);

#endif
