/* The operations that the kernel harness tries. A new kind needs a function and a table row. */
#include "kernel_trial.h"

#include "backends/cpu/scratch.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/pool.h"
#include "unit.h"

static bool one_in(trial *self, int count)
{
    return trial_between(self, 1, count) == 1;
}

static dnn_window_axis random_axis(trial *self, int size)
{
    if (self->is_large)
        return (dnn_window_axis){size, 1, 1, size / 2, size / 2};
    dnn_window_axis axis = {size, 1, 1};
    axis.stride = one_in(self, 2) ? 1 : trial_between(self, 1, 3);
    axis.dilation = one_in(self, 5) ? 2 : 1;
    axis.pad_before = trial_between(self, 0, size - 1);
    axis.pad_after = trial_between(self, 0, size - 1);
    return axis;
}

static dnn_window random_window(trial *self)
{
    bool is_common = one_in(self, 2);
    dnn_window_axis y = random_axis(self, is_common ? 3 : trial_size(self, 1, 5, 3));
    return (dnn_window){y, is_common ? y : random_axis(self, trial_size(self, 1, 7, 3))};
}

static int output_size(const dnn_window_axis *axis, int input, bool is_transposed)
{
    int spare = axis->pad_before + axis->pad_after - (int)dnn_window_reach(axis);
    return is_transposed ? (input - 1) * axis->stride - spare : (input + spare) / axis->stride + 1;
}

static void add_tensors(trial *self, const dnn_window *window, int inputs, int outputs,
                        bool is_transposed)
{
    int rows = (int)dnn_window_reach(&window->y) + trial_size(self, 0, 6, 25) + self->extra_rows;
    int width = (int)dnn_window_reach(&window->x) + trial_size(self, 0, 16, 25) + self->extra_width;
    if (self->is_one_window) {
        rows = window->y.size;
        width = window->x.size;
    }
    self->op->inputs[0] = trial_tensor(self, rows, width, inputs);
    self->op->outputs[0] = trial_tensor(self, output_size(&window->y, rows, is_transposed),
                                        output_size(&window->x, width, is_transposed), outputs);
}

void trial_add_activation(trial *self)
{
    dnn_activation *activation = &self->op->epilogue.activation;
    int channels = self->op->outputs[0]->channels;
    *activation = DNN_NO_ACTIVATION;
    if (one_in(self, 3))
        activation->slope = 0.1F;
    if (one_in(self, 3))
        activation->low = 0;
    if (one_in(self, 5))
        activation->high = 0.5F;
    float *slopes = one_in(self, 5) ? trial_alloc(self, channels, sizeof *slopes) : NULL;
    for (int c = 0; slopes && c < channels; c++)
        slopes[c] = trial_real(self);
    activation->slopes = slopes;
}

static void add_filters(trial *self, const dnn_data *data)
{
    require(data, &self->error);
    dnn_tensor *filters = trial_alloc(self, 1, sizeof *filters);
    *filters = (dnn_tensor){.type = data->type,
                            .rows = self->op->outputs[0]->channels,
                            .width = 1,
                            .channels = (int)dnn_conv_depth(self->op),
                            .storage = DNN_CONSTANT,
                            .constant = data,
                            .root = filters};
    self->op->inputs[DNN_CONV_FILTERS] = filters;
}

static void add_float_weights(trial *self, size_t count)
{
    dnn_op *op = self->op;
    const dnn_tensor *output = op->outputs[0];
    float *bias = trial_alloc(self, output->channels, sizeof *bias);
    for (int c = 0; c < output->channels; c++)
        bias[c] = trial_real(self);
    dnn_conv_of(op)->bias = bias;
    float bound = 1 / sqrtf((float)dnn_conv_depth(op));
    add_filters(
        self, dnn_data_random(&self->heap, self->random_state, count, -bound, bound, &self->error));
    if (!self->is_large && one_in(self, 3))
        op->inputs[1] = trial_tensor(self, output->rows, output->width, output->channels);
    trial_add_activation(self);
    static const dnn_unary functions[] = {
        {DNN_UNARY_SWISH, 1}, {DNN_UNARY_GELU}, {DNN_UNARY_HARD_SWISH}, {DNN_UNARY_TANH}};
    if (!self->is_large && self->seed % 3 == 1)
        op->epilogue.function = functions[self->seed % DNN_COUNT(functions)];
}

