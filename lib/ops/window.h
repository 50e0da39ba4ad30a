/* What a sliding window reads. */
#ifndef DNN_OPS_WINDOW_H
#define DNN_OPS_WINDOW_H

#include "program/tensor.h"
#include "tensor/window.h"

/* The input rows under the windows of some output rows, and the reverse for transposed ones. */
dnn_rows dnn_window_rows(const dnn_window_axis *axis, dnn_rows output, int input_rows);
dnn_rows dnn_transposed_window_rows(const dnn_window_axis *axis, dnn_rows output, int input_rows);

/* The same for the columns of a strip, and the axis with which it makes them from just those. */
dnn_columns dnn_window_columns(const dnn_window_axis *axis, bool is_transposed, dnn_columns output,
                               int input_width);
dnn_window_axis dnn_narrowed_window(const dnn_window_axis *axis, bool is_transposed,
                                    dnn_columns output, int input_width);

/* The input position that `tap` brings to `output`; -1 if there is none. */
static inline int dnn_tap_source(const dnn_window_axis *axis, bool is_transposed, int output,
                                 int tap, int input_size)
{
    int position = dnn_window_position(axis, output, tap);
    if (is_transposed) {
        int spread = output + axis->pad_before - tap * axis->dilation;
        position = spread % axis->stride == 0 ? spread / axis->stride : -1;
    }
    return position >= 0 && position < input_size ? position : -1;
}

#endif
