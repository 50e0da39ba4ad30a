/* Convolutions, dense layers and lone batch norms: all become convolutions. */
#include "ops/conv.h"
#include "lower/rules/rules.h"
#include "tensor/packed.h"

/* A layer's parameters in the terms of dnn_conv. */
typedef struct weighted_layer {
    const dnn_value *weights, *bias; /* the bias may be NULL */
    dnn_layout filters;              /* lists the weights as dnn_conv wants them */
    int output_axis;                 /* of the weights */
    int channels;
    double weight_factor, bias_factor;
    dnn_arrangement input_arrangement, output_arrangement;
    dnn_tensor *input; /* if set, to be used as it is */
    int64_t images;
} weighted_layer;

static const dnn_node *dequantizer_of(const dnn_value *value)
{
    return dnn_has_role(value->producer, DNN_ROLE_DEQUANTIZE) ? value->producer : NULL;
}

static bool has_integer_filters(const weighted_layer *layer)
{
    const dnn_node *node = dequantizer_of(layer->weights);
    if (!node || layer->weight_factor != 1 || layer->bias_factor != 1)
        return false;
    dnn_type type = node->inputs[0]->type;
    return (type == DNN_INT8 || type == DNN_UINT8 || type == DNN_INT16) &&
           (node->inputs[1]->constant->count == 1 || dnn_node_axis(node, 1) == layer->output_axis);
}

static bool are_centred_nibbles(const dnn_data *levels, const int32_t *zero_points, size_t channels)
{
    for (size_t c = 0; c < channels; c++) {
        if (zero_points[c] != (levels->type == DNN_UINT8 ? 8 : 0))
            return false;
    }
    return dnn_data_has_nibbles(levels);
}

/* Sets up `op` in integers, if everything about the layer is quantized so as to allow that. */
static bool try_integers(dnn_lowering *self, const dnn_value *input, const weighted_layer *layer,
                         const dnn_epilogue_nodes *epilogue, dnn_op *op)
{
    dnn_conv *conv = dnn_conv_of(op);
    if (!dnn_is_quantized(self, input) || !epilogue->quantize_node || !has_integer_filters(layer))
        return true;
    const dnn_operand *operand = dnn_operand_of(self, input);
    const dnn_data *levels = layer->weights->producer->inputs[0]->constant;
    size_t channels = (size_t)layer->channels;
    dnn_channel_scales format;
    double *scales = dnn_heap_alloc(&self->work, channels, sizeof *scales, self->error);
    int32_t *zero_points = dnn_lower_alloc(self, channels, sizeof *zero_points);
    int64_t *bias = dnn_lower_alloc(self, channels, sizeof *bias);
    if (!scales || !zero_points || !bias ||
        !dnn_node_channel_scales(layer->weights->producer, &self->work, &format, self->error))
        return false;
    for (size_t c = 0; c < channels; c++) {
        double zero_point = format.zero_points[c % format.count];
        if (zero_point != 0 &&
            (levels->type == DNN_INT16 || zero_point < (double)dnn_type_min(levels->type) ||
             zero_point > (double)dnn_type_max(levels->type)))
            return true;
        scales[c] = operand->format.scale * format.scales[c % format.count];
        zero_points[c] = (int32_t)zero_point;
    }
    dnn_sum_format sums = {scales, channels, 0};
    bool is_usable;
    if (!dnn_read_integer_bias(self, layer->bias, &sums, epilogue, layer->channels, bias,
                               &is_usable))
        return false;
    uint64_t largest_input =
        dnn_largest_distance(operand->tensor->type, operand->format.zero_point);
    for (size_t c = 0; c < channels; c++) {
        uint64_t product = largest_input * dnn_largest_distance(levels->type, zero_points[c]);
        uint64_t bound =
            product * (levels->count / channels) + (uint64_t)(bias[c] < 0 ? -bias[c] : bias[c]);
        sums.bits = dnn_max(sums.bits, dnn_bit_length(bound) + 1);
    }
    if (is_usable && !dnn_plan_requant(self, epilogue, sums, layer->channels, op))
        return false;
    if (op->epilogue.requant.scalers) {
        op->formats[0] = operand->format;

        conv->integer_bias = bias;
        conv->filter_zero_points = zero_points;
        conv->sum_bits = sums.bits;
        conv->has_nibbles = are_centred_nibbles(levels, zero_points, channels);
    }
    return true;
}

