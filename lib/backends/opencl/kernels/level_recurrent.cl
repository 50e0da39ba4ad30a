/* RNN, GRU and LSTM on levels, as lib/ops/level_recurrent.c defines them. */

typedef struct dnn_cl_level_cell {
    dnn_cl_table input_terms, state_terms, tanh;
    int kind, units, couples_gates, resets_product;
    int gate_limit, cell_limit;
    int hidden_bits, first_cell_bits, shown_cell_bits;
} dnn_cl_level_cell;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_level_cell)

#define ONE (1 << DNN_REAL_BITS)

enum { SEQUENCE, INPUT_WEIGHTS, STATE_WEIGHTS, FIRST_HIDDEN, FIRST_CELL };
enum { HIDDEN, SHOWN, CELL_HIGH, CELL_LOW };
enum { GRU_UPDATE, GRU_RESET, GRU_CANDIDATE };
enum { LSTM_INPUT, LSTM_OUTPUT, LSTM_FORGET, LSTM_CANDIDATE };

typedef struct gate_term {
    int multiplier, shift, bias;
} gate_term;

/* One unit in one step of one sequence. */
typedef struct place {
    const step_data *data;
    global const dnn_cl_level_cell *cell;
    global const short *hidden; /* before the step */
    global short *state;
    int y, x, unit;
} place;

static long shift_up(long value, int shift)
{
    return (value + (1L << (shift - 1))) >> shift;
}

static long limited(long value, long limit)
{
    return clamp(value, -limit, limit);
}

static long multiply(long a, long b)
{
    return shift_up(a * b, DNN_REAL_BITS);
}

static short narrowed(long value, int fraction_bits)
{
    return convert_short_sat(shift_up(value, DNN_REAL_BITS - fraction_bits));
}

static long widened(short level, int fraction_bits)
{
    return (long)level * (ONE >> fraction_bits);
}

static long hyperbolic_tangent(const place *at, long x)
{
    const int spacing = 1 << DNN_TANH_STEP_BITS;
    int magnitude = min((long)abs(x), (long)(DNN_TANH_POINTS - 1) * spacing - 1);
    global const ushort *point = TABLE(ushort, at->data->op, at->cell->tanh) + magnitude / spacing;
    int result = point[0] + ((point[1] - point[0]) * (magnitude % spacing) + spacing / 2) / spacing;
    return x < 0 ? -result : result;
}

static long squashed(const place *at, long sum)
{
    return hyperbolic_tangent(at, limited(sum, at->cell->gate_limit));
}

static long finish_term(const place *at, dnn_cl_table terms, int channel, long sum)
{
    gate_term form = TABLE(gate_term, at->data->op, terms)[channel];
    return (long)convert_int_sat(shift_up(sum * form.multiplier, form.shift)) + form.bias;
}

static long input_term(const place *at, int gate)
{
    global const dnn_cl_operand *sequence = &at->data->op->inputs[SEQUENCE];
    int channel = gate * at->cell->units + at->unit;
    long sum = 0;
    for (int i = 0; i < sequence->channels; i++) {
        long centred = input_level(at->data, SEQUENCE, at->y, at->x, i) - sequence->zero_point;
        sum += centred * input_level(at->data, INPUT_WEIGHTS, 0, channel, i);
    }
    return finish_term(at, at->cell->input_terms, channel, sum);
}

static long state_term(const place *at, global const short *hidden, int gate)
{
    int channel = gate * at->cell->units + at->unit;
    long sum = 0;
    for (int i = 0; i < at->cell->units; i++)
        sum += hidden[i] * input_level(at->data, STATE_WEIGHTS, 0, channel, i);
    return finish_term(at, at->cell->state_terms, channel, sum);
}

static long gate_sum(const place *at, int gate)
{
    return input_term(at, gate) + state_term(at, at->hidden, gate);
}

static long open_gate(const place *at, int gate)
{
    long sum = limited(gate_sum(at, gate), at->cell->gate_limit);
    return (ONE + hyperbolic_tangent(at, sum / 2) + 1) / 2;
}

static void store_part(const place *at, int part, short level)
{
    at->state[part * at->cell->units + at->unit] = level;
}

static void step_gru(const place *at)
{
    long sum = input_term(at, GRU_CANDIDATE);
    if (at->cell->resets_product)
        sum += multiply(open_gate(at, GRU_RESET), state_term(at, at->hidden, GRU_CANDIDATE));
    else
        sum += state_term(at, at->state + at->cell->units, GRU_CANDIDATE);
    long candidate = squashed(at, sum);
    long before = widened(at->hidden[at->unit], at->cell->hidden_bits);
    long kept = multiply(open_gate(at, GRU_UPDATE), before - candidate);
    store_part(at, HIDDEN, narrowed(candidate + kept, at->cell->hidden_bits));
}

static long cell_before(const place *at)
{
    int units = at->cell->units;
    if (at->y == 0)
        return widened(input_level(at->data, FIRST_CELL, 0, at->x, at->unit),
                       at->cell->first_cell_bits);
    return (long)at->hidden[CELL_HIGH * units + at->unit] * ONE +
           (ushort)at->hidden[CELL_LOW * units + at->unit];
}

static void step_lstm(const place *at)
{
    long input = open_gate(at, LSTM_INPUT);
    long forget = at->cell->couples_gates ? ONE - input : open_gate(at, LSTM_FORGET);
    long added = multiply(input, squashed(at, gate_sum(at, LSTM_CANDIDATE)));
    long after = limited(multiply(forget, cell_before(at)) + added, at->cell->cell_limit);
    long hidden = multiply(open_gate(at, LSTM_OUTPUT), hyperbolic_tangent(at, after));
    store_part(at, HIDDEN, narrowed(hidden, at->cell->hidden_bits));
    store_part(at, SHOWN, narrowed(after, at->cell->shown_cell_bits));
    store_part(at, CELL_HIGH, after >> DNN_REAL_BITS);
    store_part(at, CELL_LOW, as_short((ushort)after));
}

static void compute(const step_data *self, int phase, int y, int x, int unit, int count)
{
    global const dnn_cl_level_cell *cell = parameters(self->op);
    global const uchar *before =
        y == 0 ? input_at(self, FIRST_HIDDEN, 0, x, 0) : output_at(self, y - 1, x, 0);
    place at = {self, cell, (global const short *)before, (global short *)output_at(self, y, x, 0),
                y,    x};
    for (at.unit = unit; at.unit < unit + count; at.unit++) {
        if (phase == 0) {
            if (cell->kind == DNN_CELL_GRU && !cell->resets_product)
                store_part(&at, SHOWN, multiply(open_gate(&at, GRU_RESET), at.hidden[at.unit]));
        } else if (cell->kind == DNN_CELL_LSTM) {
            step_lstm(&at);
        } else if (cell->kind == DNN_CELL_GRU) {
            step_gru(&at);
        } else {
            store_part(&at, HIDDEN, narrowed(squashed(&at, gate_sum(&at, 0)), cell->hidden_bits));
        }
    }
}
#endif
