/* The harness's element-wise operations on integers, and how all integer results are scaled. */
#include "kernel_trial.h"

#include "ops/elementwise.h"
#include "ops/integer_softmax.h"
#include "ops/level_norm.h"
#include "ops/level_softmax.h"
#include "ops/pool.h"
#include "unit.h"

static dnn_type random_type(trial *self)
{
    static const dnn_type types[] = {DNN_INT8, DNN_UINT8, DNN_INT16, DNN_UINT16};
    return self->is_large ? self->type : types[trial_between(self, 0, DNN_COUNT(types) - 1)];
}

/* Powers of two and short multipliers give many ties. */
static dnn_factor random_factor(const trial *self, double real, int bits)
{
    return self->op->epilogue.requant.rounding == DNN_ROUND_TWICE ? dnn_factor_normalized(real)
                                                                  : dnn_factor_near(real, bits);
}

void trial_add_requant(trial *self, double typical, int sum_bits)
{
    dnn_op *op = self->op;
    dnn_type type = op->outputs[0]->type;
    bool may_round_twice = sum_bits <= 31 && op->family != &dnn_pool_family;
    op->epilogue.requant = (dnn_requant){NULL, trial_level(self, type) / 2,
                                         (int32_t)dnn_type_min(type), (int32_t)dnn_type_max(type)};
    op->epilogue.requant.rounding = (dnn_rounding)trial_size(
        self, 0, may_round_twice ? DNN_ROUND_TWICE : DNN_ROUND_AWAY, DNN_ROUND_EVEN);
    if (trial_between(self, 0, 2) == 0)
        op->epilogue.requant.low = op->epilogue.requant.zero_point;

    const int widths[] = {1, trial_between(self, 2, 12), 31, 31};
    int bits = dnn_min(widths[trial_size(self, 0, 3, 3)], 62 - sum_bits);
    const double slopes[] = {1, 1, 1, 0.1, -0.5, 0};
    double slope = slopes[trial_size(self, 0, DNN_COUNT(slopes) - 1, 0)];
    bool is_uniform = trial_size(self, 0, 1, 1);
    dnn_scaler *scalers = trial_alloc(self, op->outputs[0]->channels, sizeof *scalers);
    for (int c = 0; c < op->outputs[0]->channels; c++) {
        double factor = (1 + trial_real(self) / 2) * (double)dnn_type_max(type) / typical / 2;
        if (may_round_twice && self->seed % 4 == 3 && c % 20 == 7) /* as in a dead channel */
            factor = ldexp(0.7, trial_between(self, 0, 1) ? trial_between(self, 0, 4) : -31);
        scalers[c] = (dnn_scaler){random_factor(self, factor, bits),
                                  random_factor(self, factor * slope, bits)};
        scalers[c] = scalers[is_uniform ? 0 : c];
    }
    op->epilogue.requant.scalers = scalers;
    for (int i = 0; i < op->input_count && op->inputs[i]; i++) {
        int32_t zero_point = trial_between(self, 0, 1) ? 0 : trial_level(self, op->inputs[i]->type);
        op->formats[i] = (dnn_quant_params){1, zero_point};
    }
}

static dnn_op *add_operands(trial *self, const dnn_family *family)
{
    dnn_op *op = trial_op(self, family);
    int rows = trial_size(self, 1, 3, 28);
    int width = trial_size(self, 1, self->seed % 4 ? 9 : 80, 28);
    int channels = trial_size(self, 1, 40, 128);

    op->outputs[0] = trial_tensor(self, rows, width, channels);
    for (int i = 0; i < op->input_count; i++)
        op->inputs[i] = trial_tensor(self, rows, width, channels);
    return op;
}

