#include "ops/indexed.h"

#include <string.h>

#include "ops/move.h"
#include "tensor/typed.h"

/* Walks the elements that are taken or updated. */
typedef struct walk {
    const dnn_op *op;
    const dnn_call *call;
    const dnn_indexing *indexing;
    dnn_layout_cursor data, indices;
} walk;

static walk start_walk(const dnn_op *op, const dnn_call *call, int64_t first)
{
    const dnn_indexing *indexing = &dnn_indexed_of(op)->indexing;
    return (walk){
        .op = op,
        .call = call,
        .indexing = indexing,
        .data = dnn_layout_seek(&indexing->data, first),
        .indices = dnn_layout_seek(&indexing->indices, first),
    };
}

static void advance(walk *self, int64_t count)
{
    dnn_layout_advance(&self->indexing->data, &self->data, count);
    dnn_layout_advance(&self->indexing->indices, &self->indices, count);
}

/* How many elements, from the one at hand on, have the same indices. */
static int64_t with_same_indices(const walk *self)
{
    const dnn_layout *indices = &self->indexing->indices;
    int last = indices->shape.rank - 1;
    if (last < 0 || indices->strides[last] != 0)
        return 1;
    return indices->shape.dims[last] - self->indices.position[last];
}

static const char *element_of(const walk *self, int input, int64_t element)
{
    const dnn_tensor *tensor = self->op->inputs[input];
    int pixel = (int)element / tensor->channels;
    const char *first =
        dnn_pixel(&self->call->inputs[input], pixel / tensor->width, pixel % tensor->width);
    return first + (int)element % tensor->channels * dnn_type_size(tensor->type);
}

static int64_t index_along(const walk *self, int axis)
{
    int64_t element = self->indices.element + axis * self->indexing->index_stride;
    return dnn_element_integer(self->op->inputs[DNN_INDEXED_INDICES]->type,
                               element_of(self, DNN_INDEXED_INDICES, element), 0);
}

/* The data's element. It is inside the data even if the indices have not been checked. */
static int64_t locate(const walk *self)
{
    int64_t element = self->data.element;
    for (int axis = 0; axis < self->indexing->depth; axis++) {
        int64_t size = self->indexing->sizes[axis];
        int64_t index = dnn_clamp(index_along(self, axis), -size, size - 1);
        element += (index < 0 ? index + size : index) * self->indexing->strides[axis];
    }
    return element;
}

static int64_t row_length(const dnn_op *op)
{
    return dnn_shape_count(&dnn_indexed_of(op)->indexing.data.shape) / op->outputs[0]->rows;
}

static bool check_indices(const dnn_op *op, const dnn_call *call, dnn_error *error)
{
    int64_t end = call->rows.end * row_length(op);
    int64_t done = call->rows.begin * row_length(op);
    for (walk self = start_walk(op, call, done); done < end;) {
        for (int axis = 0; axis < self.indexing->depth; axis++) {
            int64_t index = index_along(&self, axis);
            if (!dnn_resolve_index(&index, self.indexing->sizes[axis], error))
                return false;
        }
        int64_t count = with_same_indices(&self);
        advance(&self, count);
        done += count;
    }
    return true;
}

static void take_pixel(walk *self, char *out)
{
    const dnn_tensor *data = self->op->inputs[DNN_INDEXED_DATA];
    const dnn_layout *layout = &self->indexing->data;
    size_t size = dnn_type_size(data->type);
    int channels = self->op->outputs[0]->channels;
    bool is_adjacent = layout->shape.rank > 0 && layout->strides[layout->shape.rank - 1] == 1;
    for (int c = 0, run; c < channels; c += run) {
        int64_t element = locate(self);
        run = is_adjacent ? (int)with_same_indices(self) : 1;
        run = dnn_min(run, dnn_min(channels - c, data->channels - (int)element % data->channels));
        memcpy(out + c * size, element_of(self, DNN_INDEXED_DATA, element), run * size);
        advance(self, run);
    }
}

static void run_take(const dnn_op *op, const dnn_call *call)
{
    walk self = start_walk(op, call, call->rows.begin * row_length(op));
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++)
            take_pixel(&self, dnn_pixel(&call->outputs[0], y, x));
    }
}

static void widen_span(dnn_span *span, int64_t reach)
{
    *(reach < 0 ? &span->lowest : &span->highest) += reach;
}

/* All that the indices could choose. */
static dnn_rows take_rows_read(const dnn_op *op, int input, dnn_rows output)
{
    const dnn_indexing *indexing = &dnn_indexed_of(op)->indexing;
    bool is_data = input == DNN_INDEXED_DATA;
    dnn_span span =
        dnn_span_of_rows(is_data ? &indexing->data : &indexing->indices, op->outputs[0], output);
    for (int axis = 0; is_data && axis < indexing->depth; axis++)
        widen_span(&span, (indexing->sizes[axis] - 1) * indexing->strides[axis]);
    if (!is_data)
        widen_span(&span, (indexing->depth - 1) * indexing->index_stride);
    return dnn_rows_of_span(op->inputs[input], span);
}

/* Updates are made in sequence, so of several that replace an element the last stays. */
static void run_scatter(const dnn_op *op, const dnn_call *call)
{
    dnn_function function = {.binary = dnn_indexed_of(op)->combine};
    dnn_type type = op->outputs[0]->type;
    size_t size = dnn_type_size(type);
    char *out = dnn_pixel(&call->outputs[0], 0, 0);
    const char *updates = dnn_pixel(&call->inputs[DNN_INDEXED_UPDATES], 0, 0);
    memmove(out, dnn_pixel(&call->inputs[DNN_INDEXED_DATA], 0, 0), dnn_row_bytes(op->outputs[0]));
    walk self = start_walk(op, call, 0);
    for (int i = 0; i < op->inputs[DNN_INDEXED_UPDATES]->channels; i++) {
        char *element = out + locate(&self) * size;
        const char *update = updates + i * size;
        if (function.binary)
            dnn_apply_function(&function, (dnn_elements){.type = type, .first = element},
                               (dnn_elements){.type = type, .first = update}, type, element, 1);
        else
            memcpy(element, update, size);
        advance(&self, 1);
    }
}

static const dnn_kernel take_reference = {.name = "reference", .run = run_take};
static const dnn_kernel scatter_reference = {.name = "reference", .run = run_scatter};

const dnn_family dnn_take_family = {
    .name = "take",
    .input_count = 2,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_indexed),
    .reference = &take_reference,
    .rows_read = take_rows_read,
    .check = check_indices,
};

const dnn_family dnn_scatter_family = {
    .name = "scatter",
    .input_count = 3,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_indexed),
    .reference = &scatter_reference,
    .check = check_indices,
};
