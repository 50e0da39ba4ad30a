/* A convolution's or dense layer's integers, by the rules of dnn-fixed-point(7). */
#include <math.h>
#include <stdlib.h>

#include "export/rtl/rtl.h"

enum { MOST_FACTOR_BITS = 31, PRODUCT_BITS = 63 };

/* The widest sums for which TFLite has its own factors, and the width of those for 16 bits. */
enum { TFLITE_SUM_BITS = 33, TFLITE_WIDE_SUM_BITS = 48, TFLITE_SHORT_FACTOR_BITS = 15 };

typedef struct filter_reader {
    const dnn_rtl_layer *layer;
    const dnn_node *node;
    dnn_rtl_filters *filters;
    double *units; /* for each channel, what a sum of 1 means */
    float *slopes; /* likewise, the activation's for negative sums */
    bool has_one_scale;
    dnn_heap *heap;
    dnn_error *error;
} filter_reader;

static void *per_channel(const filter_reader *self, size_t size)
{
    return dnn_heap_alloc(self->heap, self->filters->channels, size, self->error);
}

/* Sets the shape, and `*layout` to list the stored weights by output first. */
static bool shape_convolution(const filter_reader *self, dnn_layout *layout)
{
    dnn_rtl_filters *filters = self->filters;
    const dnn_shape *stored = &self->node->inputs[1]->shape;
    filters->groups = (int)dnn_node_int(self->node, "group", 1);
    filters->channels = (int)self->node->outputs[0]->shape.dims[1];
    filters->shape = *stored;
    filters->shape.dims[0] = filters->channels;
    filters->shape.dims[1] = self->node->inputs[0]->shape.dims[1] / filters->groups;
    *layout = dnn_layout_plain(stored);
    if (filters->is_transposed) {
        int64_t taps = dnn_shape_product(stored, 2, stored->rank);
        dnn_shape grouped = {
            .rank = 4, .dims = {filters->groups, filters->shape.dims[1], stored->dims[1], taps}};
        *layout = dnn_layout_plain(&grouped);
        *layout = dnn_layout_transposed(layout, (dnn_order){{0, 2, 1, 3}});
    }
    return (self->node->inputs[0]->shape.dims[0] == 1 ||
            dnn_fail(self->error, "it convolves several images at once")) &&
           dnn_node_window(self->node, &filters->window, self->error);
}

static bool shape_dense(const filter_reader *self, dnn_layout *layout)
{
    dnn_rtl_filters *filters = self->filters;
    const dnn_node *node = self->node;
    const dnn_shape *input = &self->layer->inputs->tensor->value->shape;
    *layout = dnn_layout_plain(&node->inputs[1]->shape);
    if (!dnn_node_int(node, "transB", 0))
        *layout = dnn_layout_transposed(layout, (dnn_order){{1, 0}});
    if (layout->shape.dims[1] != dnn_shape_count(input) || (input->rank > 2 && input->dims[0] != 1))
        return dnn_fail(self->error, "it multiplies more than one row by its weights");
    filters->groups = 1;
    filters->channels = (int)layout->shape.dims[0];
    filters->shape = input->rank > 2 ? *input : layout->shape;
    filters->shape.dims[0] = filters->channels;
    filters->window = dnn_window_of_size(1, 1);
    return (dnn_node_float(node, "alpha", 1) == 1 && dnn_node_float(node, "beta", 1) == 1) ||
           dnn_fail(self->error, "its alpha or beta is not 1");
}

/* Puts each filter of a dense layer in the order of the tensor that it reads. */
static bool follow_row_order(const filter_reader *self, size_t depth)
{
    int32_t *row = dnn_heap_alloc(self->heap, depth, sizeof *row, self->error);
    for (int c = 0; row && c < self->filters->channels; c++) {
        int32_t *filter = self->filters->weights + c * depth;
        for (size_t i = 0; i < depth; i++)
            row[self->layer->row_order[i]] = filter[i];
        for (size_t i = 0; i < depth; i++)
            filter[i] = row[i];
    }
    return row != NULL;
}

static bool read_weights(filter_reader *self, const dnn_layout *layout)
{
    dnn_rtl_filters *filters = self->filters;
    const dnn_node *source = self->node->inputs[1]->producer;
    dnn_channel_scales format;
    if (!dnn_node_channel_scales(source, self->heap, &format, self->error))
        return false;
    bool is_by_input =
        filters->is_dense ? !dnn_node_int(self->node, "transB", 0) : filters->is_transposed;
    if (format.count > 1 && dnn_node_axis(source, 1) != is_by_input)
        return dnn_fail(self->error, "its weights have scales along another axis than its outputs");
    const dnn_data *levels =
        dnn_data_strided(self->heap, source->inputs[0]->constant, layout, self->error);
    filters->type = source->inputs[0]->type;
    filters->weights = levels ? dnn_data_load(levels, DNN_INT32, self->heap, self->error) : NULL;
    filters->zero_points = per_channel(self, sizeof *filters->zero_points);
    self->units = per_channel(self, sizeof *self->units);
    self->has_one_scale = format.count <= 1;
    if (!filters->weights || !filters->zero_points || !self->units)
        return false;
    for (size_t c = 0; c < (size_t)filters->channels; c++) {
        size_t place = self->has_one_scale ? 0 : c % format.count;
        filters->zero_points[c] = (int32_t)format.zero_points[place];
        self->units[c] = self->layer->inputs->format.scale * format.scales[place];
        if (!(self->units[c] > 0) || !isfinite(self->units[c]))
            return dnn_fail(self->error, "a scale of its weights is not positive");
    }
    return !filters->is_dense || follow_row_order(self, (size_t)layout->shape.dims[1]);
}

