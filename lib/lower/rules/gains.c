/* Quantized activations whose channels have gains: a product with a constant for each channel takes
 * them off before a function, and another may put new ones on after it. A product of two tensors
 * may get new ones too. Nothing is rounded in between.
 */
#include "lower/rules/rules.h"
#include "ops/elementwise.h"

/* A product with a constant that varies along one axis. */
typedef struct multipliers {
    const dnn_node *node; /* NULL if there is none */
    const float *numbers;
    int axis;
} multipliers;

/* From 8-bit levels to a rounding. */
typedef struct chain {
    const dnn_value *input;
    multipliers before, after; /* at least one of them, and both along the same axis */
    const dnn_node *function_node;
    dnn_unary function;
    dnn_epilogue_nodes epilogue;
} chain;

static bool has_byte_levels(const dnn_lowering *self, const dnn_value *value)
{
    return dnn_is_quantized(self, value) &&
           dnn_type_size(dnn_operand_of(self, value)->tensor->type) == 1;
}

/* -1 unless the node multiplies its first input by such a constant. */
static int varying_axis(const dnn_node *node)
{
    if (!dnn_is_binary(node, DNN_BINARY_MUL) || !node->inputs[1]->constant ||
        !dnn_shape_equal(&node->inputs[0]->shape, &node->outputs[0]->shape))
        return -1;
    const dnn_shape *shape = &node->inputs[1]->shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] > 1 && shape->dims[axis] == dnn_shape_count(shape))
            return axis + node->outputs[0]->shape.rank - shape->rank;
    }
    return -1;
}

static bool read_multipliers(dnn_lowering *self, const dnn_node *node, multipliers *found)
{
    if (varying_axis(node) < 0)
        return true;
    *found = (multipliers){
        node, dnn_data_load(node->inputs[1]->constant, DNN_FLOAT32, &self->work, self->error),
        varying_axis(node)};
    return found->numbers != NULL;
}

static bool is_function(const dnn_node *node)
{
    return node && node->op->unary.kind != DNN_UNARY_NONE && node->input_count == 1 &&
           node->outputs[0]->type == DNN_FLOAT32 && !dnn_has_trait(node, DNN_IS_EPILOGUE);
}

static dnn_match match_chain(dnn_lowering *self, const dnn_node *first, chain *found)
{
    *found = (chain){.input = first->inputs[0]};
    if (!read_multipliers(self, first, &found->before))
        return DNN_FAILED;
    const dnn_node *node = found->before.node ? dnn_value_sole_reader(first->outputs[0]) : first;
    if (!is_function(node))
        return DNN_DECLINED;
    found->function_node = node;
    if (!dnn_node_unary(node, &found->function, self->error) ||
        !read_multipliers(self, dnn_value_sole_reader(node->outputs[0]), &found->after))
        return DNN_FAILED;
    if (found->before.node ? found->after.node && found->after.axis != found->before.axis
                           : !found->after.node)
        return DNN_DECLINED;
    const dnn_node *last = found->after.node ? found->after.node : node;
    if (!dnn_match_epilogue(self, last->outputs[0], DNN_FUSE_UNIFORM, &found->epilogue))
        return DNN_FAILED;
    return found->epilogue.quantize_node ? DNN_DONE : DNN_DECLINED;
}

static float multiplier_at(const multipliers *self, int channel)
{
    return self->node ? self->numbers[channel] : 1;
}

/* Channels with the same multipliers share a table. Gives each table's first channel, and returns
 * false if there are too many. */
static bool share_tables(const chain *self, int channels, uint8_t *choices, int *firsts, int *count)
{
    *count = 0;
    for (int c = 0; c < channels; c++) {
        int table = 0;
        while (table < *count &&
               (multiplier_at(&self->before, firsts[table]) != multiplier_at(&self->before, c) ||
                multiplier_at(&self->after, firsts[table]) != multiplier_at(&self->after, c)))
            table++;
        if (table == DNN_MOST_TABLES)
            return false;
        if (table == *count)
            firsts[(*count)++] = c;
        choices[c] = (uint8_t)table;
    }
    return true;
}

/* Each step is rounded to a float, as the graph says. */
static void fill_table(const dnn_lowering *self, const chain *nodes, int channel, void *table)
{
    const dnn_operand *input = dnn_operand_of(self, nodes->input);
    const dnn_epilogue_nodes *epilogue = &nodes->epilogue;
    dnn_type type = epilogue->quantize_node->outputs[0]->type;
    int32_t lowest = (int32_t)dnn_type_min(input->tensor->type);
    for (int i = 0; i <= UINT8_MAX; i++) {
        float x = dnn_dequantize_value(lowest + i, input->format) *
                  multiplier_at(&nodes->before, channel);
        float y =
            (float)dnn_unary_apply(&nodes->function, x) * multiplier_at(&nodes->after, channel);
        y = dnn_activate(&epilogue->activation, 0, y);
        dnn_level_set(type, table, (size_t)i,
                      dnn_quantize_value(y, epilogue->format, type, self->rounding));
    }
}

