/* Transposed, sliced and broadcast data, read without holding its base. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "tensor/data.h"

enum { WINDOW_ELEMENTS = 2048 };

/* Reading over a gap this small costs less than a second read. */
enum { LARGEST_GAP = 512 };

typedef struct strided_data {
    dnn_data data;
    const dnn_data *base;
    dnn_layout layout; /* simplified */
} strided_data;

/* The axes by falling stride, which visits the base from its start to its end. */
static dnn_order base_order(const dnn_layout *layout)
{
    dnn_order order = dnn_order_plain();
    for (int i = 1; i < layout->shape.rank; i++) {
        int at = i;
        for (; at > 0 && llabs(layout->strides[order.axes[at - 1]]) < llabs(layout->strides[i]);
             at--)
            order.axes[at] = order.axes[at - 1];
        order.axes[at] = i;
    }
    return order;
}

/* How much of the base is worth reading at once on a walk through `layout`. */
static int64_t window_length(const dnn_layout *layout)
{
    int64_t span = 1;
    for (int axis = layout->shape.rank - 1; axis >= 0; axis--) {
        if (layout->strides[axis] < 0 || layout->strides[axis] > span + LARGEST_GAP)
            break;
        span += (layout->shape.dims[axis] - 1) * layout->strides[axis];
    }
    return span < WINDOW_ELEMENTS ? span : WINDOW_ELEMENTS;
}

/* Copies all that `box` picks from `base` to `elements`. */
static bool gather(const dnn_data *base, const dnn_layout *box, char *elements, dnn_error *error)
{
    dnn_order order = base_order(box);
    dnn_layout packed = dnn_layout_plain(&box->shape);
    dnn_layout from = dnn_layout_transposed(box, order);
    dnn_layout to = dnn_layout_transposed(&packed, order);
    dnn_layout_cursor in = dnn_layout_seek(&from, 0);
    dnn_layout_cursor out = dnn_layout_seek(&to, 0);

    uint64_t window[WINDOW_ELEMENTS];
    int64_t length = window_length(&from);
    int64_t start = 0;
    int64_t end = 0;
    int64_t size = (int64_t)dnn_type_size(base->type);
    for (int64_t left = dnn_shape_count(&box->shape); left > 0; left--) {
        if (in.element < start || in.element >= end) {
            start = in.element;
            end = dnn_clamp(start + length, 0, (int64_t)base->count);
            if (!base->read(base, (size_t)start, (size_t)(end - start), window, error))
                return false;
        }
        const char *element = (const char *)window + (in.element - start) * size;
        if (size == sizeof(float)) /* a constant length compiles to one move */
            memcpy(elements + out.element * size, element, sizeof(float));
        else
            memcpy(elements + out.element * size, element, (size_t)size);
        dnn_layout_advance(&from, &in, 1);
        dnn_layout_advance(&to, &out, 1);
    }
    return true;
}

/* The largest box of `layout` that starts at element `first` and has `count` at most. */
static dnn_layout next_box(const dnn_layout *layout, int64_t first, int64_t count)
{
    dnn_layout_cursor corner = dnn_layout_seek(layout, first);
    dnn_layout box = *layout;
    box.offset = corner.element;
    bool is_whole = true;
    for (int axis = layout->shape.rank - 1; axis >= 0; axis--) {
        int64_t size = layout->shape.dims[axis];
        box.shape.dims[axis] = is_whole ? dnn_clamp(count, 1, size - corner.position[axis]) : 1;
        is_whole = is_whole && box.shape.dims[axis] == size;
        count /= size;
    }
    return box;
}

static bool read_strided(const dnn_data *data, size_t first, size_t count, void *elements,
                         dnn_error *error)
{
    const strided_data *strided = (const strided_data *)data;
    const dnn_data *base = strided->base;
    if (dnn_layout_is_contiguous(&strided->layout))
        return base->read(base, (size_t)strided->layout.offset + first, count, elements, error);
    for (size_t done = 0; done < count;) {
        dnn_layout box =
            next_box(&strided->layout, (int64_t)(first + done), (int64_t)(count - done));
        if (!gather(base, &box, (char *)elements + done * dnn_type_size(data->type), error))
            return false;
        done += (size_t)dnn_shape_count(&box.shape);
    }
    return true;
}

const dnn_data *dnn_data_strided(dnn_heap *heap, const dnn_data *base, const dnn_layout *layout,
                                 dnn_error *error)
{
    size_t count = (size_t)dnn_shape_count(&layout->shape);
    if (!base || (count == base->count && dnn_layout_is_contiguous(layout)))
        return base;
    dnn_layout picked = *layout;
    /* A view of a view is one view where strides allow, so two transposes cancel. */
    if (base->read == read_strided && count == base->count) {
        const strided_data *inner = (const strided_data *)base;
        dnn_order order = base_order(layout);
        dnn_layout walked = dnn_layout_transposed(layout, order);
        dnn_layout through = inner->layout;
        if (dnn_layout_is_contiguous(&walked) && dnn_layout_reshape(&through, &walked.shape)) {
            for (int i = 0; i < layout->shape.rank; i++)
                picked.strides[order.axes[i]] = through.strides[i];
            picked.offset = through.offset;
            base = inner->base;
        }
    }
    strided_data strided = {{base->type, count, base->is_sequential, read_strided},
                            base,
                            dnn_layout_simplified(&picked)};
    strided.data.is_transposed = strided.layout.shape.rank > 1 && strided.layout.strides[0] == 1;
    return dnn_heap_copy(heap, &strided, 1, sizeof strided, error);
}
