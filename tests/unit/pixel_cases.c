/* The harness's operations that have no weights. */
#include "kernel_trial.h"

#include "ops/elementwise.h"
#include "ops/interpolate.h"
#include "ops/move.h"
#include "ops/normalize.h"
#include "ops/pool.h"
#include "ops/typed.h"
#include "ops/where.h"
#include "unit.h"

static void add_like_tensors(trial *self, const dnn_family *family, int most_channels)
{
    int rows = trial_size(self, 1, 4, 28);
    int width = trial_size(self, 1, 9, 28);
    int channels = trial_size(self, 1, most_channels, 128);
    trial_op(self, family);
    self->op->inputs[0] = trial_tensor(self, rows, width, channels);
    self->op->outputs[0] = trial_tensor(self, rows, width, channels);
}

void unary_case(trial *self)
{
    add_like_tensors(self, &dnn_unary_family, 40);
    static const dnn_unary functions[] = {
        {DNN_UNARY_NONE},        {DNN_UNARY_ELU, 0.5F}, {DNN_UNARY_EXP},
        {DNN_UNARY_GELU},        {DNN_UNARY_GELU_TANH}, {DNN_UNARY_HARD_SIGMOID, 0.2F, 0.5F},
        {DNN_UNARY_HARD_SWISH},  {DNN_UNARY_MISH},      {DNN_UNARY_SIGMOID},
        {DNN_UNARY_SWISH, 1.7F}, {DNN_UNARY_TANH},      {DNN_UNARY_ABS},
        {DNN_UNARY_NEG},         {DNN_UNARY_ROUND},
    };
    *dnn_unary_of(self->op) = functions[(self->seed + 9) % DNN_COUNT(functions)];
    self->input_range = self->seed < DNN_COUNT(functions) ? 6 : 80;
    trial_add_activation(self);
}

/* An input that is repeated along some of the output's axes. */
static dnn_tensor *repeated_tensor(trial *self)
{
    const dnn_tensor *output = self->op->outputs[0];
    int rows = trial_size(self, 0, 1, 1) ? output->rows : 1;
    int width = trial_size(self, 0, 1, 1) ? output->width : 1;
    return trial_tensor(self, rows, width, trial_size(self, 0, 1, 1) ? output->channels : 1);
}

void compare_case(trial *self)
{
    static const dnn_binary tests[] = {DNN_BINARY_EQUAL, DNN_BINARY_GREATER,
                                       DNN_BINARY_GREATER_OR_EQUAL, DNN_BINARY_LESS,
                                       DNN_BINARY_LESS_OR_EQUAL};
    add_like_tensors(self, &dnn_function_family, 150);
    dnn_op *op = self->op;
    dnn_function_of(op)->binary = tests[self->seed % DNN_COUNT(tests)];
    op->inputs[1] = op->inputs[0];
    op->inputs[trial_between(self, 0, 1)] = repeated_tensor(self);
    op->inputs[0]->type = op->inputs[1]->type = self->seed % 2 ? DNN_INT32 : DNN_FLOAT32;
    op->outputs[0]->type = DNN_BOOL;
    if (!self->is_large)
        self->input_range = 0x1p-148F; /* holds so few floats that some are equal */
}

void mask_case(trial *self)
{
    add_like_tensors(self, &dnn_function_family, 150);
    self->op->inputs[0]->type = DNN_BOOL;
}

void where_case(trial *self)
{
    add_like_tensors(self, &dnn_where_family, 40);
    for (int i = 0; i < DNN_WHERE_INPUTS; i++)
        self->op->inputs[i] = repeated_tensor(self);
    self->op->inputs[DNN_WHERE_CONDITION]->type = DNN_BOOL;
}

void lrn_case(trial *self)
{
    add_like_tensors(self, &dnn_lrn_family, 300);
    *dnn_lrn_of(self->op) = (dnn_lrn){trial_size(self, 1, 32, 5), 0.3F, 0.75F};
    dnn_lrn_of(self->op)->bias = (float)trial_between(self, 1, 20) / 10;
    self->input_range = 10;
}

void softmax_case(trial *self)
{
    add_like_tensors(self, &dnn_softmax_family, 100);
    dnn_softmax_of(self->op)->is_log = self->seed % 2;
    self->input_range = self->seed % 3 ? 3 : 200;
}

void layer_norm_case(trial *self)
{
    add_like_tensors(self, &dnn_layer_norm_family, self->seed % 4 ? 40 : 1200);
    int channels = self->op->outputs[0]->channels;
    self->op->inputs[DNN_NORM_SCALE] = trial_tensor(self, 1, 1, channels);
    self->op->inputs[DNN_NORM_SHIFT] = self->seed % 2 ? trial_tensor(self, 1, 1, channels) : NULL;
    dnn_layer_norm_of(self->op)->epsilon = 1e-5F;
}

void running_total_case(trial *self)
{
    add_like_tensors(self, &dnn_accumulate_family, 40);
    dnn_pooling_of(self->op)->kind = self->seed % 2 ? DNN_POOL_MAX : DNN_POOL_SUM;
    self->op->outputs[0]->rows = self->op->outputs[0]->width = 1;
}