/* A stored scale is rounded to a float, so it only comes near the units that it stands for. */
static double exact_units(double units)
{
    double power = exp2(rint(log2(units)));
    if (fabs(units - power) <= 1e-6 * units)
        return power;
    return fabs(units - rint(units)) <= 1e-6 * units ? rint(units) : units;
}

static bool add_bias_term(const filter_reader *self, const dnn_value *term)
{
    static const double ONE = 1;
    static const double ZERO = 0;
    dnn_channel_scales format = {.count = 1, .scales = &ONE, .zero_points = &ZERO};
    bool is_quantized = dnn_has_role(term->producer, DNN_ROLE_DEQUANTIZE);
    const dnn_data *data = (is_quantized ? term->producer->inputs[0] : term)->constant;
    const double *levels = dnn_data_load(data, DNN_FLOAT64, self->heap, self->error);
    if (!levels || (is_quantized &&
                    !dnn_node_channel_scales(term->producer, self->heap, &format, self->error)))
        return false;
    for (size_t c = 0; c < (size_t)self->filters->channels; c++) {
        double units = format.scales[c % format.count] / self->units[c];
        double level = levels[c % data->count] - format.zero_points[c % format.count];
        double bias = rint(level * (is_quantized ? exact_units(units) : units));
        if (!(fabs(bias) < 0x1p52))
            return dnn_fail(self->error, "its bias is too large for its sums");
        self->filters->biases[c] += (int64_t)bias;
    }
    return true;
}

static bool read_biases(const filter_reader *self)
{
    const dnn_value *bias = dnn_node_input(self->node, 2);
    self->filters->biases = per_channel(self, sizeof *self->filters->biases);
    if (!self->filters->biases || !bias)
        return self->filters->biases != NULL;
    /* One that is too wide for 32 bits has two terms. */
    if (dnn_is_binary(bias->producer, DNN_BINARY_ADD))
        return add_bias_term(self, bias->producer->inputs[0]) &&
               add_bias_term(self, bias->producer->inputs[1]);
    return add_bias_term(self, bias);
}

static bool read_slopes(const filter_reader *self, const dnn_node *node, float alpha)
{
    const dnn_data *data = node->input_count > 1 ? node->inputs[1]->constant : NULL;
    const float *given = data ? dnn_data_load(data, DNN_FLOAT32, self->heap, self->error) : &alpha;
    for (size_t c = 0; given && c < (size_t)self->filters->channels; c++)
        self->slopes[c] = given[data ? c % data->count : 0];
    return given != NULL;
}

static int32_t output_level(const filter_reader *self, float real)
{
    const dnn_rtl_tensor *output = self->layer->output;
    dnn_rounding rounding = self->filters->requant.rounding;
    return dnn_quantize_value(real, output->format, output->type,
                              rounding == DNN_ROUND_TWICE ? DNN_ROUND_AWAY : rounding);
}

/* The nodes after the weighted one: a slope at first, and limits. */
static bool read_activation(filter_reader *self)
{
    const dnn_rtl_layer *layer = self->layer;
    float low = -INFINITY;
    float high = INFINITY;
    self->slopes = per_channel(self, sizeof *self->slopes);
    bool ok = self->slopes != NULL;
    for (int c = 0; ok && c < self->filters->channels; c++)
        self->slopes[c] = 1;
    for (int i = 1; ok && i < layer->node_count; i++) {
        const dnn_node *node = layer->nodes[i];
        dnn_unary function = {0};
        if (node->op->unary.kind != DNN_UNARY_NONE && !dnn_node_unary(node, &function, self->error))
            return false;
        bool has_slopes = dnn_is_binary(node, DNN_BINARY_PRELU) && node->inputs[1]->constant &&
                          dnn_is_per_channel(&node->inputs[1]->shape, &node->inputs[0]->shape);
        if (i == 1 && (has_slopes || function.kind == DNN_UNARY_LEAKY_RELU)) {
            ok = read_slopes(self, node, function.alpha);
        } else if (function.kind == DNN_UNARY_RELU || function.kind == DNN_UNARY_CLIP) {
            bool clips = function.kind == DNN_UNARY_CLIP;
            low = fminf(fmaxf(low, clips ? function.alpha : 0), clips ? function.beta : INFINITY);
            high = fminf(fmaxf(high, clips ? function.alpha : 0), clips ? function.beta : INFINITY);
        } else {
            return dnn_fail(self->error, "its sums go to '%s' (%s) before they are rounded",
                            node->name, node->kind);
        }
    }
    self->filters->requant.low = output_level(self, low);
    self->filters->requant.high = output_level(self, high);
    return ok;
}

