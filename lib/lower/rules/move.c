/* Views and concatenation. */
#include "ops/move.h"
#include "lower/lowering.h"
#include "ops/elementwise.h"

static dnn_match lower_view(dnn_lowering *self, const dnn_node *node)
{
    if (!node->op->select)
        return DNN_DECLINED;
    const dnn_value *input = node->inputs[0];
    if (input->constant)
        return dnn_refuse(self, "a selection that depends on computed values is not supported");
    if ((!node->op->only_reshapes || !dnn_operand_of(self, input)->tensor) &&
        !dnn_settle_layout(self, input))
        return DNN_FAILED;
    for (int i = 0; i < node->output_count; i++) {
        dnn_operand *result = dnn_operand_of(self, node->outputs[i]);
        *result = *dnn_operand_of(self, input);
        if (!node->op->select(node, i, &result->layout, self->error))
            return DNN_FAILED;
    }
    return DNN_DONE;
}

static dnn_arrangement arrange_for_joining(const dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *model = node->outputs[0];
    for (int i = node->input_count - 1; i >= 0; i--)
        model = node->inputs[i]->constant ? model : node->inputs[i];
    dnn_arrangement arrangement = dnn_arrange_freely(self, model);
    int axis = dnn_node_axis(node, 1);
    if (model->shape.rank == 4 && axis == 1)
        arrangement = dnn_turned(self, dnn_arrange_image(4), &model->shape);
    int position = 0;
    while (arrangement.order.axes[position] != axis)
        position++;
    arrangement.first_channel_axis = position;
    arrangement.first_width_axis = dnn_min(arrangement.first_width_axis, position);
    return arrangement;
}

static bool has_format(const dnn_operand *operand, dnn_type type, dnn_quant_params format)
{
    return operand->tensor && operand->tensor->type == type &&
           operand->format.scale == format.scale && operand->format.zero_point == format.zero_point;
}

/* The operation that brings one part to the joined tensor's type and format. */
static dnn_op *part_op(dnn_lowering *self, const dnn_value *part, dnn_arrangement arrangement,
                       const dnn_epilogue_nodes *epilogue, dnn_type type)
{
    bool is_rounded = dnn_type_is_quantized(type) && epilogue->format.scale != 0;
    const dnn_value *levels;
    dnn_operand stored = {0};
    if (!dnn_find_levels(self, part, &levels, &stored.format))
        return NULL;
    dnn_tensor *tensor = stored.tensor =
        dnn_fetch(self, levels && is_rounded ? levels : part, arrangement);
    bool converts = is_rounded && !has_format(&stored, type, epilogue->format);
    dnn_op *op =
        tensor ? dnn_new_op(self, converts ? &dnn_convert_family : &dnn_copy_family) : NULL;
    if (!op)
        return NULL;
    if (converts) {
        op->formats[0] = stored.format;
        dnn_conversion_of(op)->result_format = epilogue->format;
        double scale = stored.format.scale;
        if (!dnn_plan_requant(self, epilogue, (dnn_sum_format){&scale, 1, DNN_LEVEL_BITS},
                              tensor->channels, op))
            return NULL;
    }
    bool takes_floats = converts ? !op->epilogue.requant.scalers : type == DNN_FLOAT32;
    op->inputs[0] = takes_floats ? dnn_fetch_floats(self, part, arrangement) : tensor;
    return op->inputs[0] ? op : NULL;
}

/* Each part is copied to its channels; dnn_program_finish removes the copies that it can. */
static dnn_match lower_concat(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    const dnn_operand *first = dnn_operand_of(self, node->inputs[0]);
    dnn_epilogue_nodes epilogue;
    if (!dnn_match_epilogue(self, result, DNN_FUSE_NONE, &epilogue))
        return DNN_FAILED;
    dnn_type type = result->type;
    bool shares_format = dnn_is_quantized(self, node->inputs[0]) && !epilogue.quantize_node;
    for (int i = 1; shares_format && i < node->input_count; i++)
        shares_format =
            has_format(dnn_operand_of(self, node->inputs[i]), first->tensor->type, first->format);
    if (shares_format) {
        type = first->tensor->type;
        epilogue.format = first->format;
    } else if (epilogue.quantize_node) {
        self->is_fused[epilogue.quantize_node->index] = true;
        result = epilogue.quantize_node->outputs[0];
        type = result->type;
    }

    dnn_arrangement arrangement = arrange_for_joining(self, node);
    dnn_tensor *joined = dnn_new_tensor(self, result->name, type, &result->shape, arrangement);
    for (int i = 0, channel = 0; joined && i < node->input_count; i++) {
        if (dnn_shape_count(&node->inputs[i]->shape) == 0)
            continue;
        dnn_op *op = part_op(self, node->inputs[i], arrangement, &epilogue, type);
        if (!op)
            return DNN_FAILED;
        op->outputs[0] = dnn_channel_view(self, joined, channel, op->inputs[0]->channels);
        if (!op->outputs[0] || !dnn_append_op(self, op))
            return DNN_FAILED;
        channel += op->outputs[0]->channels;
    }
    dnn_bind(self, result, joined, &result->shape, arrangement.order);
    if (shares_format)
        dnn_operand_of(self, result)->format = epilogue.format;
    return dnn_done_if(joined != NULL);
}

const dnn_rule dnn_view_rules[] = {
    {NULL, lower_view},
    {0},
};

const dnn_rule dnn_concat_rules[] = {
    {"Concat", lower_concat},
    {0},
};
