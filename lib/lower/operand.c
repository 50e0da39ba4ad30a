/* Tensors, and bringing values into the arrangement that an operation needs. */
#include "lower/lowering.h"

typedef struct geometry {
    int rows, width, channels;
} geometry;

dnn_arrangement dnn_arrange(int rank, dnn_order order)
{
    return (dnn_arrangement){order, rank == 4 ? 2 : 0, dnn_max(rank - 1, 0)};
}

dnn_arrangement dnn_arrange_image(int rank)
{
    return (dnn_arrangement){dnn_order_image(rank), dnn_max(rank - 2, 1), rank - 1};
}

dnn_operand *dnn_operand_of(const dnn_lowering *self, const dnn_value *value)
{
    return &self->operands[value->index];
}

bool dnn_is_quantized(const dnn_lowering *self, const dnn_value *value)
{
    return dnn_operand_of(self, value)->format.scale != 0;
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
    return dnn_arrange(rank, prefers_image ? image : dnn_order_plain());
}

void *dnn_lower_alloc(dnn_lowering *self, size_t count, size_t size)
{
    return dnn_heap_alloc(&self->program->heap, count, size, self->error);
}

static dnn_tensor *add_tensor(dnn_lowering *self, const char *name, dnn_type type, geometry size)
{
    dnn_program *program = self->program;
    dnn_tensor *tensor = dnn_lower_alloc(self, 1, sizeof *tensor);
    dnn_tensor **tensors = dnn_heap_extend(&program->heap, program->tensors, program->tensor_count,
                                           sizeof(dnn_tensor *), self->error);
    if (!tensor || !tensors)
        return NULL;
    *tensor = (dnn_tensor){name,       program->tensor_count,    type, size.rows,
                           size.width, .channels = size.channels};
    tensors[program->tensor_count++] = tensor;
    program->tensors = tensors;
    return tensor;
}

static geometry geometry_of(const dnn_shape *shape, dnn_arrangement arrangement)
{
    dnn_layout layout = dnn_layout_transposed(&(dnn_layout){.shape = *shape}, arrangement.order);
    const dnn_shape *ordered = &layout.shape;
    return (geometry){
        (int)dnn_shape_product(ordered, 0, arrangement.first_width_axis),
        (int)dnn_shape_product(ordered, arrangement.first_width_axis,
                               arrangement.first_channel_axis),
        (int)dnn_shape_product(ordered, arrangement.first_channel_axis, ordered->rank),
    };
}

dnn_tensor *dnn_new_tensor(dnn_lowering *self, const char *name, dnn_type type,
                           const dnn_shape *shape, dnn_arrangement arrangement)
{
    return add_tensor(self, name, type, geometry_of(shape, arrangement));
}

static dnn_tensor *add_view(dnn_lowering *self, dnn_tensor *parent, geometry size)
{
    dnn_tensor *view = add_tensor(self, parent->name, parent->type, size);
    if (view)
        view->parent = parent;
    return view;
}

dnn_tensor *dnn_channel_view(dnn_lowering *self, dnn_tensor *parent, int first, int count)
{
    dnn_tensor *view = add_view(self, parent, (geometry){parent->rows, parent->width, count});
    if (view)
        view->parent_channel = first;
    return view;
}

dnn_op dnn_op_start(const dnn_lowering *self, const dnn_family *family)
{
    return (dnn_op){family, self->layer, .activation = DNN_NO_ACTIVATION,
                    .requant = {.rounding = self->rounding}};
}

dnn_op *dnn_append_op(dnn_lowering *self, const dnn_op *op)
{
    dnn_program *program = self->program;
    dnn_op *copy = dnn_heap_copy(&program->heap, op, 1, sizeof *op, self->error);
    dnn_op **ops = dnn_heap_extend(&program->heap, program->ops, program->op_count,
                                   sizeof(dnn_op *), self->error);
    if (!copy || !ops)
        return NULL;
    ops[program->op_count++] = copy;
    program->ops = ops;
    return copy;
}

