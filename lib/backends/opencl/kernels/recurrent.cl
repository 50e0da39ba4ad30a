/* RNN, GRU and LSTM in floats, as lib/ops/recurrent.c has them. */

typedef struct dnn_cl_cell {
    int kind, units;
    int functions[3];
    float alphas[3], betas[3];
    float gate_limit, cell_limit;
    int couples_gates, resets_product;
} dnn_cl_cell;

#ifdef __OPENCL_VERSION__
DEFINE_PARAMETERS(dnn_cl_cell)

enum { PRODUCTS, WEIGHTS, FIRST_HIDDEN, FIRST_CELL, BIAS, PEEPHOLES };
enum { GRU_UPDATE, GRU_RESET, GRU_CANDIDATE };
enum { LSTM_INPUT, LSTM_OUTPUT, LSTM_FORGET, LSTM_CANDIDATE };
enum { GATE_FUNCTION, CANDIDATE_FUNCTION, OUTPUT_FUNCTION };

/* Some units in one step of one sequence. */
typedef struct place {
    const step_data *data;
    global const dnn_cl_cell *cell;
    int y, x, unit, count;
} place;

static floats load_gate(const place *at, int input, int y, int x, int gate)
{
    if (at->data->op->inputs[input].rows == 0)
        return 0;
    return load_float(input_at(at->data, input, y, x, gate * at->cell->units + at->unit),
                      at->count);
}

/* The hidden or the cell state before the step; 0 if that is all zeros. */
static global const float *state_before(const place *at, int input)
{
    int first = input == FIRST_CELL ? at->cell->units : 0;
    if (at->y > 0)
        return (global const float *)output_at(at->data, at->y - 1, at->x, first);
    if (at->data->op->inputs[input].rows == 0)
        return 0;
    return (global const float *)input_at(at->data, input, 0, at->x, 0);
}

static floats load_before(const place *at, int input)
{
    global const float *state = state_before(at, input);
    if (!state)
        return 0;
    return load_float((global const uchar *)(state + at->unit), at->count);
}

static void store_state(const place *at, int half_index, floats values)
{
    int channel = half_index * at->cell->units + at->unit;
    store_float(values, output_at(at->data, at->y, at->x, channel), at->count);
}

static floats state_term(const place *at, global const float *hidden, int gate)
{
    floats sums = load_gate(at, BIAS, 0, 0, gate);
    for (int i = 0; hidden && i < at->cell->units; i++)
        sums += hidden[i] * load_gate(at, WEIGHTS, 0, i, gate);
    return sums;
}

static floats gate_sums(const place *at, int gate)
{
    return load_gate(at, PRODUCTS, at->y, at->x, gate) +
           state_term(at, state_before(at, FIRST_HIDDEN), gate);
}

static floats limited(floats values, float limit)
{
    values = values < -limit ? -limit : values;
    return values > limit ? limit : values;
}

/* A copy of `apply` for each gate would take long to compile. */
__attribute__((noinline)) static void apply_to_lanes(global const dnn_cl_cell *cell, int function,
                                                     float *lanes, int count)
{
    for (int lane = 0; lane < count; lane++)
        lanes[lane] = apply(cell->functions[function], cell->alphas[function],
                            cell->betas[function], lanes[lane]);
}

static floats apply_function(const place *at, int function, floats values)
{
    float lanes[LANES];
    VECTOR(vstore)(values, 0, lanes);
    apply_to_lanes(at->cell, function, lanes, at->count);
    return VECTOR(vload)(0, lanes);
}

static floats open_gate(const place *at, int function, floats sums)
{
    return apply_function(at, function, limited(sums, at->cell->gate_limit));
}

static floats gru_gate(const place *at, int gate)
{
    return open_gate(at, GATE_FUNCTION, gate_sums(at, gate));
}

static void step_gru(const place *at)
{
    floats sums = load_gate(at, PRODUCTS, at->y, at->x, GRU_CANDIDATE);
    if (at->cell->resets_product) {
        sums +=
            gru_gate(at, GRU_RESET) * state_term(at, state_before(at, FIRST_HIDDEN), GRU_CANDIDATE);
    } else {
        global uchar *reset_hidden = output_at(at->data, at->y, at->x, at->cell->units);
        sums += state_term(at, (global const float *)reset_hidden, GRU_CANDIDATE);
    }
    floats update = gru_gate(at, GRU_UPDATE);
    floats candidate = open_gate(at, CANDIDATE_FUNCTION, sums);
    store_state(at, 0, (1 - update) * candidate + update * load_before(at, FIRST_HIDDEN));
}

static floats lstm_gate(const place *at, int gate, floats cell_state)
{
    floats sums = gate_sums(at, gate);
    if (at->data->op->inputs[PEEPHOLES].rows > 0)
        sums += load_gate(at, PEEPHOLES, 0, 0, gate) * cell_state;
    return open_gate(at, GATE_FUNCTION, sums);
}

static void step_lstm(const place *at)
{
    floats before = load_before(at, FIRST_CELL);
    floats input = lstm_gate(at, LSTM_INPUT, before);
    floats forget = 1 - input;
    if (!at->cell->couples_gates)
        forget = lstm_gate(at, LSTM_FORGET, before);
    floats candidate = open_gate(at, CANDIDATE_FUNCTION, gate_sums(at, LSTM_CANDIDATE));
    floats after = limited(forget * before + input * candidate, at->cell->cell_limit);
    store_state(at, 0,
                lstm_gate(at, LSTM_OUTPUT, after) * apply_function(at, OUTPUT_FUNCTION, after));
    store_state(at, 1, after);
}

static void compute(const step_data *self, int phase, int y, int x, int unit, int count)
{
    global const dnn_cl_cell *cell = parameters(self->op);
    place at = {self, cell, y, x, unit, count};
    if (phase == 0) {
        if (cell->kind == DNN_CELL_GRU && !cell->resets_product)
            store_state(&at, 1, gru_gate(&at, GRU_RESET) * load_before(&at, FIRST_HIDDEN));
    } else if (cell->kind == DNN_CELL_LSTM) {
        step_lstm(&at);
    } else if (cell->kind == DNN_CELL_GRU) {
        step_gru(&at);
    } else {
        store_state(&at, 0, open_gate(&at, GATE_FUNCTION, gate_sums(&at, 0)));
    }
}
#endif
