/* Tensors, and bringing values into the arrangement that an operation needs. */
#include "lower/lowering.h"
#include "ops/elementwise.h"
#include "ops/move.h"

typedef struct geometry {
    int rows, width, channels;
    bool is_turned;
} geometry;

dnn_operand *dnn_operand_of(const dnn_lowering *self, const dnn_value *value)
{
    return &self->operands[value->index];
}

bool dnn_is_quantized(const dnn_lowering *self, const dnn_value *value)
{
    return dnn_operand_of(self, value)->format.scale != 0;
}

void *dnn_lower_alloc(dnn_lowering *self, size_t count, size_t size)
{
    return dnn_heap_alloc(&self->program->heap, count, size, self->error);
}

static void note_turning(dnn_lowering *self, geometry size)
{
    self->program->variant.turns_rows |=
        self->options.variant.turns_rows && size.is_turned && size.rows > 1;
}

static dnn_tensor *add_tensor(dnn_lowering *self, const char *name, dnn_type type, geometry size)
{
    dnn_program *program = self->program;
    dnn_tensor *tensor = dnn_lower_alloc(self, 1, sizeof *tensor);
    dnn_tensor **tensors = dnn_heap_extend(&program->heap, program->tensors, program->tensor_count,
                                           sizeof(dnn_tensor *), self->error);
    if (!tensor || !tensors)
        return NULL;
    *tensor = (dnn_tensor){.name = name,
                           .index = program->tensor_count,
                           .serial = program->tensor_count,
                           .type = type,
                           .rows = size.rows,
                           .width = size.width,
                           .channels = size.channels,
                           .is_turned = size.is_turned};
    note_turning(self, size);
    tensors[program->tensor_count++] = tensor;
    program->tensors = tensors;
    return tensor;
}

static geometry geometry_of(const dnn_shape *shape, dnn_arrangement arrangement)
{
    dnn_layout layout = dnn_layout_transposed(&(dnn_layout){.shape = *shape}, arrangement.order);
    const dnn_shape *ordered = &layout.shape;
    geometry size = {
        (int)dnn_shape_product(ordered, 0, arrangement.first_width_axis),
        (int)dnn_shape_product(ordered, arrangement.first_width_axis,
                               arrangement.first_channel_axis),
        (int)dnn_shape_product(ordered, arrangement.first_channel_axis, ordered->rank),
        arrangement.is_turned,
    };
    if (arrangement.rows > 0 && size.rows > 1) {
        size.width = size.rows * size.width / arrangement.rows;
        size.rows = arrangement.rows;
    }
    return size;
}

dnn_tensor *dnn_new_tensor(dnn_lowering *self, const char *name, dnn_type type,
                           const dnn_shape *shape, dnn_arrangement arrangement)
{
    return add_tensor(self, name, type, geometry_of(shape, arrangement));
}

dnn_tensor *dnn_new_tensor_like(dnn_lowering *self, const dnn_tensor *model, dnn_type type)
{
    return add_tensor(
        self, model->name, type,
        (geometry){.rows = model->rows, .width = model->width, .channels = model->channels});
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
    dnn_tensor *view =
        add_view(self, parent, (geometry){parent->rows, parent->width, count, parent->is_turned});
    if (view)
        view->parent_channel = first;
    return view;
}

dnn_tensor *dnn_row_view(dnn_lowering *self, dnn_tensor *parent, int first, int count)
{
    dnn_tensor *view = add_view(self, parent, (geometry){count, parent->width, parent->channels});
    if (view)
        view->parent_row = first;
    return view;
}

dnn_op *dnn_new_op(dnn_lowering *self, const dnn_family *family)
{
    dnn_op *op = dnn_op_create(&self->program->heap, family, self->layer, self->error);
    if (op)
        op->epilogue.requant.rounding = self->rounding;
    return op;
}

bool dnn_append_op(dnn_lowering *self, dnn_op *op)
{
    dnn_program *program = self->program;
    dnn_op **ops = dnn_heap_extend(&program->heap, program->ops, program->op_count,
                                   sizeof(dnn_op *), self->error);
    if (!ops)
        return false;
    for (int i = 0; i < op->input_count; i++) {
        if (op->inputs[i])
            op->inputs[i]->may_be_recut = false;
    }
    ops[program->op_count++] = op;
    program->ops = ops;
    return true;
}

