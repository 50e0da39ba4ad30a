/* RNN, GRU and LSTM between levels, with integer weights. */
#include "ops/level_recurrent.h"
#include "lower/rules/recurrent.h"
#include "ops/elementwise.h"

enum { MOST_FRACTION_BITS = 15 };

/* Sums of this many products leave their multipliers 12 bits or more. */
enum { MAX_DEPTH = 1 << 17 };

static bool has_usual_functions(const dnn_cell *cell)
{
    const dnn_unary *functions = cell->functions;
    return functions[DNN_GATE_FUNCTION].kind ==
               (cell->kind == DNN_CELL_RNN ? DNN_UNARY_TANH : DNN_UNARY_SIGMOID) &&
           functions[DNN_CANDIDATE_FUNCTION].kind == DNN_UNARY_TANH &&
           functions[DNN_OUTPUT_FUNCTION].kind == DNN_UNARY_TANH;
}

static bool has_integer_weights(const dnn_value *weights)
{
    const dnn_node *node = weights->producer;
    if (!weights->constant || !dnn_has_role(node, DNN_ROLE_DEQUANTIZE))
        return false;
    dnn_type type = node->inputs[0]->type;
    return (type == DNN_INT8 || type == DNN_INT16) && weights->shape.dims[2] <= MAX_DEPTH &&
           (node->inputs[1]->constant->count == 1 || dnn_node_axis(node, 1) == 1);
}

static bool lies_between_levels(const dnn_lowering *self, const dnn_direction *way)
{
    const dnn_node *node = way->node;
    const dnn_value *biases = dnn_node_input(node, DNN_RNN_BIASES);
    bool fits = dnn_is_quantized(self, node->inputs[DNN_RNN_SEQUENCE]) && !way->layer->is_dynamic &&
                has_integer_weights(node->inputs[DNN_RNN_INPUT_WEIGHTS]) &&
                has_integer_weights(node->inputs[DNN_RNN_STATE_WEIGHTS]) &&
                (!biases || biases->constant) && !dnn_node_input(node, DNN_RNN_PEEPHOLES);
    for (int i = 0; i < way->layer->directions; i++)
        fits = fits && has_usual_functions(&way->layer->cells[i]);
    for (int i = DNN_RNN_FIRST_HIDDEN; i <= DNN_RNN_FIRST_CELL; i++) {
        const dnn_value *first = dnn_node_input(node, i);
        fits = fits && (!first || first->constant || dnn_is_quantized(self, first));
    }
    for (int i = 0; i < node->output_count; i++) {
        const dnn_value *result = node->outputs[i];
        fits = fits && !result->is_output &&
               (result->reader_count == 0 ||
                dnn_has_role(dnn_value_sole_reader(result), DNN_ROLE_QUANTIZE) ||
                dnn_is_unary(dnn_value_sole_reader(result), DNN_UNARY_CLIP));
    }
    return fits;
}

/* With which an int16 reaches that magnitude; negative if none can. */
static int fraction_for(double reach)
{
    if (!(reach <= 1 << MOST_FRACTION_BITS))
        return -1;
    return MOST_FRACTION_BITS - (int)ceil(log2(fmax(reach, 1)));
}

static int fraction_for_format(dnn_type type, dnn_quant_params format)
{
    return fraction_for((double)dnn_largest_distance(type, format.zero_point) * format.scale);
}

static bool choose_first_fraction(dnn_lowering *self, const dnn_value *first, int *bits)
{
    *bits = MOST_FRACTION_BITS;
    if (!first)
        return true;
    if (!first->constant) {
        const dnn_operand *operand = dnn_operand_of(self, first);
        *bits = fraction_for_format(operand->tensor->type, operand->format);
        return true;
    }
    const float *reals = dnn_data_load(first->constant, DNN_FLOAT32, &self->work, self->error);
    for (size_t i = 0; reals && i < first->constant->count; i++)
        *bits = dnn_min(*bits, fraction_for(fabsf(reals[i])));
    return reals != NULL;
}

/* The last cell state is shown over the range of the format that it is rounded to. */
static bool choose_shown_fraction(dnn_lowering *self, const dnn_node *node, int *bits)
{
    dnn_epilogue_nodes epilogue;
    *bits = 0;
    if (node->output_count <= DNN_RNN_LAST_CELL || !node->outputs[DNN_RNN_LAST_CELL]->reader_count)
        return true;
    if (!dnn_match_epilogue(self, node->outputs[DNN_RNN_LAST_CELL], DNN_FUSE_UNIFORM, &epilogue))
        return false;
    *bits = epilogue.quantize_node
                ? fraction_for_format(epilogue.quantize_node->outputs[0]->type, epilogue.format)
                : -1;
    return true;
}

static int32_t real_of(double number)
{
    return (int32_t)fmax(-INT32_MAX, fmin(rint(ldexp(number, DNN_REAL_BITS)), INT32_MAX));
}

/* For the products of those weights with levels of that type and format. Every direction has the
 * same scales, so all decline or none. */
