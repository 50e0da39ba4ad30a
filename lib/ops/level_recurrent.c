#include "ops/level_recurrent.h"

enum { ONE = 1 << DNN_REAL_BITS };

/* One step of one sequence. */
typedef struct stepper {
    const dnn_op *op;
    const dnn_call *call;
    const dnn_level_recurrent *cell;
    dnn_dot_product *dot;
    dnn_level_vector input;
    const int16_t *hidden;     /* before the step */
    const int16_t *first_cell; /* NULL after the first step */
    int16_t *state;
} stepper;

static int64_t limited(int64_t value, int32_t limit)
{
    return dnn_clamp(value, -(int64_t)limit, limit);
}

static int64_t multiply(int64_t a, int64_t b)
{
    return dnn_shift_rounded(a * b, DNN_REAL_BITS, DNN_ROUND_UP);
}

static int16_t narrowed(int64_t real, int fraction_bits)
{
    int64_t level = dnn_shift_rounded(real, DNN_REAL_BITS - fraction_bits, DNN_ROUND_UP);
    return (int16_t)dnn_clamp(level, INT16_MIN, INT16_MAX);
}

static int64_t widened(int16_t level, int fraction_bits)
{
    return (int64_t)level * (ONE >> fraction_bits);
}

static int64_t hyperbolic_tangent(const stepper *self, int64_t x)
{
    const int64_t step = 1 << DNN_TANH_STEP_BITS;
    int64_t magnitude = dnn_clamp(x < 0 ? -x : x, 0, (DNN_TANH_POINTS - 1) * step - 1);
    const uint16_t *point = &self->cell->tanh[magnitude / step];
    int64_t result = point[0] + ((point[1] - point[0]) * (magnitude % step) + step / 2) / step;
    return x < 0 ? -result : result;
}

static int64_t squashed(const stepper *self, int64_t sum)
{
    return hyperbolic_tangent(self, limited(sum, self->cell->gate_limit));
}

static int64_t logistic(const stepper *self, int64_t sum)
{
    return (ONE + hyperbolic_tangent(self, limited(sum, self->cell->gate_limit) / 2) + 1) / 2;
}

static int64_t term(const stepper *self, int weights, const dnn_level_vector *vector, int gate,
                    int unit)
{
    const dnn_level_recurrent *cell = self->cell;
    int channel = gate * cell->units + unit;
    const dnn_gate_term *form =
        (weights == DNN_LEVEL_INPUT_WEIGHTS ? cell->input_terms : cell->state_terms) + channel;
    int64_t sum = self->dot(vector, self->op->inputs[weights]->type,
                            dnn_pixel(&self->call->inputs[weights], 0, channel));
    return dnn_clamp(dnn_scale(sum, form->factor, DNN_ROUND_UP), INT32_MIN, INT32_MAX) + form->bias;
}

static int64_t input_term(const stepper *self, int gate, int unit)
{
    return term(self, DNN_LEVEL_INPUT_WEIGHTS, &self->input, gate, unit);
}

static int64_t state_term(const stepper *self, const int16_t *hidden, int gate, int unit)
{
    dnn_level_vector vector = {.type = DNN_INT16, .levels = hidden, .count = self->cell->units};
    return term(self, DNN_LEVEL_STATE_WEIGHTS, &vector, gate, unit);
}

static int64_t gate_sum(const stepper *self, int gate, int unit)
{
    return input_term(self, gate, unit) + state_term(self, self->hidden, gate, unit);
}

static int64_t open_gate(const stepper *self, int gate, int unit)
{
    return logistic(self, gate_sum(self, gate, unit));
}

static void step_rnn(const stepper *self)
{
    for (int unit = 0; unit < self->cell->units; unit++)
        self->state[unit] =
            narrowed(squashed(self, gate_sum(self, 0, unit)), self->cell->hidden_bits);
}

static void step_gru(const stepper *self)
{
    const dnn_level_recurrent *cell = self->cell;
    int16_t *reset_hidden = self->state + cell->units;
    for (int unit = 0; unit < cell->units && !cell->resets_product; unit++)
        reset_hidden[unit] =
            (int16_t)multiply(open_gate(self, DNN_GRU_RESET, unit), self->hidden[unit]);
    for (int unit = 0; unit < cell->units; unit++) {
        int64_t sum = input_term(self, DNN_GRU_CANDIDATE, unit);
        if (cell->resets_product)
            sum += multiply(open_gate(self, DNN_GRU_RESET, unit),
                            state_term(self, self->hidden, DNN_GRU_CANDIDATE, unit));
        else
            sum += state_term(self, reset_hidden, DNN_GRU_CANDIDATE, unit);
        int64_t candidate = squashed(self, sum);
        int64_t before = widened(self->hidden[unit], cell->hidden_bits);
        int64_t kept = multiply(open_gate(self, DNN_GRU_UPDATE, unit), before - candidate);
        self->state[unit] = narrowed(candidate + kept, cell->hidden_bits);
    }
}

