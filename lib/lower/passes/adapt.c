/* Rewrites that a target asks for, once every node has been lowered. */
#include "lower/passes/passes.h"
#include "ops/move.h"
#include "ops/pool.h"

static dnn_tensor *new_tensor_like(dnn_lowering *self, const dnn_tensor *model, dnn_type type)
{
    dnn_shape shape = {3, {model->rows, model->width, model->channels}};
    return dnn_new_tensor(self, model->name, type, &shape,
                          (dnn_arrangement){dnn_order_plain(), 1, 2});
}

static bool spans(const dnn_window_axis *axis, int size)
{
    return axis->size == size && axis->dilation == 1 && axis->pad_before == 0;
}

static bool can_accumulate(const dnn_op *op)
{
    if (op->family != &dnn_pool_family || dnn_pooling_of(op)->kind == DNN_POOL_ARGMAX)
        return false;
    const dnn_pooling *pooling = dnn_pooling_of(op);
    const dnn_tensor *input = op->inputs[0];
    if (input->rows == 1 || op->outputs[0]->rows != 1 || op->outputs[0]->width != 1 ||
        !spans(&pooling->window.y, input->rows) || !spans(&pooling->window.x, input->width))
        return false;
    if (input->type == DNN_FLOAT32)
        return dnn_op_is_float(op) && (pooling->kind == DNN_POOL_MAX || !pooling->is_turned);
    int64_t count = (int64_t)input->rows * input->width;
    return dnn_type_is_quantized(input->type) && dnn_type_is_quantized(op->outputs[0]->type) &&
           count * dnn_largest_distance(input->type, op->formats[0].zero_point) <= INT32_MAX;
}

static bool accumulate(dnn_lowering *self, dnn_op *op)
{
    op->family = &dnn_accumulate_family;
    if (dnn_pooling_of(op)->kind == DNN_POOL_MAX)
        return dnn_append_op(self, op);
    self->layer = op->name;
    dnn_op *mean = dnn_new_op(self, &dnn_mean_family);
    if (!mean)
        return false;
    dnn_mean_of(mean)->count = dnn_pool_divisor(op, 0, 0);
    mean->epilogue = op->epilogue;
    mean->formats[0] = op->formats[0];
    mean->outputs[0] = op->outputs[0];
    dnn_type type = dnn_op_is_float(op) ? DNN_FLOAT32 : DNN_INT32;
    op->outputs[0] = mean->inputs[0] = new_tensor_like(self, mean->outputs[0], type);
    return op->outputs[0] && dnn_append_op(self, op) && dnn_append_op(self, mean);
}

/* No concatenation may take the port's tensor in, and one that is some channels of another is
 * copied out. */
static bool make_contiguous(dnn_lowering *self, dnn_op *port)
{
    dnn_tensor *tensor = dnn_op_result(port);
    dnn_tensor *root = dnn_root_of(tensor);
    if (!root->constant && dnn_row_bytes(root) == dnn_row_bytes(tensor)) {
        root->must_stay_root = true;
        return true;
    }
    self->layer = port->name;
    dnn_op *copy = dnn_new_op(self, &dnn_copy_family);
    if (!copy)
        return false;
    copy->inputs[0] = tensor;
    copy->outputs[0] = port->inputs[0] = new_tensor_like(self, tensor, tensor->type);
    return copy->outputs[0] && dnn_append_op(self, copy);
}

static bool stores_model_output(const dnn_program *program, const dnn_op *op)
{
    return op->family == &dnn_store_family && dnn_port_of(op)->index < program->model_output_count;
}

bool dnn_adapt_to_target(dnn_lowering *self)
{
    dnn_program *program = self->program;
    const dnn_target *target = program->target;
    dnn_op **ops = program->ops;
    int count = program->op_count;
    program->ops = NULL;
    program->op_count = 0;
    for (int i = 0; i < count; i++) {
        if (dnn_target_has(target, DNN_CONTIGUOUS_PORTS) && dnn_op_is_port(ops[i]) &&
            !make_contiguous(self, ops[i]))
            return false;
        bool splits = dnn_target_has(target, DNN_ACCUMULATES_POOLS) && can_accumulate(ops[i]);
        if (!stores_model_output(program, ops[i]) &&
            !(splits ? accumulate(self, ops[i]) : dnn_append_op(self, ops[i])))
            return false;
    }
    for (int i = 0; i < count; i++) {
        if (stores_model_output(program, ops[i]) && !dnn_append_op(self, ops[i]))
            return false;
    }
    return true;
}
