#include "backends/opencl/describe.h"

#include <stdio.h>

#include "backends/opencl/conv.h"
#include "ops/float_blend.h"

static dnn_cl_operand operand_of(const dnn_tensor *tensor, dnn_quant_params format)
{
    if (!tensor)
        return (dnn_cl_operand){0};
    int size = (int)dnn_type_size(tensor->type);
    return (dnn_cl_operand){
        .type = tensor->type,
        .element_bytes = size,
        .rows = tensor->rows,
        .width = tensor->width,
        .channels = tensor->channels,
        .pixel_bytes = tensor->pixel_stride * size,
        .zero_point = format.zero_point,
        .scale = format.scale,
    };
}

static dnn_cl_factor factor_of(dnn_factor factor)
{
    return (dnn_cl_factor){factor.multiplier, factor.shift};
}

static dnn_cl_factors add_factors(dnn_cl_description *self, bool is_negative)
{
    dnn_cl_factors factors = {0};
    int channels = self->op->output->channels;
    const dnn_scaler *scalers = self->op->requant.scalers;
    int *multipliers =
        dnn_cl_tables_add(&self->tables, channels, sizeof(int), &factors.multipliers);
    for (int c = 0; multipliers && c < channels; c++)
        multipliers[c] = (is_negative ? scalers[c].negative : scalers[c].positive).multiplier;
    int *shifts = dnn_cl_tables_add(&self->tables, channels, sizeof(int), &factors.shifts);
    for (int c = 0; shifts && c < channels; c++)
        shifts[c] = (is_negative ? scalers[c].negative : scalers[c].positive).shift;
    return factors;
}

/* The activation of floats, or the requantization of integers. */
static void add_epilogue(dnn_cl_description *self)
{
    const dnn_op *op = self->op;
    dnn_cl_layer *layer = &self->layer;
    int channels = op->output->channels;
    if (dnn_op_is_float(op)) {
        float *slopes = dnn_cl_tables_add(&self->tables, channels, sizeof(float), &layer->slopes);
        for (int c = 0; slopes && c < channels; c++)
            slopes[c] = dnn_slope_of(&op->activation, c);
        layer->low = op->activation.low;
        layer->high = op->activation.high;
    } else if (op->requant.scalers) {
        layer->positive = add_factors(self, false);
        layer->negative = add_factors(self, true);
        layer->low_level = op->requant.low;
        layer->high_level = op->requant.high;
    }
}

static void use(dnn_cl_description *self, dnn_cl_source source, int kind)
{
    self->variant.source = source;
    self->layer.kind = kind;
}

/* For kernels whose floats may be an ulp or more from the host's. */
static void use_precisely(dnn_cl_description *self, dnn_cl_source source, int kind)
{
    use(self, source, kind);
    if (self->is_precise && self->device->has_doubles)
        snprintf(self->variant.options, sizeof self->variant.options, "-DPRECISE");
}

static void describe_pool(dnn_cl_description *self)
{
    const dnn_pooling *pooling = &self->op->pooling;
    dnn_cl_describe_window(self, &pooling->window);
    self->layer.counts_padding = pooling->counts_padding;
    if (dnn_cl_source_knows("DNN_POOL_", pooling->kind))
        use(self, self->op->family == &dnn_pool_family ? DNN_CL_POOL : DNN_CL_UNPOOL,
            pooling->kind);
}

static void describe_unary(dnn_cl_description *self)
{
    const dnn_unary *unary = &self->op->unary;
    self->layer.alpha = unary->alpha;
    self->layer.beta = unary->beta;
    if (unary->kind == DNN_UNARY_NONE)
        use(self, DNN_CL_ARITHMETIC, DNN_BINARY_NONE);
    else if (dnn_cl_source_knows("DNN_UNARY_", unary->kind))
        use_precisely(self, DNN_CL_FUNCTION, unary->kind);
}

static void describe_arithmetic(dnn_cl_description *self)
{
    const dnn_arithmetic *arithmetic = &self->op->arithmetic;
    for (int i = 0; i < DNN_MAX_OP_INPUTS; i++) {
        self->layer.weights[i] = arithmetic->weights[i];
        self->layer.terms[i] = factor_of(arithmetic->term_factors[i]);
    }
    self->layer.term_shift = arithmetic->term_shift;
    if (arithmetic->function == DNN_BINARY_POW)
        use_precisely(self, DNN_CL_FUNCTION, DNN_UNARY_NONE);
    else if (dnn_cl_source_knows("DNN_BINARY_", arithmetic->function))
        use(self, DNN_CL_ARITHMETIC, arithmetic->function);
}

