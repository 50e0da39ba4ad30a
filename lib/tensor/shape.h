#ifndef DNN_TENSOR_SHAPE_H
#define DNN_TENSOR_SHAPE_H

#include <stddef.h>

#include "base/error.h"
#include "dnn/tensor.h"

#define DNN_OPEN INT64_C(-1)
#define DNN_MAX_ELEMENTS (INT64_C(1) << 40)

bool dnn_shape_is_open(const dnn_shape *shape);

/* The product of dimensions `first` to `end` - 1; DNN_OPEN if one of them is open. */
int64_t dnn_shape_product(const dnn_shape *shape, int first, int end);

int64_t dnn_shape_count(const dnn_shape *shape);

bool dnn_shape_equal(const dnn_shape *a, const dnn_shape *b);

/* Refuses negative and oversized shapes. The functions above need a shape that passes. */
bool dnn_shape_check(const dnn_shape *shape, dnn_error *error);

bool dnn_shape_from(dnn_shape *shape, const int64_t *dims, size_t rank, dnn_error *error);

/* "1x3x224x224", with "?" where open. Returned by value, for use within one expression. */
typedef struct dnn_shape_text {
    char text[DNN_MAX_RANK * 21];
} dnn_shape_text;

dnn_shape_text dnn_shape_format(const dnn_shape *shape);

#endif
