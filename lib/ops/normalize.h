/* Normalizations across the channels of a pixel, in floats. */
#ifndef DNN_OPS_NORMALIZE_H
#define DNN_OPS_NORMALIZE_H

#include "program/kernel.h"

extern const dnn_family dnn_lrn_family, dnn_softmax_family, dnn_layer_norm_family;

typedef struct dnn_lrn {
    int size;
    float alpha, beta, bias;
} dnn_lrn;

static inline dnn_lrn *dnn_lrn_of(const dnn_op *op)
{
    return op->parameters;
}

typedef struct dnn_softmax {
    bool is_log;
} dnn_softmax;

static inline dnn_softmax *dnn_softmax_of(const dnn_op *op)
{
    return op->parameters;
}

/* A pixel gets a mean of 0 and a variance of 1, then each channel a scale and a shift. Those are
 * one pixel each, and the shift is optional. */
enum { DNN_NORM_INPUT, DNN_NORM_SCALE, DNN_NORM_SHIFT, DNN_NORM_INPUTS };

typedef struct dnn_layer_norm {
    float epsilon; /* added to the variance */
} dnn_layer_norm;

static inline dnn_layer_norm *dnn_layer_norm_of(const dnn_op *op)
{
    return op->parameters;
}

#endif
