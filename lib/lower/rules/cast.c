/* Casts. Many move nothing: the result stays in its old type until it is stored. */
#include "lower/rules/rules.h"
#include "ops/elementwise.h"

/* Whether it is another float held as float32, or a wide integer held as a narrow one. */
static bool is_held_otherwise(const dnn_lowering *self, const dnn_value *value)
{
    const dnn_operand *operand = dnn_operand_of(self, value);
    return operand->tensor && operand->format.scale == 0 && operand->tensor->type != value->type;
}

static bool holds_every_level(dnn_type wide, dnn_type narrow)
{
    return dnn_type_is_quantized(narrow) && dnn_type_min(wide) <= dnn_type_min(narrow) &&
           dnn_type_max(wide) >= dnn_type_max(narrow);
}

/* What is out of range is undefined, so for an unsigned type truncating is rounding down. */
static bool append_truncation(dnn_lowering *self, const dnn_value *input, const dnn_value *result)
{
    dnn_arrangement arrangement = dnn_arrange_freely(self, input);
    dnn_op *op = dnn_new_op(self, &dnn_convert_family);
    if (!op)
        return false;
    dnn_conversion_of(op)->result_format = (dnn_quant_params){1, 0};
    op->epilogue.requant.rounding = DNN_ROUND_FLOOR;
    op->inputs[0] = dnn_fetch_floats(self, input, arrangement);
    op->outputs[0] = dnn_new_tensor(self, result->name, result->type, &result->shape, arrangement);
    dnn_bind(self, result, op->outputs[0], &result->shape, arrangement.order);
    return op->inputs[0] && op->outputs[0] && dnn_append_op(self, op);
}

/* `result` may be `input`, which then gets the type that it should have. */
static bool append_cast(dnn_lowering *self, const dnn_value *input, const dnn_value *result)
{
    dnn_arrangement arrangement = dnn_arrange_pointwise(self, input);
    dnn_tensor *tensor = dnn_append_function(self, (dnn_function){0}, result->type,
                                             dnn_fetch_numbers(self, input, arrangement), NULL);
    if (!tensor)
        return false;
    tensor->name = result->name;
    dnn_bind(self, result, tensor, &result->shape, arrangement.order);
    return true;
}

static dnn_tensor *append_limit(dnn_lowering *self, dnn_binary function, dnn_tensor *integers,
                                int64_t limit)
{
    dnn_tensor *number = integers ? dnn_new_floats(self, 1, 1, 1) : NULL;
    void *stored = dnn_lower_alloc(self, 1, sizeof limit);
    if (!number || !stored)
        return NULL;
    dnn_element_set_integer(integers->type, stored, 0, limit);
    number->type = integers->type;
    number->storage = DNN_CONSTANT;
    number->constant =
        dnn_data_in_memory(&self->program->heap, number->type, 1, stored, self->error);
    return dnn_append_function(self, (dnn_function){.binary = function}, number->type, integers,
                               number->constant ? number : NULL);
}

/* Masks and counts that are rounded next need no floats, if their format ends within int16. */
static dnn_match lower_cast_to_levels(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *input = node->inputs[0];
    const dnn_value *result = node->outputs[0];
    const dnn_tensor *held = dnn_operand_of(self, input)->tensor;
    if (result->type != DNN_FLOAT32 || !held || dnn_type_is_float(input->type) ||
        (held->type != DNN_BOOL && held->type != DNN_INT32 && held->type != DNN_INT64))
        return DNN_DECLINED;
    dnn_epilogue_nodes epilogue;
    if (!dnn_match_epilogue(self, result, DNN_FUSE_NONE, &epilogue))
        return DNN_FAILED;
    if (!epilogue.quantize_node)
        return DNN_DECLINED;
    int64_t steps =
        dnn_largest_distance(epilogue.quantize_node->outputs[0]->type, epilogue.format.zero_point);
    if ((double)steps * epilogue.format.scale > INT16_MAX)
        return DNN_DECLINED;
    dnn_arrangement arrangement = dnn_arrange_pointwise(self, input);
    dnn_tensor *integers = dnn_fetch(self, input, arrangement);
    if (held->type != DNN_BOOL)
        integers = append_limit(self, DNN_BINARY_MIN,
                                append_limit(self, DNN_BINARY_MAX, integers, INT16_MIN), INT16_MAX);
    dnn_tensor *levels = dnn_append_function(self, (dnn_function){0}, DNN_INT16, integers, NULL);
    dnn_bind(self, result, levels, &result->shape, arrangement.order);
    dnn_operand_of(self, result)->format = (dnn_quant_params){1, 0};
    return dnn_done_if(levels != NULL);
}

static dnn_match lower_cast(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *input = node->inputs[0];
    const dnn_value *result = node->outputs[0];
    dnn_type from = input->type;
    dnn_type to = result->type;
    if (from == DNN_FLOAT32 && (to == DNN_UINT8 || to == DNN_UINT16))
        return dnn_done_if(append_truncation(self, input, result));
    if (from == DNN_FLOAT32 && (to == DNN_FLOAT16 || to == DNN_FLOAT64)) {
        dnn_arrangement arrangement = dnn_arrange_freely(self, input);
        dnn_tensor *floats = dnn_fetch_floats(self, input, arrangement);
        dnn_bind(self, result, floats, &result->shape, arrangement.order);
        return dnn_done_if(floats != NULL);
    }
    dnn_operand operand = *dnn_operand_of(self, input);
    dnn_type held = operand.tensor && !dnn_type_is_float(from) ? operand.tensor->type : DNN_NO_TYPE;
    bool is_held_as_result = operand.tensor && operand.tensor->type == to && from != DNN_FLOAT32;
    if (to == DNN_FLOAT32 && dnn_type_is_quantized(held))
        operand.format = (dnn_quant_params){1, 0};
    else if (from != to && !is_held_as_result && !holds_every_level(to, held))
        return dnn_done_if(append_cast(self, input, result));
    *dnn_operand_of(self, result) = operand;
    return DNN_DONE;
}

/* For all the later rules, to which it leaves the node. */
static dnn_match convert_values_held_otherwise(dnn_lowering *self, const dnn_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const dnn_value *input = node->inputs[i];
        if (input && is_held_otherwise(self, input) && !append_cast(self, input, input))
            return DNN_FAILED;
    }
    return DNN_DECLINED;
}

const dnn_rule dnn_cast_rules[] = {
    {"Cast", lower_cast_to_levels},
    {"Cast", lower_cast},
    {NULL, convert_values_held_otherwise},
    {0},
};