static void add_integer_weights(trial *self, size_t count)
{
    dnn_op *op = self->op;
    int channels = op->outputs[0]->channels;
    dnn_type like_data = self->type == DNN_UINT16 ? DNN_INT16 : self->type;
    dnn_type type = self->is_large || one_in(self, 2) ? like_data : DNN_INT8;
    type = !self->is_large && one_in(self, 10) ? DNN_INT16 : type;
    void *filters = trial_alloc(self, count, dnn_type_size(type));
    bool has_nibbles = !self->is_large && type == DNN_INT8 && one_in(self, 3);
    dnn_conv_of(op)->has_nibbles = has_nibbles;
    for (size_t i = 0; i < count; i++)
        dnn_level_set(type, filters, i,
                      has_nibbles ? trial_between(self, -8, 7) : trial_level(self, type));
    add_filters(self, dnn_data_in_memory(&self->heap, type, count, filters, &self->error));
    int64_t *bias = trial_alloc(self, channels, sizeof *bias);
    int32_t *zero_points = trial_alloc(self, channels, sizeof *zero_points);
    double product =
        (double)(has_nibbles ? 8 : dnn_type_max(type)) * (double)dnn_type_max(self->type);
    bool is_centred = one_in(self, 2);
    for (int c = 0; c < channels; c++) {
        bias[c] = (int64_t)(trial_real(self) * product);
        zero_points[c] = type != DNN_UINT8 ? 0 : is_centred ? 128 : trial_between(self, 100, 150);
    }
    dnn_conv_of(op)->integer_bias = bias;
    dnn_conv_of(op)->filter_zero_points = zero_points;
    double depth = (double)dnn_conv_depth(op);
    dnn_conv_of(op)->sum_bits = (int)ceil(log2(4.1 * product * (depth + 1))) + 1;
    trial_add_requant(self, product * sqrt(depth), dnn_conv_of(op)->sum_bits);
}

static void build_conv(trial *self, dnn_conv conv, int group_inputs, int group_outputs)
{
    trial_op(self, &dnn_conv_family);
    *dnn_conv_of(self->op) = conv;
    add_tensors(self, &conv.window, conv.groups * group_inputs, conv.groups * group_outputs,
                conv.is_transposed);
    size_t count = dnn_conv_depth(self->op) * self->op->outputs[0]->channels;
    if (self->type == DNN_FLOAT32)
        add_float_weights(self, count);
    else
        add_integer_weights(self, count);
}

static void conv(trial *self)
{
    dnn_conv shape = {random_window(self), 1};
    shape.groups = trial_size(self, 1, 2, 1);
    int inputs = trial_size(self, 1, 20, 64);
    build_conv(self, shape, inputs, trial_size(self, 1, 70, 64));
}

static void pointwise(trial *self)
{
    int inputs = trial_size(self, 1, 130, 128);
    build_conv(self, (dnn_conv){dnn_window_of_size(1, 1), 1}, inputs,
               trial_size(self, 1, 130, 128));
}

/* Few channels on either side, in rows long enough for several tiles. */
static void few_channels(trial *self)
{
    dnn_conv shape = {self->seed % 4 ? random_window(self) : dnn_window_of_size(1, 1), 1};
    shape.is_transposed = self->seed % 8 == 5;
    int inputs = trial_size(self, 1, self->seed % 2 ? 4 : 24, 3);
    self->extra_width = 24;
    build_conv(self, shape, inputs, trial_size(self, 1, self->seed % 3 ? 16 : 32, 16));
}

