#include "ops/window.h"

#include "base/numbers.h"

static dnn_rows within(int64_t first, int64_t last, int rows)
{
    int begin = (int)dnn_clamp(first, 0, rows);
    return (dnn_rows){begin, (int)dnn_clamp(last + 1, begin, rows)};
}

dnn_rows dnn_window_rows(const dnn_window_axis *axis, dnn_rows output, int input_rows)
{
    return within(dnn_window_position(axis, output.begin, 0),
                  dnn_window_position(axis, output.end - 1, axis->size - 1), input_rows);
}

dnn_rows dnn_transposed_window_rows(const dnn_window_axis *axis, dnn_rows output, int input_rows)
{
    int64_t lowest = output.begin + axis->pad_before - (dnn_window_reach(axis) - 1);
    return within(lowest > 0 ? dnn_divide_up(lowest, axis->stride) : 0,
                  (output.end - 1 + axis->pad_before) / axis->stride, input_rows);
}

dnn_columns dnn_window_columns(const dnn_window_axis *axis, bool is_transposed, dnn_columns output,
                               int input_width)
{
    if (!is_transposed)
        return dnn_window_rows(axis, output, input_width);
    /* Where the stride leaves gaps, starting any later would need a padding below zero. */
    dnn_columns read = dnn_transposed_window_rows(axis, output, input_width);
    read.begin = dnn_min(read.begin, (output.begin + axis->pad_before) / axis->stride);
    return read;
}

dnn_window_axis dnn_narrowed_window(const dnn_window_axis *axis, bool is_transposed,
                                    dnn_columns output, int input_width)
{
    dnn_columns read = dnn_window_columns(axis, is_transposed, output, input_width);
    dnn_window_axis narrowed = *axis;
    if (is_transposed) {
        narrowed.pad_before += output.begin - read.begin * axis->stride;
        int64_t spread =
            (int64_t)(read.end - read.begin - 1) * axis->stride + dnn_window_reach(axis);
        narrowed.pad_after = (int)dnn_clamp(
            spread - narrowed.pad_before - (output.end - output.begin), 0, INT32_MAX);
    } else {
        int end = dnn_window_position(axis, output.end - 1, axis->size - 1) + 1;
        narrowed.pad_before = read.begin - dnn_window_position(axis, output.begin, 0);
        narrowed.pad_after = dnn_min(end - read.end, axis->pad_after);
    }
    return narrowed;
}