static dnn_match plan_terms(dnn_lowering *self, const dnn_direction *way, int input, dnn_type type,
                            dnn_quant_params format, const dnn_gate_term **result)
{
    const dnn_value *weights = way->node->inputs[input];
    const dnn_value *biases = dnn_node_input(way->node, DNN_RNN_BIASES);
    size_t channels = (size_t)dnn_gate_channels(way->layer);
    size_t first_bias = (2 * (size_t)way->index + (input == DNN_RNN_STATE_WEIGHTS)) * channels;
    dnn_channel_scales steps;
    dnn_gate_term *terms = dnn_lower_alloc(self, channels, sizeof *terms);
    float *bias = dnn_heap_alloc(&self->work, channels, sizeof *bias, self->error);
    if (!terms || !bias ||
        !dnn_node_channel_scales(weights->producer, &self->work, &steps, self->error) ||
        (biases &&
         !dnn_data_read(biases->constant, first_bias, channels, DNN_FLOAT32, bias, self->error)))
        return DNN_FAILED;
    int64_t largest = dnn_largest_distance(type, format.zero_point) * weights->shape.dims[2] *
                      dnn_largest_distance(weights->producer->inputs[0]->type, 0);
    int bits = dnn_min(31, 62 - dnn_bit_length((uint64_t)largest));
    for (size_t c = 0; c < channels; c++) {
        double real = ldexp(steps.scales[c % steps.count] * format.scale, DNN_REAL_BITS);
        if (steps.zero_points[c % steps.count] != 0 || !(fabs(real) < ldexp(1, bits - 1)))
            return DNN_DECLINED;
        terms[c] = (dnn_gate_term){dnn_factor_near(real, bits), real_of(bias[c])};
    }
    *result = terms;
    return DNN_DONE;
}

static const uint16_t *new_tanh(dnn_lowering *self)
{
    uint16_t *table = dnn_lower_alloc(self, DNN_TANH_POINTS, sizeof *table);
    for (int i = 0; table && i < DNN_TANH_POINTS; i++)
        table[i] = (uint16_t)dnn_min(real_of(tanh(ldexp(i, DNN_TANH_STEP_BITS - DNN_REAL_BITS))),
                                     UINT16_MAX);
    return table;
}

static dnn_quant_params format_with(int fraction_bits)
{
    return (dnn_quant_params){ldexpf(1, -fraction_bits), 0};
}

static dnn_match plan_cell(dnn_lowering *self, const dnn_direction *way, dnn_level_recurrent *cell)
{
    const dnn_node *node = way->node;
    const dnn_cell *given = &way->layer->cells[way->index];
    *cell = (dnn_level_recurrent){
        .kind = given->kind,
        .units = given->units,
        .couples_gates = given->couples_gates,
        .resets_product = given->resets_product,
        .gate_limit = real_of(given->gate_limit),
        .cell_limit = real_of(given->cell_limit),
        .tanh = new_tanh(self),
    };
    if (!cell->tanh ||
        !choose_first_fraction(self, dnn_node_input(node, DNN_RNN_FIRST_HIDDEN),
                               &cell->hidden_bits) ||
        !choose_first_fraction(self, dnn_node_input(node, DNN_RNN_FIRST_CELL),
                               &cell->first_cell_bits) ||
        !choose_shown_fraction(self, node, &cell->shown_cell_bits))
        return DNN_FAILED;
    if (cell->hidden_bits < 0 || cell->first_cell_bits < 0 || cell->shown_cell_bits < 0)
        return DNN_DECLINED;
    const dnn_operand *sequence = dnn_operand_of(self, node->inputs[DNN_RNN_SEQUENCE]);
    dnn_match match = plan_terms(self, way, DNN_RNN_INPUT_WEIGHTS, sequence->tensor->type,
                                 sequence->format, &cell->input_terms);
    return match != DNN_DONE ? match
                             : plan_terms(self, way, DNN_RNN_STATE_WEIGHTS, DNN_INT16,
                                          format_with(cell->hidden_bits), &cell->state_terms);
}

/* `stored` is that input, or the levels of a constant one. */
static dnn_tensor *fetch_stored(dnn_lowering *self, const dnn_direction *way, int input,
                                const dnn_value *stored)
{
    dnn_layout part;
    if (!dnn_find_direction_part(self, way, input, &part))
        return NULL;
    return dnn_fetch_part(self, stored, &part, (int)part.shape.dims[0], (int)part.shape.dims[1]);
}

static dnn_tensor *new_levels(dnn_lowering *self, int rows, int width, int channels)
{
    dnn_tensor *tensor = dnn_new_floats(self, rows, width, channels);
    if (tensor)
        tensor->type = DNN_INT16;
    return tensor;
}

