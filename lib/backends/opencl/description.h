/* What a kernel must be told of an operation. */
#ifndef DNN_OPENCL_DESCRIPTION_H
#define DNN_OPENCL_DESCRIPTION_H

#include "backends/opencl/programs.h"
#include "backends/opencl/tables.h"
#include "program/kernel.h"
#include "tensor/window.h"

/* The caller sets the first two members and the tables' error. */
typedef struct dnn_cl_description {
    const dnn_op *op;
    const dnn_cl_device *device;

    dnn_cl_variant variant; /* without a source if the device cannot run the operation */
    dnn_cl_layer layer;
    void *parameters; /* DNN_CL_PARAMETER_BYTES, of the kernel's own type */
    dnn_cl_tables tables;
    size_t weight_bytes; /* these follow the tables */
    int tile_pixels;     /* of a convolution */
} dnn_cl_description;

static inline dnn_cl_axis dnn_cl_axis_of(const dnn_window_axis *axis)
{
    return (dnn_cl_axis){axis->size, axis->stride, axis->dilation, axis->pad_before,
                         axis->pad_after};
}

#endif
