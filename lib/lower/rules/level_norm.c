/* Softmax, normalization and lengths between levels. Each declines formats for which 64 bits
 * would not give the result to well within a step. */
#include "ops/level_norm.h"
#include "lower/rules/rules.h"
#include "ops/level_softmax.h"

/* A norm's results have this many bits of a step before they are rounded, and this many in all. */
enum { STEP_BITS = 24, RESULT_BITS = 56 };

static dnn_match match_levels(dnn_lowering *self, const dnn_node *node,
                              dnn_epilogue_nodes *epilogue)
{
    if (!dnn_is_quantized(self, node->inputs[0]) || node->output_count > 1)
        return DNN_DECLINED;
    if (!dnn_match_epilogue(self, node->outputs[0], DNN_FUSE_UNIFORM, epilogue))
        return DNN_FAILED;
    return epilogue->quantize_node ? DNN_DONE : DNN_DECLINED;
}

static dnn_match append_on_levels(dnn_lowering *self, const dnn_node *node, dnn_op *op,
                                  const dnn_epilogue_nodes *epilogue, dnn_arrangement arrangement)
{
    if (!op->epilogue.requant.scalers)
        return DNN_DECLINED;
    op->formats[0] = dnn_operand_of(self, node->inputs[0])->format;
    op->inputs[0] = dnn_fetch(self, node->inputs[0], arrangement);
    return dnn_done_if(op->inputs[0] && dnn_add_output(self, op, epilogue, arrangement) &&
                       dnn_append_op(self, op));
}

static dnn_match lower_softmax(dnn_lowering *self, const dnn_node *node)
{
    dnn_epilogue_nodes epilogue;
    dnn_match match = match_levels(self, node, &epilogue);
    if (match != DNN_DONE)
        return match;
    const dnn_value *input = node->inputs[0];
    double step = dnn_operand_of(self, input)->format.scale;
    int axis = dnn_node_axis(node, -1);
    int channels = (int)input->shape.dims[axis];
    dnn_op *op = dnn_new_op(self, &dnn_level_softmax_family);
    if (!op)
        return DNN_FAILED;
    dnn_level_softmax *softmax = dnn_level_softmax_of(op);
    softmax->powers = dnn_new_powers(step, &self->program->heap, self->error);
    softmax->is_log = dnn_has_trait(node, DNN_IS_LOGARITHMIC);
    double unit = ldexp(1, -DNN_SHARE_OF_ONE_BITS);
    double largest = 1;
    if (softmax->is_log) {
        unit = ldexp(step, -DNN_LOG_STEP_BITS);
        largest = step * UINT16_MAX + log(channels);
        softmax->log_factor = dnn_factor_near(ldexp(M_LN2, -DNN_LOG2_BITS) / unit, 31);
    }
    if (unit * 16 > epilogue.format.scale || (softmax->is_log && unit < 0x1p-50))
        return DNN_DECLINED;
    dnn_sum_format sums = {&unit, 1, ilogb(largest / unit) + 2};
    if (!softmax->powers || !dnn_plan_requant(self, &epilogue, sums, channels, op))
        return DNN_FAILED;
    return append_on_levels(self, node, op, &epilogue, dnn_arrange_along(self, input, axis));
}

/* The channels are the axes from `first_axis` on. */
typedef struct norm_layer {
    int first_axis;
    bool is_per_pixel;
    dnn_shape parameters; /* what the scale and the shift are broadcast to */
} norm_layer;

