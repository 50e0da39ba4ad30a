/* Reads an image of floats at the places that a grid gives, as x and y from -1 to 1. The rows of
 * the samples follow one another, in both. */
#ifndef DNN_OPS_GRID_SAMPLE_H
#define DNN_OPS_GRID_SAMPLE_H

#include "program/kernel.h"

enum { DNN_GRID_IMAGE, DNN_GRID_PLACES, DNN_GRID_INPUTS };

typedef enum dnn_grid_mode { DNN_GRID_NEAREST, DNN_GRID_LINEAR, DNN_GRID_CUBIC } dnn_grid_mode;

typedef enum dnn_grid_margin {
    DNN_GRID_ZEROS,
    DNN_GRID_BORDER,
    DNN_GRID_REFLECTION,
} dnn_grid_margin;

typedef struct dnn_grid_sample {
    int samples;
    dnn_grid_mode mode;
    dnn_grid_margin margin;
    bool aligns_corners; /* -1 and 1 are the middles of the outer pixels, not their edges */
} dnn_grid_sample;

extern const dnn_family dnn_grid_sample_family;

static inline dnn_grid_sample *dnn_grid_sample_of(const dnn_op *op)
{
    return op->parameters;
}

#endif
