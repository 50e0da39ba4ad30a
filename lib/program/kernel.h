/* What every kernel looks like, reference or tuned. A kernel never allocates, never assumes that
 * rows are adjacent, and touches no byte outside its tensors' own elements. */
#ifndef DNN_PROGRAM_KERNEL_H
#define DNN_PROGRAM_KERNEL_H

#include "program/op.h"

/* A tensor in memory. */
typedef struct dnn_view {
    uint8_t *base;
    const size_t *row_offsets; /* bytes from `base`, per row */
    size_t pixel_bytes;        /* from one pixel to the next */
} dnn_view;

static inline void *dnn_pixel(const dnn_view *view, int row, int column)
{
    return view->base + view->row_offsets[row] + (size_t)column * view->pixel_bytes;
}

/* A kernel with weights packs them in blocks of output channels, each complete in itself. */
typedef struct dnn_blocking {
    int count;
    int channels;         /* the most in one block */
    size_t bytes;         /* of each block; a multiple of 64 */
    size_t staging_bytes; /* working memory for packing one */
} dnn_blocking;

typedef struct dnn_call {
    dnn_view inputs[DNN_MAX_OP_INPUTS], output;
    dnn_rows rows;
    int first_block, end_block;
    const void *packed; /* those blocks, one after another; aligned to 64 */
    void *scratch;      /* dnn_op_scratch_bytes; aligned to 64 */
} dnn_call;

typedef struct dnn_kernel {
    const char *name;
    bool (*accepts)(const dnn_op *op); /* absent in reference kernels, which take all */
    void (*run)(const dnn_op *op, const dnn_call *call);
    /* Absent in kernels without weights. */
    dnn_blocking (*blocking)(const dnn_op *op);
    bool (*pack)(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error);
} dnn_kernel;

static inline bool dnn_op_is_float(const dnn_op *op)
{
    return op->output->type == DNN_FLOAT32;
}

/* Loads and stores need the outside world, so they are no kernels. `first` is where the sample
 * starts in the data or the sink. */
bool dnn_load_rows(const dnn_op *op, const dnn_call *call, const dnn_data *data, size_t first,
                   dnn_error *error);
bool dnn_store_rows(const dnn_op *op, const dnn_call *call, dnn_sink *sink, size_t first,
                    dnn_error *error);

#endif
