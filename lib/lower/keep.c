/* Arrangements that follow the rows which a value already has, so that what comes after a reshape
 * or a transpose still goes by bands. They apply only where the variant keeps rows. */
#include <stdlib.h>

#include "lower/lowering.h"

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b == 0 ? a : common_divisor(b, a % b);
}

static int64_t element_count(const dnn_tensor *tensor)
{
    return (int64_t)tensor->rows * tensor->width * tensor->channels;
}

/* The product of the first `count` axes in the arrangement's order. */
static int64_t leading_size(const dnn_shape *shape, const dnn_arrangement *arrangement, int count)
{
    int64_t size = 1;
    for (int i = 0; i < count; i++)
        size *= shape->dims[arrangement->order.axes[i]];
    return size;
}

int dnn_arranged_rows(const dnn_shape *shape, dnn_arrangement arrangement)
{
    return arrangement.rows > 0
               ? arrangement.rows
               : (int)leading_size(shape, &arrangement, arrangement.first_width_axis);
}

int64_t dnn_pixel_count(const dnn_shape *shape, dnn_arrangement arrangement)
{
    return leading_size(shape, &arrangement, arrangement.first_channel_axis);
}

dnn_arrangement dnn_cut_into_rows(dnn_arrangement arrangement, const dnn_shape *shape, int rows)
{
    int axes = 0;
    while (leading_size(shape, &arrangement, axes) < rows)
        axes++;
    arrangement.first_width_axis = axes;
    arrangement.rows = leading_size(shape, &arrangement, axes) == rows ? 0 : rows;
    arrangement.is_turned = true;
    return arrangement;
}

/* The tensor's rows that the sequence's outermost axis walks down, or 0 if it does not. */
static int64_t rows_walked(const dnn_layout *sequence, const dnn_tensor *tensor)
{
    int64_t reach = 0;
    for (int axis = 1; axis < sequence->shape.rank; axis++)
        reach += (sequence->shape.dims[axis] - 1) * llabs(sequence->strides[axis]);
    int64_t length = sequence->shape.dims[0] * sequence->strides[0];
    int64_t row_length = (int64_t)tensor->width * tensor->channels;
    return reach < sequence->strides[0] && length % row_length == 0 ? length / row_length : 0;
}

int dnn_rows_to_keep(const dnn_lowering *self, const dnn_value *value, dnn_arrangement arrangement)
{
    const dnn_operand *operand = dnn_operand_of(self, value);
    dnn_layout sequence = operand->layout;
    if (!self->options.variant.keeps_rows || value->constant || !operand->tensor ||
        !dnn_layout_reorder(&sequence, &value->shape, arrangement.order))
        return 0;
    int64_t walked = rows_walked(&sequence, operand->tensor);
    int64_t rows = common_divisor(common_divisor(walked, sequence.shape.dims[0]),
                                  dnn_pixel_count(&value->shape, arrangement));
    return walked > 0 && rows > 1 ? (int)rows : 0;
}

static bool lists_alike(const dnn_shape *shape, dnn_order a, dnn_order b)
{
    dnn_layout plain = dnn_layout_plain(shape);
    dnn_layout first = dnn_layout_transposed(&plain, a);
    dnn_layout second = dnn_layout_transposed(&plain, b);
    return dnn_layout_same_sequence(&first, &second);
}

dnn_arrangement dnn_keep_rows_as(const dnn_lowering *self, const dnn_value *value,
                                 dnn_arrangement wanted, dnn_arrangement usual)
{
    const dnn_shape *shape = &value->shape;
    int rows = dnn_rows_to_keep(self, value, wanted);
    if (rows == 0 ||
        (lists_alike(shape, wanted.order, usual.order) && dnn_arranged_rows(shape, usual) == rows))
        return usual;
    self->program->variant.keeps_rows = true;
    return dnn_cut_into_rows(wanted, shape, rows);
}

dnn_arrangement dnn_keep_rows(const dnn_lowering *self, const dnn_value *value,
                              dnn_arrangement usual)
{
    return dnn_keep_rows_as(self, value, usual, usual);
}

bool dnn_find_stored_order(const dnn_lowering *self, const dnn_value *value, dnn_order *order)
{
    const dnn_operand *operand = dnn_operand_of(self, value);
    dnn_layout layout = operand->layout;
    if (!self->options.variant.keeps_rows || value->constant || !operand->tensor ||
        value->shape.rank == 0 || !dnn_layout_reshape(&layout, &value->shape))
        return false;
    *order = dnn_order_plain();
    int64_t keys[DNN_MAX_RANK];
    for (int axis = 0; axis < layout.shape.rank; axis++) {
        keys[axis] = layout.shape.dims[axis] == 1 ? INT64_MAX : layout.strides[axis];
        int at = axis;
        for (; at > 0 && keys[order->axes[at - 1]] < keys[axis]; at--)
            order->axes[at] = order->axes[at - 1];
        order->axes[at] = axis;
    }
    return true;
}

bool dnn_find_stored_arrangement(const dnn_lowering *self, const dnn_value *value,
                                 dnn_arrangement *found)
{
    *found = (dnn_arrangement){.first_channel_axis = value->shape.rank - 1};
    if (!dnn_find_stored_order(self, value, &found->order))
        return false;
    const dnn_tensor *tensor = dnn_operand_of(self, value)->tensor;
    bool can_regroup = (!tensor->parent || tensor->is_regrouped) &&
                       dnn_shape_count(&value->shape) == element_count(tensor);
    int64_t pixels = (int64_t)tensor->rows * tensor->width;
    if (can_regroup && dnn_pixel_count(&value->shape, *found) >= pixels)
        return true;
    for (int axes = 0; axes <= value->shape.rank; axes++) {
        if (leading_size(&value->shape, found, axes) == pixels)
            found->first_channel_axis = axes;
    }
    return true;
}