static void narrow_groups(trial *self)
{
    dnn_conv shape = {random_window(self), trial_size(self, 2, 7, 13)};
    int inputs = trial_size(self, 2, 9, 8);
    build_conv(self, shape, inputs, trial_size(self, 1, 18, 8));
}

/* Deep enough to take several passes over the input channels. */
static void deep(trial *self)
{
    dnn_conv shape = {dnn_window_of_size(2, 2), 1};
    int inputs = trial_size(self, 250, 600, 512);
    build_conv(self, shape, inputs, trial_size(self, 1, 8, 16));
}

static void dense(trial *self)
{
    int side = trial_size(self, 1, 5, 1);
    int inputs = trial_size(self, 16, 70, 1024);
    self->is_one_window = true;
    build_conv(self, (dnn_conv){dnn_window_of_size(side, side), 1}, inputs,
               trial_size(self, 1, 30, 256));
}

static void winograd(trial *self)
{
    int size = self->seed % 3 == 2 ? 5 : 3;
    dnn_conv shape = {{random_axis(self, size), random_axis(self, size)}, 1};
    shape.groups = trial_size(self, 1, 2, 1);
    shape.window.y.stride = shape.window.x.stride = 1;
    shape.winograd_size = DNN_WINOGRAD_SIDE + 1 - size;
    int inputs = trial_size(self, 1, 20, 64);
    build_conv(self, shape, inputs, trial_size(self, 1, 70, 64));
}

static void winograd_rows(trial *self)
{
    dnn_conv shape = {{random_axis(self, 3), random_axis(self, 3)}, .has_winograd_rows = true};
    shape.groups = trial_size(self, 1, 2, 1);
    shape.window.x.stride = 1;
    bool is_deep = self->seed == 1; /* its filters are staged in parts */
    int inputs = is_deep ? 530 : trial_size(self, 1, 40, 64);
    build_conv(self, shape, inputs, is_deep ? 3 : trial_size(self, 1, 70, 64));
}

/* Some are deeper than a panel, and one is staged in parts. */
static void bf16(trial *self)
{
    dnn_conv shape = {random_window(self), .is_transposed = self->seed % 4 == 3, .is_bf16 = true};
    shape.groups = trial_size(self, 1, 2, 1);
    if (self->seed == 1) {
        self->is_one_window = true;
        shape.window = dnn_window_of_size(3, 3);
        build_conv(self, shape, 601, 20);
        return;
    }
    bool is_deep = self->seed % 4 == 2;
    int inputs = trial_size(self, 1, is_deep ? 200 : 12, 64);
    build_conv(self, shape, inputs, trial_size(self, 1, is_deep ? 4 : 90, 64));
}

static void transposed(trial *self)
{
    dnn_conv shape = {random_window(self), 1, true};
    int inputs = trial_size(self, 1, 8, 32);
    build_conv(self, shape, inputs, trial_size(self, 1, 20, 32));
}

static void depthwise(trial *self)
{
    dnn_conv shape = {random_window(self)};
    shape.groups = trial_size(self, 1, 40, 128);
    build_conv(self, shape, 1, self->is_large || !one_in(self, 3) ? 1 : trial_between(self, 2, 8));
}

/* Wide rows, large windows and, once, more channels than the kernels have zeros. */
static void wide_depthwise(trial *self)
{
    int size = trial_size(self, 3, 16, 7);
    dnn_conv shape = {{random_axis(self, trial_size(self, 1, 3, 7)), random_axis(self, size)}};
    shape.groups = self->seed == 1 ? 2070 : trial_size(self, 1, 40, 96);
    if (self->seed == 2)
        shape.window.x = (dnn_window_axis){1400, 1, 1, 2, 2};
    self->extra_width = self->seed == 1 ? 0 : 30;
    build_conv(self, shape, 1, 1);
}

