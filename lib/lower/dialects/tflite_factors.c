/* The factors by which TFLite scales sums. Whether it works one out in floats or in doubles shows
 * in the results, so each formula here has the precision of TFLite's. */

#include "lower/dialects/tflite.h"
#include "ops/elementwise.h"
#include "ops/pool.h"

/* Larger factors would leave no bits to shift out. */
static const double MAX_FACTOR = 0x1p14;

/* TFLite's sums have 32 bits; bounds on them may have one more, for a bias near its limit. */
enum { MAX_SUM_BITS = 33, MAX_WIDE_SUM_BITS = 48 };

static bool fill(dnn_scaler *scalers, int channels, dnn_factor positive, dnn_factor negative,
                 dnn_op *op)
{
    for (int c = 0; c < channels; c++)
        scalers[c] = (dnn_scaler){positive, negative};
    op->epilogue.requant.rounding = DNN_ROUND_TWICE;
    return true;
}

static bool fill_uniform(dnn_scaler *scalers, int channels, double real, dnn_op *op)
{
    if (real >= MAX_FACTOR)
        return false;
    dnn_factor factor = dnn_factor_normalized(real);
    return fill(scalers, channels, factor, factor, op);
}

/* For sums of 64 bits: a multiplier of 15 bits, and one rounding. */
static dnn_factor shortened(dnn_factor factor)
{
    int64_t multiplier = dnn_shift_rounded(factor.multiplier, 16, DNN_ROUND_UP);
    return (dnn_factor){(int32_t)dnn_clamp(multiplier, 0, INT16_MAX), factor.shift - 16};
}

static dnn_type level_type(const dnn_value *real)
{
    const dnn_node *node = real->producer;
    while (node && node->op->select)
        node = node->inputs[0]->producer;
    return node && dnn_has_role(node, DNN_ROLE_DEQUANTIZE) ? node->inputs[0]->type : DNN_NO_TYPE;
}

static bool has_one_scale(const dnn_value *real)
{
    const dnn_node *node = real->producer;
    return !dnn_has_role(node, DNN_ROLE_DEQUANTIZE) || node->inputs[1]->constant->count == 1;
}

static bool scale_layer(const dnn_lowering *self, const dnn_node *node,
                        const dnn_epilogue_nodes *epilogue, dnn_sum_format sums,
                        dnn_scaler *scalers, int channels, dnn_op *op)
{
    dnn_type type = level_type(node->inputs[0]);
    const dnn_value *bias = dnn_node_input(node, 2);
    bool is_wide = type == DNN_INT16 && !(bias && level_type(bias) == DNN_INT32);
    bool has_float_unit = type == DNN_UINT8 ||
                          (dnn_has_role(node, DNN_ROLE_MATMUL) && has_one_scale(node->inputs[1]));
    if (sums.bits > (is_wide ? MAX_WIDE_SUM_BITS : MAX_SUM_BITS)) {
        dnn_note(
            self->error,
            "layer '%s' could overflow TFLite's sums; it is rounded once, and may differ by a step",
            node->name);
        return false;
    }
    for (int c = 0; c < channels; c++) {
        double unit = sums.scales[(size_t)c % sums.count];
        double real = (has_float_unit ? (float)unit : unit) / (double)epilogue->format.scale;
        if (!(real < MAX_FACTOR))
            return false;
        dnn_factor factor = dnn_factor_normalized(real);
        factor = is_wide ? shortened(factor) : factor;
        scalers[c] = (dnn_scaler){factor, factor};
    }
    op->epilogue.requant.rounding = is_wide ? DNN_ROUND_UP : DNN_ROUND_TWICE;
    return true;
}

/* Both inputs are brought to a unit that is a fixed share of the larger scale. */
static bool scale_sum(const dnn_node *node, const dnn_epilogue_nodes *epilogue, dnn_scaler *scalers,
                      int channels, dnn_op *op)
{
    bool is_narrow = dnn_type_size(level_type(node->inputs[0])) == 1 &&
                     dnn_type_size(level_type(node->inputs[1])) == 1;
    int shift = is_narrow ? 20 : 15;
    double common = 2 * (double)fmaxf(op->formats[0].scale, op->formats[1].scale);
    if (!fill_uniform(scalers, channels, common / ldexp(epilogue->format.scale, shift), op))
        return false;
    dnn_arithmetic *sum = dnn_arithmetic_of(op);
    sum->term_shift = shift;
    for (int i = 0; i < 2; i++) {
        sum->weights[i] = i == 1 && sum->function == DNN_BINARY_SUB ? -1 : 1;
        sum->term_factors[i] = dnn_factor_normalized(op->formats[i].scale / common);
    }
    return true;
}

