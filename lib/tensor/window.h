/* The sliding window of a convolution or a pool. */
#ifndef DNN_TENSOR_WINDOW_H
#define DNN_TENSOR_WINDOW_H

#include <stdint.h>

typedef struct dnn_window_axis {
    int size, stride, dilation;
    int pad_before, pad_after;
} dnn_window_axis;

typedef struct dnn_window {
    dnn_window_axis y, x;
} dnn_window;

static inline dnn_window dnn_window_of_size(int height, int width)
{
    return (dnn_window){{height, 1, 1, 0, 0}, {width, 1, 1, 0, 0}};
}

/* From the first tap to the last, inclusive. */
static inline int64_t dnn_window_reach(const dnn_window_axis *axis)
{
    return ((int64_t)axis->size - 1) * axis->dilation + 1;
}

/* The input position under `tap` of the window for `output`; it may lie in the padding. */
static inline int dnn_window_position(const dnn_window_axis *axis, int output, int tap)
{
    return output * axis->stride + tap * axis->dilation - axis->pad_before;
}

#endif