/* A depth multiplier, in rows of several strips. Once, there are more outputs than zeros. */
static void multiplied(trial *self)
{
    dnn_conv shape = {random_window(self)};
    shape.groups = self->seed == 1 ? 700 : trial_size(self, 20, 40, 48);
    if (self->seed == 2)
        shape.window.x = (dnn_window_axis){200, 1, 1, 2, 2};
    self->extra_width = self->seed == 1 ? 0 : 20;
    build_conv(self, shape, 1, self->seed == 1 ? 3 : trial_size(self, 2, 20, 2));
}

/* What a batch norm becomes. */
static void scale(trial *self)
{
    dnn_conv shape = {dnn_window_of_size(1, 1), trial_size(self, 1, 70, 128)};
    self->extra_width = self->seed % 2 * 20;
    build_conv(self, shape, 1, 1);
}

/* Mostly a stack of matrices, some deeper than a panel; sometimes a window of computed filters. */
static void matmul(trial *self)
{
    dnn_op *op = trial_op(self, &dnn_matmul_family);
    dnn_conv *conv = dnn_conv_of(op);
    bool has_window = self->seed % 4 == 3;
    conv->window = has_window ? random_window(self) : dnn_window_of_size(1, 1);
    conv->is_transposed = has_window && one_in(self, 3);
    conv->groups = trial_size(self, 1, 3, 3);
    int inputs = trial_size(self, 1, has_window ? 9 : 280, 64);
    int channels = conv->groups * trial_size(self, 1, 70, 197);
    add_tensors(self, &conv->window, conv->groups * inputs, channels, conv->is_transposed);
    conv->has_flipped_right = !has_window && self->seed % 2 == 1;
    int pixels = conv->has_flipped_right ? channels / conv->groups : (int)dnn_conv_depth(op);
    conv->batch = has_window || self->is_large ? 1 : trial_between(self, 1, op->outputs[0]->rows);
    while (op->outputs[0]->rows % conv->batch != 0)
        conv->batch--;
    pixels *= conv->batch;
    int width = trial_between(self, 1, pixels);
    while (pixels % width != 0)
        width--;
    op->inputs[DNN_MATMUL_RIGHT] = trial_tensor(
        self, pixels / width, width, conv->has_flipped_right ? conv->groups * inputs : channels);
    double depth = (double)dnn_conv_depth(op);
    double product = (double)dnn_type_max(self->type) * (double)dnn_type_max(self->type);
    float *bias = trial_alloc(self, channels, sizeof *bias);
    int64_t *integer_bias = trial_alloc(self, channels, sizeof *integer_bias);
    for (int c = 0; c < channels; c++) {
        bias[c] = trial_real(self);
        integer_bias[c] = (int64_t)(bias[c] * product);
    }
    conv->bias = bias;
    conv->integer_bias = integer_bias;
    if (self->type == DNN_FLOAT32) {
        trial_add_activation(self);
        return;
    }
    conv->sum_bits = (int)ceil(log2(4.1 * product * (depth + 1))) + 1;
    trial_add_requant(self, product * sqrt(depth), conv->sum_bits);
}

/* Few outputs under a window three wide, along rows that hold long tiles. */
static void thin(trial *self)
{
    dnn_conv shape = {random_window(self), 1};
    shape.window.x = (dnn_window_axis){3, 1, 1, self->seed % 2, trial_size(self, 0, 2, 1)};
    self->extra_width = self->is_large ? 36 : 30;
    int inputs = 4 * trial_size(self, 1, 3, 4);
    build_conv(self, shape, inputs, trial_size(self, 1, 34, 16));
}

/* Whole vectors of outputs on wide images, as most networks have them. */
static void regular(trial *self)
{
    dnn_window_axis axis = {1 + self->seed % 3, 1 + self->seed % 4 / 3, 1};
    axis.pad_before = axis.pad_after = axis.size / 2;
    self->extra_width = 20;
    int inputs = one_in(self, 4) ? 3 : 4 * trial_size(self, 1, 2, 4);
    build_conv(self, (dnn_conv){{axis, axis}, 1}, inputs, 4 << trial_size(self, 0, 4, 3));
}