/* MatMul has its bias in an Add, which belongs to the integer sums unless they are rounded first.
 */
static bool try_integers_with_bias_sum(dnn_lowering *self, const dnn_node *node,
                                       weighted_layer layer, dnn_fusion fusion,
                                       dnn_epilogue_nodes *epilogue, dnn_op *op)
{
    const dnn_node *sum = dnn_bias_sum(node);
    if (!sum)
        return true;
    layer.bias = dnn_node_bias(node);
    if (!dnn_match_epilogue(self, sum->outputs[0], fusion, epilogue) ||
        !try_integers(self, node->inputs[0], &layer, epilogue, op))
        return false;
    self->is_fused[sum->index] = op->epilogue.requant.scalers != NULL;
    return true;
}

static bool read_float_bias(dnn_lowering *self, const weighted_layer *layer, dnn_op *op)
{
    float *bias = dnn_lower_alloc(self, layer->channels, sizeof *bias);
    const dnn_data *given = layer->bias ? layer->bias->constant : NULL;
    if (!bias || (given && !dnn_data_read(given, 0, given->count, DNN_FLOAT32, bias, self->error)))
        return false;
    for (int c = layer->channels - 1; given && c >= 0; c--)
        bias[c] = (float)(bias[(size_t)c % given->count] * layer->bias_factor);
    dnn_conv_of(op)->bias = bias;
    return true;
}

static dnn_tensor *fetch_filters(dnn_lowering *self, const weighted_layer *layer, bool as_levels)
{
    dnn_heap *heap = &self->program->heap;
    dnn_value weights = *(as_levels ? layer->weights->producer->inputs[0] : layer->weights);
    if (layer->weight_factor != 1) {
        dnn_channel_scales all = {.run = weights.constant->count, .count = 1};
        all.scales = dnn_heap_copy(heap, &layer->weight_factor, 1, sizeof(double), self->error);
        weights.constant =
            all.scales ? dnn_data_scaled(heap, weights.constant, all, self->error) : NULL;
    }
    return weights.constant ? dnn_fetch_weights(self, &weights, &layer->filters, layer->channels)
                            : NULL;
}

/* The Add that alone reads `value`, if its other operand is ready and can be added in passing. */
static const dnn_node *fusable_sum(const dnn_lowering *self, const dnn_value *value,
                                   const dnn_value **other)
{
    const dnn_node *sum = dnn_value_sole_reader(value);
    if (!dnn_is_binary(sum, DNN_BINARY_ADD) || self->options.observe)
        return NULL;
    *other = sum->inputs[sum->inputs[0] == value];
    bool is_ready = dnn_operand_of(self, *other)->tensor != NULL;
    return is_ready && dnn_shape_equal(&(*other)->shape, &value->shape) ? sum : NULL;
}

static bool append_layer(dnn_lowering *self, const dnn_node *node, const weighted_layer *layer,
                         dnn_op *op)
{
    const dnn_value *input = node->inputs[0];
    const dnn_value *result = node->outputs[0];
    const dnn_value *addend = NULL;
    const dnn_node *sum = fusable_sum(self, result, &addend);
    dnn_epilogue_nodes epilogue;
    dnn_fusion fusion = dnn_fusion_for(&layer->output_arrangement, result);
    if (!try_integers_with_bias_sum(self, node, *layer, fusion, &epilogue, op))
        return false;
    if (!op->epilogue.requant.scalers &&
        (!dnn_match_epilogue(self, sum ? sum->outputs[0] : result, fusion, &epilogue) ||
         (!sum && !try_integers(self, input, layer, &epilogue, op))))
        return false;

    op->inputs[0] = layer->input ? layer->input : dnn_fetch(self, input, layer->input_arrangement);
    if (!op->epilogue.requant.scalers) {
        op->sums_freely = true;
        op->inputs[0] = dnn_as_floats(self, input, op->inputs[0]);
        if (!op->inputs[0] || !read_float_bias(self, layer, op))
            return false;
    }
    if (sum) {
        self->is_fused[sum->index] = true;
        op->inputs[DNN_CONV_ADDEND] = dnn_fetch_floats(self, addend, layer->output_arrangement);
    }
    if (!op->inputs[0] || (sum && !op->inputs[DNN_CONV_ADDEND]))
        return false;
    op->inputs[DNN_CONV_FILTERS] = fetch_filters(self, layer, op->epilogue.requant.scalers != NULL);
    return op->inputs[DNN_CONV_FILTERS] &&
           dnn_add_output(self, op, &epilogue, layer->output_arrangement) &&
           dnn_append_per_image(self, op, layer->images, 1U << DNN_CONV_FILTERS);
}