/* Narrows `*tensor`, if there is one, to one of its `count` images. */
static bool select_image(dnn_lowering *self, dnn_tensor **tensor, int index, int count)
{
    dnn_tensor *all = *tensor;
    if (!all || count == 1)
        return true;
    *tensor = dnn_row_view(self, all, index * (all->rows / count), all->rows / count);
    return *tensor != NULL;
}

bool dnn_append_per_image(dnn_lowering *self, const dnn_op *op, int64_t count, unsigned shared)
{
    bool ok = true;
    for (int index = 0; ok && index < count; index++) {
        dnn_op *one = dnn_op_copy(&self->program->heap, op, self->error);
        ok = one != NULL;
        for (int i = 0; ok && i < op->input_count; i++)
            ok = (shared >> i & 1) || select_image(self, &one->inputs[i], index, (int)count);
        for (int i = 0; ok && i < op->output_count; i++)
            ok = select_image(self, &one->outputs[i], index, (int)count);
        ok = ok && dnn_append_op(self, one);
    }
    return ok;
}

void dnn_bind(dnn_lowering *self, const dnn_value *value, dnn_tensor *tensor,
              const dnn_shape *shape, dnn_order order)
{
    *dnn_operand_of(self, value) =
        (dnn_operand){.tensor = tensor, .layout = dnn_layout_ordered(shape, order)};
}

static bool is_all_of(const dnn_tensor *tensor, const dnn_layout *sequence)
{
    return dnn_layout_is_contiguous(sequence) &&
           dnn_shape_count(&sequence->shape) ==
               (int64_t)tensor->rows * tensor->width * tensor->channels;
}

/* So an input's first reader chooses its rows. */
static void recut(dnn_lowering *self, dnn_tensor *tensor, geometry size)
{
    tensor->rows = size.rows;
    tensor->width = size.width;
    tensor->channels = size.channels;
    tensor->is_turned = size.is_turned;
    note_turning(self, size);
}

/* A tensor of `size` that holds the elements of `source` that `sequence` lists. */
static dnn_tensor *arrange(dnn_lowering *self, dnn_tensor *source, const dnn_layout *sequence,
                           geometry size)
{
    if (source->may_be_recut && is_all_of(source, sequence))
        recut(self, source, size);
    source->may_be_recut = false;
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
    if (!whole->parent && size.rows == whole->rows && is_all_of(source, sequence)) {
        dnn_tensor *view = add_view(self, whole, size);
        if (view)
            view->is_regrouped = whole->must_stay_root = true;
        return view;
    }

    dnn_op *op = dnn_new_op(self, &dnn_transpose_family);
    if (!op)
        return NULL;
    op->inputs[0] = source;
    *dnn_transpose_of(op) = dnn_layout_simplified(sequence);
    op->outputs[0] = add_tensor(self, source->name, source->type, size);
    return op->outputs[0] && dnn_append_op(self, op) ? op->outputs[0] : NULL;
}

/* One way in which a value's elements have been listed. */
typedef struct dnn_made_constant {
    const dnn_data *data;
    dnn_layout sequence;
    dnn_tensor *tensor;
    struct dnn_made_constant *next;
} dnn_made_constant;

static bool is_same_constant(const dnn_made_constant *made, const dnn_data *data,
                             const dnn_layout *sequence, geometry size)
{
    return made->data == data && made->tensor->rows == size.rows &&
           made->tensor->width == size.width && dnn_layout_same_sequence(&made->sequence, sequence);
}

