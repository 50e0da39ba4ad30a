/* The working memory of the tuned kernels. It is part of a plan, so it is the same for every
 * instruction set. */
#ifndef DNN_CPU_SCRATCH_H
#define DNN_CPU_SCRATCH_H

#include "ops/conv.h"

/* Kernels take at most this many output pixels at a time. */
enum { DNN_FLOAT_TILE_PIXELS = 8, DNN_INTEGER_TILE_PIXELS = 6, DNN_DYNAMIC_TILE_PIXELS = 4 };

/* A window row of up to this many floats is multiplied as one run, not tap by tap. */
enum { DNN_JOINED_ROW_FLOATS = 48 };

/* Whether the taps of a window row are few or have one channel, and adjacent where pixels are. */
bool dnn_conv_joins_rows(const dnn_op *op);

size_t dnn_conv_scratch_bytes(const dnn_op *op);

/* A sum per gate channel, and room for the widest vector after the last. */
size_t dnn_recurrent_scratch_bytes(const dnn_op *op);

/* The rounded input of one pixel of a dynamic product. */
size_t dnn_dynamic_level_bytes(int depth);

/* In Winograd's method, a patch of 6 by 6 inputs gives a square of outputs, 4 wide for a 3 by 3
 * window and 2 wide for 5 by 5, with 36 multiplications per pair of channels. The transformed
 * weights are up to 4 times larger. */
enum {
    DNN_WINOGRAD_SIDE = 6,
    DNN_WINOGRAD_POINTS = DNN_WINOGRAD_SIDE * DNN_WINOGRAD_SIDE,
    DNN_WINOGRAD_BLOCK_CHANNELS = 64, /* at most */
};

/* The side of the square of outputs, or 0 where the direct method is as good. */
int dnn_winograd_size(const dnn_op *op);

/* Along the rows alone, 6 inputs give 4 outputs of a 3 by 3 window. That halves the multiplications
 * with the same weights and bands of any height, and with no scratch. */
enum { DNN_WINOGRAD_ROW_OUTPUTS = 4 };

bool dnn_suits_winograd_rows(const dnn_op *op);

/* Results do not depend on how an operation's rows are split at multiples of this. */
static inline int dnn_cpu_band_multiple(const dnn_op *op)
{
    if (op->family != &dnn_conv_family || !dnn_conv_of(op)->winograd_size)
        return 1;
    return dnn_conv_of(op)->winograd_size * dnn_conv_of(op)->window.y.dilation;
}

/* The same for the columns of a strip. */
static inline int dnn_cpu_strip_multiple(const dnn_op *op)
{
    if (op->family != &dnn_conv_family)
        return 0;
    const dnn_conv *conv = dnn_conv_of(op);
    int outputs = conv->has_winograd_rows ? DNN_WINOGRAD_ROW_OUTPUTS : conv->winograd_size;
    return outputs * conv->window.x.dilation;
}

/* Under a dilated window a square's outputs lie as far apart as the taps, and squares interleave.
 * These give their number along an axis of `length` outputs, and the first output of one. */
static inline int dnn_winograd_squares(const dnn_window_axis *axis, int size, int length)
{
    int period = size * axis->dilation;
    return length / period * axis->dilation + dnn_min(length % period, axis->dilation);
}

static inline int dnn_winograd_start(const dnn_window_axis *axis, int size, int square)
{
    return square / axis->dilation * size * axis->dilation + square % axis->dilation;
}

/* The scratch holds a chunk of patches: for each point their inputs, then for each point one block
 * of their products, then a pixel of zeros. Counts are in floats, padded to cache lines. */
typedef struct dnn_winograd_layout {
    int patches;
    size_t patch_inputs;
    size_t point_inputs, point_products;
    size_t total;
} dnn_winograd_layout;

dnn_winograd_layout dnn_winograd_layout_of(const dnn_op *op);

#endif
