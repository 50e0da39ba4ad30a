/* Pools and unpooling. */
#include "ops/pool.h"
#include "lower/rules/rules.h"

bool dnn_append_pool(dnn_lowering *self, const dnn_node *node, dnn_op *op, const dnn_shape *shape,
                     dnn_arrangement arrangement, int64_t images)
{
    dnn_pooling *pooling = dnn_pooling_of(op);
    const dnn_value *input = node->inputs[0];
    const dnn_value *result = node->outputs[0];
    uint64_t taps = (uint64_t)pooling->window.y.size * (uint64_t)pooling->window.x.size;
    if (taps > INT32_MAX)
        return dnn_fail(self->error, "the window has more than 2^31 - 1 taps");
    dnn_pooling_of(op)->is_turned = arrangement.is_turned;
    op->inputs[0] = dnn_fetch(self, input, arrangement);
    if (!op->inputs[0])
        return false;
    dnn_quant_params format = dnn_operand_of(self, input)->format;
    bool keeps_levels = pooling->kind == DNN_POOL_MAX && dnn_type_is_quantized(op->inputs[0]->type);
    dnn_epilogue_nodes epilogue;
    if (!dnn_match_epilogue(self, result, DNN_FUSE_NONE, &epilogue))
        return false;
    if (!keeps_levels && format.scale != 0) {
        double scale = format.scale;
        dnn_sum_format sums = {&scale, 1, DNN_LEVEL_BITS + dnn_bit_length(taps)};
        if (!dnn_plan_requant(self, &epilogue, sums, op->inputs[0]->channels, op))
            return false;
    }
    dnn_type type = op->inputs[0]->type;
    if (op->epilogue.requant.scalers) {
        op->formats[0] = format;
        self->is_fused[epilogue.quantize_node->index] = true;
        result = epilogue.quantize_node->outputs[0];
        type = result->type;
    } else if (!keeps_levels) {
        op->inputs[0] = dnn_as_floats(self, input, op->inputs[0]);
        type = DNN_FLOAT32;
    }
    op->outputs[0] = dnn_new_tensor(self, result->name, type, shape, arrangement);
    dnn_bind(self, result, op->outputs[0], shape, arrangement.order);
    if (keeps_levels)
        dnn_operand_of(self, result)->format = format;
    return op->inputs[0] && op->outputs[0] && dnn_append_per_image(self, op, images, 0);
}

/* The indices are kept as taps of the window, a byte each, which only MaxUnpool can read. */
static bool append_indices(dnn_lowering *self, const dnn_node *node, const dnn_op *pool,
                           dnn_arrangement arrangement)
{
    const dnn_value *indices = node->outputs[1];
    dnn_op *op = dnn_new_op(self, &dnn_pool_family);
    if (!op)
        return false;
    *dnn_pooling_of(op) = *dnn_pooling_of(pool);
    op->inputs[0] = pool->inputs[0];
    if ((int64_t)dnn_pooling_of(op)->window.y.size * dnn_pooling_of(op)->window.x.size >
            UINT8_MAX ||
        dnn_node_int(node, "storage_order", 0) != 0)
        return dnn_fail(self->error, "indices need storage_order 0 and at most 255 taps");
    dnn_pooling_of(op)->kind = DNN_POOL_ARGMAX;
    op->outputs[0] = dnn_new_tensor(self, indices->name, DNN_UINT8, &indices->shape, arrangement);
    dnn_operand_of(self, indices)->taps = op->outputs[0];
    return op->outputs[0] && dnn_append_per_image(self, op, indices->shape.dims[0], 0);
}

static dnn_match lower_pool(dnn_lowering *self, const dnn_node *node)
{
    const dnn_shape *shape = &node->outputs[0]->shape;
    dnn_op *op = dnn_new_op(self, &dnn_pool_family);
    if (!op)
        return DNN_FAILED;
    bool is_max = dnn_has_role(node, DNN_ROLE_MAX_POOL);
    dnn_pooling_of(op)->kind = is_max ? DNN_POOL_MAX : DNN_POOL_MEAN;
    dnn_pooling_of(op)->counts_padding = dnn_node_int(node, "count_include_pad", 0) != 0;
    dnn_window *window = &dnn_pooling_of(op)->window;
    if (!dnn_node_window(node, window, self->error))
        return DNN_FAILED;
    dnn_arrangement arrangement = dnn_arrange_windows(self, &node->inputs[0]->shape, shape, window);
    return dnn_done_if(dnn_append_pool(self, node, op, shape, arrangement, shape->dims[0]) &&
                       (node->output_count == 1 || append_indices(self, node, op, arrangement)));
}

static dnn_match lower_unpool(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *indices = node->inputs[1];
    const dnn_value *result = node->outputs[0];
    dnn_op *op = dnn_new_op(self, &dnn_unpool_family);
    if (!op)
        return DNN_FAILED;
    op->inputs[1] = dnn_operand_of(self, indices)->taps;
    if (!op->inputs[1] || !dnn_shape_equal(&indices->shape, &node->inputs[0]->shape) ||
        !dnn_shape_equal(&indices->producer->inputs[0]->shape, &result->shape))
        return dnn_refuse(self,
                          "only the indices of a MaxPool between the same shapes are supported");
    dnn_window *window = &dnn_pooling_of(op)->window;
    if (!dnn_node_window(indices->producer, window, self->error))
        return DNN_FAILED;
    dnn_arrangement arrangement =
        dnn_arrange_windows(self, &result->shape, &indices->shape, window);
    dnn_epilogue_nodes epilogue = {.real = result, .activation = DNN_NO_ACTIVATION};
    op->inputs[0] = dnn_fetch_floats(self, node->inputs[0], arrangement);
    return dnn_done_if(op->inputs[0] &&

                       dnn_add_output(self, op, &epilogue, arrangement) &&
                       dnn_append_per_image(self, op, result->shape.dims[0], 0));
}

const dnn_rule dnn_pool_rules[] = {
    {"AveragePool GlobalAveragePool GlobalMaxPool MaxPool", lower_pool},
    {"MaxUnpool", lower_unpool},
    {0},
};
