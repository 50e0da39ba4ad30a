#include "tensor/layout.h"

dnn_order dnn_order_plain(void)
{
    dnn_order order;
    for (int axis = 0; axis < DNN_MAX_RANK; axis++)
        order.axes[axis] = axis;
    return order;
}

dnn_order dnn_order_with_last(dnn_order order, int rank, int axis)
{
    int kept = 0;
    for (int i = 0; i < rank; i++) {
        if (order.axes[i] != axis)
            order.axes[kept++] = order.axes[i];
    }
    order.axes[kept] = axis;
    return order;
}

dnn_order dnn_order_image(int rank)
{
    return rank < 2 ? dnn_order_plain() : dnn_order_with_last(dnn_order_plain(), rank, 1);
}

dnn_layout dnn_layout_ordered(const dnn_shape *shape, dnn_order order)
{
    dnn_layout layout = {.shape = *shape};
    int64_t stride = 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        layout.strides[order.axes[i]] = stride;
        stride *= shape->dims[order.axes[i]];
    }
    return layout;
}

dnn_layout dnn_layout_plain(const dnn_shape *shape)
{
    return dnn_layout_ordered(shape, dnn_order_plain());
}

dnn_layout dnn_layout_transposed(const dnn_layout *layout, dnn_order order)
{
    dnn_layout result = *layout;
    for (int i = 0; i < layout->shape.rank; i++) {
        result.shape.dims[i] = layout->shape.dims[order.axes[i]];
        result.strides[i] = layout->strides[order.axes[i]];
    }
    return result;
}

void dnn_layout_slice(dnn_layout *layout, int axis, int64_t start, int64_t count, int64_t step)
{
    layout->offset += start * layout->strides[axis];
    layout->strides[axis] *= count > 1 ? step : 1;
    layout->shape.dims[axis] = count;
}

dnn_layout dnn_layout_broadcast(const dnn_layout *layout, const dnn_shape *shape)
{
    dnn_layout result = {.shape = *shape, .offset = layout->offset};
    int added = shape->rank - layout->shape.rank;
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        if (layout->shape.dims[axis] != 1)
            result.strides[added + axis] = layout->strides[axis];
    }
    return result;
}

dnn_layout dnn_layout_simplified(const dnn_layout *layout)
{
    dnn_layout result = {.shape = {0, {1}}, .strides = {1}, .offset = layout->offset};
    int rank = 0;
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        int64_t size = layout->shape.dims[axis];
        if (size == 1)
            continue;
        if (rank > 0 && result.strides[rank - 1] == size * layout->strides[axis])
            result.shape.dims[rank - 1] *= size;
        else
            result.shape.dims[rank++] = size;
        result.strides[rank - 1] = layout->strides[axis];
    }
    result.shape.rank = rank ? rank : 1;
    return result;
}

bool dnn_layout_reshape(dnn_layout *layout, const dnn_shape *shape)
{
    if (dnn_shape_count(shape) == 0) {
        *layout = dnn_layout_plain(shape);
        return true;
    }
    /* With all that can merge merged, each new axis must be a factor of one old axis. */
    dnn_layout old = dnn_layout_simplified(layout);
    dnn_layout result = {.shape = *shape, .offset = layout->offset};
    int source = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (old.shape.dims[source] == 1 && source + 1 < old.shape.rank)
            source++;
        if (old.shape.dims[source] % shape->dims[axis] != 0)
            return false;
        old.shape.dims[source] /= shape->dims[axis];
        result.strides[axis] = old.shape.dims[source] * old.strides[source];
    }
    *layout = result;
    return true;
}

bool dnn_layout_reorder(dnn_layout *layout, const dnn_shape *shape, dnn_order order)
{
    /* Cuts the sequence into pieces that each lie within one old and one new axis. */
    dnn_layout old = dnn_layout_simplified(layout);
    dnn_layout pieces = {.offset = layout->offset};
    int owner[DNN_MAX_RANK];
    for (int axis = 0, source = 0; axis < shape->rank; axis++) {
        for (int64_t left = shape->dims[axis]; left > 1;) {
            source += old.shape.dims[source] == 1;
            int64_t available = old.shape.dims[source];
            int64_t size = left < available ? left : available;
            if (left % size != 0 || available % size != 0 || pieces.shape.rank == DNN_MAX_RANK)
                return false;
            left /= size;
            old.shape.dims[source] /= size;
            owner[pieces.shape.rank] = axis;
            pieces.strides[pieces.shape.rank] = old.shape.dims[source] * old.strides[source];
            pieces.shape.dims[pieces.shape.rank++] = size;
        }
    }
    dnn_order piece_order = dnn_order_plain();
    for (int i = 0, count = 0; i < shape->rank; i++) {
        for (int piece = 0; piece < pieces.shape.rank; piece++) {
            if (owner[piece] == order.axes[i])
                piece_order.axes[count++] = piece;
        }
    }
    pieces = dnn_layout_transposed(&pieces, piece_order);
    *layout = dnn_layout_simplified(&pieces);
    return true;
}

bool dnn_layout_same_sequence(const dnn_layout *a, const dnn_layout *b)
{
    dnn_layout first = dnn_layout_simplified(a);
    dnn_layout second = dnn_layout_simplified(b);
    bool is_same = first.offset == second.offset && dnn_shape_equal(&first.shape, &second.shape);
    for (int axis = 0; is_same && axis < first.shape.rank; axis++)
        is_same = first.strides[axis] == second.strides[axis];
    return is_same;
}

bool dnn_layout_is_contiguous(const dnn_layout *layout)
{
    dnn_layout simple = dnn_layout_simplified(layout);
    return simple.shape.rank == 1 && simple.strides[0] == 1;
}

dnn_layout_cursor dnn_layout_seek(const dnn_layout *layout, int64_t index)
{
    dnn_layout_cursor cursor = {.element = layout->offset};
    for (int axis = layout->shape.rank - 1; axis >= 0 && index > 0; axis--) {
        cursor.position[axis] = index % layout->shape.dims[axis];
        cursor.element += cursor.position[axis] * layout->strides[axis];
        index /= layout->shape.dims[axis];
    }
    return cursor;
}
