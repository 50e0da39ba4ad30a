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
