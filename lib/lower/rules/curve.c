/* Curves from levels to levels: each becomes one table, or only changes a scale. */
#include "graph/curves.h"
#include "lower/rules/rules.h"
#include "ops/elementwise.h"

/* An operand at each level of the source: an earlier part of the curve, the source, or a number. */
typedef struct samples {
    const float *values;
    dnn_quant_params format;
    int32_t lowest;
    float number;
} samples;

static float sample_at(const samples *operand, size_t index)
{
    if (operand->values)
        return operand->values[index];
    if (operand->format.scale != 0)
        return dnn_dequantize_value(operand->lowest + (int32_t)index, operand->format);
    return operand->number;
}

static size_t level_count(dnn_type type)
{
    return (size_t)1 << 8 * dnn_type_size(type);
}

static bool sample(dnn_lowering *self, const dnn_value *value, samples *operand)
{
    const dnn_operand *known = dnn_operand_of(self, value);
    *operand = (samples){.values = known->curve, .format = known->format};
    if (known->tensor)
        operand->lowest = (int32_t)dnn_type_min(known->tensor->type);
    self->curve_readers -= known->curve != NULL;
    return !value->constant ||
           dnn_data_read(value->constant, 0, 1, DNN_FLOAT32, &operand->number, self->error);
}

/* A rectifier, or arithmetic on levels, needs no table if its epilogue ends the curve. */
static bool find_cheaper_way(dnn_lowering *self, const dnn_node *node, bool *is_found)
{
    bool is_activation = dnn_has_trait(node, DNN_IS_EPILOGUE);
    *is_found = is_activation || (node->op->binary && node->op->binary != DNN_BINARY_POW);
    for (int i = 0; *is_found && i < (is_activation ? 1 : 2); i++) {
        const dnn_value *levels;
        dnn_quant_params format;
        if (!dnn_find_levels(self, node->inputs[i], &levels, &format))
            return false;
        *is_found = levels != NULL;
    }
    dnn_epilogue_nodes epilogue = {0};
    if (*is_found &&
        !dnn_match_epilogue(self, node->outputs[0],
                            is_activation ? DNN_FUSE_NONE : DNN_FUSE_UNIFORM, &epilogue))
        return false;
    *is_found = epilogue.quantize_node != NULL;
    return true;
}

/* Works the node out at every level, in floats as its kernel would. */
static dnn_match extend_curve(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *source = self->curve_sources[node->outputs[0]->index];
    if (!source || !dnn_is_quantized(self, source))
        return DNN_DECLINED;
    bool has_cheaper_way;
    if (!find_cheaper_way(self, node, &has_cheaper_way))
        return DNN_FAILED;
    if (has_cheaper_way)
        return DNN_DECLINED;
    size_t count = level_count(dnn_operand_of(self, source)->tensor->type);
    float *results = dnn_heap_alloc(&self->curves, count, sizeof *results, self->error);
    dnn_function function;
    samples first, second = {0};
    if (!results || !dnn_node_function(node, &function, self->error) ||
        !sample(self, node->inputs[0], &first) ||
        (function.binary && !sample(self, node->inputs[1], &second)))
        return DNN_FAILED;
    for (size_t i = 0; i < count; i++) {
        float x = sample_at(&first, i);
        results[i] =
            (float)(function.binary ? dnn_binary_apply(function.binary, x, sample_at(&second, i))
                                    : dnn_unary_apply(&function.unary, x));
    }
    dnn_operand_of(self, node->outputs[0])->curve = results;
    self->curve_readers += node->outputs[0]->reader_count;
    return DNN_DONE;
}

static dnn_match round_curve(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *end = node->inputs[0];
    const float *curve = dnn_operand_of(self, end)->curve;
    if (!curve)
        return DNN_DECLINED;
    const dnn_value *source = self->curve_sources[end->index];
    const dnn_value *result = node->outputs[0];
    dnn_arrangement arrangement = dnn_arrange_pointwise(self, source);
    self->layer = end->producer->name;
    dnn_op *op = dnn_new_op(self, &dnn_lookup_family);
    dnn_quant_params format;
    if (!op || !dnn_read_format(self, node, &format))
        return DNN_FAILED;
    op->inputs[0] = dnn_fetch(self, source, arrangement);
    op->outputs[0] = dnn_new_tensor(self, result->name, result->type, &result->shape, arrangement);
    if (!op->inputs[0] || !op->outputs[0])
        return DNN_FAILED;
    void *table = dnn_lower_alloc(self, dnn_op_table_bytes(op), 1);
    if (!table)
        return DNN_FAILED;
    dnn_quantize_values(curve, level_count(op->inputs[0]->type), format, result->type,
                        self->rounding, table, dnn_type_size(result->type));
    if (--self->curve_readers == 0)
        dnn_heap_release(&self->curves);
    dnn_lookup_of(op)->table = table;
    dnn_bind(self, result, op->outputs[0], &result->shape, arrangement.order);
    return dnn_done_if(dnn_append_op(self, op));
}

static dnn_match lower_rescaling(dnn_lowering *self, const dnn_node *node)
{
    const dnn_operand *input = dnn_operand_of(self, node->inputs[0]);
    float factor;
    if (!dnn_only_rescales(node, &factor) || !isnormal(input->format.scale * factor))
        return DNN_DECLINED;
    *dnn_operand_of(self, node->outputs[0]) = (dnn_operand){
        .tensor = input->tensor,
        .layout = input->layout,
        .format = {input->format.scale * factor, input->format.zero_point},
    };
    return DNN_DONE;
}

const dnn_rule dnn_curve_rules[] = {
    {"Div Mul", lower_rescaling},
    {NULL, extend_curve},
    {"QuantizeLinear", round_curve},
    {0},
};