/* Narrows `*tensor`, if there is one, to one of its `count` images. */
static bool select_image(dnn_lowering *self, dnn_tensor **tensor, int index, int count)
{
    dnn_tensor *all = *tensor;
    if (!all || count == 1)
        return true;
    *tensor = add_view(self, all, (geometry){all->rows / count, all->width, all->channels});
    if (*tensor)
        (*tensor)->parent_row = index * (*tensor)->rows;
    return *tensor != NULL;
}

bool dnn_append_per_image(dnn_lowering *self, const dnn_op *op, int64_t count)
{
    for (int index = 0; index < count; index++) {
        dnn_op one = *op;
        if (!select_image(self, &one.inputs[0], index, (int)count) ||
            !select_image(self, &one.inputs[1], index, (int)count) ||
            !select_image(self, &one.output, index, (int)count) || !dnn_append_op(self, &one))
            return false;
    }
    return true;
}

void dnn_bind(dnn_lowering *self, const dnn_value *value, dnn_tensor *tensor,
              const dnn_shape *shape, dnn_order order)
{
    *dnn_operand_of(self, value) =
        (dnn_operand){.tensor = tensor, .layout = dnn_layout_ordered(shape, order)};
}

/* A tensor of `size` that holds the elements of `source` that `sequence` lists. */
static dnn_tensor *arrange(dnn_lowering *self, dnn_tensor *source, const dnn_layout *sequence,
                           geometry size)
{
    int64_t pixels = (int64_t)source->rows * source->width;
    dnn_layout some_channels = {
        {2, {pixels, size.channels}}, {source->channels, 1}, sequence->offset};
    if (size.rows == source->rows && size.width == source->width &&
        sequence->offset + size.channels <= source->channels &&
        dnn_layout_same_sequence(sequence, &some_channels)) {
        if (size.channels == source->channels)
            return source;
        return dnn_channel_view(self, source, (int)sequence->offset, size.channels);
    }

    dnn_tensor *whole = source->is_regrouped ? source->parent : source;
    if (!whole->parent && size.rows == whole->rows && dnn_layout_is_contiguous(sequence) &&
        dnn_shape_count(&sequence->shape) == pixels * source->channels) {
        dnn_tensor *view = add_view(self, whole, size);
        if (view)
            view->is_regrouped = whole->must_stay_root = true;
        return view;
    }

    dnn_op op = dnn_op_start(self, &dnn_gather_family);
    op.inputs[0] = source;
    op.gather = dnn_layout_simplified(sequence);
    op.output = add_tensor(self, source->name, source->type, size);
    return op.output && dnn_append_op(self, &op) ? op.output : NULL;
}

static dnn_tensor *constant_tensor(dnn_lowering *self, const dnn_value *value,
                                   const dnn_layout *sequence, geometry size)
{
    dnn_tensor *tensor = add_tensor(self, value->name, value->type, size);
    if (tensor)
        tensor->constant =
            dnn_data_strided(&self->program->heap, value->constant, sequence, self->error);
    return tensor && tensor->constant ? tensor : NULL;
}

dnn_tensor *dnn_fetch(dnn_lowering *self, const dnn_value *value, dnn_arrangement arrangement)
{
    dnn_operand *operand = dnn_operand_of(self, value);
    geometry size = geometry_of(&value->shape, arrangement);
    if (value->constant) {
        dnn_layout plain = dnn_layout_plain(&value->shape);
        dnn_layout sequence = dnn_layout_transposed(&plain, arrangement.order);
        return constant_tensor(self, value, &sequence, size);
    }
    if (!operand->tensor) {
        dnn_error_set(self->error, "'%s' can only be read by MaxUnpool", value->name);
        return NULL;
    }
    dnn_tensor *source = operand->tensor;
    dnn_layout sequence = operand->layout;
    if (!dnn_layout_reorder(&sequence, &value->shape, arrangement.order)) {
        int count = (int)dnn_shape_count(&value->shape);
        source = arrange(self, source, &sequence, (geometry){1, 1, count});
        dnn_layout plain = dnn_layout_plain(&value->shape);
        sequence = dnn_layout_transposed(&plain, arrangement.order);
    }
    dnn_tensor *tensor = source ? arrange(self, source, &sequence, size) : NULL;
    if (tensor && tensor != operand->tensor)
        *operand = (dnn_operand){tensor, dnn_layout_ordered(&value->shape, arrangement.order),
                                 .format = operand->format};
    return tensor;
}