void copy_case(trial *self)
{
    add_like_tensors(self, &dnn_copy_family, 70);
}

/* Mostly rising runs, with jumps and fill between them. */
static const int *random_sources(trial *self, int count)
{
    int *sources = trial_alloc(self, count, sizeof *sources);
    for (int i = 0, next = 0; i < count; i++) {
        next = trial_size(self, 0, 5, 1) ? next : trial_between(self, -3, count - 1);
        sources[i] = next < 0 || next >= count ? -1 : next;
        next++;
    }
    return sources;
}

void gather_case(trial *self)
{
    add_like_tensors(self, &dnn_gather_family, 70);
    dnn_op *op = self->op;
    dnn_gather_of(op)->rows = random_sources(self, op->outputs[0]->rows);
    dnn_gather_of(op)->columns = random_sources(self, op->outputs[0]->width);
    dnn_gather_of(op)->channels = random_sources(self, op->outputs[0]->channels);
    dnn_gather_of(op)->fill = 7;
}

void transpose_case(trial *self)
{
    add_like_tensors(self, &dnn_transpose_family, 40);
    if (self->seed / 4 % 2) {
        int rows = trial_between(self, 1, 3);
        int width = trial_between(self, 8, 40);
        int channels = trial_between(self, 8, 40);
        self->op->inputs[0] = trial_tensor(self, rows, width, channels);
        self->op->outputs[0] = self->seed % 2 ? trial_tensor(self, rows, width, channels)
                                              : trial_tensor(self, 1, 1, rows * width * channels);
    }
    const dnn_tensor *input = self->op->inputs[0];
    static const dnn_order orders[] = {{{2, 0, 1}}, {{1, 0, 2}}, {{0, 2, 1}}, {{0, 1, 2}}};
    dnn_layout plain =
        dnn_layout_plain(&(dnn_shape){3, {input->rows, input->width, input->channels}});
    dnn_layout turned = dnn_layout_transposed(&plain, orders[self->seed % DNN_COUNT(orders)]);
    *dnn_transpose_of(self->op) = dnn_layout_simplified(&turned);
}

/* ShuffleNet's interleaving of groups, sometimes reversed, without the first few of each. */
void shuffle_case(trial *self)
{
    dnn_op *op = trial_op(self, &dnn_transpose_family);
    int rows = trial_size(self, 1, 4, 28);
    int width = trial_size(self, 1, 9, 28);
    int groups = trial_size(self, 2, 4, 2);
    int members = trial_size(self, 1, 160, 58);
    int kept = trial_size(self, 1, members, members);

    op->inputs[0] = trial_tensor(self, rows, width, groups * members);
    op->outputs[0] = trial_tensor(self, rows, width, groups * kept);
    dnn_layout layout = dnn_layout_plain(&(dnn_shape){4, {rows, width, groups, members}});
    dnn_layout_slice(&layout, 3, members - kept, kept, 1);
    if (self->seed % 3 == 1)
        dnn_layout_slice(&layout, 2, groups - 1, groups, -1);
    layout = dnn_layout_transposed(&layout, (dnn_order){{0, 1, 3, 2}});
    *dnn_transpose_of(op) = dnn_layout_simplified(&layout);
}

static const dnn_blend *random_blends(trial *self, int count)
{
    dnn_blend *blends = trial_alloc(self, count, sizeof *blends);
    for (int i = 0; i < count; i++)
        blends[i] = (dnn_blend){i / 2, dnn_min(i / 2 + 1, count - 1), fabsf(trial_real(self))};
    float steps = ldexpf(1, trial_size(self, 0, 13, 2)); /* as whole scales have them */
    for (int i = 0; self->seed % 3 != 2 && i < count; i++)
        blends[i].share = rintf(blends[i].share * steps) / steps;
    return blends;
}

void interpolate_case(trial *self)
{
    add_like_tensors(self, &dnn_interpolate_family, 40);
    dnn_interpolation_of(self->op)->rows = random_blends(self, self->op->outputs[0]->rows);
    dnn_interpolation_of(self->op)->columns = random_blends(self, self->op->outputs[0]->width);
    if (self->type != DNN_FLOAT32)
        trial_add_requant(self, 0x1p32 * (double)dnn_type_max(self->type), 49);
}

void unpool_case(trial *self)
{
    add_like_tensors(self, &dnn_unpool_family, 40);
    dnn_op *op = self->op;
    const dnn_tensor *input = op->inputs[0];
    dnn_window_axis axis = {trial_size(self, 2, 16, 2), 1, 1};
    axis.stride = axis.size;
    dnn_pooling_of(op)->window = (dnn_window){axis, axis};
    op->inputs[1] = trial_tensor(self, input->rows, input->width, input->channels);
    op->inputs[1]->type = DNN_UINT8;
    op->outputs[0]->rows = input->rows * axis.size + self->seed % 2;
    op->outputs[0]->width = input->width * axis.size + self->seed % 2;
}
