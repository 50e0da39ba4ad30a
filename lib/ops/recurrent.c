#include "ops/recurrent.h"

typedef struct stepper {
    const dnn_cell *cell;
    const dnn_view *weights;
    bool sums_in_floats;
    dnn_dynamic_factors factors; /* for weights of 8 bits; otherwise zeros */
    dnn_cell_step step;
} stepper;

static double element(const float *vector, int index)
{
    return vector ? vector[index] : 0;
}

static double limited(double value, double limit)
{
    value = value < -limit ? -limit : value;
    return value > limit ? limit : value;
}

static double input_term(const stepper *self, int gate, int unit)
{
    return self->step.products[gate * self->cell->units + unit];
}

static float float_product(const stepper *self, const float *hidden, int channel)
{
    float sum = 0;
    for (int i = 0; hidden && i < self->cell->units; i++)
        sum += hidden[i] * ((const float *)dnn_pixel(self->weights, 0, i))[channel];
    return sum;
}

static double state_term(const stepper *self, const float *hidden, int gate, int unit)
{
    int channel = gate * self->cell->units + unit;
    double sum = element(self->step.bias, channel);
    if (self->factors.weights)
        return hidden ? sum + dnn_dynamic_sum(&self->factors, channel) : sum;
    if (self->sums_in_floats)
        return sum + float_product(self, hidden, channel);
    for (int i = 0; i < self->cell->units; i++) {
        const float *weights = dnn_pixel(self->weights, 0, i);
        sum += element(hidden, i) * weights[channel];
    }
    return sum;
}

static double gate_sum(const stepper *self, int gate, int unit)
{
    return input_term(self, gate, unit) + state_term(self, self->step.hidden, gate, unit);
}

static double activate(const stepper *self, int function, double sum)
{
    return dnn_unary_apply(&self->cell->functions[function], limited(sum, self->cell->gate_limit));
}

static void step_rnn(const stepper *self)
{
    for (int unit = 0; unit < self->cell->units; unit++)
        self->step.state[unit] = (float)activate(self, DNN_GATE_FUNCTION, gate_sum(self, 0, unit));
}

static double gru_gate(const stepper *self, int gate, int unit)
{
    return activate(self, DNN_GATE_FUNCTION, gate_sum(self, gate, unit));
}

static void step_gru(const stepper *self)
{
    const dnn_cell *cell = self->cell;
    const float *hidden = self->step.hidden;
    float *reset_hidden = self->step.state + cell->units;
    for (int unit = 0; unit < cell->units && !cell->resets_product; unit++)
        reset_hidden[unit] = (float)(gru_gate(self, DNN_GRU_RESET, unit) * element(hidden, unit));
    for (int unit = 0; unit < cell->units; unit++) {
        double sum = input_term(self, DNN_GRU_CANDIDATE, unit);
        if (cell->resets_product)
            sum += gru_gate(self, DNN_GRU_RESET, unit) *
                   state_term(self, hidden, DNN_GRU_CANDIDATE, unit);
        else
            sum += state_term(self, reset_hidden, DNN_GRU_CANDIDATE, unit);
        double candidate = activate(self, DNN_CANDIDATE_FUNCTION, sum);
        double update = gru_gate(self, DNN_GRU_UPDATE, unit);
        self->step.state[unit] = (float)((1 - update) * candidate + update * element(hidden, unit));
    }
}

static double lstm_gate(const stepper *self, int gate, int unit, double cell_state)
{
    double sum = gate_sum(self, gate, unit);
    if (self->step.peepholes)
        sum += self->step.peepholes[gate * self->cell->units + unit] * cell_state;
    return activate(self, DNN_GATE_FUNCTION, sum);
}

static void step_lstm(const stepper *self)
{
    const dnn_cell *cell = self->cell;
    for (int unit = 0; unit < cell->units; unit++) {
        double before = element(self->step.cell, unit);
        double input = lstm_gate(self, DNN_LSTM_INPUT, unit, before);
        double forget =
            cell->couples_gates ? 1 - input : lstm_gate(self, DNN_LSTM_FORGET, unit, before);
        double candidate =
            activate(self, DNN_CANDIDATE_FUNCTION, gate_sum(self, DNN_LSTM_CANDIDATE, unit));
        double after = limited(forget * before + input * candidate, cell->cell_limit);
        double shown = dnn_unary_apply(&cell->functions[DNN_OUTPUT_FUNCTION], after);
        self->step.state[unit] = (float)(lstm_gate(self, DNN_LSTM_OUTPUT, unit, after) * shown);
        self->step.state[cell->units + unit] = (float)after;
    }
}

static void take_step(const stepper *self)
{
    if (self->cell->kind == DNN_CELL_LSTM)
        step_lstm(self);
    else if (self->cell->kind == DNN_CELL_GRU)
        step_gru(self);
    else
        step_rnn(self);
}

dnn_dynamic_factors dnn_state_factors(const dnn_op *op, const dnn_call *call)
{
    if (!dnn_recurs_dynamically(op))
        return (dnn_dynamic_factors){0};
    return (dnn_dynamic_factors){.depth = dnn_cell_of(op)->units,
                                 .weights = &call->inputs[DNN_RECURRENT_WEIGHTS],
                                 .weight_formats = &dnn_recurrent_of(op)->weight_formats};
}

static dnn_quant_params hidden_format(const dnn_op *op, const dnn_call *call, int y)
{
    dnn_float_range range = {0};
    for (int x = 0; x < op->outputs[0]->width; x++) {
        const float *hidden = dnn_cell_step_at(op, call, y, x).hidden;
        if (hidden)
            dnn_widen_range(&range, hidden, dnn_cell_of(op)->units);
    }
    return dnn_format_for_range(range);
}

static void run(const dnn_op *op, const dnn_call *call)
{
    stepper self = {.cell = dnn_cell_of(op),
                    .weights = &call->inputs[DNN_RECURRENT_WEIGHTS],
                    .sums_in_floats = dnn_recurrent_of(op)->sums_in_floats,
                    .factors = dnn_state_factors(op, call)};
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        if (dnn_recurs_dynamically(op))
            self.factors.format = hidden_format(op, call, y);
        for (int x = 0; x < op->outputs[0]->width; x++) {
            self.step = dnn_cell_step_at(op, call, y, x);
            self.factors.values = self.step.hidden;
            take_step(&self);
        }
    }
}

dnn_rows dnn_recurrent_rows_read(const dnn_op *op, int input, dnn_rows output)
{
    (void)op;
    if (input == DNN_RECURRENT_PRODUCTS)
        return output;
    bool is_first_state = input == DNN_RECURRENT_FIRST_HIDDEN || input == DNN_RECURRENT_FIRST_CELL;
    return (dnn_rows){0, is_first_state && output.begin > 0 ? 0 : 1};
}

uint64_t dnn_recurrent_macs(const dnn_op *op)
{
    const dnn_tensor *weights = op->inputs[DNN_RECURRENT_WEIGHTS];
    uint64_t steps = (uint64_t)op->outputs[0]->rows * (uint64_t)op->outputs[0]->width;
    return steps * (uint64_t)weights->width * (uint64_t)weights->channels;
}

static const dnn_kernel reference = {.name = "reference", .run = run};

const dnn_family dnn_recurrent_family = {
    .name = "recurrent",
    .input_count = DNN_RECURRENT_INPUTS,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_recurrent),
    .reference = &reference,
    .rows_read = dnn_recurrent_rows_read,
    .macs = dnn_recurrent_macs,
    .recurs = true,
};
