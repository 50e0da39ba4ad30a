/* Layers that mix only the parts of one channel. A tensor with several parts for each channel of
 * the model keeps them side by side. */
#ifndef DNN_FOLD_STENCIL_H
#define DNN_FOLD_STENCIL_H

#include "graph/builder.h"

enum { DNN_MAX_PARTS = 3 };

/* A sum of a channel's parts at a pixel and at its eight neighbours. */
typedef struct dnn_stencil {
    float taps[DNN_MAX_PARTS][3][3];
} dnn_stencil;

/* The stencil that reads one part at the pixel itself. */
dnn_stencil dnn_stencil_of_part(int part);

/* Adds `factor` times what `term` gives so many pixels down and right. It must stay within 3x3. */
void dnn_stencil_add(dnn_stencil *sum, const dnn_stencil *term, float factor, int down, int right);

typedef struct dnn_stencil_layer {
    int channels, input_parts, output_parts;
    dnn_stencil outputs[DNN_MAX_PARTS];
    /* Optional, for each channel: a factor on its last input part, and on its last output part. */
    const float *input_factors, *output_factors;
} dnn_stencil_layer;

/* A convolution, or for a matrix a dense layer, that writes `result` or else a new tensor. */
dnn_value *dnn_build_stencil(dnn_builder *builder, const char *name, dnn_value *input,
                             const dnn_stencil_layer *layer, dnn_value *result);

#endif