/* TFLite's 16-bit levels have no zero point, so that their products fit its sums. */
static bool scale_product(const dnn_node *node, float to, dnn_scaler *scalers, int channels,
                          dnn_op *op)
{
    for (int i = 0; i < 2; i++) {
        dnn_type type = level_type(node->inputs[i]);
        if (dnn_type_size(type) != 1 && (type != DNN_INT16 || op->formats[i].zero_point != 0))
            return false;
    }
    return fill_uniform(scalers, channels, op->formats[0].scale * op->formats[1].scale / to, op);
}

/* The division of a mean goes into the multiplier, which is rounded down. */
static bool scale_reduction(double real, dnn_scaler *scalers, int channels, dnn_op *op)
{
    dnn_pooling *pooling = dnn_pooling_of(op);
    int64_t count = (int64_t)pooling->window.y.size * pooling->window.x.size;
    if (real >= MAX_FACTOR || count * dnn_type_max(op->inputs[0]->type) > INT32_MAX)
        return false;
    if (pooling->kind == DNN_POOL_SUM)
        count = 1;
    dnn_factor factor = dnn_factor_normalized(real);
    int shift = dnn_min(dnn_bit_length((uint64_t)count) - 1, 62 - factor.shift);
    factor.multiplier = (int32_t)(((int64_t)factor.multiplier << shift) / count);
    factor.shift += shift;
    pooling->kind = DNN_POOL_SUM;
    return fill(scalers, channels, factor, factor, op);
}

static bool scale_activation(const dnn_epilogue_nodes *epilogue, float scale, dnn_scaler *scalers,
                             int channels, dnn_op *op)
{
    float positive = scale / epilogue->format.scale;
    float negative = scale * epilogue->activation.slope / epilogue->format.scale;
    return positive < MAX_FACTOR && fabsf(negative) < MAX_FACTOR &&
           fill(scalers, channels, dnn_factor_normalized(positive), dnn_factor_normalized(negative),
                op);
}

bool dnn_tflite_scalers(const dnn_lowering *self, const dnn_epilogue_nodes *epilogue,
                        dnn_sum_format sums, dnn_scaler *scalers, int channels, dnn_op *op)
{
    const dnn_node *node =
        (epilogue->activation_node ? epilogue->activation_node->inputs[0] : epilogue->real)
            ->producer;
    float to = epilogue->format.scale;
    if (!node || epilogue->activation.slopes || !(sums.scales[0] > 0))
        return false;
    if (op->family == &dnn_convert_family && node->op->unary.kind != DNN_UNARY_NONE)
        return scale_activation(epilogue, op->formats[0].scale, scalers, channels, op);
    if (epilogue->activation.slope != 1)
        return false;
    if (op->family == &dnn_convert_family)
        return fill_uniform(scalers, channels, sums.scales[0] / to, op);
    if (op->family != &dnn_arithmetic_family && node->op->binary)
        return false;
    if (dnn_has_role(node, DNN_ROLE_CONVOLUTION) || dnn_has_role(node, DNN_ROLE_MATMUL))
        return scale_layer(self, node, epilogue, sums, scalers, channels, op);
    if (dnn_is_binary(node, DNN_BINARY_ADD) || dnn_is_binary(node, DNN_BINARY_SUB))
        return scale_sum(node, epilogue, scalers, channels, op);
    if (dnn_is_binary(node, DNN_BINARY_MUL))
        return scale_product(node, to, scalers, channels, op);
    const dnn_reduction *reduction = &node->op->reduction;
    if (reduction->combine == DNN_BINARY_ADD && !reduction->power && !reduction->finish)
        return op->family == &dnn_pool_family &&
               scale_reduction(sums.scales[0] / to, scalers, channels, op);
    return false;
}
