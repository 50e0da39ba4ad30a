#include "backends/opencl/describe.h"

#include <stdlib.h>

#include "backends/opencl/choice.h"
#include "backends/opencl/conv.h"
#include "backends/opencl/kernels/arithmetic.cl"
#include "backends/opencl/kernels/function.cl"
#include "backends/opencl/kernels/integer_lstm.cl"
#include "backends/opencl/kernels/integer_softmax.cl"
#include "backends/opencl/kernels/interpolate.cl"
#include "backends/opencl/kernels/layer_norm.cl"
#include "backends/opencl/kernels/level_norm.cl"
#include "backends/opencl/kernels/level_recurrent.cl"
#include "backends/opencl/kernels/level_softmax.cl"
#include "backends/opencl/kernels/lrn.cl"
#include "backends/opencl/kernels/move.cl"
#include "backends/opencl/kernels/pool.cl"
#include "backends/opencl/kernels/recurrent.cl"
#include "backends/opencl/kernels/softmax.cl"
#include "backends/opencl/kernels/unpool.cl"
#include "ops/elementwise.h"
#include "ops/integer_lstm.h"
#include "ops/integer_softmax.h"
#include "ops/interpolate.h"
#include "ops/level_norm.h"
#include "ops/level_recurrent.h"
#include "ops/level_softmax.h"
#include "ops/matmul.h"
#include "ops/move.h"
#include "ops/normalize.h"
#include "ops/pool.h"

enum {
    PLAIN_TURNS = 16,        /* for each lane, in a call of `compute` that has no long loop */
    LEAST_SHARED_COUNT = 32, /* one item is as quick with fewer values */
};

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
    int channels = self->op->outputs[0]->channels;
    const dnn_scaler *scalers = self->op->epilogue.requant.scalers;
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
    int channels = op->outputs[0]->channels;
    if (dnn_op_is_float(op)) {
        float *slopes = dnn_cl_tables_add(&self->tables, channels, sizeof(float), &layer->slopes);
        for (int c = 0; slopes && c < channels; c++)
            slopes[c] = dnn_slope_of(&op->epilogue.activation, c);
        layer->low = op->epilogue.activation.low;
        layer->high = op->epilogue.activation.high;
    } else if (op->epilogue.requant.scalers) {
        layer->positive = add_factors(self, false);
        layer->negative = add_factors(self, true);
        layer->low_level = op->epilogue.requant.low;
        layer->high_level = op->epilogue.requant.high;
    }
}

static void leave_to_host(dnn_cl_description *self)
{
    self->variant.source = NULL;
}

static void use_doubles(dnn_cl_description *self)
{
    dnn_cl_add_options(&self->variant, "-DPRECISE");
}

/* For kernels whose floats may be an ulp or more from the host's. */
static void be_exact_if_needed(dnn_cl_description *self)
{
    if (self->op->is_exact && self->device->has_doubles)
        use_doubles(self);
}

/* For a call of `compute` that takes `turns` for each of `count` values, and that a team can share.
 * Each member then also combines what all members have found. */
static void share_if_long(dnn_cl_description *self, int64_t count, int64_t turns)
{
    dnn_cl_work *work = &self->variant.work;
    int64_t alone = count * turns;
    bool fills_team = self->device->tuning.is_gpu && count >= LEAST_SHARED_COUNT;
    if (!fills_team && work->turns + alone <= DNN_CL_MOST_TURNS) {
        work->turns += alone;
        return;
    }
    int64_t members = 1;
    while (members * members < 4 * count &&
           2 * members <= dnn_min((int)self->device->group_limit, DNN_CL_LARGEST_TEAM))
        members *= 2;
    work->spread = DNN_CL_TEAMS;
    work->group_items = (int)members;
    work->turns += alone / members + 3 * members;
    dnn_cl_add_options(&self->variant, "-DIN_TEAMS");
}

/* For a kernel whose one call goes over all of a pixel's channels a few times. */
static void take_whole_pixels(dnn_cl_description *self)
{
    self->layer.pixel_items = 1;
    share_if_long(self, self->op->inputs[0]->channels, 4);
}

