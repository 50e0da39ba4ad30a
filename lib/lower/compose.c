#include "lower/compose.h"
#include "ops/elementwise.h"

dnn_tensor *dnn_new_floats(dnn_lowering *self, int rows, int width, int channels)
{
    if ((double)rows * width * channels > INT32_MAX) {
        dnn_error_set(self->error, "a step would need more than 2^31 - 1 elements");
        return NULL;
    }
    return dnn_new_tensor(self, self->layer, DNN_FLOAT32, &(dnn_shape){3, {rows, width, channels}},
                          (dnn_arrangement){dnn_order_plain(), 1, 2});
}

dnn_tensor *dnn_float_plane(dnn_lowering *self, const float *numbers, int rows, int width)
{
    const dnn_data *data = dnn_data_in_memory(&self->program->heap, DNN_FLOAT32,
                                              (size_t)rows * (size_t)width, numbers, self->error);
    dnn_tensor *plane = data ? dnn_new_floats(self, rows, width, 1) : NULL;
    if (plane) {
        plane->storage = DNN_CONSTANT;
        plane->constant = data;
    }
    return plane;
}

dnn_tensor *dnn_float_scalar(dnn_lowering *self, float number)
{
    const float *copy = dnn_heap_copy(&self->program->heap, &number, 1, sizeof number, self->error);
    return dnn_float_plane(self, copy, 1, 1);
}

dnn_tensor *dnn_append_unary(dnn_lowering *self, dnn_unary_kind kind, dnn_tensor *input)
{
    if (!input || kind == DNN_UNARY_NONE)
        return input;
    dnn_op *op = dnn_new_op(self, &dnn_unary_family);
    if (!op)
        return NULL;
    dnn_unary_of(op)->kind = kind;
    op->inputs[0] = input;
    op->outputs[0] = dnn_new_floats(self, input->rows, input->width, input->channels);
    return op->outputs[0] && dnn_append_op(self, op) ? op->outputs[0] : NULL;
}

dnn_tensor *dnn_append_binary(dnn_lowering *self, dnn_binary function, dnn_tensor *a, dnn_tensor *b)
{
    if (!a || !b)
        return NULL;
    dnn_op *op = dnn_new_op(self, &dnn_arithmetic_family);
    if (!op)
        return NULL;
    dnn_arithmetic_of(op)->function = function;
    op->inputs[0] = a;
    op->inputs[1] = b;
    op->outputs[0] = dnn_new_floats(self, dnn_max(a->rows, b->rows), dnn_max(a->width, b->width),
                                    dnn_max(a->channels, b->channels));
    return op->outputs[0] && dnn_append_op(self, op) ? op->outputs[0] : NULL;
}

void *dnn_position_table(dnn_lowering *self, dnn_heap *heap, size_t count, size_t size)
{
    enum { MAX_POSITIONS = 1 << 24 };
    if (count <= MAX_POSITIONS)
        return dnn_heap_alloc(heap, count, size, self->error);
    dnn_error_set(self->error, "needs a table of %zu positions, where %d is the limit", count,
                  MAX_POSITIONS);
    return NULL;
}

const int *dnn_identity_table(dnn_lowering *self, int count)
{
    int *table = dnn_position_table(self, &self->program->heap, count, sizeof *table);
    for (int i = 0; table && i < count; i++)
        table[i] = i;
    return table;
}

dnn_value dnn_reshaped(const dnn_value *value, dnn_shape shape)
{
    dnn_value view = *value;
    view.shape = shape;
    return view;
}

dnn_value dnn_along_channels(const dnn_value *vector, int rank)
{
    dnn_shape shape = {rank - 1, {dnn_shape_count(&vector->shape)}};
    for (int axis = 1; axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    return dnn_reshaped(vector, shape);
}

dnn_arrangement dnn_arrange_to_pool(const dnn_lowering *self, const dnn_shape *shape,
                                    const bool pooled[DNN_MAX_RANK])
{
    int rank = shape->rank;
    dnn_arrangement arrangement = {.order = dnn_order_plain(), .first_channel_axis = rank};
    for (int axis = 0; axis < rank; axis++) {
        if (!pooled[axis]) {
            arrangement.order = dnn_order_with_last(arrangement.order, rank, axis);
            arrangement.first_channel_axis--;
        }
    }
    /* An image keeps its rows. */
    arrangement.first_width_axis = rank == 4 && arrangement.first_channel_axis == 2;
    return dnn_turned(self, arrangement, shape);
}

dnn_arrangement dnn_arrange_to_reduce(const dnn_lowering *self, const dnn_shape *shape,
                                      const bool reduced[DNN_MAX_RANK])
{
    int rank = shape->rank;
    dnn_arrangement arrangement = {.order = dnn_order_plain(), .first_channel_axis = rank};
    for (int axis = 0; axis < rank; axis++) {
        if (reduced[axis]) {
            arrangement.order = dnn_order_with_last(arrangement.order, rank, axis);
            arrangement.first_channel_axis--;
        }
    }
    arrangement.first_width_axis = rank == 4 ? dnn_min(2, arrangement.first_channel_axis) : 0;
    return dnn_turned(self, arrangement, shape);
}
