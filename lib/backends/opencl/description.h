/* What a kernel must be told of an operation. */
#ifndef DNN_OPENCL_DESCRIPTION_H
#define DNN_OPENCL_DESCRIPTION_H

#include "backends/opencl/programs.h"
#include "backends/opencl/tables.h"
#include "program/kernel.h"
#include "tensor/window.h"

/* The integers of a convolution. */
typedef struct dnn_cl_sums {
    dnn_type weight_type; /* the narrowest that holds any weight less its zero point; or float */
    bool is_wide;         /* the sums need 64 bits */
    bool has_dots;        /* bytes are multiplied four at a time */
} dnn_cl_sums;

/* The caller sets the first two members and the tables' error. */
typedef struct dnn_cl_description {
    const dnn_op *op;
    const dnn_cl_device *device;

    dnn_cl_variant variant; /* without a source if the device cannot run the operation */
    dnn_cl_layer layer;
    void *parameters; /* DNN_CL_PARAMETER_BYTES, of the kernel's own type */
    dnn_cl_tables tables;
    size_t weight_bytes; /* these follow the tables */
    dnn_cl_sums sums;
} dnn_cl_description;

/* The turns that it takes to load a vector of a pixel with so many channels, at most. */
static inline int64_t dnn_cl_load_turns(const dnn_cl_description *self, int channels)
{
    return 2 + channels % self->variant.lanes;
}

static inline dnn_cl_axis dnn_cl_axis_of(const dnn_window_axis *axis)
{
    return (dnn_cl_axis){axis->size, axis->stride, axis->dilation, axis->pad_before,
                         axis->pad_after};
}

#endif