/* For kernels/steps.cl. `turns` are those for one vector of units in one step. */
static void take_steps(dnn_cl_description *self, int units, int64_t turns)
{
    dnn_cl_work *work = &self->variant.work;
    int64_t vectors = dnn_divide_up(units, self->variant.lanes);
    bool is_shared = self->device->tuning.is_gpu || vectors * turns > DNN_CL_MOST_TURNS;
    work->spread = DNN_CL_STEPS;
    work->group_items =
        is_shared
            ? dnn_min((int)vectors, dnn_min((int)self->device->group_limit, DNN_CL_LARGEST_TEAM))
            : 1;
    work->turns = dnn_divide_up(vectors, work->group_items) * (work->turns + turns);
}

static void describe_pool(dnn_cl_description *self)
{
    const dnn_pooling *pooling = dnn_pooling_of(self->op);
    *(dnn_cl_pool *)self->parameters = (dnn_cl_pool){
        .y = dnn_cl_axis_of(&pooling->window.y),
        .x = dnn_cl_axis_of(&pooling->window.x),
        .kind = pooling->kind,
        .counts_padding = pooling->counts_padding,
    };
    int64_t taps = (int64_t)pooling->window.y.size * pooling->window.x.size;
    int64_t tap_turns = dnn_cl_load_turns(self, self->layer.output.channels);
    if (pooling->kind == DNN_POOL_ARGMAX)
        self->variant.work.turns += taps * tap_turns;
    else
        share_if_long(self, taps, tap_turns);
    if (!dnn_cl_source_knows("DNN_POOL_", pooling->kind))
        leave_to_host(self);
}

static void describe_unpool(dnn_cl_description *self)
{
    const dnn_window *window = &dnn_pooling_of(self->op)->window;
    *(dnn_cl_unpool *)self->parameters =
        (dnn_cl_unpool){dnn_cl_axis_of(&window->y), dnn_cl_axis_of(&window->x)};
    self->variant.work.turns +=
        dnn_cl_load_turns(self, self->layer.output.channels) * 2 * window->y.size * window->x.size;
}

static void describe_unary(dnn_cl_description *self)
{
    const dnn_unary *unary = dnn_unary_of(self->op);
    if (unary->kind == DNN_UNARY_NONE)
        return;
    *(dnn_cl_function *)self->parameters =
        (dnn_cl_function){unary->kind, unary->alpha, unary->beta};
    be_exact_if_needed(self);
    if (!dnn_cl_source_knows("DNN_UNARY_", unary->kind))
        leave_to_host(self);
}

static void describe_arithmetic(dnn_cl_description *self)
{
    const dnn_arithmetic *arithmetic = dnn_arithmetic_of(self->op);
    if (arithmetic->function == DNN_BINARY_POW) {
        be_exact_if_needed(self);
        return;
    }
    *(dnn_cl_arithmetic *)self->parameters = (dnn_cl_arithmetic){
        .function = arithmetic->function,
        .weights = {arithmetic->weights[0], arithmetic->weights[1]},
        .term_shift = arithmetic->term_shift,
        .terms = {factor_of(arithmetic->term_factors[0]), factor_of(arithmetic->term_factors[1])},
    };
    if (!dnn_cl_source_knows("DNN_BINARY_", arithmetic->function))
        leave_to_host(self);
}

static void describe_conversion(dnn_cl_description *self)
{
    const dnn_op *op = self->op;
    dnn_cl_layer *layer = &self->layer;
    bool quantizes = op->inputs[0]->type == DNN_FLOAT32;
    if (quantizes) {
        layer->output = operand_of(op->outputs[0], dnn_conversion_of(op)->result_format);
        layer->low_level = (int)dnn_type_min(op->outputs[0]->type);
        layer->high_level = (int)dnn_type_max(op->outputs[0]->type);
    }
    if (!quantizes || self->device->divides_exactly)
        return;
    if (self->device->has_doubles)
        use_doubles(self);
    else
        leave_to_host(self);
}

static void describe_lookup(dnn_cl_description *self)
{
    dnn_cl_layer *layer = &self->layer;
    const dnn_lookup *lookup = dnn_lookup_of(self->op);
    dnn_cl_move *move = self->parameters;
    move->levels = dnn_cl_tables_copy(&self->tables, lookup->table, dnn_lookup_size(self->op),
                                      layer->output.element_bytes);
    if (lookup->choices)
        move->channels =
            dnn_cl_tables_copy(&self->tables, lookup->choices, layer->output.channels, 1);
    move->kind = lookup->choices ? DNN_CL_LOOKUP_BY_CHANNEL : DNN_CL_LOOKUP;
}

static void describe_copy(dnn_cl_description *self)
{
    dnn_cl_move *move = self->parameters;
    move->kind = DNN_CL_COPY;
}

