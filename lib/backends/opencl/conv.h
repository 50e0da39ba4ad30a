/* The layout of convolutions' work and weights. */
#ifndef DNN_OPENCL_CONV_H
#define DNN_OPENCL_CONV_H

#include "backends/opencl/description.h"
#include "backends/opencl/kernels/bias.cl"

void dnn_cl_describe_conv(dnn_cl_description *self);
void dnn_cl_describe_matmul(dnn_cl_description *self);

static inline dnn_cl_conv *dnn_cl_conv_of(const dnn_cl_description *self)
{
    return self->parameters;
}

/* Reads, packs and uploads a few panels at a time, so the host never holds a layer's weights. */
bool dnn_cl_upload_weights(const dnn_cl_description *self, cl_mem buffer, dnn_error *error);

#endif