/* As lowering makes it for scales that are no powers of two: wide weights, then only a shift. */
static void weighted_sum_case(trial *self)
{
    dnn_op *op = add_operands(self, &dnn_arithmetic_family);
    if (trial_size(self, 0, 3, 1) == 0)
        op->inputs[self->seed % 2]->channels = 1;
    int coarseness = trial_size(self, 0, 1, 0) * 27; /* gives ties, or sums one off them */
    *dnn_arithmetic_of(op) = (dnn_arithmetic){DNN_BINARY_ADD};
    for (int i = 0; i < 2; i++)
        dnn_arithmetic_of(op)->weights[i] =
            (trial_between(self, 1 << 28, (1 << 30) - 2) & -(1 << coarseness)) + i;
    dnn_arithmetic_of(op)->weights[1] *= trial_between(self, 0, 1) ? 1 : -1;
    trial_add_requant(self, 0x1p29 * (double)dnn_type_max(self->type), 48);
    dnn_scaler *scalers = (dnn_scaler *)op->epilogue.requant.scalers;
    for (int c = 0; self->seed % 3 != 2 && c < op->outputs[0]->channels; c++)
        scalers[c] = (dnn_scaler){{1, 29}, {1, 29}};
}

static void rounded_sum_case(trial *self)
{
    dnn_op *op = add_operands(self, &dnn_arithmetic_family);
    int shift = dnn_type_size(self->type) == 1 ? 20 : 14;
    *dnn_arithmetic_of(op) = (dnn_arithmetic){
        DNN_BINARY_ADD,
        {1, trial_between(self, 0, 1) ? 1 : -1},
        shift,
        {dnn_factor_normalized(0.5),
         dnn_factor_normalized(ldexp(0.3 + trial_real(self) / 5, -self->seed))},
    };
    trial_add_requant(self, ldexp((double)dnn_type_max(self->type), shift - 2), 31);
}

/* Enough levels for an estimate to be in doubt of some. Odd seeds add as TFLite does, and others
 * with short or wide weights; some repeat an input over the pixels. */
static void residual_case(trial *self)
{
    dnn_op *op = trial_op(self, &dnn_arithmetic_family);
    int width = trial_size(self, 20, 90, 28);
    int channels = trial_size(self, 1, 150, 128);
    bool repeats = self->seed % 6 == 4;
    op->inputs[0] = trial_tensor(self, 4, width, channels);
    op->inputs[1] = trial_tensor(self, repeats ? 1 : 4, repeats ? 1 : width, channels);
    op->inputs[1]->type = self->seed % 5 == 3 ? DNN_UINT8 : self->type;
    op->outputs[0] = trial_tensor(self, 4, width, channels);
    int bits = self->seed % 4 == 2 ? 12 : 29;
    dnn_arithmetic *sum = dnn_arithmetic_of(op);
    *sum = (dnn_arithmetic){DNN_BINARY_ADD};
    for (int i = 0; i < 2; i++)
        sum->weights[i] = trial_between(self, -(1 << bits) / 2, 1 << bits);
    if (self->seed % 2 && dnn_type_size(self->type) == 1) {
        bits = 19;
        *sum = (dnn_arithmetic){
            DNN_BINARY_ADD,
            {1, 1},
            20,
            {dnn_factor_normalized(0.5), dnn_factor_normalized(0.3 + trial_real(self) / 5)}};
    }
    trial_add_requant(self, ldexp((double)dnn_type_max(self->type), bits),
                      sum->term_shift ? 31 : bits + 18);
    dnn_scaler *scalers = (dnn_scaler *)op->epilogue.requant.scalers;
    for (int c = 0; c < channels; c++)
        scalers[c] = (dnn_scaler){scalers[0].positive, scalers[0].positive};
}

static void rescale_case(trial *self)
{
    add_operands(self, &dnn_convert_family);
    self->op->outputs[0]->type = random_type(self);
    trial_add_requant(self, (double)dnn_type_max(self->type), 17);
}