/* Groups so narrow that several fit in a vector. */
static void grouped(trial *self)
{
    dnn_conv shape = {random_window(self), trial_size(self, 2, 8, 12), self->seed % 6 == 5};
    int inputs = trial_size(self, 2, 8, 8);
    build_conv(self, shape, inputs, trial_size(self, 1, 8, 8));
}

/* As U-Net enlarges its images: each output has one tap. */
static void upsampling(trial *self)
{
    dnn_window_axis axis = {2 + self->seed % 2, 2 + self->seed % 2, 1};
    self->extra_width = self->seed % 8 ? 0 : 150;
    int inputs = 4 * trial_size(self, 1, 2, 8);
    build_conv(self, (dnn_conv){{axis, axis}, 1, true}, inputs, trial_size(self, 1, 18, 16));
}

/* Square windows on pixels that are a fraction of a vector, or several vectors. */
static void mobile_depthwise(trial *self)
{
    dnn_window_axis axis = random_axis(self, self->seed % 4 == 2 ? 1 : self->seed % 2 ? 3 : 5);
    axis.stride = trial_size(self, 1, 2, 1);
    dnn_conv shape = {{axis, axis}};
    shape.window.y.dilation = 1;
    shape.groups = self->seed % 3 == 2 ? trial_between(self, 33, 140) : trial_size(self, 1, 32, 96);
    self->extra_rows = self->seed % 6 == 1 ? 30 : 0;
    build_conv(self, shape, 1, 1);
}

static void build_pool(trial *self, dnn_pool_kind kind, dnn_window window, int channels)
{
    dnn_op *op = trial_op(self, &dnn_pool_family);
    *dnn_pooling_of(op) = (dnn_pooling){window, kind};
    dnn_pooling_of(op)->counts_padding = one_in(self, 2);
    add_tensors(self, &dnn_pooling_of(op)->window, channels, channels, false);
    op->epilogue.activation = DNN_NO_ACTIVATION;
    if (self->type != DNN_FLOAT32)
        trial_add_requant(self, (double)dnn_type_max(self->type), 24);
}

static void build_small_pool(trial *self, dnn_pool_kind kind)
{
    dnn_window window = random_window(self);
    build_pool(self, kind, window, trial_size(self, 1, 40, 128));
}

/* So many taps that they are summed in double, often of one channel. */
static void large_pool(trial *self)
{
    int rows = 1 + self->seed % 3 / 2;
    dnn_window window = dnn_window_of_size(rows, trial_between(self, 257, 300));
    build_pool(self, DNN_POOL_MEAN, window, self->seed % 2 ? 1 : trial_between(self, 2, 20));
}

/* As a mean over the channels is lowered. */
static void short_runs(trial *self)
{
    dnn_window window = dnn_window_of_size(1, trial_size(self, 1, 40, 48));
    window.x.stride = window.x.size;
    self->extra_width = 20 * window.x.size;
    build_pool(self, self->seed % 2 ? DNN_POOL_MEAN : DNN_POOL_SUM, window, 1);
}

static void max_pool(trial *self)
{
    build_small_pool(self, DNN_POOL_MAX);
}

static void argmax_pool(trial *self)
{
    build_small_pool(self, DNN_POOL_ARGMAX);
    self->op->outputs[0]->type = DNN_UINT8;
}

static void mean_pool(trial *self)
{
    build_small_pool(self, DNN_POOL_MEAN);
}

/* Powers of two for the factor and the window put many means halfway between two levels. */
static void tied_means(trial *self)
{
    dnn_op *op = trial_op(self, &dnn_pool_family);
    *dnn_pooling_of(op) = (dnn_pooling){dnn_window_of_size(2, 1 << self->seed % 3), DNN_POOL_MEAN};
    int channels = trial_size(self, 1, 40, 128);
    add_tensors(self, &dnn_pooling_of(op)->window, channels, channels, false);
    trial_add_requant(self, (double)dnn_type_max(self->type), 24);
    dnn_scaler *scalers = (dnn_scaler *)op->epilogue.requant.scalers;
    for (int c = 0; c < channels; c++)
        scalers[c] = (dnn_scaler){{2, 1}, {2, 1 + self->seed % 2}};
}