static void describe_conversion(dnn_cl_description *self)
{
    const dnn_op *op = self->op;
    dnn_cl_layer *layer = &self->layer;
    bool quantizes = op->inputs[0]->type == DNN_FLOAT32;
    if (quantizes) {
        layer->output = operand_of(op->output, op->quantized_format);
        layer->low_level = (int)dnn_type_min(op->output->type);
        layer->high_level = (int)dnn_type_max(op->output->type);
    }
    if (!quantizes || self->device->divides_exactly)
        use(self, DNN_CL_ARITHMETIC, DNN_BINARY_NONE);
    else if (self->device->has_doubles)
        use_precisely(self, DNN_CL_ARITHMETIC, DNN_BINARY_NONE);
}

static void describe_lookup(dnn_cl_description *self)
{
    dnn_cl_layer *layer = &self->layer;
    size_t count = (size_t)1 << (8 * layer->inputs[0].element_bytes);
    layer->levels =
        dnn_cl_tables_copy(&self->tables, self->op->table, count, layer->output.element_bytes);
    use(self, DNN_CL_MOVE, DNN_CL_LOOKUP);
}

static void describe_copy(dnn_cl_description *self)
{
    use(self, DNN_CL_MOVE, DNN_CL_COPY);
}

static void describe_gather(dnn_cl_description *self)
{
    const dnn_layout *layout = &self->op->gather;
    dnn_cl_layer *layer = &self->layer;
    layer->rank = layout->shape.rank;
    layer->offset = (int)layout->offset;
    dnn_cl_stride *axes = dnn_cl_tables_add(&self->tables, layer->rank, sizeof *axes, &layer->axes);
    for (int axis = 0; axes && axis < layer->rank; axis++)
        axes[layer->rank - 1 - axis] =
            (dnn_cl_stride){(int)layout->shape.dims[axis], (int)layout->strides[axis]};
    use(self, DNN_CL_MOVE, DNN_CL_GATHER);
}

static void describe_remap(dnn_cl_description *self)
{
    const dnn_remap *remap = &self->op->remap;
    const dnn_tensor *output = self->op->output;
    dnn_cl_layer *layer = &self->layer;
    dnn_cl_tables *tables = &self->tables;
    layer->rows = dnn_cl_tables_copy(tables, remap->rows, output->rows, sizeof(int));
    layer->columns = dnn_cl_tables_copy(tables, remap->columns, output->width, sizeof(int));
    layer->channels = dnn_cl_tables_copy(tables, remap->channels, output->channels, sizeof(int));
    void *fill = dnn_cl_tables_add(tables, 1, layer->output.element_bytes, &layer->fill);
    if (fill)
        dnn_element_set_real(output->type, fill, 0, remap->fill);
    use(self, DNN_CL_MOVE, DNN_CL_REMAP);
}

static dnn_cl_table add_blends(dnn_cl_description *self, const dnn_blend *blends, int count)
{
    dnn_cl_table table = 0;
    dnn_cl_blend *copies = dnn_cl_tables_add(&self->tables, count, sizeof *copies, &table);
    for (int i = 0; copies && i < count; i++)
        copies[i] = (dnn_cl_blend){blends[i].low, blends[i].high, blends[i].share,
                                   (int)rint(ldexp(blends[i].share, DNN_SHARE_BITS))};
    return table;
}

static void describe_interpolation(dnn_cl_description *self)
{
    const dnn_op *op = self->op;
    self->layer.rows = add_blends(self, op->interpolation.rows, op->output->rows);
    self->layer.columns = add_blends(self, op->interpolation.columns, op->output->width);
    use(self, DNN_CL_INTERPOLATE, op->family == &dnn_float_blend_family);
}

static void describe_lrn(dnn_cl_description *self)
{
    const dnn_lrn *lrn = &self->op->lrn;
    self->layer.size = lrn->size;
    self->layer.alpha = lrn->alpha / (float)lrn->size;
    self->layer.beta = lrn->beta;
    self->layer.bias = lrn->bias;
    use_precisely(self, DNN_CL_LRN, 0);
}

