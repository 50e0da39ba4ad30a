/* Softmax, local response, layer and instance norm, and batch norm between integers. */
#include "lower/rules/rules.h"
#include "ops/conv.h"
#include "ops/normalize.h"
#include "ops/pool.h"

/* Emits `op` from the node's first input, as floats, to its output. */
static bool append_in_floats(dnn_lowering *self, const dnn_node *node, dnn_op *op,
                             dnn_arrangement arrangement)
{
    dnn_epilogue_nodes epilogue = {.real = node->outputs[0], .activation = DNN_NO_ACTIVATION};
    op->inputs[0] = dnn_fetch_floats(self, node->inputs[0], arrangement);
    return op->inputs[0] && dnn_add_output(self, op, &epilogue, arrangement) &&
           dnn_append_op(self, op);
}

static dnn_match lower_lrn(dnn_lowering *self, const dnn_node *node)
{
    const dnn_shape *shape = &node->inputs[0]->shape;
    dnn_op *op = dnn_new_op(self, &dnn_lrn_family);
    if (!op)
        return DNN_FAILED;
    *dnn_lrn_of(op) =
        (dnn_lrn){(int)dnn_node_int(node, "size", 1), dnn_node_float(node, "alpha", 1e-4F),
                  dnn_node_float(node, "beta", 0.75F), dnn_node_float(node, "bias", 1)};
    return dnn_done_if(
        append_in_floats(self, node, op, dnn_turned(self, dnn_arrange_image(shape->rank), shape)));
}

static dnn_match lower_softmax(dnn_lowering *self, const dnn_node *node)
{
    dnn_arrangement arrangement = dnn_arrange_along(self, node->inputs[0], dnn_node_axis(node, -1));
    dnn_op *op = dnn_new_op(self, &dnn_softmax_family);
    if (!op)
        return DNN_FAILED;
    dnn_softmax_of(op)->is_log = dnn_has_trait(node, DNN_IS_LOGARITHMIC);
    return dnn_done_if(append_in_floats(self, node, op, arrangement));
}

static float epsilon_of(const dnn_node *node)
{
    return dnn_node_float(node, "epsilon", 1e-5F);
}

static dnn_tensor *append_channel_means(dnn_lowering *self, dnn_tensor *input, bool is_turned)
{
    if (!input)
        return NULL;
    dnn_op *op = dnn_new_op(self, &dnn_pool_family);
    if (!op)
        return NULL;
    *dnn_pooling_of(op) = (dnn_pooling){dnn_window_of_size(input->rows, input->width),
                                        .kind = DNN_POOL_MEAN, .is_turned = is_turned};
    op->inputs[0] = input;
    op->outputs[0] = dnn_new_floats(self, 1, 1, input->channels);
    return op->outputs[0] && dnn_append_op(self, op) ? op->outputs[0] : NULL;
}

/* What a norm takes its statistics of. Where its input is an image reshaped into groups of
 * channels, that image is read as it lies, and the statistics of each group's channels are
 * combined. */
typedef struct population {
    const dnn_value *value;
    dnn_arrangement arrangement;
    int group_channels;
} population;

static population find_groups(const dnn_lowering *self, const dnn_node *node, population plain)
{
    const dnn_value *input = node->inputs[0];
    const dnn_node *reshape = input->producer;
    if (!dnn_has_role(reshape, DNN_ROLE_RESHAPE))
        return plain;
    const dnn_value *image = reshape->inputs[0];
    const int64_t *dims = image->shape.dims;
    if (image->shape.rank != 4 || dims[0] != input->shape.dims[0] ||
        dims[1] % input->shape.dims[1] != 0 || !dnn_operand_of(self, image)->tensor)
        return plain;
    const bool pooled[DNN_MAX_RANK] = {false, false, true, true};
    return (population){image, dnn_arrange_to_pool(self, &image->shape, pooled),
                        (int)(dims[1] / input->shape.dims[1])};
}

static dnn_tensor *append_group_means(dnn_lowering *self, dnn_tensor *input, const population *of)
{
    dnn_tensor *means = append_channel_means(self, input, of->arrangement.is_turned);
    int size = of->group_channels;
    if (!means || size == 1)
        return means;
    dnn_layout by_member = {{2, {size, means->channels / size}}, {1, size}};
    return append_channel_means(self, dnn_pick_part(self, means, &by_member, 1, size), false);
}

/* Gives each channel the value of its group. */
static dnn_tensor *append_for_members(dnn_lowering *self, dnn_tensor *values, const population *of)
{
    if (!values || of->group_channels == 1 || values->channels == 1)
        return values;
    dnn_layout repeated = {{2, {values->channels, of->group_channels}}, {1, 0}};
    return dnn_pick_part(self, values, &repeated, 1, 1);
}

