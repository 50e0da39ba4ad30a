/* A step of a recurrent layer first takes the state's product with the weights, for all gates at
 * once, into the scratch. That reads the weights in the order in which they lie. */
#include "ops/recurrent.h"
#include "backends/cpu/f32/dynamic_product.h"
#include "backends/cpu/f32/functions.h"

enum { DEPTH = 8 }; /* the units whose terms are added between a load and a store of the sums */

typedef struct stepper {
    dnn_cell cell;
    const float *weights;
    size_t stride; /* from one unit's weights to the next's */
    float *sums;
    void *levels;                /* the rest of the scratch */
    dnn_dynamic_factors factors; /* for weights of 8 bits; otherwise zeros */
    dnn_cell_step step;
} stepper;

DNN_INLINE vfloat load_or_zeros(const float *vector, int first, int count)
{
    return vector ? load_floats(vector + first, count) : splat(0);
}

/* Two chains of additions halve the wait where there are few channels. */
DNN_INLINE vfloat add_terms(vfloat sums, const vfloat *factors, const float *weights, size_t stride,
                            const int depth, const int count)
{
    vfloat chains[2] = {sums, splat(0)};
    DNN_UNROLL
    for (int i = 0; i < depth; i++)
        chains[i % 2] =
            multiply_add(factors[i], load_floats(weights + i * stride, count), chains[i % 2]);
    return chains[0] + chains[1];
}

/* The last vector of sums is stored whole, since a masked store is slow to read back. */
DNN_INLINE void add_units(const stepper *self, const float *hidden, int unit, int first, int end,
                          const int depth)
{
    vfloat factors[DEPTH];
    DNN_UNROLL
    for (int i = 0; i < depth; i++)
        factors[i] = splat(hidden[unit + i]);
    size_t stride = self->stride;
    const float *weights = self->weights + unit * stride;
    float *sums = self->sums;
    int c = first;
    for (; c + LANES <= end; c += LANES) {
        vfloat before = load_floats(sums + c, LANES);
        store_floats(sums + c, LANES,
                     add_terms(before, factors, weights + c, stride, depth, LANES));
    }
    if (c < end) {
        vfloat before = load_floats(sums + c, LANES);
        store_floats(sums + c, LANES,
                     add_terms(before, factors, weights + c, stride, depth, end - c));
    }
}

/* Sets the sums of some gates, and spoils those of later ones. */
static void multiply_state(const stepper *self, const float *hidden, int first_gate, int end_gate)
{
    int units = self->cell.units;
    int first = first_gate * units;
    int end = end_gate * units;
    for (int c = first; c < end; c += LANES)
        store_floats(self->sums + c, LANES,
                     load_or_zeros(self->step.bias, c, dnn_min(LANES, end - c)));
    if (!hidden)
        return;
    int unit = 0;
    for (; unit + DEPTH <= units; unit += DEPTH)
        add_units(self, hidden, unit, first, end, DEPTH);
    for (; unit + DEPTH / 2 <= units; unit += DEPTH / 2)
        add_units(self, hidden, unit, first, end, DEPTH / 2);
    for (; unit < units; unit++)
        add_units(self, hidden, unit, first, end, 1);
}

DNN_INLINE vfloat apply(const dnn_unary *function, vfloat x)
{
    switch (function->kind) {
    case DNN_UNARY_SIGMOID:
        return times_logistic(splat(1), 1, x);
    case DNN_UNARY_TANH:
        return hyperbolic_tangent(x);
    case DNN_UNARY_HARD_SIGMOID:
        return clamp_floats(function->alpha * x + function->beta, splat(0), splat(1));
    default:
        return larger(splat(0), x);
    }
}

DNN_INLINE vfloat limited(vfloat values, float limit)
{
    return clamp_floats(values, splat(-limit), splat(limit));
}

DNN_INLINE vfloat activate(const stepper *self, int function, vfloat sums)
{
    return apply(&self->cell.functions[function], limited(sums, self->cell.gate_limit));
}

DNN_INLINE vfloat load_gate(const stepper *self, const float *gates, int gate, int unit, int count)
{
    return load_floats(gates + (size_t)gate * self->cell.units + unit, count);
}

DNN_INLINE vfloat gate_sums(const stepper *self, int gate, int unit, int count)
{
    return load_gate(self, self->step.products, gate, unit, count) +
           load_gate(self, self->sums, gate, unit, count);
}

static void step_rnn(const stepper *self)
{
    multiply_state(self, self->step.hidden, 0, 1);
    for (int unit = 0; unit < self->cell.units; unit += LANES) {
        int count = dnn_min(LANES, self->cell.units - unit);
        store_floats(self->step.state + unit, count,
                     activate(self, DNN_GATE_FUNCTION, gate_sums(self, 0, unit, count)));
    }
}

DNN_INLINE vfloat gru_gate(const stepper *self, int gate, int unit, int count)
{
    return activate(self, DNN_GATE_FUNCTION, gate_sums(self, gate, unit, count));
}

static void multiply_reset_state(const stepper *self)
{
    int units = self->cell.units;
    float *reset_hidden = self->step.state + units;
    multiply_state(self, self->step.hidden, 0, DNN_GRU_CANDIDATE);
    for (int unit = 0; unit < units; unit += LANES) {
        int count = dnn_min(LANES, units - unit);
        store_floats(reset_hidden + unit, count,
                     gru_gate(self, DNN_GRU_RESET, unit, count) *
                         load_or_zeros(self->step.hidden, unit, count));
    }
    multiply_state(self, reset_hidden, DNN_GRU_CANDIDATE, DNN_GRU_GATES);
}

