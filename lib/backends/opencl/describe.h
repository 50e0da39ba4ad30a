/* From an operation to its kernel, and to what that kernel must be told. */
#ifndef DNN_OPENCL_DESCRIBE_H
#define DNN_OPENCL_DESCRIBE_H

#include "backends/opencl/programs.h"
#include "backends/opencl/tables.h"
#include "program/kernel.h"

/* The caller sets the first three members and the tables' error. */
typedef struct dnn_cl_description {
    const dnn_op *op;
    const dnn_cl_device *device;
    bool is_precise; /* float results will be quantized, so their last bits matter */

    dnn_cl_variant variant; /* without a source if the device cannot run the operation */
    dnn_cl_layer layer;
    dnn_cl_tables tables;
    size_t weight_bytes; /* these follow the tables */
    int tile_pixels;     /* of a convolution */
} dnn_cl_description;

/* Fills in all but the operands' row offsets and the place of the weights. */
void dnn_cl_describe(dnn_cl_description *self);

#endif
