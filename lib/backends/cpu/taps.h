/* What the float and the integer depthwise kernels share. */
#ifndef DNN_CPU_TAPS_H
#define DNN_CPU_TAPS_H

#include "ops/window.h"

/* The taps of a window that lie inside the input. */
static inline dnn_rows inner_taps(const dnn_window_axis *axis, int output, int size)
{
    dnn_rows taps = {0, axis->size};
    while (taps.begin < taps.end && dnn_window_position(axis, output, taps.begin) < 0)
        taps.begin++;
    while (taps.begin < taps.end && dnn_window_position(axis, output, taps.end - 1) >= size)
        taps.end--;
    return taps;
}

/* The outputs whose windows lie inside an input of that size. The end may pass the output's. */
static inline dnn_rows inner_outputs(const dnn_window_axis *axis, int size)
{
    int64_t room = (int64_t)size + axis->pad_before - dnn_window_reach(axis);
    return (dnn_rows){(int)dnn_divide_up(dnn_max(axis->pad_before, 0), axis->stride),
                      room < 0 ? 0 : (int)(room / axis->stride + 1)};
}

#endif
