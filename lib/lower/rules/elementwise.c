/* Activations, arithmetic and changes of format. */
#include "ops/elementwise.h"
#include "lower/lowering.h"

/* Does only what the epilogue says to `input`: if it can in integers; otherwise nothing. */
static bool append_epilogue(dnn_lowering *self, const dnn_value *input,
                            const dnn_epilogue_nodes *epilogue, dnn_arrangement arrangement,
                            bool *is_integer)
{
    dnn_op *op = dnn_new_op(self, &dnn_convert_family);
    if (!op)
        return false;
    op->inputs[0] = dnn_fetch(self, input, arrangement);
    op->formats[0] = dnn_operand_of(self, input)->format;
    double scale = op->formats[0].scale;
    if (!op->inputs[0] ||
        !dnn_plan_requant(self, epilogue, (dnn_sum_format){&scale, 1, DNN_LEVEL_BITS},
                          op->inputs[0]->channels, op))
        return false;
    *is_integer = op->epilogue.requant.scalers != NULL;
    return !*is_integer ||
           (dnn_add_output(self, op, epilogue, arrangement) && dnn_append_op(self, op));
}

/* `function` is NULL where `activation` says it all. */
static bool append_function(dnn_lowering *self, const dnn_node *node, const dnn_unary *function,
                            dnn_activation activation, dnn_arrangement arrangement)
{
    const dnn_value *input = node->inputs[0];
    dnn_epilogue_nodes epilogue;
    if (!dnn_match_epilogue(self, node->outputs[0], DNN_FUSE_NONE, &epilogue))
        return false;
    epilogue.activation = activation;
    if (!function && dnn_is_quantized(self, input) && epilogue.quantize_node) {
        bool is_integer;
        if (!append_epilogue(self, input, &epilogue, arrangement, &is_integer))
            return false;
        if (is_integer)
            return true;
    }
    dnn_op *op = dnn_new_op(self, &dnn_unary_family);
    if (!op)
        return false;
    *dnn_unary_of(op) = function ? *function : (dnn_unary){0};
    op->inputs[0] = dnn_fetch_floats(self, input, arrangement);
    return op->inputs[0] && dnn_add_output(self, op, &epilogue, arrangement) &&
           dnn_append_op(self, op);
}

static dnn_match lower_unary(dnn_lowering *self, const dnn_node *node)
{
    if (node->op->unary.kind == DNN_UNARY_NONE)
        return DNN_DECLINED;
    dnn_unary function;
    dnn_activation activation;
    bool is_activation;
    return dnn_done_if(
        dnn_node_unary(node, &function, self->error) &&
        dnn_read_activation(self, node, DNN_FUSE_UNIFORM, &activation, &is_activation) &&
        append_function(self, node, is_activation ? NULL : &function, activation,
                        dnn_arrange_pointwise(self, node->inputs[0])));
}

/* Weights that bring two formats to a common unit: exact for powers of two, else to 30 bits. */
static dnn_sum_format weigh_terms(dnn_op *op, const dnn_epilogue_nodes *epilogue, double *unit)
{
    enum { WEIGHT_BITS = 30 };
    double ratios[2] = {(double)op->formats[0].scale / epilogue->format.scale,
                        (double)op->formats[1].scale / epilogue->format.scale};
    int shift = WEIGHT_BITS - 1 - ilogb(fmax(ratios[0], ratios[1]));
    int32_t *weights = dnn_arithmetic_of(op)->weights;
    for (int i = 0; i < 2; i++)
        weights[i] = (int32_t)fmin(rint(ldexp(ratios[i], shift)), INT32_MAX);
    for (; shift > 1 && weights[0] % 2 == 0 && weights[1] % 2 == 0; shift--) {
        weights[0] /= 2;
        weights[1] /= 2;
    }
    *unit = ldexp(epilogue->format.scale, -shift);
    uint64_t total = (uint64_t)weights[0] + (uint64_t)weights[1];
    if (dnn_arithmetic_of(op)->function == DNN_BINARY_SUB)
        weights[1] = -weights[1];
    return (dnn_sum_format){unit, 1, DNN_LEVEL_BITS + dnn_bit_length(total)};
}