static int64_t cell_before(const stepper *self, int unit)
{
    int units = self->cell->units;
    if (self->first_cell)
        return widened(self->first_cell[unit], self->cell->first_cell_bits);
    return (int64_t)self->hidden[DNN_PART_CELL_HIGH * units + unit] * ONE +
           (uint16_t)self->hidden[DNN_PART_CELL_LOW * units + unit];
}

static void step_lstm(const stepper *self)
{
    const dnn_level_recurrent *cell = self->cell;
    int units = cell->units;
    for (int unit = 0; unit < units; unit++) {
        int64_t input = open_gate(self, DNN_LSTM_INPUT, unit);
        int64_t forget = cell->couples_gates ? ONE - input : open_gate(self, DNN_LSTM_FORGET, unit);
        int64_t added = multiply(input, squashed(self, gate_sum(self, DNN_LSTM_CANDIDATE, unit)));
        int64_t after =
            limited(multiply(forget, cell_before(self, unit)) + added, cell->cell_limit);
        int64_t hidden =
            multiply(open_gate(self, DNN_LSTM_OUTPUT, unit), hyperbolic_tangent(self, after));
        self->state[unit] = narrowed(hidden, cell->hidden_bits);
        self->state[DNN_PART_SHOWN * units + unit] = narrowed(after, cell->shown_cell_bits);
        self->state[DNN_PART_CELL_HIGH * units + unit] = (int16_t)(after >> DNN_REAL_BITS);
        self->state[DNN_PART_CELL_LOW * units + unit] = (int16_t)(after & (ONE - 1));
    }
}

void dnn_run_level_recurrent(const dnn_op *op, const dnn_call *call, dnn_dot_product *dot)
{
    static void (*const steps[])(const stepper *) = {
        [DNN_CELL_RNN] = step_rnn, [DNN_CELL_GRU] = step_gru, [DNN_CELL_LSTM] = step_lstm};
    stepper self = {
        .op = op,
        .call = call,
        .cell = dnn_level_recurrent_of(op),
        .dot = dot,
        .input = {.type = op->inputs[DNN_LEVEL_SEQUENCE]->type,
                  .zero_point = op->formats[DNN_LEVEL_SEQUENCE].zero_point,
                  .count = op->inputs[DNN_LEVEL_SEQUENCE]->channels},
    };
    for (int y = call->rows.begin; y < call->rows.end; y++) {
        for (int x = 0; x < op->outputs[0]->width; x++) {
            self.input.levels = dnn_pixel(&call->inputs[DNN_LEVEL_SEQUENCE], y, x);
            self.hidden = y == 0 ? dnn_pixel(&call->inputs[DNN_LEVEL_FIRST_HIDDEN], 0, x)
                                 : dnn_pixel(&call->outputs[0], y - 1, x);
            self.first_cell = y == 0 && op->inputs[DNN_LEVEL_FIRST_CELL]
                                  ? dnn_pixel(&call->inputs[DNN_LEVEL_FIRST_CELL], 0, x)
                                  : NULL;
            self.state = dnn_pixel(&call->outputs[0], y, x);
            steps[self.cell->kind](&self);
        }
    }
}

static int64_t dot_product(const dnn_level_vector *vector, dnn_type type, const void *weights)
{
    int64_t sum = 0;
    for (int i = 0; i < vector->count; i++) {
        int64_t centred = dnn_level_at(vector->type, vector->levels, i) - vector->zero_point;
        sum += centred * dnn_level_at(type, weights, i);
    }
    return sum;
}

static void run(const dnn_op *op, const dnn_call *call)
{
    dnn_run_level_recurrent(op, call, dot_product);
}

static dnn_rows rows_read(const dnn_op *op, int input, dnn_rows output)
{
    (void)op;
    if (input == DNN_LEVEL_SEQUENCE)
        return output;
    return (dnn_rows){0, input >= DNN_LEVEL_FIRST_HIDDEN && output.begin > 0 ? 0 : 1};
}

static uint64_t macs(const dnn_op *op)
{
    const dnn_tensor *weights = op->inputs[DNN_LEVEL_INPUT_WEIGHTS];
    uint64_t steps = (uint64_t)op->outputs[0]->rows * (uint64_t)op->outputs[0]->width;
    return steps * (uint64_t)weights->width *
           ((uint64_t)weights->channels + (uint64_t)dnn_level_recurrent_of(op)->units);
}

static size_t table_bytes(const dnn_op *op)
{
    return (size_t)op->inputs[DNN_LEVEL_INPUT_WEIGHTS]->width * 2 * sizeof(dnn_gate_term) +
           sizeof(uint16_t[DNN_TANH_POINTS]);
}

static const dnn_kernel reference = {.name = "reference", .run = run};

const dnn_family dnn_level_recurrent_family = {
    .name = "level_recurrent",
    .input_count = DNN_LEVEL_RECURRENT_INPUTS,
    .output_count = 1,
    .parameter_bytes = sizeof(dnn_level_recurrent),
    .reference = &reference,
    .rows_read = rows_read,
    .macs = macs,
    .table_bytes = table_bytes,
    .recurs = true,
};
