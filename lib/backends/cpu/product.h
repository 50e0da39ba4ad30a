/* A plain matrix product, for the quantizer's linear algebra. */
#ifndef DNN_CPU_PRODUCT_H
#define DNN_CPU_PRODUCT_H

#include <stddef.h>

/* out += factor * left * right. Strides count elements; `left` has two, so it may be transposed.
 * An element's result depends on its own row and column alone, however the work is cut up. */
typedef struct dnn_product {
    size_t rows, columns, depth;
    float factor;
    const float *left;
    size_t left_row_stride, left_depth_stride;
    const float *right;
    size_t right_stride;
    float *out;
    size_t out_stride;
} dnn_product;

typedef void dnn_multiplier(const dnn_product *product);

dnn_multiplier dnn_multiply_scalar, dnn_multiply_avx2, dnn_multiply_avx512, dnn_multiply_neon;

#endif
