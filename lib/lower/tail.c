/* Fusing activations and quantization into the operation before them. */
#include "lower/tflite.h"

dnn_fusion dnn_fusion_for(const dnn_arrangement *arrangement, const dnn_value *value)
{
    int last = value->shape.rank - 1;
    bool has_true_channels =
        last >= 1 && arrangement->first_channel_axis == last && arrangement->order.axes[last] == 1;
    return has_true_channels ? DNN_FUSE_PER_CHANNEL : DNN_FUSE_UNIFORM;
}

static bool read_slopes(dnn_lowering *self, const dnn_node *node, dnn_fusion fusion,
                        dnn_activation *activation, bool *is_activation)
{
    const dnn_shape *shape = &node->inputs[0]->shape;
    const dnn_value *slopes = node->inputs[1];
    *is_activation = slopes->constant && dnn_is_per_channel(&slopes->shape, shape) &&
                     (slopes->constant->count == 1 || fusion == DNN_FUSE_PER_CHANNEL);
    if (!*is_activation)
        return true;
    if (slopes->constant->count == 1)
        return dnn_node_scalar(node, 1, &activation->slope, self->error);
    activation->slopes =
        dnn_data_load(slopes->constant, DNN_FLOAT32, &self->program->heap, self->error);
    return activation->slopes != NULL;
}

bool dnn_read_activation(dnn_lowering *self, const dnn_node *node, dnn_fusion fusion,
                         dnn_activation *activation, bool *is_activation)
{
    *activation = DNN_NO_ACTIVATION;
    if (node->op->binary == DNN_BINARY_PRELU)
        return read_slopes(self, node, fusion, activation, is_activation);
    dnn_unary function = node->op->unary;
    *is_activation = function.kind == DNN_UNARY_RELU || function.kind == DNN_UNARY_LEAKY_RELU ||
                     function.kind == DNN_UNARY_CLIP;
    if (*is_activation && !dnn_node_unary(node, &function, self->error))
        return false;
    if (function.kind == DNN_UNARY_RELU)
        activation->low = 0;
    if (function.kind == DNN_UNARY_LEAKY_RELU)
        activation->slope = function.alpha;
    if (function.kind == DNN_UNARY_CLIP) {
        activation->low = fminf(function.alpha, function.beta);
        activation->high = function.beta;
    }
    return true;
}

static bool is_format(const dnn_channel_scales *channels)
{
    return isnormal((float)channels->scales[0]) && channels->scales[0] > 0 &&
           fabs(channels->zero_points[0]) <= UINT16_MAX;
}

bool dnn_read_format(dnn_lowering *self, const dnn_node *node, dnn_quant_params *format)
{
    dnn_channel_scales channels;
    if (!dnn_node_channel_scales(node, &self->work, &channels, self->error))
        return false;
    if (channels.count != 1)
        return dnn_fail(self->error, "activations with a scale per channel are not supported");
    if (!is_format(&channels))
        return dnn_fail(self->error, "a scale of %g with a zero point of %g is not supported",
                        channels.scales[0], channels.zero_points[0]);
    *format = (dnn_quant_params){(float)channels.scales[0], (int32_t)channels.zero_points[0]};
    return true;
}

bool dnn_find_levels(dnn_lowering *self, const dnn_value *value, const dnn_value **levels,
                     dnn_quant_params *format)
{
    const dnn_node *node = value->producer;
    *format = dnn_operand_of(self, value)->format;
    *levels = format->scale != 0 ? value : NULL;
    if (!value->constant || !dnn_node_is(node, "DequantizeLinear") ||
        !dnn_type_is_quantized(node->inputs[0]->type) || node->inputs[1]->constant->count != 1)
        return true;
    dnn_channel_scales channels;
    if (!dnn_node_channel_scales(node, &self->work, &channels, self->error))
        return false;
    if (is_format(&channels)) {
        *levels = node->inputs[0];
        *format = (dnn_quant_params){(float)channels.scales[0], (int32_t)channels.zero_points[0]};
    }
    return true;
}

static const dnn_node *next_in_line(const dnn_value *value)
{
    const dnn_node *reader = dnn_value_sole_reader(value);
    return reader && reader->inputs[0] == value ? reader : NULL;
}