static bool plan_spread(const dnn_lowering *self, const dnn_node *node, int channels,
                        dnn_level_norm *norm)
{
    const dnn_operand *input = dnn_operand_of(self, node->inputs[0]);
    int level_bits = 8 * (int)dnn_type_size(input->tensor->type);
    int room = 61 - 2 * level_bits - dnn_bit_length((uint64_t)channels);
    norm->spread_bits = dnn_min(room, DNN_MOST_SPREAD_BITS) / 2 * 2;
    double step = input->format.scale;
    double epsilon = dnn_node_float(node, "epsilon", 1e-5F) / (step * step) * channels;
    while (norm->spread_bits > 0 && ldexp(epsilon, norm->spread_bits) >= 0x1p61)
        norm->spread_bits -= 2;
    if (!(epsilon >= 0 && epsilon < 0x1p61))
        return false;
    norm->epsilon = (int64_t)fmax(rint(ldexp(epsilon, norm->spread_bits)), 1);
    return true;
}

static const double *load_parameter(dnn_lowering *self, const dnn_value *value,
                                    const dnn_shape *shape)
{
    if (!value)
        return dnn_heap_alloc(&self->work, dnn_shape_count(shape), sizeof(double), self->error);
    dnn_layout plain = dnn_layout_plain(&value->shape);
    dnn_layout layout = dnn_layout_broadcast(&plain, shape);
    return dnn_load_constant(value, &layout, DNN_FLOAT64, &self->work, self->error);
}

/* The gains also hold the output's step, and turn a length of one into a variance of one. */
static dnn_match plan_gains(dnn_lowering *self, const dnn_node *node, const norm_layer *layer,
                            double gain_factor, double step, dnn_level_norm *norm)
{
    const double *scales = load_parameter(self, node->inputs[1], &layer->parameters);
    const double *shifts = load_parameter(self, dnn_node_input(node, 2), &layer->parameters);
    int32_t *gains = dnn_lower_alloc(self, norm->count, sizeof *gains);
    int64_t *offsets = dnn_lower_alloc(self, norm->count, sizeof *offsets);
    if (!scales || !shifts || !gains || !offsets)
        return DNN_FAILED;
    double largest = 1;
    for (int i = 0; i < norm->count; i++) {
        double gain = fabs(scales[i]) * gain_factor / step;
        if (!(gain < 0x1p29 && fabs(shifts[i]) / step < 0x1p29))
            return DNN_DECLINED;
        largest = fmax(largest, gain);
    }
    int gain_bits = 29 - ilogb(largest);
    for (int i = 0; i < norm->count; i++) {
        gains[i] = (int32_t)rint(ldexp(scales[i] * gain_factor / step, gain_bits));
        offsets[i] = llrint(ldexp(shifts[i] / step, STEP_BITS));
    }
    norm->gains = gains;
    norm->offsets = offsets;
    norm->gain_shift = DNN_UNIT_BITS + gain_bits - STEP_BITS;
    return DNN_DONE;
}

static dnn_match append_norm(dnn_lowering *self, const dnn_node *node, const norm_layer *layer)
{
    const dnn_shape *shape = &node->inputs[0]->shape;
    int channels = (int)dnn_shape_product(shape, layer->first_axis, shape->rank);
    if (dnn_has_varying_weights(node) || channels > DNN_MAX_NORM_CHANNELS)
        return DNN_DECLINED;
    dnn_epilogue_nodes epilogue;
    dnn_match match = match_levels(self, node, &epilogue);
    if (match != DNN_DONE)
        return match;
    dnn_op *op = dnn_new_op(self, &dnn_level_norm_family);
    if (!op)
        return DNN_FAILED;
    dnn_level_norm *norm = dnn_level_norm_of(op);
    norm->count = (int)dnn_shape_count(&layer->parameters);
    norm->is_per_pixel = layer->is_per_pixel;
    if (!plan_spread(self, node, channels, norm))
        return DNN_DECLINED;
    match = plan_gains(self, node, layer, sqrt(channels), epilogue.format.scale, norm);
    if (match != DNN_DONE)
        return match;
    double unit = ldexp(epilogue.format.scale, -STEP_BITS);
    if (!dnn_plan_requant(self, &epilogue, (dnn_sum_format){&unit, 1, RESULT_BITS}, channels, op))
        return DNN_FAILED;
    dnn_arrangement arrangement = dnn_arrange(self, shape, dnn_order_plain());
    arrangement.first_channel_axis = layer->first_axis;
    arrangement.first_width_axis = dnn_min(arrangement.first_width_axis, layer->first_axis);
    if (!layer->is_per_pixel)
        arrangement = dnn_keep_rows(self, node->inputs[0], arrangement);
    return append_on_levels(self, node, op, &epilogue, arrangement);
}

