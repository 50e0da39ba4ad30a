/* Which axes of a value become the rows, the width and the channels of its tensor. */
#include "lower/lowering.h"

enum { LONG_RUN = 8 }; /* of adjacent elements */

dnn_arrangement dnn_arrange_image(int rank)
{
    return (dnn_arrangement){dnn_order_image(rank), dnn_max(rank - 2, 1), rank - 1};
}

static dnn_arrangement turn(dnn_arrangement arrangement)
{
    arrangement.first_width_axis =
        dnn_max(arrangement.first_width_axis, arrangement.first_channel_axis);
    arrangement.is_turned = true;
    return arrangement;
}

dnn_arrangement dnn_turned(const dnn_lowering *self, dnn_arrangement arrangement,
                           const dnn_shape *shape)
{
    bool has_one_row = true;
    for (int i = 0; i < arrangement.first_width_axis; i++)
        has_one_row = has_one_row && shape->dims[arrangement.order.axes[i]] == 1;
    return self->options.variant.turns_rows && has_one_row ? turn(arrangement) : arrangement;
}

static bool is_one_row(const dnn_shape *image)
{
    return dnn_shape_product(image, 2, image->rank - 1) == 1;
}

dnn_arrangement dnn_arrange_windows(const dnn_lowering *self, const dnn_shape *input,
                                    const dnn_shape *output, dnn_window *window)
{
    dnn_arrangement arrangement = dnn_arrange_image(input->rank);
    bool keeps_one_row = is_one_row(input) && is_one_row(output) && window->y.size == 1 &&
                         window->y.pad_before == 0 && window->y.pad_after == 0;
    if (!self->options.variant.turns_rows || !keeps_one_row)
        return arrangement;
    *window = (dnn_window){.y = window->x, .x = dnn_window_of_size(1, 1).x};
    return turn(arrangement);
}

dnn_arrangement dnn_arrange(const dnn_lowering *self, const dnn_shape *shape, dnn_order order)
{
    dnn_arrangement arrangement = {order, shape->rank == 4 ? 2 : 0, dnn_max(shape->rank - 1, 0)};
    return dnn_turned(self, arrangement, shape);
}

static bool lies_in_order(const dnn_operand *operand, const dnn_shape *shape, dnn_order order)
{
    dnn_layout layout = operand->layout;
    return operand->tensor && dnn_layout_reorder(&layout, shape, order) &&
           dnn_layout_is_contiguous(&layout);
}

dnn_arrangement dnn_arrange_freely(const dnn_lowering *self, const dnn_value *value)
{
    const dnn_operand *operand = dnn_operand_of(self, value);
    int rank = value->shape.rank;
    dnn_order image = dnn_order_image(rank);
    bool is_image = lies_in_order(operand, &value->shape, image);
    bool is_plain = lies_in_order(operand, &value->shape, dnn_order_plain());
    /* Where axes of size 1 make the two orders one, the tensor's channels tell which is meant. */
    if (is_image && is_plain && rank >= 2)
        is_plain = operand->tensor->channels != value->shape.dims[1];
    bool prefers_image = !is_plain && (is_image || rank == 4);
    return dnn_arrange(self, &value->shape, prefers_image ? image : dnn_order_plain());
}

/* The axes by falling stride, after those of size 1. */
static dnn_order order_of(const dnn_layout *layout)
{
    dnn_order order = dnn_order_plain();
    int64_t keys[DNN_MAX_RANK];
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        keys[axis] = layout->shape.dims[axis] == 1 ? INT64_MAX : layout->strides[axis];
        int at = axis;
        for (; at > 0 && keys[order.axes[at - 1]] < keys[axis]; at--)
            order.axes[at] = order.axes[at - 1];
        order.axes[at] = axis;
    }
    return order;
}

/* A value that is neither an image nor plain keeps its order and rows, if it lies in long runs. So
 * attention's queries and scores stay by tokens. */
static bool keep_arrangement(const dnn_lowering *self, const dnn_value *value,
                             dnn_arrangement *arrangement)
{
    const dnn_operand *operand = dnn_operand_of(self, value);
    const dnn_shape *shape = &value->shape;
    dnn_layout layout = operand->layout;
    if (!operand->tensor || shape->rank < 3 || lies_in_order(operand, shape, dnn_order_plain()) ||
        lies_in_order(operand, shape, dnn_order_image(shape->rank)) ||
        !dnn_layout_reshape(&layout, shape))
        return false;
    *arrangement = (dnn_arrangement){order_of(&layout), 0, shape->rank - 1};
    int64_t rows = 1;
    while (rows < operand->tensor->rows && arrangement->first_width_axis < shape->rank - 1)
        rows *= shape->dims[arrangement->order.axes[arrangement->first_width_axis++]];
    int last = arrangement->order.axes[shape->rank - 1];
    bool has_long_runs =
        layout.strides[last] == 1 && shape->dims[last] >= LONG_RUN && last == shape->rank - 1;
    return rows == operand->tensor->rows &&
           (has_long_runs || (self->options.variant.turns_rows &&
                              lies_in_order(operand, shape, arrangement->order)));
}

dnn_arrangement dnn_arrange_pointwise(const dnn_lowering *self, const dnn_value *value)
{
    dnn_arrangement kept;
    return keep_arrangement(self, value, &kept) ? kept : dnn_arrange_freely(self, value);
}

dnn_arrangement dnn_arrange_along(const dnn_lowering *self, const dnn_value *value, int axis)
{
    int rank = value->shape.rank;
    dnn_arrangement kept;
    if (keep_arrangement(self, value, &kept) && kept.order.axes[rank - 1] == axis)
        return kept;
    return dnn_arrange(self, &value->shape, dnn_order_with_last(dnn_order_plain(), rank, axis));
}