dnn_tensor *dnn_as_floats(dnn_lowering *self, const dnn_value *value, dnn_tensor *tensor)
{
    if (!tensor || tensor->type == DNN_FLOAT32)
        return tensor;
    dnn_operand *operand = dnn_operand_of(self, value);
    if (operand->format.scale == 0) {
        dnn_error_set(self->error, "'%s' is %s, and only float32 is supported here", value->name,
                      dnn_type_name(value->type));
        return NULL;
    }
    if (tensor == operand->tensor && operand->dequantized)
        return operand->dequantized;
    dnn_op op = dnn_op_start(self, &dnn_convert_family);
    op.inputs[0] = tensor;
    op.formats[0] = operand->format;
    op.output = add_tensor(self, value->name, DNN_FLOAT32,
                           (geometry){tensor->rows, tensor->width, tensor->channels});
    if (tensor == operand->tensor)
        operand->dequantized = op.output;
    return op.output && dnn_append_op(self, &op) ? op.output : NULL;
}

dnn_tensor *dnn_fetch_floats(dnn_lowering *self, const dnn_value *value,
                             dnn_arrangement arrangement)
{
    return dnn_as_floats(self, value, dnn_fetch(self, value, arrangement));
}

bool dnn_settle_layout(dnn_lowering *self, const dnn_value *value)
{
    dnn_operand *operand = dnn_operand_of(self, value);
    if (operand->tensor && dnn_layout_reshape(&operand->layout, &value->shape))
        return true;
    dnn_arrangement arrangement = dnn_arrange_freely(self, value);
    if (!dnn_fetch(self, value, arrangement))
        return false;
    operand->layout = dnn_layout_ordered(&value->shape, arrangement.order);
    return true;
}

/* Shrinks the axes from `first` to `end` - 1 to size 1 if the elements only repeat along them. */
static void drop_repeats(dnn_layout *layout, int first, int end)
{
    for (int axis = first; axis < end; axis++) {
        if (layout->shape.dims[axis] > 1 && layout->strides[axis] != 0)
            return;
    }
    for (int axis = first; axis < end; axis++)
        layout->shape.dims[axis] = 1;
}

dnn_tensor *dnn_fetch_broadcast(dnn_lowering *self, const dnn_value *value, const dnn_shape *shape,
                                dnn_arrangement arrangement, bool as_floats)
{
    dnn_tensor *tensor = NULL;
    if (dnn_shape_equal(&value->shape, shape)) {
        tensor = dnn_fetch(self, value, arrangement);
    } else if (value->constant || dnn_settle_layout(self, value)) {
        const dnn_operand *operand = dnn_operand_of(self, value);
        dnn_layout layout = value->constant ? dnn_layout_plain(&value->shape) : operand->layout;
        layout = dnn_layout_broadcast(&layout, shape);
        layout = dnn_layout_transposed(&layout, arrangement.order);
        drop_repeats(&layout, 0, arrangement.first_width_axis);
        drop_repeats(&layout, arrangement.first_width_axis, arrangement.first_channel_axis);
        drop_repeats(&layout, arrangement.first_channel_axis, shape->rank);
        arrangement.order = dnn_order_plain();
        geometry size = geometry_of(&layout.shape, arrangement);
        tensor = value->constant ? constant_tensor(self, value, &layout, size)
                                 : arrange(self, operand->tensor, &layout, size);
    }
    return as_floats ? dnn_as_floats(self, value, tensor) : tensor;
}