static bool try_integer_arithmetic(dnn_lowering *self, const dnn_node *node,
                                   const dnn_epilogue_nodes *epilogue, int channels, dnn_op *op,
                                   const dnn_value *levels[2])
{
    dnn_binary function = dnn_arithmetic_of(op)->function;
    dnn_quant_params formats[2];
    for (int i = 0; i < 2; i++) {
        if (!dnn_find_levels(self, node->inputs[i], &levels[i], &formats[i]))
            return false;
    }
    if (!levels[0] || !levels[1] || !epilogue->quantize_node)
        return true;
    for (int i = 0; i < 2; i++)
        op->formats[i] = formats[i];
    double unit = (double)op->formats[0].scale * op->formats[1].scale;
    double largest = fmaxf(op->formats[0].scale, op->formats[1].scale) / epilogue->format.scale;
    if (function == DNN_BINARY_MUL)
        return dnn_plan_requant(self, epilogue, (dnn_sum_format){&unit, 1, 2 * DNN_LEVEL_BITS},
                                channels, op);
    if (function == DNN_BINARY_DIV) {
        unit = ldexp((double)formats[0].scale / formats[1].scale, -DNN_QUOTIENT_BITS);
        dnn_sum_format quotients = {&unit, 1, DNN_LEVEL_BITS + DNN_QUOTIENT_BITS + 1};
        return unit * 16 > epilogue->format.scale ||
               dnn_plan_requant(self, epilogue, quotients, channels, op);
    }
    bool weighs_terms = function == DNN_BINARY_ADD || function == DNN_BINARY_SUB ||
                        function == DNN_BINARY_MAX || function == DNN_BINARY_MIN;
    if (weighs_terms && largest < 0x1p12 && largest > 0x1p-24)
        return dnn_plan_requant(self, epilogue, weigh_terms(op, epilogue, &unit), channels, op);
    return true;
}

static bool has_rows_to_keep(const dnn_lowering *self, const dnn_value *value)
{
    dnn_arrangement stored;
    return dnn_find_stored_arrangement(self, value, &stored) &&
           dnn_rows_to_keep(self, value, stored) > 0;
}

/* An input as it was before an Expand that broadcasting against the other makes needless. */
static const dnn_value *unexpanded(const dnn_lowering *self, const dnn_node *node, int index)
{
    const dnn_value *input = node->inputs[index];
    const dnn_value *other = node->inputs[!index];
    if (!dnn_has_role(input->producer, DNN_ROLE_EXPAND) ||
        dnn_has_role(other->producer, DNN_ROLE_EXPAND) ||
        !dnn_shape_equal(&other->shape, &node->outputs[0]->shape))
        return input;
    const dnn_value *source = input->producer->inputs[0];
    return dnn_operand_of(self, source)->tensor ? source : input;
}

static dnn_arrangement arrange_like_largest(const dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    /* Slopes per channel can be fused only if the channels stay the channels. */
    bool has_slopes = dnn_is_binary(node, DNN_BINARY_PRELU) ||
                      dnn_is_binary(dnn_value_sole_reader(result), DNN_BINARY_PRELU);
    const dnn_value *model = result;
    for (int i = 0; i < 2; i++) {
        const dnn_value *input = unexpanded(self, node, i);
        if (input->constant || !dnn_shape_equal(&input->shape, &result->shape))
            continue;
        if (model == result) {
            model = input;
        } else if (!has_rows_to_keep(self, model) && has_rows_to_keep(self, input)) {
            model = input;
            self->program->variant.keeps_rows = true;
        }
    }
    return has_slopes ? dnn_arrange_freely(self, model) : dnn_arrange_pointwise(self, model);
}