/* `reals` is NULL for zeros. */
static dnn_tensor *constant_state(dnn_lowering *self, const dnn_direction *way,
                                  const dnn_tensor *reals, dnn_quant_params format)
{
    dnn_tensor *state = new_levels(self, 1, (int)way->layer->batch, way->layer->cells[0].units);
    if (!state)
        return NULL;
    size_t count = (size_t)state->width * (size_t)state->channels;
    int16_t *levels = dnn_lower_alloc(self, count, sizeof *levels);
    const float *numbers =
        reals ? dnn_data_load(reals->constant, DNN_FLOAT32, &self->work, self->error) : NULL;
    if (!levels || (reals && !numbers))
        return NULL;
    if (numbers)
        dnn_quantize_values(numbers, count, format, DNN_INT16, DNN_ROUND_EVEN, levels,
                            sizeof *levels);
    state->storage = DNN_CONSTANT;
    state->constant =
        dnn_data_in_memory(&self->program->heap, DNN_INT16, count, levels, self->error);
    return state->constant ? state : NULL;
}

static dnn_tensor *append_conversion(dnn_lowering *self, dnn_tensor *levels, dnn_quant_params from,
                                     dnn_quant_params to)
{
    if (levels->type == DNN_INT16 && from.scale == to.scale && from.zero_point == 0)
        return levels;
    dnn_op *op = dnn_new_op(self, &dnn_convert_family);
    dnn_scaler *scalers = dnn_lower_alloc(self, levels->channels, sizeof *scalers);
    if (!op || !scalers)
        return NULL;
    dnn_factor factor = dnn_factor_near((double)from.scale / to.scale, 31);
    for (int c = 0; c < levels->channels; c++)
        scalers[c] = (dnn_scaler){factor, factor};
    op->epilogue.requant = (dnn_requant){
        .scalers = scalers, .low = INT16_MIN, .high = INT16_MAX, .rounding = DNN_ROUND_EVEN};
    op->inputs[0] = levels;
    op->formats[0] = from;
    op->outputs[0] = new_levels(self, 1, levels->width, levels->channels);
    return op->outputs[0] && dnn_append_op(self, op) ? op->outputs[0] : NULL;
}

static dnn_tensor *fetch_first_state(dnn_lowering *self, const dnn_direction *way, int input,
                                     int fraction_bits)
{
    const dnn_value *first = dnn_node_input(way->node, input);
    dnn_tensor *stored = first ? fetch_stored(self, way, input, first) : NULL;
    if (first && !stored)
        return NULL;
    if (!first || first->constant)
        return constant_state(self, way, stored, format_with(fraction_bits));
    return append_conversion(self, stored, dnn_operand_of(self, first)->format,
                             format_with(fraction_bits));
}

static bool fetch_inputs(dnn_lowering *self, const dnn_direction *way, dnn_op *op)
{
    const dnn_level_recurrent *cell = dnn_level_recurrent_of(op);
    for (int i = DNN_RNN_SEQUENCE; i <= DNN_RNN_STATE_WEIGHTS; i++) {
        const dnn_value *input = way->node->inputs[i];
        op->inputs[DNN_LEVEL_SEQUENCE + i] =
            fetch_stored(self, way, i, input->constant ? input->producer->inputs[0] : input);
        if (!op->inputs[DNN_LEVEL_SEQUENCE + i])
            return false;
    }
    op->formats[DNN_LEVEL_SEQUENCE] =
        dnn_operand_of(self, way->node->inputs[DNN_RNN_SEQUENCE])->format;
    op->inputs[DNN_LEVEL_FIRST_HIDDEN] =
        fetch_first_state(self, way, DNN_RNN_FIRST_HIDDEN, cell->hidden_bits);
    if (!op->inputs[DNN_LEVEL_FIRST_HIDDEN] || cell->kind != DNN_CELL_LSTM)
        return op->inputs[DNN_LEVEL_FIRST_HIDDEN] != NULL;
    op->inputs[DNN_LEVEL_FIRST_CELL] =
        fetch_first_state(self, way, DNN_RNN_FIRST_CELL, cell->first_cell_bits);
    return op->inputs[DNN_LEVEL_FIRST_CELL] != NULL;
}

dnn_match dnn_append_level_recurrence(dnn_lowering *self, const dnn_direction *way,
                                      dnn_tensor **states,
                                      dnn_quant_params formats[DNN_RNN_OUTPUTS])
{
    if (!lies_between_levels(self, way))
        return DNN_DECLINED;
    dnn_op *op = dnn_new_op(self, &dnn_level_recurrent_family);
    if (!op)
        return DNN_FAILED;
    dnn_level_recurrent *cell = dnn_level_recurrent_of(op);
    dnn_match match = plan_cell(self, way, cell);
    if (match != DNN_DONE)
        return match;
    if (!fetch_inputs(self, way, op))
        return DNN_FAILED;
    formats[DNN_RNN_ALL_HIDDEN] = formats[DNN_RNN_LAST_HIDDEN] = format_with(cell->hidden_bits);
    formats[DNN_RNN_LAST_CELL] = format_with(cell->shown_cell_bits);
    *states = op->outputs[0] = new_levels(self, (int)way->layer->steps, (int)way->layer->batch,
                                          dnn_state_parts(cell->kind) * cell->units);
    return dnn_done_if(*states && dnn_append_op(self, op));
}
