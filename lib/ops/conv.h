/* What all convolution kernels share. */
#ifndef DNN_OPS_CONV_H
#define DNN_OPS_CONV_H

#include "program/kernel.h"

/* Tuned kernels take at most this many output pixels at a time; scratch is sized for that. */
enum { DNN_FLOAT_TILE_PIXELS = 12, DNN_INTEGER_TILE_PIXELS = 6 };

/* A window row of up to this many floats is multiplied as one run, not tap by tap. */
enum { DNN_JOINED_ROW_FLOATS = 48 };

static inline int dnn_conv_group_inputs(const dnn_op *op)
{
    return op->inputs[0]->channels / op->conv.groups;
}

static inline int dnn_conv_group_outputs(const dnn_op *op)
{
    return op->output->channels / op->conv.groups;
}

static inline size_t dnn_conv_taps(const dnn_op *op)
{
    return (size_t)op->conv.window.y.size * (size_t)op->conv.window.x.size;
}

/* The weights of one output channel. */
static inline size_t dnn_conv_depth(const dnn_op *op)
{
    return dnn_conv_taps(op) * (size_t)dnn_conv_group_inputs(op);
}

static inline bool dnn_conv_is_depthwise(const dnn_op *op)
{
    int groups = op->conv.groups;
    return groups == op->inputs[0]->channels && groups == op->output->channels &&
           !op->conv.is_transposed;
}

/* Whether the taps of a window row are few, and adjacent where pixels are. */
bool dnn_conv_joins_rows(const dnn_op *op);

/* The filters of some output channels: floats, or int32 with the zero points taken off. */
bool dnn_conv_read_filters(const dnn_op *op, int first, int count, void *filters, dnn_error *error);

#endif
