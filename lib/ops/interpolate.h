/* Bilinear resizing. */
#ifndef DNN_OPS_INTERPOLATE_H
#define DNN_OPS_INTERPOLATE_H

#include "program/kernel.h"

/* An output position lies between two input positions. Integers round `share` to these bits. */
enum { DNN_SHARE_BITS = 16 };
typedef struct dnn_blend {
    int low, high;
    float share; /* of `high` */
} dnn_blend;

typedef struct dnn_interpolation {
    const dnn_blend *rows, *columns;
} dnn_interpolation;

/* The second is TFLite's for uint8, which computes in floats and so rounds as they do. There, a
 * share beyond an edge may be negative. */
extern const dnn_family dnn_interpolate_family, dnn_float_blend_family;

/* ONNX Runtime's for plain integers, which also computes in floats, and drops the fraction. */
extern const dnn_family dnn_truncated_blend_family;

static inline dnn_interpolation *dnn_interpolation_of(const dnn_op *op)
{
    return op->parameters;
}

/* For the tables of all three. */
dnn_columns dnn_blend_columns_read(const dnn_op *op, int input, dnn_columns output);
bool dnn_narrow_blends(dnn_op *part, dnn_columns output, dnn_heap *heap, dnn_error *error);

#endif
