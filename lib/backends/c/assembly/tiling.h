/* The ways to compute a convolution in assembly. Its kind and its scratch rest on shapes and types
 * alone, so that a plan is made without the weights. The rest is chosen when it is written. */
#ifndef DNN_C_ASSEMBLY_TILING_H
#define DNN_C_ASSEMBLY_TILING_H

#include "ops/conv.h"
#include "program/target.h"

typedef enum dnn_tiling_kind {
    DNN_TILING_NONE, /* portable C */
    DNN_TILING_DEPTHWISE,
    DNN_TILING_MATRIX,
    DNN_TILING_POINTWISE, /* no convolution: see pointwise.h */
} dnn_tiling_kind;

/* How products are formed. */
typedef enum dnn_multiply_form {
    DNN_MULTIPLY_SINGLES, /* MUL or MLA */
    DNN_MULTIPLY_PAIRS,   /* SMLAD and SMLAxy */
    DNN_MULTIPLY_VECTORS, /* Helium */
    DNN_MULTIPLY_SPARSE,  /* singles, from a list of the weights that are not zero */
    DNN_MULTIPLY_NOTHING, /* a depthwise kernel takes the largest input, and has no records */
} dnn_multiply_form;

enum { DNN_MOST_TILE = 6, DNN_MOST_BLOCK = 6, DNN_VECTOR_LANES = 4 };

/* With no row or filters longer than this, any offset or count in a kernel fits 32 bits. */
enum { DNN_MOST_KERNEL_BYTES = 1 << 24 };

typedef struct dnn_tiling {
    dnn_tiling_kind kind;
    dnn_multiply_form method;
    int weight_bits; /* 4, 8 or 16, once the zero points are taken off */
    int tile;        /* the outputs of a row that are computed together */

    /* The rest is for a matrix. An output's patch is the inputs under its window. */
    int block;        /* the channels that are computed together */
    int run;          /* the inputs of a patch that one step takes */
    int unroll;       /* steps in a turn of the innermost loop */
    bool is_in_place; /* patches are read from the input; otherwise gathered in the scratch */
    bool is_compact;  /* gathering has the least code */
    bool is_stacked;  /* two channels' 8-bit weights are multiplied as one number; see dsp.c */

    int dropped_bits; /* of a pointwise sum that is too long for a word */
} dnn_tiling;

/* For any operation of a finished program. */
dnn_tiling_kind dnn_tiling_kind_for(const dnn_target *target, const dnn_op *op);
size_t dnn_tiling_scratch(const dnn_target *target, const dnn_op *op);

/* For a convolution. */
bool dnn_suits_depthwise(const dnn_op *op);

/* Whether each patch is a run of adjacent inputs. */
bool dnn_has_whole_patches(const dnn_op *op);

/* The inputs under one row of the window, and under all of it, with the padding that a tiling
 * gives them. The weights for that are 0. */
int64_t dnn_patch_row_length(const dnn_op *op, const dnn_tiling *tiling);
int64_t dnn_patch_length(const dnn_op *op, const dnn_tiling *tiling);

/* The scratch that one gathered patch takes. */
int64_t dnn_patch_bytes(const dnn_op *op, const dnn_tiling *tiling);

/* Whether 8-bit inputs become pairs a word at a time, which orders four of them 0, 2, 1, 3. */
bool dnn_widens_words(const dnn_op *op, const dnn_tiling *tiling);

/* Of a depthwise row's whole tiles, so many at the left touch the padding, and the next so many
 * do not. Those share their code. */
typedef struct dnn_tile_counts {
    int left, inner;
} dnn_tile_counts;

dnn_tile_counts dnn_count_tiles(const dnn_op *op, int tile);

/* Whether a depthwise kernel with such tiles has a bearable length. */
bool dnn_can_unroll(const dnn_op *op, int tile);

static inline int64_t dnn_level_bytes(const dnn_tensor *tensor)
{
    return (int64_t)dnn_type_size(tensor->type);
}

static inline int64_t dnn_pixel_step(const dnn_tensor *tensor)
{
    return tensor->pixel_stride * dnn_level_bytes(tensor);
}

#endif
