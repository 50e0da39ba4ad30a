/* The harness's recurrent layers. */
#include "kernel_trial.h"

#include "ops/integer_lstm.h"

static dnn_tensor *typed_tensor(trial *self, dnn_type type, int rows, int width, int channels)
{
    dnn_tensor *tensor = trial_tensor(self, rows, width, channels);
    tensor->type = type;
    return tensor;
}

static dnn_tensor *optional_row(trial *self, int width, int channels)
{
    return trial_between(self, 0, 3) ? trial_tensor(self, 1, width, channels) : NULL;
}

static dnn_cell random_cell(trial *self)
{
    static const dnn_unary gates[] = {{DNN_UNARY_SIGMOID}, {DNN_UNARY_HARD_SIGMOID, 0.2F, 0.5F}};
    static const dnn_unary others[] = {{DNN_UNARY_TANH}, {DNN_UNARY_RELU}};
    dnn_cell cell = {.kind = self->is_large ? DNN_CELL_LSTM : (dnn_cell_kind)(self->seed % 3)};
    cell.units = trial_size(self, 1, 50, 128);
    for (int i = 0; i < DNN_CELL_FUNCTIONS; i++)
        cell.functions[i] = (i == DNN_GATE_FUNCTION ? gates : others)[trial_size(self, 0, 1, 0)];
    cell.gate_limit = trial_between(self, 0, 2) ? INFINITY : 0.3F;
    cell.cell_limit = trial_between(self, 0, 2) ? INFINITY : 0.2F;
    cell.couples_gates = trial_size(self, 0, 1, 0);
    cell.resets_product = self->seed / 3 % 2;
    return cell;
}

void recurrent_case(trial *self)
{
    dnn_op *op = trial_op(self, &dnn_recurrent_family);
    dnn_cell cell = *dnn_cell_of(op) = random_cell(self);
    int steps = trial_size(self, 1, 6, 50);
    int batch = trial_size(self, 1, 3, 1);
    int channels = dnn_cell_gates(cell.kind) * cell.units;
    op->inputs[DNN_RECURRENT_PRODUCTS] = trial_tensor(self, steps, batch, channels);
    op->inputs[DNN_RECURRENT_WEIGHTS] = trial_tensor(self, 1, cell.units, channels);
    op->inputs[DNN_RECURRENT_FIRST_HIDDEN] = optional_row(self, batch, cell.units);
    op->inputs[DNN_RECURRENT_BIAS] = optional_row(self, 1, channels);
    if (cell.kind == DNN_CELL_LSTM) {
        op->inputs[DNN_RECURRENT_FIRST_CELL] = optional_row(self, batch, cell.units);
        op->inputs[DNN_RECURRENT_PEEPHOLES] = optional_row(self, 1, 3 * cell.units);
    }
    op->outputs[0] = trial_tensor(self, steps, batch, dnn_state_channels(&cell));
    self->input_range = 0.4F; /* with larger weights, errors grow from step to step */
}

/* It has one set of types, whatever the trial's. */
void integer_lstm_case(trial *self)
{
    dnn_op *op = trial_op(self, &dnn_integer_lstm_family);
    dnn_integer_lstm *lstm = dnn_integer_lstm_of(op);
    int units = lstm->units = trial_size(self, 1, 50, 128);
    for (int gate = 0; gate < DNN_LSTM_GATES; gate++) {
        int exponent = trial_between(self, 0, 5) ? trial_between(self, -6, 1) : 13;
        lstm->state_factors[gate] = dnn_factor_normalized(ldexp(1.1 + trial_real(self), exponent));
    }
    lstm->cell_whole_bits = self->seed % (DNN_MAX_CELL_WHOLE_BITS + 1);
    lstm->highest_cell = self->seed % 2 ? INT16_MAX : trial_between(self, 1, INT16_MAX);
    lstm->lowest_cell = self->seed % 2 ? INT16_MIN : -lstm->highest_cell;
    lstm->hidden_factor = dnn_factor_normalized(ldexp(1.5 + trial_real(self), -23));
    lstm->hidden_zero_point = trial_between(self, -30, 30);
    op->formats[DNN_RECURRENT_FIRST_HIDDEN].zero_point = trial_level(self, DNN_INT8);
    int steps = trial_size(self, 1, 6, 50);
    int batch = trial_size(self, 1, 3, 1);
    int channels = DNN_LSTM_GATES * units;
    op->inputs[DNN_RECURRENT_PRODUCTS] = typed_tensor(self, DNN_INT16, steps, batch, channels);
    op->inputs[DNN_RECURRENT_WEIGHTS] = typed_tensor(self, DNN_INT8, 1, units, channels);
    op->inputs[DNN_RECURRENT_FIRST_HIDDEN] = typed_tensor(self, DNN_INT8, 1, batch, units);
    op->inputs[DNN_RECURRENT_FIRST_CELL] = typed_tensor(self, DNN_INT16, 1, batch, units);
    op->outputs[0] = typed_tensor(self, DNN_INT16, steps, batch, 2 * units);
}

static dnn_tensor *quad_weights(trial *self, int depth, int channels, dnn_weight_formats *formats)
{
    float *scales = trial_alloc(self, channels, sizeof *scales);
    float *zero_points = trial_alloc(self, channels, sizeof *zero_points);
    for (int c = 0; c < channels; c++) {
        scales[c] = (1.5F + trial_real(self)) / 1000;
        zero_points[c] = (float)trial_level(self, DNN_INT8);
    }
    *formats = (dnn_weight_formats){.scales = scales, .zero_points = zero_points};
    return typed_tensor(self, DNN_INT8, 1, (int)dnn_divide_up(depth, DNN_QUAD),
                        DNN_QUAD * channels);
}

void dynamic_product_case(trial *self)
{
    dnn_op *op = trial_op(self, &dnn_dynamic_product_family);
    int rows = trial_size(self, 1, 4, 10);
    int width = trial_size(self, 1, 3, 1);
    int depth = trial_size(self, 1, 70, 256);
    int channels = trial_size(self, 1, 70, 1024);
    op->inputs[DNN_DYNAMIC_FLOATS] = trial_tensor(self, rows, width, depth);
    op->inputs[DNN_DYNAMIC_WEIGHTS] =
        quad_weights(self, depth, channels, dnn_weight_formats_of(op));
    op->inputs[DNN_DYNAMIC_BIAS] = optional_row(self, 1, channels);
    op->outputs[0] = trial_tensor(self, rows, width, channels);
}