static void step_gru(const stepper *self)
{
    if (self->cell.resets_product)
        multiply_state(self, self->step.hidden, 0, DNN_GRU_GATES);
    else
        multiply_reset_state(self);
    for (int unit = 0; unit < self->cell.units; unit += LANES) {
        int count = dnn_min(LANES, self->cell.units - unit);
        vfloat sums = load_gate(self, self->sums, DNN_GRU_CANDIDATE, unit, count);
        if (self->cell.resets_product)
            sums *= gru_gate(self, DNN_GRU_RESET, unit, count);
        sums += load_gate(self, self->step.products, DNN_GRU_CANDIDATE, unit, count);
        vfloat candidate = activate(self, DNN_CANDIDATE_FUNCTION, sums);
        vfloat update = gru_gate(self, DNN_GRU_UPDATE, unit, count);
        vfloat kept = update * load_or_zeros(self->step.hidden, unit, count);
        store_floats(self->step.state + unit, count, multiply_add(1 - update, candidate, kept));
    }
}

DNN_INLINE vfloat lstm_gate(const stepper *self, int gate, int unit, int count, vfloat cell_state)
{
    vfloat sums = gate_sums(self, gate, unit, count);
    if (self->step.peepholes)
        sums += load_gate(self, self->step.peepholes, gate, unit, count) * cell_state;
    return activate(self, DNN_GATE_FUNCTION, sums);
}

static void step_lstm(const stepper *self)
{
    const dnn_cell *cell = &self->cell;
    if (self->factors.weights && self->step.hidden)
        multiply_dynamically(&self->factors, DNN_LSTM_GATES * cell->units, self->step.bias,
                             self->sums, self->levels);
    else
        multiply_state(self, self->step.hidden, 0, DNN_LSTM_GATES);
    for (int unit = 0; unit < cell->units; unit += LANES) {
        int count = dnn_min(LANES, cell->units - unit);
        vfloat before = load_or_zeros(self->step.cell, unit, count);
        vfloat input = lstm_gate(self, DNN_LSTM_INPUT, unit, count, before);
        vfloat forget = 1 - input;
        if (!cell->couples_gates)
            forget = lstm_gate(self, DNN_LSTM_FORGET, unit, count, before);
        vfloat candidate = activate(self, DNN_CANDIDATE_FUNCTION,
                                    gate_sums(self, DNN_LSTM_CANDIDATE, unit, count));
        vfloat after = limited(multiply_add(forget, before, input * candidate), cell->cell_limit);
        vfloat output = lstm_gate(self, DNN_LSTM_OUTPUT, unit, count, after);
        store_floats(self->step.state + unit, count,
                     output * apply(&cell->functions[DNN_OUTPUT_FUNCTION], after));
        store_floats(self->step.state + cell->units + unit, count, after);
    }
}

static dnn_quant_params hidden_format(const dnn_op *op, const dnn_call *call, int y)
{
    int width = op->outputs[0]->width;
    int units = dnn_cell_of(op)->units;
    if (y > 0)
        return format_for_rows(&call->outputs[0], (dnn_rows){y - 1, y}, width, units);
    dnn_rows rows = {0, op->inputs[DNN_RECURRENT_FIRST_HIDDEN] ? 1 : 0};
    return format_for_rows(&call->inputs[DNN_RECURRENT_FIRST_HIDDEN], rows, width, units);
}

static void run(const dnn_op *op, const dnn_call *call)
{
    static void (*const steps[])(const stepper *) = {
        [DNN_CELL_RNN] = step_rnn, [DNN_CELL_GRU] = step_gru, [DNN_CELL_LSTM] = step_lstm};
    const dnn_view *weights = &call->inputs[DNN_RECURRENT_WEIGHTS];
    stepper self = {
        .cell = *dnn_cell_of(op),
        .weights = dnn_recurs_dynamically(op) ? NULL : float_pixel(weights, 0, 0),
        .stride = weights->pixel_bytes / sizeof(float),
        .sums = call->scratch,
        .levels = (char *)call->scratch + dnn_recurrent_scratch_bytes(op),
        .factors = dnn_state_factors(op, call),
    };
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        if (dnn_recurs_dynamically(op))
            self.factors.format = hidden_format(op, call, y);
        for (int x = 0; x < op->outputs[0]->width; x++) {
            self.step = dnn_cell_step_at(op, call, y, x);
            self.factors.values = self.step.hidden;
            steps[self.cell.kind](&self);
        }
    }
}

static bool accepts(const dnn_op *op)
{
    for (int i = 0; i < DNN_CELL_FUNCTIONS; i++) {
        dnn_unary_kind kind = dnn_cell_of(op)->functions[i].kind;
        if (kind != DNN_UNARY_SIGMOID && kind != DNN_UNARY_TANH && kind != DNN_UNARY_RELU &&
            kind != DNN_UNARY_HARD_SIGMOID)
            return false;
    }
    return true;
}

static size_t scratch_bytes(const dnn_op *op)
{
    size_t levels =
        dnn_recurs_dynamically(op) ? dnn_dynamic_level_bytes(dnn_cell_of(op)->units) : 0;
    return dnn_recurrent_scratch_bytes(op) + levels;
}

const dnn_kernel DNN_PER_VARIANT(dnn_recurrent_float) = {
    .name = "recurrent_float",
    .family = &dnn_recurrent_family,
    .accepts = accepts,
    .run = run,
    .scratch_bytes = scratch_bytes,
};
