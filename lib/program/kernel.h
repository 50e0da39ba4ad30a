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
    const dnn_view *inputs, *outputs; /* as the operation lists them; none for a packed input */
    dnn_rows rows;
    int first_block, end_block;
    const void *packed; /* those blocks, one after another; aligned to 64 */
    void *scratch;      /* the kernel's scratch_bytes; aligned to 64 */
} dnn_call;

typedef struct dnn_kernel {
    const char *name;
    void (*run)(const dnn_op *op, const dnn_call *call);
    /* Absent in kernels without weights. */
    dnn_blocking (*blocking)(const dnn_op *op);
    bool (*pack)(const dnn_op *op, int block, void *packed, void *staging, dnn_error *error);

    /* The rest is for tuned kernels. What they take and need is the same on every machine. */
    const dnn_family *family;
    bool (*accepts)(const dnn_op *op); /* absent if it takes all of the family */
    size_t (*scratch_bytes)(const dnn_op *op);
    bool is_exact; /* it gives the reference kernel's floats; integers are always the same */
} dnn_kernel;

#endif
