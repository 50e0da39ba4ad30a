/* The layout of convolutions' work and weights. */
#ifndef DNN_OPENCL_CONV_H
#define DNN_OPENCL_CONV_H

#include "backends/opencl/describe.h"

/* A tile of kernels/conv.cl has this many vectors of channels. */
enum { DNN_CL_TILE_VECTORS = 2 };

void dnn_cl_describe_window(dnn_cl_description *self, const dnn_window *window);
void dnn_cl_describe_conv(dnn_cl_description *self);
void dnn_cl_describe_correlation(dnn_cl_description *self);

/* Reads, packs and uploads a panel at a time, so the host never holds a layer's weights. */
bool dnn_cl_upload_weights(const dnn_cl_description *self, cl_mem buffer, dnn_error *error);

#endif