static void quantize_case(trial *self)
{
    dnn_op *op = add_operands(self, &dnn_convert_family);
    op->inputs[0]->type = DNN_FLOAT32;
    self->input_range = 100000; /* whole numbers, so that many lie halfway between two levels */
    float scale = dnn_type_size(self->type) == 1 ? 500 : 2;
    dnn_conversion_of(op)->result_format = (dnn_quant_params){scale, trial_level(self, self->type)};
    op->epilogue.requant.rounding = (dnn_rounding)(self->seed % DNN_ROUND_TWICE);
}

static void dequantize_case(trial *self)
{
    add_operands(self, &dnn_convert_family);
    self->op->outputs[0]->type = DNN_FLOAT32;
    self->op->formats[0] = (dnn_quant_params){2 + trial_real(self), trial_level(self, self->type)};
}

static void lookup_case(trial *self)
{
    add_operands(self, &dnn_lookup_family);
    dnn_type type = self->op->outputs[0]->type = random_type(self);
    dnn_lookup *lookup = dnn_lookup_of(self->op);
    if (dnn_type_size(self->type) == 1 && trial_between(self, 0, 1)) {
        int channels = self->op->outputs[0]->channels;
        uint8_t *choices = trial_alloc(self, channels, sizeof *choices);
        lookup->table_count = trial_between(self, 2, DNN_MOST_TABLES);
        for (int c = 0; c < channels; c++)
            choices[c] = (uint8_t)trial_between(self, 0, lookup->table_count - 1);
        lookup->choices = choices;
    }
    size_t count = dnn_lookup_size(self->op);
    void *table = trial_alloc(self, count, dnn_type_size(type));
    for (size_t i = 0; i < count; i++)
        dnn_level_set(type, table, i, trial_between(self, 0, UINT16_MAX));
    lookup->table = table;
}

static void accumulate_case(trial *self)
{
    dnn_op *op = add_operands(self, &dnn_accumulate_family);
    dnn_pooling_of(op)->kind = self->seed % 2 ? DNN_POOL_MAX : DNN_POOL_SUM;
    if (self->seed % 8 == 2) /* more bytes than a word can sum */
        op->inputs[0] = trial_tensor(self, 3, 300, op->outputs[0]->channels);
    op->outputs[0]->rows = op->outputs[0]->width = 1;
    op->outputs[0]->type = self->seed % 2 ? self->type : DNN_INT32;
    op->formats[0] = (dnn_quant_params){1, trial_level(self, self->type)};
}

/* Small counts and short multipliers make many ties. */
static void mean_case(trial *self)
{
    dnn_op *op = trial_op(self, &dnn_mean_family);
    int channels = trial_size(self, 1, 300, 960);
    op->inputs[0] = trial_tensor(self, 1, 1, channels);
    op->outputs[0] = trial_tensor(self, 1, 1, channels);
    dnn_mean_of(op)->count = self->seed % 2 ? 1 << self->seed % 7 : trial_size(self, 1, 5000, 49);
    self->input_range = (float)(dnn_mean_of(op)->count * dnn_type_max(self->type));
    trial_add_requant(self, (double)dnn_type_max(self->type), 32);
    op->inputs[0]->type = DNN_INT32;
}

static void wide_softmax_case(trial *self)
{
    self->type = DNN_INT16;
    dnn_op *op = add_operands(self, &dnn_integer_softmax_family);
    float step = ldexpf(1.5F + trial_real(self) / 2, trial_size(self, -24, 8, -13));
    require(dnn_integer_softmax_prepare(dnn_integer_softmax_of(op), DNN_INT16, step, 1, &self->heap,
                                        &self->error),
            &self->error);
}

