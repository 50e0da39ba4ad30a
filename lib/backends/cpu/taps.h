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

#endif