static bool is_one_tap(const dnn_window_axis *axis)
{
    return axis->size == 1 && axis->stride == 1 && axis->pad_before == 0 && axis->pad_after == 0;
}

/* A 1x1 window takes pixels in any order. That pays if they lie as no image, and the result, which
 * may then be moved in their place, is no larger. */
static bool can_take_pixels_as_they_lie(const dnn_lowering *self, const dnn_node *node,
                                        const dnn_conv *conv)
{
    const dnn_value *input = node->inputs[0];
    int rank = input->shape.rank;
    dnn_arrangement stored = dnn_arrange_image(rank);
    return is_one_tap(&conv->window.y) && is_one_tap(&conv->window.x) && !conv->is_transposed &&
           node->outputs[0]->shape.dims[1] <= input->shape.dims[1] &&
           dnn_rows_to_keep(self, input, stored) == 0 &&
           dnn_find_stored_order(self, input, &stored.order) && stored.order.axes[rank - 1] == 1 &&
           dnn_rows_to_keep(self, input, stored) > 0;
}

static dnn_match lower_conv(dnn_lowering *self, const dnn_node *node)
{
    if (!dnn_node_has_fixed_filters(node))
        return DNN_DECLINED;
    const dnn_shape *output = &node->outputs[0]->shape;
    const dnn_shape *weights = &node->inputs[1]->shape;
    dnn_op *op = dnn_new_op(self, &dnn_conv_family);
    if (!op)
        return DNN_FAILED;
    dnn_conv_of(op)->groups = (int)dnn_node_int(node, "group", 1);
    dnn_conv_of(op)->is_transposed = dnn_has_trait(node, DNN_IS_TRANSPOSED);
    weighted_layer layer = {
        .weights = node->inputs[1],
        .bias = dnn_node_input(node, 2),
        .filters = dnn_layout_plain(weights),
        .output_axis = dnn_conv_of(op)->is_transposed,
        .channels = (int)output->dims[1],
        .weight_factor = 1,
        .bias_factor = 1,

        .images = output->dims[0],
    };
    if (dnn_conv_of(op)->is_transposed) {
        dnn_shape grouped = {4,
                             {dnn_conv_of(op)->groups, weights->dims[0] / dnn_conv_of(op)->groups,
                              weights->dims[1], dnn_shape_product(weights, 2, weights->rank)}};
        dnn_layout stored = dnn_layout_plain(&grouped);
        layer.filters = dnn_layout_transposed(&stored, (dnn_order){{0, 2, 1, 3}});
    }
    if (!dnn_node_window(node, &dnn_conv_of(op)->window, self->error))
        return DNN_FAILED;
    layer.input_arrangement = layer.output_arrangement =
        dnn_arrange_windows(self, &node->inputs[0]->shape, output, &dnn_conv_of(op)->window);
    if (can_take_pixels_as_they_lie(self, node, dnn_conv_of(op))) {
        layer.input_arrangement = layer.output_arrangement =
            dnn_arrange_along(self, node->inputs[0], 1);
        layer.images = 1;
    }
    return dnn_done_if(append_layer(self, node, &layer, op));
}

/* If `value` is the flattening of an image, in NCHW or NHWC order, makes that the layer's input
 * and lists each output's weights as a filter that covers it. */
static void find_flattened_image(const dnn_lowering *self, const dnn_value *value,
                                 weighted_layer *layer)
{
    const dnn_operand *operand = dnn_operand_of(self, value);
    dnn_tensor *image = operand->tensor;
    if (!image || dnn_shape_product(&value->shape, 0, value->shape.rank - 1) != 1)
        return;
    dnn_shape shape = {4, {1, image->channels, image->rows, image->width}};
    dnn_layout as_nchw = dnn_layout_ordered(&shape, dnn_order_image(4));
    dnn_layout as_nhwc = dnn_layout_plain(&shape);
    bool is_one_row = image->rows == 1 || image->is_turned; /* either way, sums keep their order */
    bool has_one_tap_per_weight = image->channels == 1 && is_one_row;
    if (dnn_layout_same_sequence(&operand->layout, &as_nchw)) {
        layer->input = has_one_tap_per_weight ? NULL : image;
    } else if (!is_one_row && dnn_layout_same_sequence(&operand->layout, &as_nhwc)) {
        dnn_layout filters = layer->filters;
        dnn_shape by_pixel = {4, {layer->channels, image->rows, image->width, image->channels}};
        if (dnn_layout_reshape(&filters, &by_pixel)) {
            layer->input = image;
            layer->filters = dnn_layout_transposed(&filters, (dnn_order){{0, 3, 1, 2}});
        }
    }
}

