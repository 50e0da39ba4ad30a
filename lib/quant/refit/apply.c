#include "quant/refit/apply.h"

#include "graph/operator.h"

/* Stored weights have one axis over all the channels of one side of the layer, and then one over
 * a group's channels of the other side. */
static const dnn_data *scale_axis(dnn_builder *builder, const dnn_data *data, const dnn_node *node,
                                  int axis, const double *gains, bool divides)
{
    const dnn_shape *shape = &node->inputs[1]->shape;
    size_t groups = (size_t)dnn_filter_shape_of(node).groups;
    size_t rows = (size_t)shape->dims[0];
    size_t width = (size_t)shape->dims[1];
    size_t count = axis == 0 ? rows : (groups == 1 ? width : rows * width);
    double *scales = gains ? dnn_build_alloc(builder, count, sizeof *scales) : NULL;
    if (!scales)
        return data;
    for (size_t i = 0; i < count; i++) {
        size_t channel = axis == 0 ? i : i / width / (rows / groups) * width + i % width;
        scales[i] = divides ? 1 / gains[channel] : gains[channel];
    }
    dnn_channel_scales channels = {(size_t)dnn_shape_product(shape, axis + 1, shape->rank), count,
                                   scales, NULL};
    return dnn_data_scaled(&builder->graph->heap, data, channels, builder->error);
}

static void replace_constant(dnn_builder *builder, dnn_node *node, int input, dnn_shape shape,
                             const dnn_data *data)
{
    const char *name = dnn_inherit_name(builder, node->inputs[input]);
    dnn_value *value = dnn_build_constant(builder, name, shape, data);
    if (value)
        node->inputs[input] = value;
}

static void scale_layer(dnn_builder *builder, dnn_node *node, const double *input_gains,
                        const double *output_gains)
{
    dnn_filter_shape shape = dnn_filter_shape_of(node);
    const dnn_data *weights = node->inputs[1]->constant;
    weights = scale_axis(builder, weights, node, shape.axis, output_gains, false);
    weights = scale_axis(builder, weights, node, 1 - shape.axis, input_gains, true);
    replace_constant(builder, node, 1, node->inputs[1]->shape, weights);
    const dnn_value *old = output_gains ? dnn_node_input(node, 2) : NULL;
    size_t channels = (size_t)shape.channels;
    float *bias = old ? dnn_build_alloc(builder, channels, sizeof *bias) : NULL;
    if (!bias || !dnn_build_check(builder, dnn_data_read(old->constant, 0, old->constant->count,
                                                         DNN_FLOAT32, bias, builder->error)))
        return;
    for (size_t c = channels; c-- > 0;)
        bias[c] = (float)(bias[c % old->constant->count] * output_gains[c]);
    replace_constant(
        builder, node, 2, (dnn_shape){1, {shape.channels}},
        dnn_data_in_memory(&builder->graph->heap, DNN_FLOAT32, channels, bias, builder->error));
}

/* `axis` is of a tensor of `rank` axes, to which the constant is broadcast. */
static void scale_constant(dnn_builder *builder, dnn_node *node, int input, dnn_gains gains,
                           int rank)
{
    const dnn_value *old = node->inputs[input];
    int axis = gains.axis + old->shape.rank - rank;
    size_t count = (size_t)old->shape.dims[axis];
    dnn_heap *heap = &builder->graph->heap;
    dnn_channel_scales channels = {
        .run = (size_t)dnn_shape_product(&old->shape, axis + 1, old->shape.rank),
        .count = count,
        .scales = dnn_heap_copy(heap, gains.factors, count, sizeof(double), builder->error),
    };
    if (dnn_build_check(builder, channels.scales != NULL))
        replace_constant(builder, node, input, old->shape,
                         dnn_data_scaled(heap, old->constant, channels, builder->error));
}

static bool are_whole(const double *numbers, size_t count, double unit)
{
    for (size_t c = 0; c < count; c++) {
        if (fabs(remainder(numbers[c] / unit, 1)) > 1e-3)
            return false;
    }
    return true;
}