static void describe_transpose(dnn_cl_description *self)
{
    const dnn_layout *layout = dnn_transpose_of(self->op);
    dnn_cl_move *move = self->parameters;
    move->rank = layout->shape.rank;
    move->offset = (int)layout->offset;
    dnn_cl_stride *axes = dnn_cl_tables_add(&self->tables, move->rank, sizeof *axes, &move->axes);
    for (int axis = 0; axes && axis < move->rank; axis++)
        axes[move->rank - 1 - axis] =
            (dnn_cl_stride){(int)layout->shape.dims[axis], (int)layout->strides[axis]};
    move->kind = DNN_CL_TRANSPOSE;
}

static void describe_gather(dnn_cl_description *self)
{
    const dnn_gather *gather = dnn_gather_of(self->op);
    const dnn_tensor *output = self->op->outputs[0];
    dnn_cl_move *move = self->parameters;
    dnn_cl_tables *tables = &self->tables;
    move->rows = dnn_cl_tables_copy(tables, gather->rows, output->rows, sizeof(int));
    move->columns = dnn_cl_tables_copy(tables, gather->columns, output->width, sizeof(int));
    move->channels = dnn_cl_tables_copy(tables, gather->channels, output->channels, sizeof(int));
    void *fill = dnn_cl_tables_add(tables, 1, dnn_type_size(output->type), &move->fill);
    if (fill)
        dnn_element_set_real(output->type, fill, 0, gather->fill);
    move->kind = DNN_CL_GATHER;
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
    dnn_cl_interpolation *blends = self->parameters;
    blends->rows = add_blends(self, dnn_interpolation_of(op)->rows, op->outputs[0]->rows);
    blends->columns = add_blends(self, dnn_interpolation_of(op)->columns, op->outputs[0]->width);
    blends->uses_floats = op->family == &dnn_float_blend_family;
}

static void describe_lrn(dnn_cl_description *self)
{
    const dnn_lrn *lrn = dnn_lrn_of(self->op);
    *(dnn_cl_lrn *)self->parameters = (dnn_cl_lrn){.size = lrn->size,
                                                   .alpha = lrn->alpha / (float)lrn->size,
                                                   .beta = lrn->beta,
                                                   .bias = lrn->bias};
    self->variant.work.turns += (int64_t)lrn->size * (self->variant.lanes + 2);
    be_exact_if_needed(self);
}

static void describe_softmax(dnn_cl_description *self)
{
    take_whole_pixels(self);
    *(dnn_cl_softmax *)self->parameters = (dnn_cl_softmax){dnn_softmax_of(self->op)->is_log};
    be_exact_if_needed(self);
}

static void describe_recurrence(dnn_cl_description *self)
{
    const dnn_cell *cell = dnn_cell_of(self->op);
    dnn_cl_cell *described = self->parameters;
    *described = (dnn_cl_cell){.kind = cell->kind,
                               .units = cell->units,
                               .gate_limit = cell->gate_limit,
                               .cell_limit = cell->cell_limit,
                               .couples_gates = cell->couples_gates,
                               .resets_product = cell->resets_product};
    take_steps(self, cell->units,
               dnn_cl_load_turns(self, cell->units) * DNN_LSTM_GATES * cell->units);
    for (int i = 0; i < DNN_CELL_FUNCTIONS; i++) {
        described->functions[i] = cell->functions[i].kind;
        described->alphas[i] = cell->functions[i].alpha;
        described->betas[i] = cell->functions[i].beta;
    }
}

static void describe_integer_lstm(dnn_cl_description *self)
{
    const dnn_integer_lstm *lstm = dnn_integer_lstm_of(self->op);
    dnn_cl_integer_lstm *described = self->parameters;
    *described = (dnn_cl_integer_lstm){
        .units = lstm->units,
        .cell_whole_bits = lstm->cell_whole_bits,
        .lowest_cell = lstm->lowest_cell,
        .highest_cell = lstm->highest_cell,
        .hidden_factor = {lstm->hidden_factor.multiplier, lstm->hidden_factor.shift},
        .hidden_zero_point = lstm->hidden_zero_point,
    };
    take_steps(self, lstm->units,
               dnn_cl_load_turns(self, lstm->units) * DNN_LSTM_GATES * lstm->units);
    for (int gate = 0; gate < DNN_LSTM_GATES; gate++) {
        dnn_factor factor = lstm->state_factors[gate];
        described->state_factors[gate] = (dnn_cl_factor){factor.multiplier, factor.shift};
    }
    for (int i = 0; i < DNN_Q0_EXP_FACTOR_COUNT; i++)
        described->exp_factors[i] = dnn_q0_exp_factors[i];
}