static dnn_match lower_binary(dnn_lowering *self, const dnn_node *node)
{
    if (node->op->binary == DNN_BINARY_NONE)
        return DNN_DECLINED;
    const dnn_value *result = node->outputs[0];
    dnn_arrangement arrangement = arrange_like_largest(self, node);
    dnn_fusion fusion = dnn_fusion_for(&arrangement, result);
    dnn_activation activation;
    bool is_activation;
    if (!dnn_read_activation(self, node, fusion, &activation, &is_activation))
        return DNN_FAILED;
    if (is_activation)
        return dnn_done_if(append_function(self, node, NULL, activation, arrangement));

    dnn_op *op = dnn_new_op(self, &dnn_arithmetic_family);
    if (!op)
        return DNN_FAILED;
    dnn_arithmetic_of(op)->function = node->op->binary;
    int channels =
        (int)(dnn_shape_count(&result->shape) / dnn_pixel_count(&result->shape, arrangement));
    dnn_epilogue_nodes epilogue;
    const dnn_value *levels[2];
    if (!dnn_match_epilogue(self, result, fusion, &epilogue) ||
        !try_integer_arithmetic(self, node, &epilogue, channels, op, levels))
        return DNN_FAILED;
    for (int i = 0; i < 2; i++) {
        const dnn_value *operand =
            op->epilogue.requant.scalers ? levels[i] : unexpanded(self, node, i);
        op->inputs[i] = dnn_fetch_broadcast(self, operand, &result->shape, arrangement,
                                            !op->epilogue.requant.scalers);
        if (!op->inputs[i])
            return DNN_FAILED;
    }
    return dnn_done_if(dnn_add_output(self, op, &epilogue, arrangement) && dnn_append_op(self, op));
}

static dnn_match lower_quantize(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *input = node->inputs[0];
    const dnn_value *result = node->outputs[0];
    const dnn_operand *operand = dnn_operand_of(self, input);
    dnn_epilogue_nodes epilogue = {
        .real = input, .activation = DNN_NO_ACTIVATION, .quantize_node = node};
    if (!dnn_read_format(self, node, &epilogue.format))
        return DNN_FAILED;
    dnn_arrangement arrangement = dnn_arrange_pointwise(self, input);
    if (dnn_is_quantized(self, input)) {
        if (operand->tensor->type == result->type &&
            operand->format.scale == epilogue.format.scale &&
            operand->format.zero_point == epilogue.format.zero_point) {
            *dnn_operand_of(self, result) =
                (dnn_operand){operand->tensor, .layout = operand->layout};
            return DNN_DONE;
        }
        bool is_integer;
        if (!append_epilogue(self, input, &epilogue, arrangement, &is_integer))
            return DNN_FAILED;
        if (is_integer)
            return DNN_DONE;
    }
    dnn_op *op = dnn_new_op(self, &dnn_convert_family);
    if (!op)
        return DNN_FAILED;
    dnn_conversion_of(op)->result_format = epilogue.format;
    op->inputs[0] = dnn_fetch_floats(self, input, arrangement);
    op->outputs[0] = dnn_new_tensor(self, result->name, result->type, &result->shape, arrangement);
    dnn_bind(self, result, op->outputs[0], &result->shape, arrangement.order);
    return dnn_done_if(op->inputs[0] && op->outputs[0] && dnn_append_op(self, op));
}

static dnn_match lower_dequantize(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *input = node->inputs[0];
    const dnn_operand *levels = dnn_operand_of(self, input);
    dnn_quant_params format;
    if (!dnn_read_format(self, node, &format))
        return DNN_FAILED;
    if (!dnn_type_is_quantized(input->type) || !levels->tensor)
        return dnn_refuse(self, "an input of %s is supported on constants only",
                          dnn_type_name(input->type));
    *dnn_operand_of(self, node->outputs[0]) =
        (dnn_operand){levels->tensor, levels->layout, .format = format};
    return DNN_DONE;
}

const dnn_rule dnn_elementwise_rules[] = {
    {NULL, lower_unary},
    {NULL, lower_binary},
    {"QuantizeLinear", lower_quantize},
    {"DequantizeLinear", lower_dequantize},
    {0},
};