static void take_off_the_list(dnn_lowering *self, const chain *nodes)
{
    const dnn_epilogue_nodes *epilogue = &nodes->epilogue;
    const dnn_node *const all[] = {nodes->function_node, nodes->after.node,
                                   epilogue->activation_node, epilogue->clip_node,
                                   epilogue->quantize_node};
    for (int i = 0; i < DNN_COUNT(all); i++) {
        if (all[i])
            self->is_fused[all[i]->index] = true;
    }
}

static dnn_match append_tables(dnn_lowering *self, const chain *nodes)
{
    int axis = nodes->before.node ? nodes->before.axis : nodes->after.axis;
    int channels = (int)nodes->input->shape.dims[axis];
    int firsts[DNN_MOST_TABLES];
    dnn_lookup lookup = {0};
    uint8_t *choices = dnn_lower_alloc(self, channels, sizeof *choices);
    if (!choices)
        return DNN_FAILED;
    if (!share_tables(nodes, channels, choices, firsts, &lookup.table_count))
        return DNN_DECLINED;
    const dnn_value *result = nodes->epilogue.quantize_node->outputs[0];
    size_t table_bytes = (UINT8_MAX + 1) * dnn_type_size(result->type);
    char *tables = dnn_lower_alloc(self, lookup.table_count, table_bytes);
    self->layer = nodes->function_node->name;
    dnn_op *op = tables ? dnn_new_op(self, &dnn_lookup_family) : NULL;
    if (!op)
        return DNN_FAILED;
    for (int i = 0; i < lookup.table_count; i++)
        fill_table(self, nodes, firsts[i], tables + i * table_bytes);
    lookup.table = tables;
    lookup.choices = lookup.table_count > 1 ? choices : NULL;
    *dnn_lookup_of(op) = lookup;
    dnn_arrangement arrangement = dnn_arrange_along(self, nodes->input, axis);
    op->inputs[0] = dnn_fetch(self, nodes->input, arrangement);
    op->outputs[0] = dnn_new_tensor(self, result->name, result->type, &result->shape, arrangement);
    take_off_the_list(self, nodes);
    dnn_bind(self, result, op->outputs[0], &result->shape, arrangement.order);
    return dnn_done_if(op->inputs[0] && op->outputs[0] && dnn_append_op(self, op));
}

static dnn_match lower_chain(dnn_lowering *self, const dnn_node *node)
{
    if (node->input_count == 0 || !node->inputs[0] || !has_byte_levels(self, node->inputs[0]))
        return DNN_DECLINED;
    chain nodes;
    dnn_match match = match_chain(self, node, &nodes);
    return match == DNN_DONE ? append_tables(self, &nodes) : match;
}

/* A product of two tensors takes the multipliers after it into its requantization. */
static bool plan_scaled_product(dnn_lowering *self, const multipliers *after,
                                const dnn_epilogue_nodes *epilogue, dnn_op *op)
{
    int channels = (int)epilogue->real->shape.dims[after->axis];
    double *units = dnn_heap_alloc(&self->work, channels, sizeof *units, self->error);
    for (int c = 0; units && c < channels; c++)
        units[c] = (double)op->formats[0].scale * op->formats[1].scale * after->numbers[c];
    dnn_sum_format sums = {units, (size_t)channels, 2 * DNN_LEVEL_BITS};
    return units && dnn_plan_requant(self, epilogue, sums, channels, op);
}

static dnn_match lower_scaled_product(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    const dnn_node *next = dnn_value_sole_reader(result);
    if (!dnn_is_quantized(self, node->inputs[0]) || !dnn_is_quantized(self, node->inputs[1]) ||
        varying_axis(next) < 0)
        return DNN_DECLINED;
    multipliers after = {0};
    dnn_epilogue_nodes epilogue;
    dnn_op *op = dnn_new_op(self, &dnn_arithmetic_family);
    if (!op || !read_multipliers(self, next, &after))
        return DNN_FAILED;
    dnn_arithmetic_of(op)->function = DNN_BINARY_MUL;
    for (int i = 0; i < 2; i++)
        op->formats[i] = dnn_operand_of(self, node->inputs[i])->format;
    if (!dnn_match_epilogue(self, next->outputs[0], DNN_FUSE_UNIFORM, &epilogue) ||
        !plan_scaled_product(self, &after, &epilogue, op))
        return DNN_FAILED;
    if (!op->epilogue.requant.scalers)
        return DNN_DECLINED;
    dnn_arrangement arrangement = dnn_arrange_along(self, result, after.axis);
    for (int i = 0; i < 2; i++) {
        op->inputs[i] =
            dnn_fetch_broadcast(self, node->inputs[i], &result->shape, arrangement, false);
        if (!op->inputs[i])
            return DNN_FAILED;
    }
    self->is_fused[next->index] = true;
    return dnn_done_if(dnn_add_output(self, op, &epilogue, arrangement) && dnn_append_op(self, op));
}

const dnn_rule dnn_gain_rules[] = {
    {NULL, lower_chain},
    {"Mul", lower_scaled_product},
    {0},
};
