/* Operations that move elements and compute nothing. */
#ifndef DNN_OPS_MOVE_H
#define DNN_OPS_MOVE_H

#include "program/kernel.h"

extern const dnn_family dnn_copy_family, dnn_transpose_family, dnn_gather_family;

/* A transpose is any strided copy. This lists the input's elements in the output's sequence. */
static inline dnn_layout *dnn_transpose_of(const dnn_op *op)
{
    return op->parameters;
}

/* For its family's table. */
int dnn_transpose_column_multiple(const dnn_op *op);
dnn_columns dnn_transpose_columns_read(const dnn_op *op, int input, dnn_columns output);
bool dnn_narrow_transpose(dnn_op *part, dnn_columns output, dnn_heap *heap, dnn_error *error);

typedef struct dnn_span {
    int64_t lowest, highest;
} dnn_span;

/* Bounds the elements that `layout` lists for those rows of `output`. */
dnn_span dnn_span_of_rows(const dnn_layout *layout, const dnn_tensor *output, dnn_rows rows);

dnn_rows dnn_rows_of_span(const dnn_tensor *tensor, dnn_span span);

/* For each output row, column and channel, the input's, or -1 for the fill. */
typedef struct dnn_gather {
    const int *rows, *columns, *channels;
    float fill; /* a level, for integers */
} dnn_gather;

static inline dnn_gather *dnn_gather_of(const dnn_op *op)
{
    return op->parameters;
}

#endif