/* Normalizes over any axes, with pools and arithmetic. `shift` may be NULL. */
static bool append_in_steps(dnn_lowering *self, const dnn_node *node, const bool *pooled,
                            const dnn_value *scale, const dnn_value *shift, bool may_be_grouped)
{
    const dnn_shape *shape = &node->inputs[0]->shape;
    dnn_arrangement arrangement = dnn_arrange_to_pool(self, shape, pooled);
    population of = {node->inputs[0], arrangement, 1};
    if (may_be_grouped)
        of = find_groups(self, node, of);
    dnn_tensor *input = dnn_fetch_floats(self, of.value, of.arrangement);
    dnn_tensor *mean = append_group_means(self, input, &of);
    dnn_tensor *centred =
        dnn_append_binary(self, DNN_BINARY_SUB, input, append_for_members(self, mean, &of));
    dnn_tensor *spread =
        append_group_means(self, dnn_append_binary(self, DNN_BINARY_MUL, centred, centred), &of);
    spread =
        dnn_append_binary(self, DNN_BINARY_ADD, spread, dnn_float_scalar(self, epsilon_of(node)));
    dnn_tensor *inverse = dnn_append_unary(self, DNN_UNARY_RECIPROCAL,
                                           dnn_append_unary(self, DNN_UNARY_SQRT, spread));
    if (!inverse)
        return false;
    dnn_tensor *factor = dnn_append_binary(
        self, DNN_BINARY_MUL, inverse, dnn_fetch_broadcast(self, scale, shape, arrangement, true));
    dnn_tensor *result =
        dnn_append_binary(self, DNN_BINARY_MUL, centred, append_for_members(self, factor, &of));
    if (result && shift) {
        dnn_tensor *shifts = dnn_fetch_broadcast(self, shift, shape, arrangement, true);
        result =
            dnn_append_binary(self, DNN_BINARY_ADD, result, append_for_members(self, shifts, &of));
    }
    dnn_bind(self, node->outputs[0], result, &of.value->shape, of.arrangement.order);
    dnn_tensor *const statistics[] = {mean, inverse};
    for (int i = 1; i < dnn_min(node->output_count, 1 + DNN_COUNT(statistics)); i++)
        dnn_bind(self, node->outputs[i], statistics[i - 1], &node->outputs[i]->shape,
                 arrangement.order);
    return result != NULL;
}

static dnn_match lower_instance_norm(dnn_lowering *self, const dnn_node *node)
{
    int rank = node->inputs[0]->shape.rank;
    bool pooled[DNN_MAX_RANK] = {0};
    for (int axis = 2; axis < rank; axis++)
        pooled[axis] = true;
    dnn_value scale = dnn_along_channels(node->inputs[1], rank);
    dnn_value shift = dnn_along_channels(node->inputs[2], rank);
    return dnn_done_if(append_in_steps(self, node, pooled, &scale, &shift, true));
}

/* Whether a parameter is the same for every run that is normalized. */
static bool is_shared(const dnn_value *parameter, const dnn_shape *run)
{
    return !parameter || (parameter->constant && parameter->shape.rank <= run->rank);
}

static dnn_tensor *fetch_run(dnn_lowering *self, const dnn_value *parameter, const dnn_shape *run)
{
    dnn_value floats = *parameter;
    floats.constant =
        dnn_data_converted(&self->program->heap, parameter->constant, DNN_FLOAT32, self->error);
    dnn_layout plain = dnn_layout_plain(&parameter->shape);
    dnn_layout layout = dnn_layout_broadcast(&plain, run);
    return floats.constant ? dnn_fetch_weights(self, &floats, &layout, 1) : NULL;
}

static dnn_match lower_layer_norm(dnn_lowering *self, const dnn_node *node)
{
    const dnn_shape *shape = &node->inputs[0]->shape;
    const dnn_value *scale = node->inputs[1];
    const dnn_value *shift = dnn_node_input(node, 2);
    int first = dnn_node_axis(node, -1);
    bool pooled[DNN_MAX_RANK] = {0};
    dnn_shape run = {0};
    for (int axis = first; axis < shape->rank; axis++) {
        pooled[axis] = true;
        run.dims[run.rank++] = shape->dims[axis];
    }
    if (node->output_count > 1 || !is_shared(scale, &run) || !is_shared(shift, &run))
        return dnn_done_if(append_in_steps(self, node, pooled, scale, shift, false));

    dnn_arrangement arrangement = dnn_arrange(self, shape, dnn_order_plain());
    arrangement.first_channel_axis = first;
    arrangement.first_width_axis = dnn_min(arrangement.first_width_axis, first);
    arrangement = dnn_keep_rows(self, node->inputs[0], arrangement);
    dnn_op *op = dnn_new_op(self, &dnn_layer_norm_family);
    if (!op)
        return DNN_FAILED;
    dnn_layer_norm_of(op)->epsilon = epsilon_of(node);
    op->inputs[DNN_NORM_SCALE] = fetch_run(self, scale, &run);
    op->inputs[DNN_NORM_SHIFT] = shift ? fetch_run(self, shift, &run) : NULL;
    return dnn_done_if(op->inputs[DNN_NORM_SCALE] && (!shift || op->inputs[DNN_NORM_SHIFT]) &&
                       append_in_floats(self, node, op, arrangement));
}