/* With the sign, for any weights and inputs of these types. */
static int bits_of_sums(const filter_reader *self)
{
    const dnn_rtl_filters *filters = self->filters;
    const dnn_rtl_operand *input = self->layer->inputs;
    uint64_t depth = (uint64_t)dnn_shape_product(&filters->shape, 1, filters->shape.rank);
    uint64_t reach = depth * dnn_largest_distance(input->tensor->type, input->format.zero_point);
    int bits = 0;
    for (int c = 0; c < filters->channels; c++) {
        uint64_t products = reach * dnn_largest_distance(filters->type, filters->zero_points[c]);
        bits = dnn_max(bits, dnn_bit_length(products + llabs(filters->biases[c])) + 1);
    }
    return bits;
}

/* Says whether TFLite has factors of its own for the layer, and if so fills them in. */
static bool use_tflite_factors(const filter_reader *self, dnn_scaler *scalers)
{
    dnn_rtl_filters *filters = self->filters;
    dnn_type type = self->layer->inputs->tensor->type;
    const dnn_value *bias = dnn_node_input(self->node, 2);
    bool has_narrow_bias = bias && dnn_has_role(bias->producer, DNN_ROLE_DEQUANTIZE) &&
                           bias->producer->inputs[0]->type == DNN_INT32;
    bool is_wide = type == DNN_INT16 && !has_narrow_bias;
    bool has_float_units = type == DNN_UINT8 || (filters->is_dense && self->has_one_scale);
    if (bits_of_sums(self) > (is_wide ? TFLITE_WIDE_SUM_BITS : TFLITE_SUM_BITS))
        return false;
    for (int c = 0; c < filters->channels; c++) {
        double unit = has_float_units ? (float)self->units[c] : self->units[c];
        double real = unit / self->layer->output->format.scale;
        if (self->slopes[c] != 1 || !(real < 0x1p14))
            return false;
        dnn_factor factor = dnn_factor_normalized(real);
        if (is_wide) {
            int cut = MOST_FACTOR_BITS - TFLITE_SHORT_FACTOR_BITS;
            int64_t multiplier = dnn_shift_rounded(factor.multiplier, cut, DNN_ROUND_UP);
            factor.multiplier = (int32_t)dnn_clamp(multiplier, 0, INT16_MAX);
            factor.shift -= cut;
        }
        scalers[c] = (dnn_scaler){.positive = factor, .negative = factor};
    }
    filters->requant.rounding = is_wide ? DNN_ROUND_UP : DNN_ROUND_TWICE;
    return true;
}

static bool choose_factors(const filter_reader *self)
{
    dnn_requant *requant = &self->filters->requant;
    dnn_scaler *scalers = per_channel(self, sizeof *scalers);
    requant->scalers = scalers;
    if (!scalers || (requant->rounding == DNN_ROUND_TWICE && use_tflite_factors(self, scalers)))
        return scalers != NULL;
    requant->rounding = requant->rounding == DNN_ROUND_TWICE ? DNN_ROUND_AWAY : requant->rounding;
    int bits = dnn_min(MOST_FACTOR_BITS, PRODUCT_BITS - bits_of_sums(self));
    if (bits < 2)
        return dnn_fail(self->error, "its sums leave no room for a multiplier in 64 bits");
    for (int c = 0; c < self->filters->channels; c++) {
        double real = self->units[c] / self->layer->output->format.scale;
        scalers[c] = (dnn_scaler){.positive = dnn_factor_near(real, bits),
                                  .negative = dnn_factor_near(real * self->slopes[c], bits)};
    }
    return true;
}

bool dnn_rtl_read_filters(const dnn_rtl_layer *layer, dnn_rounding rounding, dnn_heap *heap,
                          dnn_rtl_filters *filters, dnn_error *error)
{
    const dnn_node *node = layer->weighted;
    const dnn_node *source = node->inputs[1]->producer;
    if (node != layer->nodes[0] || !dnn_node_has_fixed_filters(node) ||
        !dnn_has_role(source, DNN_ROLE_DEQUANTIZE) ||
        !dnn_type_is_quantized(source->inputs[0]->type))
        return dnn_fail_as(error, DNN_ERROR_NOT_QUANTIZED,
                           "its input or its weights are not integers");
    *filters = (dnn_rtl_filters){
        .is_dense = dnn_has_role(node, DNN_ROLE_MATMUL),
        .is_transposed = dnn_has_trait(node, DNN_IS_TRANSPOSED),
        .requant = {.zero_point = layer->output->format.zero_point, .rounding = rounding},
    };
    filter_reader self = {
        .layer = layer, .node = node, .filters = filters, .heap = heap, .error = error};
    dnn_layout layout;
    return (filters->is_dense ? shape_dense : shape_convolution)(&self, &layout) &&
           read_activation(&self) && read_weights(&self, &layout) && read_biases(&self) &&
           choose_factors(&self);
}
