#include "tensor/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

bool dnn_shape_is_open(const dnn_shape *shape)
{
    return dnn_shape_count(shape) == DNN_OPEN;
}

int64_t dnn_shape_product(const dnn_shape *shape, int first, int end)
{
    int64_t product = 1;
    for (int axis = first; axis < end; axis++) {
        if (shape->dims[axis] == DNN_OPEN)
            return DNN_OPEN;
        product *= shape->dims[axis];
    }
    return product;
}

int64_t dnn_shape_count(const dnn_shape *shape)
{
    return dnn_shape_product(shape, 0, shape->rank);
}

bool dnn_shape_equal(const dnn_shape *a, const dnn_shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof(int64_t)) == 0;
}

bool dnn_shape_check(const dnn_shape *shape, dnn_error *error)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->dims[axis];
        if (size < DNN_OPEN)
            return dnn_fail(error, "shape %s has a negative size", dnn_shape_format(shape).text);
        if (size > INT32_MAX || (size > 0 && count > DNN_MAX_ELEMENTS / size))
            return dnn_fail(error, "shape %s is too large", dnn_shape_format(shape).text);
        count *= size > 0 ? size : 1;
    }
    return true;
}

bool dnn_shape_from(dnn_shape *shape, const int64_t *dims, size_t rank, dnn_error *error)
{
    if (rank > DNN_MAX_RANK)
        return dnn_fail(error, "%zu dimensions, where %d is the limit", rank, DNN_MAX_RANK);
    *shape = (dnn_shape){.rank = (int)rank};
    for (size_t axis = 0; axis < rank; axis++)
        shape->dims[axis] = dims[axis];
    return dnn_shape_check(shape, error);
}

dnn_shape_text dnn_shape_format(const dnn_shape *shape)
{
    dnn_shape_text result = {"scalar"};
    size_t used = 0;
    for (int axis = 0; axis < shape->rank && used < sizeof result.text; axis++) {
        char *end = result.text + used;
        size_t room = sizeof result.text - used;
        const char *separator = axis ? "x" : "";
        if (shape->dims[axis] == DNN_OPEN)
            used += (size_t)snprintf(end, room, "%s?", separator);
        else
            used += (size_t)snprintf(end, room, "%s%" PRId64, separator, shape->dims[axis]);
    }
    return result;
}