/* A Clip after the activation, as narrow formats have, only moves its limits. */
static bool take_clip(dnn_lowering *self, const dnn_node *node, dnn_tail *tail)
{
    dnn_activation clip;
    bool is_activation;
    if (!dnn_read_activation(self, node, DNN_FUSE_UNIFORM, &clip, &is_activation))
        return dnn_node_failed(node, self->error);
    tail->activation.low = dnn_activate(&clip, 0, tail->activation.low);
    tail->activation.high = dnn_activate(&clip, 0, tail->activation.high);
    tail->clip_node = node;
    tail->real = node->outputs[0];
    return true;
}

bool dnn_match_tail(dnn_lowering *self, const dnn_value *value, dnn_fusion fusion, dnn_tail *tail)
{
    *tail = (dnn_tail){.real = value, .activation = DNN_NO_ACTIVATION};
    const dnn_node *next = next_in_line(value);
    bool is_activation = false;
    if (next && fusion != DNN_FUSE_NONE &&
        !dnn_read_activation(self, next, fusion, &tail->activation, &is_activation))
        return dnn_node_failed(next, self->error);
    if (is_activation) {
        tail->activation_node = next;
        tail->real = next->outputs[0];
        next = next_in_line(tail->real);
    }
    if (is_activation && dnn_node_is(next, "Clip")) {
        if (!take_clip(self, next, tail))
            return false;
        next = next_in_line(tail->real);
    }
    if (!dnn_node_is(next, "QuantizeLinear"))
        return true;
    tail->quantize_node = next;
    return dnn_read_format(self, next, &tail->format) || dnn_node_failed(next, self->error);
}

/* Whether the factor errs by less than a sixteenth of a step over all the output's range. */
static bool is_close(dnn_factor factor, double real, double levels)
{
    return fabs(ldexp(factor.multiplier, -factor.shift) - real) * levels * 16 <= fabs(real);
}

bool dnn_plan_requant(dnn_lowering *self, const dnn_tail *tail, dnn_sum_format sums, int channels,
                      dnn_op *op)
{
    int bits = dnn_min(31, 63 - sums.bits);
    if (!tail->quantize_node || bits < 2)
        return true;
    dnn_scaler *scalers = dnn_lower_alloc(self, channels, sizeof *scalers);
    if (!scalers)
        return false;
    dnn_type type = tail->quantize_node->outputs[0]->type;
    double levels = (double)(dnn_type_max(type) - dnn_type_min(type));
    bool is_given = self->is_tflite && dnn_tflite_scalers(self, tail, sums, scalers, channels, op);
    for (int c = 0; c < channels && !is_given; c++) {
        double positive = sums.scales[(size_t)c % sums.count] / tail->format.scale;
        double negative = positive * dnn_slope_of(&tail->activation, c);
        if (!(positive > 0) || !isfinite(negative))
            return true;
        scalers[c] = (dnn_scaler){dnn_factor_near(positive, bits), dnn_factor_near(negative, bits)};
        if (!is_close(scalers[c].positive, positive, levels) ||
            !is_close(scalers[c].negative, negative, levels))
            return true;
    }
    op->requant = (dnn_requant){
        .scalers = scalers,
        .zero_point = tail->format.zero_point,
        .low = dnn_quantize_value(tail->activation.low, tail->format, type, self->rounding),
        .high = dnn_quantize_value(tail->activation.high, tail->format, type, self->rounding),
        .rounding = is_given ? op->requant.rounding : self->rounding,
    };
    return true;
}

bool dnn_finish_op(dnn_lowering *self, dnn_op *op, const dnn_tail *tail,
                   dnn_arrangement arrangement)
{
    return dnn_finish_op_as(self, op, tail, &tail->real->shape, arrangement);
}

bool dnn_finish_op_as(dnn_lowering *self, dnn_op *op, const dnn_tail *tail, const dnn_shape *shape,
                      dnn_arrangement arrangement)
{
    const dnn_value *result = tail->real;
    if (tail->activation_node)
        self->is_fused[tail->activation_node->index] = true;
    if (tail->clip_node)
        self->is_fused[tail->clip_node->index] = true;
    if (op->requant.scalers) {
        self->is_fused[tail->quantize_node->index] = true;
        result = tail->quantize_node->outputs[0];
    } else {
        op->activation = tail->activation;
    }
    op->output = dnn_new_tensor(self, result->name, result->type, shape, arrangement);
    dnn_bind(self, result, op->output, shape, arrangement.order);
    return op->output != NULL;
}
