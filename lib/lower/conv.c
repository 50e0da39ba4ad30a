/* Convolutions, dense layers and lone batch norms: all become convolutions. */
#include "lower/lowering.h"
#include "ops/winograd.h"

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
    return dnn_node_is(value->producer, "DequantizeLinear") ? value->producer : NULL;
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

/* Sets up `op` in integers, if everything about the layer is quantized so as to allow that. */
static bool try_integers(dnn_lowering *self, const dnn_value *input, const weighted_layer *layer,
                         const dnn_tail *tail, dnn_op *op)
{
    if (!dnn_is_quantized(self, input) || !tail->quantize_node || !has_integer_filters(layer))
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
    if (!dnn_read_integer_bias(self, layer->bias, &sums, tail, layer->channels, bias, &is_usable))
        return false;
    uint64_t largest_input =
        dnn_largest_distance(operand->tensor->type, operand->format.zero_point);
    for (size_t c = 0; c < channels; c++) {
        uint64_t product = largest_input * dnn_largest_distance(levels->type, zero_points[c]);
        uint64_t bound =
            product * (levels->count / channels) + (uint64_t)(bias[c] < 0 ? -bias[c] : bias[c]);
        sums.bits = dnn_max(sums.bits, dnn_bit_length(bound) + 1);
    }
    if (is_usable && !dnn_plan_requant(self, tail, sums, layer->channels, op))
        return false;
    if (op->requant.scalers) {
        op->formats[0] = operand->format;
        op->conv.filters = levels;
        op->conv.integer_bias = bias;
        op->conv.filter_zero_points = zero_points;
        op->conv.sum_bits = sums.bits;
    }
    return true;
}

static bool use_floats(dnn_lowering *self, const weighted_layer *layer, dnn_op *op)
{
    dnn_heap *heap = &self->program->heap;
    float *bias = dnn_lower_alloc(self, layer->channels, sizeof *bias);
    const dnn_data *given = layer->bias ? layer->bias->constant : NULL;
    if (!bias || (given && !dnn_data_read(given, 0, given->count, DNN_FLOAT32, bias, self->error)))
        return false;
    for (int c = layer->channels - 1; given && c >= 0; c--)
        bias[c] = (float)(bias[(size_t)c % given->count] * layer->bias_factor);
    op->conv.bias = bias;
    op->conv.filters = layer->weights->constant;
    if (layer->weight_factor != 1) {
        dnn_channel_scales all = {op->conv.filters->count, 1, NULL, NULL};
        all.scales = dnn_heap_copy(heap, &layer->weight_factor, 1, sizeof(double), self->error);
        op->conv.filters =
            all.scales ? dnn_data_scaled(heap, op->conv.filters, all, self->error) : NULL;
    }
    return op->conv.filters != NULL;
}

/* The Add that alone reads `value`, if its other operand is ready and can be added in passing. */
static const dnn_node *fusable_sum(const dnn_lowering *self, const dnn_value *value,
                                   const dnn_value **other)
{
    const dnn_node *sum = dnn_value_sole_reader(value);
    if (!dnn_node_is(sum, "Add") || self->options.observe)
        return NULL;
    *other = sum->inputs[sum->inputs[0] == value];
    bool is_ready = dnn_operand_of(self, *other)->tensor != NULL;
    return is_ready && dnn_shape_equal(&(*other)->shape, &value->shape) ? sum : NULL;
}

static bool emit_layer(dnn_lowering *self, const dnn_node *node, const weighted_layer *layer,
                       dnn_op *op)
{
    const dnn_value *input = node->inputs[0];
    const dnn_value *result = node->outputs[0];
    const dnn_value *addend = NULL;
    const dnn_node *sum = fusable_sum(self, result, &addend);
    dnn_tail tail;
    if (!dnn_match_tail(self, sum ? sum->outputs[0] : result,
                        dnn_fusion_for(&layer->output_arrangement, result), &tail) ||
        (!sum && !try_integers(self, input, layer, &tail, op)))
        return false;

    op->inputs[0] = layer->input ? layer->input : dnn_fetch(self, input, layer->input_arrangement);
    if (!op->requant.scalers) {
        op->inputs[0] = dnn_as_floats(self, input, op->inputs[0]);
        if (!op->inputs[0] || !use_floats(self, layer, op))
            return false;
    }
    if (sum) {
        self->is_fused[sum->index] = true;
        op->inputs[1] = dnn_fetch_floats(self, addend, layer->output_arrangement);
    }
    op->conv.filters =
        dnn_data_strided(&self->program->heap, op->conv.filters, &layer->filters, self->error);
    if (!op->inputs[0] || (sum && !op->inputs[1]) || !op->conv.filters ||
        !dnn_finish_op(self, op, &tail, layer->output_arrangement))
        return false;
    if (layer->images == 1 && dnn_allows_winograd(&self->options.plan))
        op->conv.winograd_size = dnn_winograd_size(op);
    return dnn_append_per_image(self, op, layer->images);
}