/* The numbers' ratios have few bits, so all are whole multiples of some part of the least. */
static double common_unit(const double *numbers, size_t count)
{
    double least = INFINITY;
    for (size_t c = 0; c < count; c++)
        least = fmin(least, numbers[c]);
    int parts = 1;
    while (parts < 1 << DNN_GAIN_BITS && !are_whole(numbers, count, least / parts))
        parts++;
    return least / parts;
}

/* The quantized constants that turn one set of gains on `value` into another. One may be absent. */
static dnn_value *build_multipliers(dnn_builder *builder, const char *name, const dnn_value *value,
                                    dnn_gains from, dnn_gains to)
{
    int first_axis = from.factors ? from.axis : to.axis;
    size_t count = (size_t)value->shape.dims[first_axis];
    double *numbers = dnn_build_alloc(builder, count, sizeof *numbers);
    int16_t *levels = dnn_build_alloc(builder, count, sizeof *levels);
    if (!numbers || !levels)
        return NULL;
    for (size_t c = 0; c < count; c++)
        numbers[c] = (to.factors ? to.factors[c] : 1) / (from.factors ? from.factors[c] : 1);
    double unit = common_unit(numbers, count);
    for (size_t c = 0; c < count; c++)
        levels[c] = (int16_t)lrint(numbers[c] / unit);
    dnn_shape shape = {value->shape.rank - first_axis, {(int64_t)count}};
    for (int axis = 1; axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    name = dnn_build_name(builder, name, "multipliers");
    dnn_value *stored = dnn_build_array(builder, dnn_build_name(builder, name, "quantized"),
                                        DNN_INT16, shape, levels);
    dnn_value *scale =
        dnn_build_scalar(builder, dnn_build_name(builder, name, "scale"), (float)unit);
    dnn_node *node = dnn_build_node(builder, "DequantizeLinear", name, stored);
    dnn_build_input(builder, node, scale);
    dnn_build_input(builder, node,
                    dnn_build_array(builder, dnn_build_name(builder, name, "zero_point"), DNN_INT16,
                                    (dnn_shape){0}, &(int16_t){0}));
    return dnn_build_finish(builder, node);
}

static void change_gains_before(dnn_builder *builder, dnn_node *node, int operand, dnn_gains from,
                                dnn_gains to)
{
    dnn_value *input = node->inputs[operand];
    const char *name =
        dnn_build_name(builder, input->name, to.factors ? "with_new_gains" : "without_gains");
    dnn_value *multipliers = build_multipliers(builder, name, input, from, to);
    dnn_value *product = dnn_build_simple(builder, "Mul", name, input, multipliers);
    if (product)
        node->inputs[operand] = product;
}

/* The tensor that has the new gains keeps its name. */
static void change_gains_after(dnn_builder *builder, dnn_node *node, dnn_gains from, dnn_gains to)
{
    dnn_value *result = node->outputs[0];
    const char *name = dnn_build_name(builder, node->name, "with_gains");
    dnn_value *multipliers = build_multipliers(builder, name, result, from, to);
    dnn_value *plain =
        dnn_build_value(builder, dnn_build_name(builder, result->name, "before_gains"));
    if (!plain)
        return;
    plain->type = result->type;
    plain->shape = result->shape;
    plain->producer = node;
    node->outputs[0] = plain;
    dnn_node *product = dnn_build_node(builder, "Mul", name, plain);
    dnn_build_input(builder, product, multipliers);
    dnn_build_output(builder, product, result);
    dnn_build_finish(builder, product);
}

static void apply_to_node(const dnn_equaliser *equaliser, dnn_builder *builder, dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    dnn_gains input = equaliser->gains[node->inputs[0]->index];
    dnn_gains output = equaliser->gains[result->index];
    bool is_norm = dnn_has_role(node, DNN_ROLE_LAYER_NORM);
    if (dnn_is_weighted(node) && (input.factors || output.factors))
        scale_layer(builder, node, input.factors, output.factors);
    if (input.factors && dnn_is_smooth_rectifier(node))
        change_gains_before(builder, node, 0, input, (dnn_gains){0});
    if (!output.factors)
        return;
    for (int i = 0; (is_norm || dnn_needs_equal_gains(node)) && i < node->input_count; i++) {
        if (node->inputs[i] && node->inputs[i]->constant)
            scale_constant(builder, node, i, output, result->shape.rank);
    }
    if (dnn_is_smooth_rectifier(node))
        change_gains_after(builder, node, (dnn_gains){0}, output);
    const dnn_value *loose = equaliser->grouping.tensors[result->index].loose_operand;
    if (loose && dnn_needs_equal_gains(node))
        change_gains_before(builder, node, node->inputs[1]->index == loose->index,
                            equaliser->gains[loose->index], output);
    else if (loose)
        change_gains_after(builder, node, equaliser->gains[loose->index], output);
    float ceiling = dnn_ceiling_of(node) * (float)equaliser->factors[result->index];
    if (ceiling > 0)
        node->inputs[2] =
            dnn_build_scalar(builder, dnn_build_name(builder, node->name, "limit"), ceiling);
}

bool dnn_apply_gains(const dnn_equaliser *equaliser, dnn_graph *graph, dnn_error *error)
{
    dnn_builder builder = {graph, error, !dnn_metadata_set_gains(graph, equaliser->gains, error)};
    for (int i = 0, count = graph->node_count; i < count && !builder.failed; i++)
        apply_to_node(equaliser, &builder, graph->nodes[i]);
    return !builder.failed && dnn_graph_tidy(graph, error);
}

/* A float graph has no other quantized constants. */
bool dnn_is_gain_node(const dnn_node *node)
{
    return dnn_is_binary(node, DNN_BINARY_MUL) &&
           dnn_has_role(node->inputs[1]->producer, DNN_ROLE_DEQUANTIZE);
}

bool dnn_is_beside_gains(const dnn_value *value)
{
    const dnn_node *reader = dnn_value_sole_reader(value);
    if (value->constant || !reader)
        return false;
    if (dnn_is_gain_node(value->producer))
        return dnn_is_smooth_rectifier(reader);
    if (!dnn_is_gain_node(reader))
        return false;
    const dnn_node *next = dnn_value_sole_reader(reader->outputs[0]);
    return dnn_is_smooth_rectifier(value->producer) ||
           (dnn_is_binary(value->producer, DNN_BINARY_MUL) && next && dnn_is_weighted(next));
}

static bool is_loose_operand(const dnn_value *value)
{
    return dnn_is_gain_node(value->producer) && !dnn_is_beside_gains(value) &&
           !dnn_is_beside_gains(value->producer->inputs[0]);
}

bool dnn_is_made_for_gains(const dnn_value *value)
{
    return dnn_is_beside_gains(value) || is_loose_operand(value);
}

/* A term can be larger than its sum, and wide formats have the bits to spare. */
static void follow_sum(dnn_quant_plan *plan, const dnn_value *term)
{
    dnn_quant_format sum = plan->formats[term->last_reader->outputs[0]->index];
    if (sum.bits > 8 || !sum.bits)
        plan->formats[term->index] = (dnn_quant_format){.bits = sum.bits, .step = 4 * sum.step};
}

void dnn_settle_gain_formats(const dnn_graph *graph, dnn_quant_plan *plan)
{
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        bool is_product = node->op->binary && !dnn_is_gain_node(node);
        if (dnn_is_beside_gains(node->outputs[0]) &&
            (is_product || plan->formats[node->inputs[0]->index].bits <= 8))
            plan->formats[node->outputs[0]->index] = (dnn_quant_format){0};
        if (is_loose_operand(node->outputs[0]))
            follow_sum(plan, node->outputs[0]);
    }
}