/* From bytes to the trial's type. Small steps and many classes make the longest shifts. */
static void integer_softmax_case(trial *self)
{
    dnn_op *op = add_operands(self, &dnn_integer_softmax_family);
    if (self->seed % 4 == 1) {
        int channels = trial_between(self, 64, 5000);
        op->inputs[0] = trial_tensor(self, 1, 2, channels);
        op->outputs[0] = trial_tensor(self, 1, 2, channels);
    }
    dnn_type type = op->inputs[0]->type = self->seed % 3 ? DNN_INT8 : DNN_UINT8;
    float step = ldexpf(1.5F + trial_real(self) / 2, trial_size(self, -12, 1, -4));
    require(dnn_integer_softmax_prepare(dnn_integer_softmax_of(op), type, step, 1, &self->heap,
                                        &self->error),
            &self->error);
}

static void choice_case(trial *self)
{
    weighted_sum_case(self);
    dnn_arithmetic *choice = dnn_arithmetic_of(self->op);
    choice->function = self->seed % 2 ? DNN_BINARY_MAX : DNN_BINARY_MIN;
    choice->weights[1] = abs(choice->weights[1]);
}

/* From any type to the trial's, now and then with more channels than a kernel holds at once. */
static dnn_op *add_pixels_to_normalize(trial *self, const dnn_family *family, double typical,
                                       int sum_bits)
{
    dnn_op *op = add_operands(self, family);
    if (self->seed % 4 == 1) {
        int channels = trial_between(self, 1000, 2500);
        op->inputs[0] = trial_tensor(self, 1, 2, channels);
        op->outputs[0] = trial_tensor(self, 1, 2, channels);
    }
    op->inputs[0]->type = random_type(self);
    trial_add_requant(self, typical, sum_bits);
    return op;
}

static void level_softmax_case(trial *self)
{
    dnn_op *op = add_pixels_to_normalize(self, &dnn_level_softmax_family, 0x1p24, 32);
    double step = ldexp(4 + trial_real(self), -8 * (int)dnn_type_size(op->inputs[0]->type));
    dnn_level_softmax_of(op)->powers = dnn_new_powers(step, &self->heap, &self->error);
    require(dnn_level_softmax_of(op)->powers, &self->error);
}

static void level_norm_case(trial *self)
{
    dnn_op *op = add_pixels_to_normalize(self, &dnn_level_norm_family, 0x1p30, 40);
    bool is_per_pixel = self->seed % 3 == 0;
    int count = is_per_pixel ? 3 : op->outputs[0]->channels;
    int32_t *gains = trial_alloc(self, count, sizeof *gains);
    int64_t *offsets = trial_alloc(self, count, sizeof *offsets);
    for (int i = 0; i < count; i++) {
        gains[i] = (int32_t)ldexpf(trial_real(self), 29);
        offsets[i] = (int64_t)ldexpf(trial_real(self), 28);
    }
    *dnn_level_norm_of(op) = (dnn_level_norm){
        .spread_bits = DNN_MOST_SPREAD_BITS,
        .epsilon = trial_between(self, 1, 1 << 20),
        .gains = gains,
        .offsets = offsets,
        .count = count,
        .gain_shift = 25,
        .is_per_pixel = is_per_pixel,
    };
}

const kernel_case integer_cases[] = {
    {"weighted_sum", weighted_sum_case, .is_integer_only = true},
    {"rounded_sum", rounded_sum_case, .is_integer_only = true},
    {"residual", residual_case, .is_integer_only = true},
    {"rescale", rescale_case, .is_integer_only = true},
    {"quantize", quantize_case, .is_integer_only = true},
    {"dequantize", dequantize_case, .is_integer_only = true},
    {"lookup", lookup_case, .is_integer_only = true},
    {"accumulate", accumulate_case, .is_integer_only = true},
    {"integer_softmax", integer_softmax_case, .is_integer_only = true},
    {"mean", mean_case, .is_integer_only = true},
    {"wide_softmax", wide_softmax_case, .is_integer_only = true},
    {"choice", choice_case, .is_integer_only = true},
    {"level_softmax", level_softmax_case, .is_integer_only = true},
    {"level_norm", level_norm_case, .is_integer_only = true},
    {NULL},
};