/* All who read the same elements in the same arrangement get the same tensor. */
static dnn_tensor *constant_tensor(dnn_lowering *self, const dnn_value *value,
                                   const dnn_layout *sequence, geometry size)
{
    dnn_made_constant **list = &dnn_operand_of(self, value)->constants;
    for (const dnn_made_constant *made = *list; made; made = made->next) {
        if (is_same_constant(made, value->constant, sequence, size))
            return made->tensor;
    }
    const dnn_data *data =
        dnn_data_strided(&self->program->heap, value->constant, sequence, self->error);
    dnn_made_constant *made = dnn_heap_alloc(&self->work, 1, sizeof *made, self->error);
    dnn_tensor *tensor = data && made ? add_tensor(self, value->name, data->type, size) : NULL;
    if (!tensor)
        return NULL;
    tensor->storage = DNN_CONSTANT;
    tensor->constant = data;
    *made = (dnn_made_constant){value->constant, *sequence, tensor, *list};
    *list = made;
    return tensor;
}

dnn_tensor *dnn_fetch_weights(dnn_lowering *self, const dnn_value *value,
                              const dnn_layout *sequence, int rows)
{
    int64_t length = dnn_shape_count(&sequence->shape) / rows;
    if (length > INT32_MAX) {
        dnn_error_set(self->error, "a filter of '%s' has more than 2^31 - 1 weights", value->name);
        return NULL;
    }
    return constant_tensor(self, value, sequence, (geometry){rows, 1, (int)length});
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
    dnn_op *op = dnn_new_op(self, &dnn_convert_family);
    if (!op)
        return NULL;
    op->inputs[0] = tensor;
    op->formats[0] = operand->format;
    op->outputs[0] =
        add_tensor(self, value->name, DNN_FLOAT32,
                   (geometry){tensor->rows, tensor->width, tensor->channels, tensor->is_turned});
    if (tensor == operand->tensor)
        operand->dequantized = op->outputs[0];
    return op->outputs[0] && dnn_append_op(self, op) ? op->outputs[0] : NULL;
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
    const dnn_order orders[] = {dnn_order_plain(), dnn_order_image(value->shape.rank)};
    for (int i = 0; i < DNN_COUNT(orders); i++) {
        dnn_arrangement wanted = dnn_arrange(self, &value->shape, orders[i]);
        if (dnn_rows_to_keep(self, value, wanted) > 0) {
            arrangement = dnn_keep_rows_as(self, value, wanted, arrangement);
            break;
        }
    }
    if (!dnn_fetch(self, value, arrangement))
        return false;
    operand->layout = dnn_layout_ordered(&value->shape, arrangement.order);
    return true;
}

bool dnn_find_layout(dnn_lowering *self, const dnn_value *value, dnn_layout *layout)
{
    if (!value->constant && !dnn_settle_layout(self, value))
        return false;
    *layout =
        value->constant ? dnn_layout_plain(&value->shape) : dnn_operand_of(self, value)->layout;
    return true;
}

static geometry geometry_of_part(const dnn_layout *part, int rows, int width)
{
    int channels = (int)(dnn_shape_count(&part->shape) / rows / width);
    return (geometry){.rows = rows, .width = width, .channels = channels};
}

dnn_tensor *dnn_pick_part(dnn_lowering *self, dnn_tensor *source, const dnn_layout *part, int rows,
                          int width)
{
    return arrange(self, source, part, geometry_of_part(part, rows, width));
}

dnn_tensor *dnn_fetch_part(dnn_lowering *self, const dnn_value *value, const dnn_layout *part,
                           int rows, int width)
{
    if (!value->constant)
        return dnn_pick_part(self, dnn_operand_of(self, value)->tensor, part, rows, width);
    if (dnn_shape_count(&part->shape) > INT32_MAX) {
        dnn_error_set(self->error, "'%s' has more than 2^31 - 1 elements", value->name);
        return NULL;
    }
    return constant_tensor(self, value, part, geometry_of_part(part, rows, width));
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
        int row_axes =
            arrangement.rows > 0 ? arrangement.first_channel_axis : arrangement.first_width_axis;
        drop_repeats(&layout, 0, row_axes);
        drop_repeats(&layout, row_axes, arrangement.first_channel_axis);
        drop_repeats(&layout, arrangement.first_channel_axis, shape->rank);
        arrangement.order = dnn_order_plain();
        geometry size = geometry_of(&layout.shape, arrangement);
        tensor = value->constant ? constant_tensor(self, value, &layout, size)
                                 : arrange(self, operand->tensor, &layout, size);
    }
    return as_floats ? dnn_as_floats(self, value, tensor) : tensor;
}