bool dnn_lower_conv(dnn_lowering *self, const dnn_node *node)
{
    const dnn_shape *output = &node->outputs[0]->shape;
    const dnn_shape *weights = &node->inputs[1]->shape;
    dnn_op op = dnn_op_start(self, &dnn_conv_family);
    op.conv.groups = (int)dnn_node_int(node, "group", 1);
    op.conv.is_transposed = dnn_node_is(node, "ConvTranspose");
    weighted_layer layer = {
        .weights = node->inputs[1],
        .bias = dnn_node_input(node, 2),
        .filters = dnn_layout_plain(weights),
        .output_axis = op.conv.is_transposed,
        .channels = (int)output->dims[1],
        .weight_factor = 1,
        .bias_factor = 1,
        .input_arrangement = dnn_arrange_image(output->rank),
        .output_arrangement = dnn_arrange_image(output->rank),
        .images = output->dims[0],
    };
    if (op.conv.is_transposed) {
        dnn_shape grouped = {4,
                             {op.conv.groups, weights->dims[0] / op.conv.groups, weights->dims[1],
                              dnn_shape_product(weights, 2, weights->rank)}};
        dnn_layout stored = dnn_layout_plain(&grouped);
        layer.filters = dnn_layout_transposed(&stored, (dnn_order){{0, 2, 1, 3}});
    }
    return dnn_node_window(node, &op.conv.window, self->error) &&
           emit_layer(self, node, &layer, &op);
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
    bool has_one_tap_per_weight = image->channels == 1 && image->rows == 1;
    if (dnn_layout_same_sequence(&operand->layout, &as_nchw)) {
        layer->input = has_one_tap_per_weight ? NULL : image;
    } else if (image->rows > 1 && dnn_layout_same_sequence(&operand->layout, &as_nhwc)) {
        dnn_layout filters = layer->filters;
        dnn_shape by_pixel = {4, {layer->channels, image->rows, image->width, image->channels}};
        if (dnn_layout_reshape(&filters, &by_pixel)) {
            layer->input = image;
            layer->filters = dnn_layout_transposed(&filters, (dnn_order){{0, 3, 1, 2}});
        }
    }
}

bool dnn_lower_dense(dnn_lowering *self, const dnn_node *node)
{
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
        .input_arrangement = dnn_arrange(output->rank, flips_input ? flipped : dnn_order_plain()),
        .output_arrangement = dnn_arrange(output->rank, dnn_order_plain()),
        .images = 1,
    };
    if (!flips_input)
        find_flattened_image(self, node->inputs[0], &layer);
    /* On a flattened image, the layer is a convolution whose window covers the image. */
    dnn_op op = dnn_op_start(self, &dnn_conv_family);
    op.conv.groups = 1;
    op.conv.window = layer.input ? dnn_window_of_size(layer.input->rows, layer.input->width)
                                 : dnn_window_of_size(1, 1);
    return emit_layer(self, node, &layer, &op);
}

bool dnn_lower_batch_norm(dnn_lowering *self, const dnn_node *node)
{
    dnn_heap *heap = &self->program->heap;
    dnn_affine affine;
    if (!dnn_node_affine(node, heap, &affine, self->error))
        return false;
    if (!affine.input)
        return dnn_fail(self->error, "parameters that are not constants are not supported");
    bool is_done;
    if (!dnn_try_integer_affine(self, node, &affine, &is_done))
        return false;
    if (is_done)
        return true;
    const dnn_data *scales =
        dnn_data_in_memory(heap, DNN_FLOAT64, affine.channels, affine.scales, self->error);
    dnn_memory_data shifts = dnn_data_borrow(DNN_FLOAT64, affine.channels, affine.shifts);
    dnn_value weights = {.constant = dnn_data_converted(heap, scales, DNN_FLOAT32, self->error)};
    dnn_value bias = {.constant = &shifts.data};
    weighted_layer layer = {
        .weights = &weights,
        .bias = &bias,
        .filters = dnn_layout_plain(&node->inputs[1]->shape),
        .channels = (int)affine.channels,
        .weight_factor = 1,
        .bias_factor = 1,
        .input_arrangement = dnn_arrange_image(affine.input->shape.rank),
        .output_arrangement = dnn_arrange_image(affine.input->shape.rank),
        .images = 1,
    };
    dnn_op op = dnn_op_start(self, &dnn_conv_family);
    op.conv.groups = layer.channels;
    op.conv.window = dnn_window_of_size(1, 1);
    return weights.constant && emit_layer(self, node, &layer, &op);
}
