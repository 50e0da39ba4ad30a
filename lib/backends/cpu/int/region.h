/* The part of an image that a pool's window covers. */
#ifndef DNN_CPU_INT_REGION_H
#define DNN_CPU_INT_REGION_H

#include "backends/cpu/simd/simd.h"
#include "ops/window.h"
#include "program/kernel.h"

/* The positions under a window that lie inside the input. */
typedef struct positions {
    int begin, end, step;
} positions;

DNN_INLINE positions inside(const dnn_window_axis *axis, int output, int size)
{
    int first = dnn_window_position(axis, output, 0);
    int end = dnn_min(dnn_window_position(axis, output, axis->size - 1) + 1, size);
    if (first < 0)
        first += (int)dnn_divide_up(-first, axis->dilation) * axis->dilation;
    return (positions){first, end, axis->dilation};
}

DNN_INLINE int count_of(positions along)
{
    int length = dnn_max(along.end - along.begin, 0);
    return along.step == 1 ? length : (length + along.step - 1) / along.step;
}

typedef struct region {
    dnn_view input;
    positions rows, columns;
} region;

#endif
