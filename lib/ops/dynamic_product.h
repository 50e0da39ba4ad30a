/* A product with 8-bit weights, of floats that are first rounded to 8 bits within their own range,
 * as ONNX's DynamicQuantizeLinear rounds them. The sums are exact, and the results are floats. The
 * family is a dense layer that takes the range of its whole input. */
#ifndef DNN_OPS_DYNAMIC_PRODUCT_H
#define DNN_OPS_DYNAMIC_PRODUCT_H

#include "program/kernel.h"

enum {
    DNN_DYNAMIC_FLOATS,
    /* One row of int8, with a pixel per four input channels. In it each output channel has its four
     * weights side by side, in the order of dnn_quad_place. */
    DNN_DYNAMIC_WEIGHTS,
    DNN_DYNAMIC_BIAS, /* optional; one pixel */
    DNN_DYNAMIC_INPUTS,
};

enum { DNN_QUAD = 4, DNN_MAX_DYNAMIC_DEPTH = 1 << 15 }; /* sums then fit 31 bits */

/* Per output channel. */
typedef struct dnn_weight_formats {
    const float *scales, *zero_points;
} dnn_weight_formats;

extern const dnn_family dnn_dynamic_product_family;

static inline dnn_weight_formats *dnn_weight_formats_of(const dnn_op *op)
{
    return op->parameters;
}

/* Neighbours are two bytes apart, so that they can be multiplied as a pair of 16-bit numbers. */
static inline int dnn_quad_place(int input_channel)
{
    return input_channel % 2 * 2 + input_channel / 2 % 2;
}

/* Such weights, from the `depth` by `channels` matrix that starts at element `first` of `levels`.
 * Those of uint8 have 128 taken off. */
const dnn_data *dnn_data_in_quads(dnn_heap *heap, const dnn_data *levels, size_t first, int depth,
                                  int channels, dnn_error *error);

/* It starts zeroed, so it always holds 0. */
typedef struct dnn_float_range {
    float low, high;
} dnn_float_range;

void dnn_widen_range(dnn_float_range *range, const float *values, int count);

/* The format of uint8 that spans the range. */
dnn_quant_params dnn_format_for_range(dnn_float_range range);

typedef struct dnn_dynamic_factors {
    const float *values;
    int depth;
    dnn_quant_params format;
    const dnn_view *weights;
    const dnn_weight_formats *weight_formats;
} dnn_dynamic_factors;

/* One output channel, by the definition. */
double dnn_dynamic_sum(const dnn_dynamic_factors *factors, int channel);

#endif