static void describe_layer_norm(dnn_cl_description *self)
{
    *(dnn_cl_layer_norm *)self->parameters =
        (dnn_cl_layer_norm){dnn_layer_norm_of(self->op)->epsilon};
    take_whole_pixels(self);
    be_exact_if_needed(self);
}

static void describe_integer_softmax(dnn_cl_description *self)
{
    const dnn_integer_softmax *softmax = dnn_integer_softmax_of(self->op);
    dnn_cl_integer_softmax *curves = self->parameters;
    dnn_cl_tables *tables = &self->tables;
    take_whole_pixels(self);
    curves->step = factor_of(softmax->factor);
    if (softmax->powers) {
        curves->powers =
            dnn_cl_tables_copy(tables, softmax->powers, DNN_SOFTMAX_POWERS, sizeof(int));
    } else {
        dnn_cl_add_options(&self->variant, "-DIS_WIDE");
        curves->powers =
            dnn_cl_tables_copy(tables, softmax->exponential, DNN_CURVE_POINTS, sizeof(short));
        curves->reciprocals =
            dnn_cl_tables_copy(tables, softmax->reciprocal, DNN_CURVE_POINTS, sizeof(short));
    }
}

static void describe_level_softmax(dnn_cl_description *self)
{
    const dnn_level_softmax *softmax = dnn_level_softmax_of(self->op);
    take_whole_pixels(self);
    *(dnn_cl_level_softmax *)self->parameters = (dnn_cl_level_softmax){
        .powers = dnn_cl_tables_copy(&self->tables, softmax->powers, dnn_power_count(self->op),
                                     sizeof(int32_t)),
        .is_log = softmax->is_log,
        .log_factor = factor_of(softmax->log_factor),
    };
}

static void describe_level_norm(dnn_cl_description *self)
{
    const dnn_level_norm *norm = dnn_level_norm_of(self->op);
    dnn_cl_level_norm *described = self->parameters;
    dnn_cl_tables *tables = &self->tables;
    take_whole_pixels(self);
    *described = (dnn_cl_level_norm){.spread_bits = norm->spread_bits,
                                     .count = norm->count,
                                     .gain_shift = norm->gain_shift,
                                     .is_per_pixel = norm->is_per_pixel};
    described->epsilon = dnn_cl_tables_copy(tables, &norm->epsilon, 1, sizeof(int64_t));
    described->gains = dnn_cl_tables_copy(tables, norm->gains, norm->count, sizeof(int32_t));
    described->offsets = dnn_cl_tables_copy(tables, norm->offsets, norm->count, sizeof(int64_t));
}

static void describe_level_length(dnn_cl_description *self)
{
    const dnn_level_length *length = dnn_level_length_of(self->op);
    *(dnn_cl_level_norm *)self->parameters = (dnn_cl_level_norm){.squares = length->squares,
                                                                 .takes_root = length->takes_root,
                                                                 .root_bits = length->root_bits};
    dnn_cl_add_options(&self->variant, "-DIS_LENGTH");
    take_whole_pixels(self);
}

static void describe_level_recurrent(dnn_cl_description *self)
{
    const dnn_level_recurrent *cell = dnn_level_recurrent_of(self->op);
    dnn_cl_level_cell *described = self->parameters;
    dnn_cl_tables *tables = &self->tables;
    size_t channels = (size_t)self->op->inputs[DNN_LEVEL_INPUT_WEIGHTS]->width;
    *described = (dnn_cl_level_cell){
        .kind = cell->kind,
        .units = cell->units,
        .couples_gates = cell->couples_gates,
        .resets_product = cell->resets_product,
        .gate_limit = cell->gate_limit,
        .cell_limit = cell->cell_limit,
        .hidden_bits = cell->hidden_bits,
        .first_cell_bits = cell->first_cell_bits,
        .shown_cell_bits = cell->shown_cell_bits,
    };
    int64_t depth = (int64_t)cell->units + self->op->inputs[DNN_LEVEL_SEQUENCE]->channels;
    take_steps(self, cell->units, depth * DNN_LSTM_GATES * self->variant.lanes);
    described->input_terms =
        dnn_cl_tables_copy(tables, cell->input_terms, channels, sizeof(dnn_gate_term));
    described->state_terms =
        dnn_cl_tables_copy(tables, cell->state_terms, channels, sizeof(dnn_gate_term));
    described->tanh = dnn_cl_tables_copy(tables, cell->tanh, DNN_TANH_POINTS, sizeof(uint16_t));
}

