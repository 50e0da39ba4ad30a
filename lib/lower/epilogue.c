/* Fusing activations and quantization into the operation before them. */
#include "lower/lowering.h"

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
                     (function.kind == DNN_UNARY_CLIP && !dnn_has_varying_weights(node));
    if (!*is_activation)
        return true;
    if (!dnn_node_unary(node, &function, self->error))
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
    if (!value->constant || !dnn_has_role(node, DNN_ROLE_DEQUANTIZE) ||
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

bool dnn_share_levels(dnn_lowering *self, const dnn_value *parts[2], dnn_type *type,
                      dnn_quant_params *format)
{
    const dnn_value *levels[2];
    dnn_quant_params formats[2];
    dnn_type types[2];
    *type = DNN_FLOAT32;
    *format = (dnn_quant_params){0};
    for (int i = 0; i < 2; i++) {
        if (!dnn_find_levels(self, parts[i], &levels[i], &formats[i]))
            return false;
        if (!levels[i])
            return true;
        const dnn_tensor *tensor = dnn_operand_of(self, levels[i])->tensor;
        types[i] = tensor ? tensor->type : levels[i]->type;
    }
    if (types[0] != types[1] || formats[0].scale != formats[1].scale ||
        formats[0].zero_point != formats[1].zero_point)
        return true;
    parts[0] = levels[0];
    parts[1] = levels[1];
    *type = types[0];
    *format = formats[0];
    return true;
}

static const dnn_node *next_in_line(const dnn_value *value)
{
    const dnn_node *reader = dnn_value_sole_reader(value);
    return reader && reader->inputs[0] == value ? reader : NULL;
}

/* A Clip after the activation, as narrow formats have, only moves its limits. */
static bool take_clip(dnn_lowering *self, const dnn_node *node, dnn_epilogue_nodes *epilogue)
{
    dnn_activation clip;
    bool is_activation;
    if (!dnn_read_activation(self, node, DNN_FUSE_UNIFORM, &clip, &is_activation))
        return dnn_node_failed(node, self->error);
    epilogue->activation.low = dnn_activate(&clip, 0, epilogue->activation.low);
    epilogue->activation.high = dnn_activate(&clip, 0, epilogue->activation.high);
    epilogue->clip_node = node;
    epilogue->real = node->outputs[0];
    return true;
}

bool dnn_match_epilogue(dnn_lowering *self, const dnn_value *value, dnn_fusion fusion,
                        dnn_epilogue_nodes *epilogue)
{
    *epilogue = (dnn_epilogue_nodes){.real = value, .activation = DNN_NO_ACTIVATION};
    const dnn_node *next = next_in_line(value);
    bool is_activation = false;
    if (next && fusion != DNN_FUSE_NONE &&
        !dnn_read_activation(self, next, fusion, &epilogue->activation, &is_activation))
        return dnn_node_failed(next, self->error);
    if (is_activation) {
        epilogue->activation_node = next;
        epilogue->real = next->outputs[0];
        next = next_in_line(epilogue->real);
    }
    if (is_activation && dnn_is_unary(next, DNN_UNARY_CLIP) && !dnn_has_varying_weights(next)) {
        if (!take_clip(self, next, epilogue))
            return false;
        next = next_in_line(epilogue->real);
    }
    if (!dnn_has_role(next, DNN_ROLE_QUANTIZE))
        return true;
    epilogue->quantize_node = next;
    return dnn_read_format(self, next, &epilogue->format) || dnn_node_failed(next, self->error);
}

/* Whether the factor errs by less than a sixteenth of a step over all the output's range. */
static bool is_close(dnn_factor factor, double real, double levels)
{
    return fabs(ldexp(factor.multiplier, -factor.shift) - real) * levels * 16 <= fabs(real);
}

bool dnn_plan_requant(dnn_lowering *self, const dnn_epilogue_nodes *epilogue, dnn_sum_format sums,
                      int channels, dnn_op *op)
{
    int bits = dnn_min(31, 63 - sums.bits);
    if (!epilogue->quantize_node || bits < 2)
        return true;
    dnn_scaler *scalers = dnn_lower_alloc(self, channels, sizeof *scalers);
    if (!scalers)
        return false;
    dnn_type type = epilogue->quantize_node->outputs[0]->type;
    double levels = (double)(dnn_type_max(type) - dnn_type_min(type));
    bool is_given = false;
    for (const dnn_dialect *const *at = self->dialects; *at && !is_given; at++)
        is_given = (*at)->scalers && (*at)->scalers(self, epilogue, sums, scalers, channels, op);
    double last_positive = NAN, last_negative = NAN;
    for (int c = 0; c < channels && !is_given; c++) {
        double positive = sums.scales[(size_t)c % sums.count] / epilogue->format.scale;
        double negative = positive * dnn_slope_of(&epilogue->activation, c);
        if (positive == last_positive && negative == last_negative) {
            scalers[c] = scalers[c - 1];
            continue;
        }
        last_positive = positive;
        last_negative = negative;
        if (!(positive > 0) || !isfinite(negative))
            return true;
        scalers[c] = (dnn_scaler){dnn_factor_near(positive, bits), dnn_factor_near(negative, bits)};
        if (!is_close(scalers[c].positive, positive, levels) ||
            !is_close(scalers[c].negative, negative, levels))
            return true;
    }
    op->epilogue.requant = (dnn_requant){
        .scalers = scalers,
        .zero_point = epilogue->format.zero_point,
        .low = dnn_quantize_value(epilogue->activation.low, epilogue->format, type, self->rounding),
        .high =
            dnn_quantize_value(epilogue->activation.high, epilogue->format, type, self->rounding),
        .rounding = is_given ? op->epilogue.requant.rounding : self->rounding,
    };
    return true;
}

bool dnn_add_output(dnn_lowering *self, dnn_op *op, const dnn_epilogue_nodes *epilogue,
                    dnn_arrangement arrangement)
{
    return dnn_add_output_as(self, op, epilogue, &epilogue->real->shape, arrangement);
}

bool dnn_add_output_as(dnn_lowering *self, dnn_op *op, const dnn_epilogue_nodes *epilogue,
                       const dnn_shape *shape, dnn_arrangement arrangement)
{
    const dnn_value *result = epilogue->real;
    if (epilogue->activation_node)
        self->is_fused[epilogue->activation_node->index] = true;
    if (epilogue->clip_node)
        self->is_fused[epilogue->clip_node->index] = true;
    if (op->epilogue.requant.scalers) {
        self->is_fused[epilogue->quantize_node->index] = true;
        result = epilogue->quantize_node->outputs[0];
    } else {
        op->epilogue.activation = epilogue->activation;
    }
    op->outputs[0] = dnn_new_tensor(self, result->name, result->type, shape, arrangement);
    dnn_bind(self, result, op->outputs[0], shape, arrangement.order);
    return op->outputs[0] != NULL;
}