static dnn_match lower_layer_norm(dnn_lowering *self, const dnn_node *node)
{
    const dnn_shape *shape = &node->inputs[0]->shape;
    norm_layer layer = {.first_axis = dnn_node_axis(node, -1)};
    for (int axis = layer.first_axis; axis < shape->rank; axis++)
        layer.parameters.dims[layer.parameters.rank++] = shape->dims[axis];
    for (int i = 1; i < node->input_count; i++) {
        if (node->inputs[i] && node->inputs[i]->shape.rank > layer.parameters.rank)
            return DNN_DECLINED;
    }
    return append_norm(self, node, &layer);
}

static dnn_match lower_instance_norm(dnn_lowering *self, const dnn_node *node)
{
    norm_layer layer = {
        .first_axis = 2, .is_per_pixel = true, .parameters = node->inputs[1]->shape};
    return append_norm(self, node, &layer);
}

static dnn_match lower_length(dnn_lowering *self, const dnn_node *node)
{
    dnn_epilogue_nodes epilogue;
    dnn_match match = match_levels(self, node, &epilogue);
    if (match != DNN_DONE)
        return match;
    const dnn_value *input = node->inputs[0];
    const dnn_operand *operand = dnn_operand_of(self, input);
    bool reduced[DNN_MAX_RANK];
    dnn_op *op = dnn_new_op(self, &dnn_level_length_family);
    if (!op || !dnn_node_reduced_axes(node, reduced, self->error))
        return DNN_FAILED;
    dnn_shape kept = dnn_shape_reduced(&input->shape, reduced);
    int64_t terms = dnn_shape_count(&input->shape) / dnn_shape_count(&kept);
    const dnn_reduction *reduction = &node->op->reduction;
    double reach = (double)dnn_largest_distance(operand->tensor->type, operand->format.zero_point);
    int bits = ilogb(pow(reach, reduction->power) * (double)terms) + 1;
    dnn_level_length *length = dnn_level_length_of(op);
    *length = (dnn_level_length){.squares = reduction->power == 2,
                                 .takes_root = reduction->finish == DNN_UNARY_SQRT,
                                 .root_bits = (62 - bits) / 2};
    double unit = length->takes_root ? ldexp(operand->format.scale, -length->root_bits)
                                     : pow(operand->format.scale, reduction->power);
    if (bits > 62 || (length->takes_root && unit * 16 > epilogue.format.scale))
        return DNN_DECLINED;
    dnn_sum_format sums = {&unit, 1, length->takes_root ? 32 : bits + 1};
    if (!dnn_plan_requant(self, &epilogue, sums, 1, op))
        return DNN_FAILED;
    if (!op->epilogue.requant.scalers)
        return DNN_DECLINED;
    dnn_arrangement arrangement = dnn_arrange_to_reduce(self, &input->shape, reduced);
    op->formats[0] = operand->format;
    op->inputs[0] = dnn_fetch(self, input, arrangement);
    return dnn_done_if(op->inputs[0] &&
                       dnn_add_output_as(self, op, &epilogue, &kept, arrangement) &&
                       dnn_append_op(self, op));
}

const dnn_rule dnn_level_norm_rules[] = {
    {"InstanceNormalization", lower_instance_norm},
    {"LayerNormalization", lower_layer_norm},
    {"LogSoftmax Softmax", lower_softmax},
    {"ReduceL1 ReduceL2 ReduceSumSquare", lower_length},
    {0},
};