static const struct {
    const dnn_family *family;
    void (*describe)(dnn_cl_description *self);
} families[] = {
    {&dnn_arithmetic_family, describe_arithmetic},
    {&dnn_conv_family, dnn_cl_describe_conv},
    {&dnn_convert_family, describe_conversion},
    {&dnn_copy_family, describe_copy},
    {&dnn_matmul_family, dnn_cl_describe_matmul},
    {&dnn_float_blend_family, describe_interpolation},
    {&dnn_transpose_family, describe_transpose},
    {&dnn_integer_lstm_family, describe_integer_lstm},
    {&dnn_integer_softmax_family, describe_integer_softmax},
    {&dnn_interpolate_family, describe_interpolation},
    {&dnn_layer_norm_family, describe_layer_norm},
    {&dnn_level_length_family, describe_level_length},
    {&dnn_level_norm_family, describe_level_norm},
    {&dnn_level_recurrent_family, describe_level_recurrent},
    {&dnn_level_softmax_family, describe_level_softmax},
    {&dnn_lookup_family, describe_lookup},
    {&dnn_lrn_family, describe_lrn},
    {&dnn_pool_family, describe_pool},
    {&dnn_gather_family, describe_gather},
    {&dnn_recurrent_family, describe_recurrence},
    {&dnn_softmax_family, describe_softmax},
    {&dnn_unary_family, describe_unary},
    {&dnn_unpool_family, describe_unpool},
};

/* Kernels count elements, and the bytes of a row, in 32 bits with room to round up. */
static bool is_addressable(const dnn_tensor *tensor)
{
    const int64_t limit = INT32_MAX - (1 << 16);
    return !tensor || (dnn_row_bytes(tensor->root) <= (size_t)limit &&
                       (int64_t)tensor->width * tensor->channels <= limit / tensor->rows);
}

static bool fits_kernels(const dnn_op *op)
{
    bool fits = op->output_count == 1 && op->input_count <= DNN_CL_MAX_INPUTS &&
                is_addressable(op->outputs[0]) &&
                dnn_cl_source_knows("DNN_ROUND_", op->epilogue.requant.rounding);
    for (int i = 0; i < op->input_count; i++)
        fits = fits && (dnn_op_packs(op, i) || is_addressable(op->inputs[i]));
    return fits;
}

void dnn_cl_description_release(dnn_cl_description *self)
{
    free(self->parameters);
    free(self->tables.bytes);
}

void dnn_cl_describe(dnn_cl_description *self)
{
    const dnn_op *op = self->op;
    dnn_cl_layer *layer = &self->layer;
    self->variant.source = fits_kernels(op) ? dnn_cl_kernel_name(op) : NULL;
    self->parameters = dnn_alloc(DNN_CL_PARAMETER_BYTES, 1, self->tables.error);
    self->tables.failed = !self->parameters;
    if (!self->variant.source || !self->parameters)
        return;
    for (int i = 0; i < op->input_count; i++) {
        if (!dnn_op_packs(op, i))
            layer->inputs[i] = operand_of(op->inputs[i], op->formats[i]);
    }
    layer->output =
        operand_of(op->outputs[0], (dnn_quant_params){0, op->epilogue.requant.zero_point});
    layer->rounding = op->epilogue.requant.rounding;
    layer->pixel_items = (int)dnn_divide_up(op->outputs[0]->channels, self->device->tuning.lanes);
    layer->row_items = op->outputs[0]->width;
    self->variant.lanes = self->device->tuning.lanes;
    self->variant.work.turns = (int64_t)PLAIN_TURNS * self->variant.lanes;
    add_epilogue(self);
    for (int i = 0; i < DNN_COUNT(families); i++) {
        if (families[i].family == op->family)
            families[i].describe(self);
    }
    self->variant.work.pixel_items = layer->pixel_items;
    self->variant.work.row_items = layer->row_items;
    if (self->variant.work.turns > DNN_CL_MOST_TURNS && self->device->ends_long_loops)
        leave_to_host(self);
}
