/* Convolution: grouped, dilated and transposed. Dense layers are convolutions too. */
#ifndef DNN_OPS_CONV_H
#define DNN_OPS_CONV_H

#include "ops/window.h"
#include "program/kernel.h"

enum {
    DNN_CONV_IMAGE,
    DNN_CONV_ADDEND,  /* optional, and for floats only: is added to the result */
    DNN_CONV_FILTERS, /* a row per output channel: by input channel of its group, row and column */
    DNN_CONV_INPUTS,
};

typedef struct dnn_conv {
    dnn_window window;
    int groups;
    bool is_transposed;
    bool has_flipped_right; /* see ops/matmul.h, also for the next */
    int batch;
    const float *bias; /* per output channel, as are the next two */
    const int64_t *integer_bias;
    const int32_t *filter_zero_points;
    bool has_nibbles;  /* each filter less its zero point is from -8 to 7 */
    int sum_bits;      /* no integer sum, with its bias and its sign, needs more */
    bool is_bf16;      /* the floats of each product are rounded to bfloat16 first */
    int winograd_size; /* the side of a square of outputs, if the CPU backend chose that method */
    bool has_winograd_rows; /* it chose the method along the rows alone */
} dnn_conv;

extern const dnn_family dnn_conv_family;

static inline dnn_conv *dnn_conv_of(const dnn_op *op)
{
    return op->parameters;
}

static inline const dnn_data *dnn_conv_filters(const dnn_op *op)
{
    return op->inputs[DNN_CONV_FILTERS]->constant;
}

static inline int dnn_conv_group_inputs(const dnn_op *op)
{
    return op->inputs[0]->channels / dnn_conv_of(op)->groups;
}

static inline int dnn_conv_group_outputs(const dnn_op *op)
{
    return op->outputs[0]->channels / dnn_conv_of(op)->groups;
}

static inline size_t dnn_conv_taps(const dnn_op *op)
{
    return (size_t)dnn_conv_of(op)->window.y.size * (size_t)dnn_conv_of(op)->window.x.size;
}

/* The weights of one output channel. */
static inline size_t dnn_conv_depth(const dnn_op *op)
{
    return dnn_conv_taps(op) * (size_t)dnn_conv_group_inputs(op);
}

static inline bool dnn_conv_is_depthwise(const dnn_op *op)
{
    int groups = dnn_conv_of(op)->groups;
    return groups == op->inputs[0]->channels && groups == op->outputs[0]->channels &&
           !dnn_conv_of(op)->is_transposed;
}

/* The image's pixel under a tap of the window for output (y, x); NULL in the padding. */
static inline const void *dnn_tap_pixel(const dnn_op *op, const dnn_call *call, int y, int x,
                                        int tap_y, int tap_x)
{
    const dnn_conv *conv = dnn_conv_of(op);
    const dnn_tensor *image = op->inputs[DNN_CONV_IMAGE];
    int row = dnn_tap_source(&conv->window.y, conv->is_transposed, y, tap_y, image->rows);
    int column = dnn_tap_source(&conv->window.x, conv->is_transposed, x, tap_x, image->width);
    return row < 0 || column < 0
               ? NULL
               : (const void *)dnn_pixel(&call->inputs[DNN_CONV_IMAGE], row, column);
}

/* The rows of the image under the windows of some output rows. */
dnn_rows dnn_conv_rows_read(const dnn_op *op, dnn_rows output);

/* For the tables of the families that have these parameters. */
dnn_columns dnn_conv_columns_read(const dnn_op *op, int input, dnn_columns output);
bool dnn_narrow_conv(dnn_op *part, dnn_columns output, dnn_heap *heap, dnn_error *error);
uint64_t dnn_conv_macs(const dnn_op *op);

/* The filters of some output channels: floats, or int32 with the zero points taken off. */
bool dnn_conv_read_filters(const dnn_op *op, int first, int count, void *filters, dnn_error *error);

/* For floats: `length` weights of each of those filters, from `start` on. */
bool dnn_conv_read_filter_parts(const dnn_op *op, int first, int count, size_t start, size_t length,
                                float *parts, dnn_error *error);

#endif