static dnn_match lower_dense(dnn_lowering *self, const dnn_node *node)
{
    if (!dnn_node_has_fixed_filters(node))
        return DNN_DECLINED;
    const dnn_shape *output = &node->outputs[0]->shape;
    bool flips_input = dnn_node_int(node, "transA", 0) != 0;
    bool flips_weights = dnn_node_int(node, "transB", 0) != 0;
    const dnn_order flipped = {{1, 0}};
    dnn_layout stored = dnn_layout_plain(&node->inputs[1]->shape);
    weighted_layer layer = {
        .weights = node->inputs[1],
        .bias = dnn_node_input(node, 2),
        .filters = flips_weights ? stored : dnn_layout_transposed(&stored, flipped),
        .output_axis = !flips_weights,
        .channels = (int)output->dims[output->rank - 1],
        .weight_factor = dnn_node_float(node, "alpha", 1),
        .bias_factor = dnn_node_float(node, "beta", 1),
        .input_arrangement =
            dnn_arrange(self, &node->inputs[0]->shape, flips_input ? flipped : dnn_order_plain()),
        .output_arrangement = dnn_arrange(self, output, dnn_order_plain()),
        .images = 1,
    };
    if (!flips_input) {
        layer.input_arrangement = layer.output_arrangement =
            dnn_keep_rows(self, node->inputs[0], layer.input_arrangement);
        find_flattened_image(self, node->inputs[0], &layer);
    }
    /* On a flattened image, the layer is a convolution whose window covers the image. */
    dnn_op *op = dnn_new_op(self, &dnn_conv_family);
    if (!op)
        return DNN_FAILED;
    dnn_conv_of(op)->groups = 1;
    dnn_conv_of(op)->window = layer.input
                                  ? dnn_window_of_size(layer.input->rows, layer.input->width)
                                  : dnn_window_of_size(1, 1);
    return dnn_done_if(append_layer(self, node, &layer, op));
}

static dnn_match lower_batch_norm(dnn_lowering *self, const dnn_node *node)
{
    dnn_heap *heap = &self->program->heap;
    dnn_affine affine;
    if (!dnn_node_affine(node, heap, &affine, self->error))
        return DNN_FAILED;
    if (!affine.input)
        return dnn_refuse(self, "parameters that are not constants are not supported");
    dnn_match match = dnn_lower_integer_affine(self, node, &affine);
    if (match != DNN_DECLINED)
        return match;
    const dnn_data *scales =
        dnn_data_in_memory(heap, DNN_FLOAT64, affine.channels, affine.scales, self->error);
    dnn_memory_data shifts = dnn_data_borrow(DNN_FLOAT64, affine.channels, affine.shifts);
    dnn_value weights = *node->inputs[1];
    const dnn_shape *shape = &affine.input->shape;
    dnn_arrangement arrangement = dnn_turned(self, dnn_arrange_image(shape->rank), shape);
    weights.constant = dnn_data_converted(heap, scales, DNN_FLOAT32, self->error);
    dnn_value bias = {.constant = &shifts.data};
    weighted_layer layer = {
        .weights = &weights,
        .bias = &bias,
        .filters = dnn_layout_plain(&node->inputs[1]->shape),
        .channels = (int)affine.channels,
        .weight_factor = 1,
        .bias_factor = 1,
        .input_arrangement = arrangement,
        .output_arrangement = arrangement,
        .images = 1,
    };
    dnn_op *op = dnn_new_op(self, &dnn_conv_family);
    if (!op)
        return DNN_FAILED;
    dnn_conv_of(op)->groups = layer.channels;
    dnn_conv_of(op)->window = dnn_window_of_size(1, 1);
    return dnn_done_if(weights.constant && append_layer(self, node, &layer, op));
}

const dnn_rule dnn_conv_rules[] = {
    {"Conv ConvTranspose", lower_conv},
    {"Gemm MatMul", lower_dense},
    {"BatchNormalization", lower_batch_norm},
    {0},
};