static void build_arithmetic(trial *self, dnn_binary function)
{
    dnn_op *op = trial_op(self, &dnn_arithmetic_family);
    dnn_window point = dnn_window_of_size(1, 1);
    int channels = trial_size(self, 1, 40, 128);

    *dnn_arithmetic_of(op) = (dnn_arithmetic){function, {1, 1}};
    self->extra_width = self->seed % 2 * 40;
    add_tensors(self, &point, channels, channels, false);
    bool is_spread = !self->is_large && one_in(self, 3);
    op->inputs[1] = trial_tensor(self, is_spread ? 1 : op->outputs[0]->rows,
                                 is_spread ? 1 : op->outputs[0]->width, channels);
    if (self->type == DNN_FLOAT32) {
        trial_add_activation(self);
        return;
    }
    double largest = (double)dnn_type_max(self->type);
    if (function == DNN_BINARY_ADD)
        dnn_arithmetic_of(op)->weights[0] = trial_between(self, 1, 100);
    trial_add_requant(
        self, largest * (function == DNN_BINARY_ADD ? dnn_arithmetic_of(op)->weights[0] : largest),
        dnn_type_size(self->type) == 1 ? 18 : 34);
}

static void add(trial *self)
{
    build_arithmetic(self, DNN_BINARY_ADD);
}

static void multiply(trial *self)
{
    build_arithmetic(self, DNN_BINARY_MUL);
}

const kernel_case kernel_cases[] = {
    {"conv", conv},
    {"pointwise", pointwise},
    {"transposed", transposed},
    {"depthwise", depthwise},
    {"wide_dw", wide_depthwise, .is_float_only = true},
    {"multiplied", multiplied, .is_float_only = true},
    {"scale", scale, .is_float_only = true},
    {"thin", thin, .is_integer_only = true},
    {"regular", regular, .is_integer_only = true},
    {"grouped", grouped, .is_integer_only = true},
    {"upsampling", upsampling, .is_integer_only = true},
    {"mobile", mobile_depthwise, .is_integer_only = true},
    {"few_channels", few_channels, .is_float_only = true},
    {"narrow_groups", narrow_groups, .is_float_only = true},
    {"max_pool", max_pool},
    {"mean_pool", mean_pool},
    {"large_pool", large_pool, .is_float_only = true},
    {"short_runs", short_runs, .is_float_only = true},
    {"tied_means", tied_means, .is_integer_only = true},
    {"add", add},
    {"multiply", multiply},
    {"deep", deep},
    {"dense", dense},
    {"matmul", matmul},
    {"winograd", winograd, .is_float_only = true},
    {"winograd_rows", winograd_rows, .is_float_only = true},
    {"bf16", bf16, .is_float_only = true},
    {"argmax_pool", argmax_pool, .is_float_only = true},
    {"unpool", unpool_case, .is_float_only = true},
    {"unary", unary_case, .is_float_only = true},
    {"lrn", lrn_case, .is_float_only = true},
    {"softmax", softmax_case, .is_float_only = true},
    {"layer_norm", layer_norm_case, .is_float_only = true},
    {"interpolate", interpolate_case},
    {"running_total", running_total_case, .is_float_only = true},
    {"compare", compare_case, .is_float_only = true},
    {"mask", mask_case, .is_float_only = true},
    {"where", where_case, .is_float_only = true},
    {"copy", copy_case},
    {"gather", gather_case},
    {"transpose", transpose_case},
    {"shuffle", shuffle_case},
    {"recurrent", recurrent_case, .is_float_only = true},
    {"dynamic_product", dynamic_product_case, .is_float_only = true},
    {"integer_lstm", integer_lstm_case, .is_integer_only = true},
    {NULL},
};