static void describe_softmax(dnn_cl_description *self)
{
    self->layer.pixel_items = 1;
    use_precisely(self, DNN_CL_SOFTMAX, self->op->is_log_softmax);
}

static void describe_layer_norm(dnn_cl_description *self)
{
    const dnn_layer_norm *norm = &self->op->layer_norm;
    dnn_cl_layer *layer = &self->layer;
    layer->pixel_items = 1;
    layer->bias = norm->epsilon;
    layer->scales =
        dnn_cl_tables_copy(&self->tables, norm->scales, layer->output.channels, sizeof(float));
    layer->shifts =
        dnn_cl_tables_copy(&self->tables, norm->shifts, layer->output.channels, sizeof(float));
    use_precisely(self, DNN_CL_LAYER_NORM, 0);
}

static void describe_integer_softmax(dnn_cl_description *self)
{
    const dnn_integer_softmax *softmax = &self->op->integer_softmax;
    dnn_cl_layer *layer = &self->layer;
    dnn_cl_tables *tables = &self->tables;
    layer->pixel_items = 1;
    layer->step = factor_of(softmax->factor);
    if (softmax->powers) {
        layer->powers =
            dnn_cl_tables_copy(tables, softmax->powers, DNN_SOFTMAX_POWERS, sizeof(int));
    } else {
        layer->powers =
            dnn_cl_tables_copy(tables, softmax->exponential, DNN_CURVE_POINTS, sizeof(short));
        layer->reciprocals =
            dnn_cl_tables_copy(tables, softmax->reciprocal, DNN_CURVE_POINTS, sizeof(short));
    }
    use(self, DNN_CL_INTEGER_SOFTMAX, 0);
}

static const struct {
    const dnn_family *family;
    void (*describe)(dnn_cl_description *self);
} families[] = {
    {&dnn_arithmetic_family, describe_arithmetic},
    {&dnn_conv_family, dnn_cl_describe_conv},
    {&dnn_convert_family, describe_conversion},
    {&dnn_copy_family, describe_copy},
    {&dnn_correlate_family, dnn_cl_describe_correlation},
    {&dnn_float_blend_family, describe_interpolation},
    {&dnn_gather_family, describe_gather},
    {&dnn_integer_softmax_family, describe_integer_softmax},
    {&dnn_interpolate_family, describe_interpolation},
    {&dnn_layer_norm_family, describe_layer_norm},
    {&dnn_lookup_family, describe_lookup},
    {&dnn_lrn_family, describe_lrn},
    {&dnn_pool_family, describe_pool},
    {&dnn_remap_family, describe_remap},
    {&dnn_softmax_family, describe_softmax},
    {&dnn_unary_family, describe_unary},
    {&dnn_unpool_family, describe_pool},
};

/* Kernels count elements, and the bytes of a row, in 32 bits with room to round up. */
static bool is_addressable(const dnn_tensor *tensor)
{
    const int64_t limit = INT32_MAX - (1 << 16);
    return !tensor || (dnn_row_bytes(tensor->root) <= (size_t)limit &&
                       (int64_t)tensor->width * tensor->channels <= limit / tensor->rows);
}

void dnn_cl_describe(dnn_cl_description *self)
{
    const dnn_op *op = self->op;
    dnn_cl_layer *layer = &self->layer;
    if (!is_addressable(op->inputs[0]) || !is_addressable(op->inputs[1]) ||
        !is_addressable(op->output) || !dnn_cl_source_knows("DNN_ROUND_", op->requant.rounding))
        return;
    for (int i = 0; i < DNN_MAX_OP_INPUTS; i++)
        layer->inputs[i] = operand_of(op->inputs[i], op->formats[i]);
    layer->output = operand_of(op->output, (dnn_quant_params){0, op->requant.zero_point});
    layer->rounding = op->requant.rounding;
    layer->pixel_items = (int)dnn_divide_up(op->output->channels, self->device->tuning.lanes);
    layer->row_items = op->output->width;
    add_epilogue(self);
    for (int i = 0; i < DNN_COUNT(families); i++) {
        if (families[i].family == op->family)
            families[i].describe(self);
    }
}
