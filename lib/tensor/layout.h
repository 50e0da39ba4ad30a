/* Strided views of a run of elements. Transposing, slicing and broadcasting only edit one. */
#ifndef DNN_TENSOR_LAYOUT_H
#define DNN_TENSOR_LAYOUT_H

#include "tensor/shape.h"

/* The element at (i, j, ...) is number offset + i * strides[0] + j * strides[1] + ... */
typedef struct dnn_layout {
    dnn_shape shape;
    int64_t strides[DNN_MAX_RANK];
    int64_t offset;
} dnn_layout;

/* An order of axes, outermost first. */
typedef struct dnn_order {
    int axes[DNN_MAX_RANK];
} dnn_order;

dnn_order dnn_order_plain(void);

/* NHWC and its kin: axis 1 goes last. */
dnn_order dnn_order_image(int rank);

/* `order` with `axis` taken out and put last. */
dnn_order dnn_order_with_last(dnn_order order, int rank, int axis);

/* Elements packed without gaps, in plain order or in `order`. */
dnn_layout dnn_layout_plain(const dnn_shape *shape);
dnn_layout dnn_layout_ordered(const dnn_shape *shape, dnn_order order);

/* Axis i of the result is axis order.axes[i] of `layout`. */
dnn_layout dnn_layout_transposed(const dnn_layout *layout, dnn_order order);

void dnn_layout_slice(dnn_layout *layout, int axis, int64_t start, int64_t count, int64_t step);

/* NumPy's broadcasting, to a shape that is known to allow it. */
dnn_layout dnn_layout_broadcast(const dnn_layout *layout, const dnn_shape *shape);

/* The same elements in the same sequence, with the fewest axes; at least one. */
dnn_layout dnn_layout_simplified(const dnn_layout *layout);

/* Changes the shape if strides can express that, and says whether they can. */
bool dnn_layout_reshape(dnn_layout *layout, const dnn_shape *shape);

/* Takes the sequence as an array of `shape`, and lists that array with its axes in `order`, if
 * strides can express that. The result is simplified. */
bool dnn_layout_reorder(dnn_layout *layout, const dnn_shape *shape, dnn_order order);

/* Whether two layouts list the same elements in the same sequence. */
bool dnn_layout_same_sequence(const dnn_layout *a, const dnn_layout *b);

/* Whether the sequence is elements offset, offset + 1, ... */
bool dnn_layout_is_contiguous(const dnn_layout *layout);

/* Walks a layout's elements in sequence. */
typedef struct dnn_layout_cursor {
    int64_t position[DNN_MAX_RANK];
    int64_t element;
} dnn_layout_cursor;

dnn_layout_cursor dnn_layout_seek(const dnn_layout *layout, int64_t index);

/* Moves on by `count`, which must not pass the end of the innermost axis. */
static inline void dnn_layout_advance(const dnn_layout *layout, dnn_layout_cursor *cursor,
                                      int64_t count)
{
    for (int axis = layout->shape.rank - 1; axis >= 0; axis--) {
        cursor->position[axis] += count;
        cursor->element += count * layout->strides[axis];
        if (cursor->position[axis] < layout->shape.dims[axis])
            return;
        cursor->element -= cursor->position[axis] * layout->strides[axis];
        cursor->position[axis] = 0;
        count = 1;
    }
}

#endif