/* Each channel's weight is plus or minus this, and its scale goes into the requantization. The
 * shift is then rounded to a finer unit than float arithmetic would keep. */
enum { AFFINE_WEIGHT = 1 << 14 };

static bool plan_integer_affine(dnn_lowering *self, const dnn_node *node, const dnn_affine *affine,
                                const dnn_epilogue_nodes *epilogue, dnn_op *op)
{
    dnn_conv *conv = dnn_conv_of(op);
    const dnn_operand *input = dnn_operand_of(self, affine->input);
    size_t channels = affine->channels;
    double *units = dnn_heap_alloc(&self->work, channels, sizeof *units, self->error);
    int16_t *weights = dnn_lower_alloc(self, channels, sizeof *weights);
    int64_t *bias = dnn_lower_alloc(self, channels, sizeof *bias);
    dnn_value filters = *node->inputs[1];
    filters.constant =
        dnn_data_in_memory(&self->program->heap, DNN_INT16, channels, weights, self->error);
    conv->filter_zero_points = dnn_lower_alloc(self, channels, sizeof(int32_t));
    if (!units || !weights || !bias || !filters.constant || !conv->filter_zero_points)
        return false;
    double reach = (double)dnn_largest_distance(input->tensor->type, input->format.zero_point);
    for (size_t c = 0; c < channels; c++) {
        double step = affine->scales[c] * input->format.scale;
        /* A dead channel's unit stays large enough for its shift to fit. */
        units[c] = fmax(fabs(step) / AFFINE_WEIGHT, epilogue->format.scale * 0x1p-14 / reach);
        double shift = rint(affine->shifts[c] / units[c]);
        if (!isfinite(step) || !(fabs(shift) < 0x1p40))
            return true;
        weights[c] = (int16_t)rint(step / units[c]);
        bias[c] = (int64_t)shift;
        uint64_t bound = (uint64_t)(reach * AFFINE_WEIGHT + fabs(shift));
        conv->sum_bits = dnn_max(conv->sum_bits, dnn_bit_length(bound) + 1);
    }
    conv->integer_bias = bias;
    op->formats[0] = input->format;
    dnn_layout plain = dnn_layout_plain(&filters.shape);
    op->inputs[DNN_CONV_FILTERS] = dnn_fetch_weights(self, &filters, &plain, (int)channels);
    return op->inputs[DNN_CONV_FILTERS] &&
           dnn_plan_requant(self, epilogue, (dnn_sum_format){units, channels, conv->sum_bits},
                            (int)channels, op);
}

dnn_match dnn_lower_integer_affine(dnn_lowering *self, const dnn_node *node,
                                   const dnn_affine *affine)
{
    const dnn_shape *shape = &affine->input->shape;
    dnn_arrangement arrangement = dnn_turned(self, dnn_arrange_image(shape->rank), shape);
    dnn_op *op = dnn_new_op(self, &dnn_conv_family);
    if (!op)
        return DNN_FAILED;
    dnn_conv_of(op)->groups = (int)affine->channels;
    dnn_conv_of(op)->window = dnn_window_of_size(1, 1);
    dnn_epilogue_nodes epilogue;
    if (!dnn_match_epilogue(self, node->outputs[0], DNN_FUSE_PER_CHANNEL, &epilogue) ||
        (epilogue.quantize_node && dnn_is_quantized(self, affine->input) &&
         !plan_integer_affine(self, node, affine, &epilogue, op)))
        return DNN_FAILED;
    if (!op->epilogue.requant.scalers)
        return DNN_DECLINED;
    op->inputs[0] = dnn_fetch(self, affine->input, arrangement);
    return dnn_done_if(op->inputs[0] && dnn_add_output(self, op, &epilogue, arrangement) &&
                       dnn_append_op(self, op));
}

const dnn_rule dnn_norm_rules[] = {
    {"InstanceNormalization", lower_instance_norm},
    {"LayerNormalization", lower_layer_norm},
    {"LogSoftmax Softmax", lower_softmax},
    {"LRN", lower_lrn},
    {0},
};
