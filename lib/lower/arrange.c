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

/* A tensor of one row has no rows to keep. Its order still spares a transposing copy, if the value
 * does not lie in the usual order, and its innermost axis is long. */
static dnn_arrangement keep_order(const dnn_lowering *self, const dnn_value *value,
                                  dnn_arrangement wanted, dnn_arrangement usual)
{
    const dnn_operand *operand = dnn_operand_of(self, value);
    const dnn_shape *shape = &value->shape;
    if (operand->tensor->rows > 1)
        return dnn_keep_rows_as(self, value, wanted, usual);
    if (lies_in_order(operand, shape, usual.order) || shape->rank < 3 ||
        shape->dims[wanted.order.axes[shape->rank - 1]] < LONG_RUN)
        return usual;
    self->program->variant.keeps_rows = true;
    return dnn_turned(self, dnn_cut_into_rows(wanted, shape, 1), shape);
}

dnn_arrangement dnn_arrange_pointwise(const dnn_lowering *self, const dnn_value *value)
{
    dnn_arrangement usual = dnn_arrange_freely(self, value);
    dnn_arrangement stored;
    return dnn_find_stored_arrangement(self, value, &stored)
               ? keep_order(self, value, stored, usual)
               : usual;
}

dnn_arrangement dnn_arrange_along(const dnn_lowering *self, const dnn_value *value, int axis)
{
    int rank = value->shape.rank;
    dnn_arrangement usual =
        dnn_arrange(self, &value->shape, dnn_order_with_last(dnn_order_plain(), rank, axis));
    dnn_arrangement wanted = usual;
    if (!dnn_find_stored_order(self, value, &wanted.order))
        return dnn_keep_rows(self, value, usual);
    wanted.order = dnn_order_with_last(wanted.order, rank, axis);
    return keep_order(self, value, wanted, usual);
}
