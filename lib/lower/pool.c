/* Pools and unpooling. */
#include "lower/lowering.h"

bool dnn_append_pool(dnn_lowering *self, const dnn_node *node, dnn_op *op, const dnn_shape *shape,
                     dnn_arrangement arrangement, int64_t images)
{
    const dnn_value *input = node->inputs[0];
    const dnn_value *result = node->outputs[0];
    uint64_t taps = (uint64_t)op->pooling.window.y.size * (uint64_t)op->pooling.window.x.size;
    if (taps > INT32_MAX)
        return dnn_fail(self->error, "the window has more than 2^31 - 1 taps");
    op->inputs[0] = dnn_fetch(self, input, arrangement);
    if (!op->inputs[0])
        return false;
    dnn_quant_params format = dnn_operand_of(self, input)->format;
    bool keeps_levels =
        op->pooling.kind == DNN_POOL_MAX && dnn_type_is_quantized(op->inputs[0]->type);
    dnn_tail tail;
    if (!dnn_match_tail(self, result, DNN_FUSE_NONE, &tail))
        return false;
    if (!keeps_levels && format.scale != 0) {
        double scale = format.scale;
        dnn_sum_format sums = {&scale, 1, DNN_LEVEL_BITS + dnn_bit_length(taps)};
        if (!dnn_plan_requant(self, &tail, sums, op->inputs[0]->channels, op))
            return false;
    }
    dnn_type type = op->inputs[0]->type;
    if (op->requant.scalers) {
        op->formats[0] = format;
        self->is_fused[tail.quantize_node->index] = true;
        result = tail.quantize_node->outputs[0];
        type = result->type;
    } else if (!keeps_levels) {
        op->inputs[0] = dnn_as_floats(self, input, op->inputs[0]);
        type = DNN_FLOAT32;
    }
    op->output = dnn_new_tensor(self, result->name, type, shape, arrangement);
    dnn_bind(self, result, op->output, shape, arrangement.order);
    if (keeps_levels)
        dnn_operand_of(self, result)->format = format;
    return op->inputs[0] && op->output && dnn_append_per_image(self, op, images);
}

/* The indices are kept as taps of the window, a byte each, which only MaxUnpool can read. */
static bool emit_indices(dnn_lowering *self, const dnn_node *node, dnn_op op)
{
    const dnn_value *indices = node->outputs[1];
    if ((int64_t)op.pooling.window.y.size * op.pooling.window.x.size > UINT8_MAX ||
        dnn_node_int(node, "storage_order", 0) != 0)
        return dnn_fail(self->error, "indices need storage_order 0 and at most 255 taps");
    op.pooling.kind = DNN_POOL_ARGMAX;
    op.output = dnn_new_tensor(self, indices->name, DNN_UINT8, &indices->shape,
                               dnn_arrange_image(indices->shape.rank));
    dnn_operand_of(self, indices)->taps = op.output;
    return op.output && dnn_append_per_image(self, &op, indices->shape.dims[0]);
}

bool dnn_lower_pool(dnn_lowering *self, const dnn_node *node)
{
    const dnn_shape *shape = &node->outputs[0]->shape;
    dnn_op op = dnn_op_start(self, &dnn_pool_family);
    bool is_max = dnn_node_is(node, "MaxPool") || dnn_node_is(node, "GlobalMaxPool");
    op.pooling.kind = is_max ? DNN_POOL_MAX : DNN_POOL_MEAN;
    op.pooling.counts_padding = dnn_node_int(node, "count_include_pad", 0) != 0;
    return dnn_node_window(node, &op.pooling.window, self->error) &&
           dnn_append_pool(self, node, &op, shape, dnn_arrange_image(shape->rank),
                           shape->dims[0]) &&
           (node->output_count == 1 || emit_indices(self, node, op));
}

bool dnn_lower_unpool(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *indices = node->inputs[1];
    const dnn_value *result = node->outputs[0];
    dnn_op op = dnn_op_start(self, &dnn_unpool_family);
    op.inputs[1] = dnn_operand_of(self, indices)->taps;
    if (!op.inputs[1] || !dnn_shape_equal(&indices->shape, &node->inputs[0]->shape) ||
        !dnn_shape_equal(&indices->producer->inputs[0]->shape, &result->shape))
        return dnn_fail(self->error,
                        "only the indices of a MaxPool between the same shapes are supported");
    dnn_arrangement arrangement = dnn_arrange_image(result->shape.rank);
    dnn_tail tail = {.real = result, .activation = DNN_NO_ACTIVATION};
    op.inputs[0] = dnn_fetch_floats(self, node->inputs[0], arrangement);
    return op.inputs[0] && dnn_node_window(indices->producer, &op.pooling.window, self->error) &&
           dnn_finish_op(self, &op, &tail, arrangement) &&
           dnn_append_per_image(self, &op, result->shape.dims[0]);
}
