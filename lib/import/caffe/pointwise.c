/* Layers that keep their bottom's shape: activations, arithmetic and normalizations. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "import/caffe/layer.h"

static dnn_value *apply(dnn_caffe *net, const char *kind, dnn_value *first, dnn_value *second)
{
    return dnn_build_simple(net->builder, kind, net->name, first, second);
}

static dnn_value *with_number(dnn_caffe *net, const char *kind, dnn_value *value, double number)
{
    return dnn_compose_number(net->builder, kind, net->name, value, number);
}

/* The mean of the squares around each pixel; `k` plays no part. */
static void normalize_within_channels(dnn_caffe *net, int size, float alpha, float beta)
{
    dnn_pooling_rule rule = {dnn_window_of_size(size, size), .counts_padding = true};
    rule.window.y.pad_before = rule.window.y.pad_after = size / 2;
    rule.window.x.pad_before = rule.window.x.pad_after = size / 2;
    dnn_value *input = net->bottoms[0];
    dnn_value *value =
        dnn_compose_pool(net->builder, net->name, apply(net, "Mul", input, input), rule);
    value = with_number(net, "Add", with_number(net, "Mul", value, alpha), 1);
    net->tops[0] = apply(net, "Mul", input, with_number(net, "Pow", value, -beta));
}

static void read_lrn(dnn_caffe *net)
{
    const char *region = dnn_caffe_word(net, field(net, "norm_region"), "ACROSS_CHANNELS");
    int size = integer(net, "local_size", 5);
    float alpha = real(net, "alpha", 1);
    float beta = real(net, "beta", 0.75F);
    float bias = real(net, "k", 1);
    if (size % 2 != 1)
        dnn_build_fail(net->builder, "local_size must be odd");
    if (strcmp(region, "WITHIN_CHANNEL") == 0 && expect_images(net)) {
        normalize_within_channels(net, size, alpha, beta);
        return;
    }
    if (strcmp(region, "ACROSS_CHANNELS") != 0)
        dnn_build_fail(net->builder, "norm_region %s is not supported", region);
    dnn_node *node = start(net, "LRN");
    dnn_build_int(net->builder, node, "size", size);
    dnn_build_float(net->builder, node, "alpha", alpha);
    dnn_build_float(net->builder, node, "beta", beta);
    dnn_build_float(net->builder, node, "bias", bias);
    finish(net, node);
}

static void rescale(dnn_builder *builder, dnn_value *constant, const double *factor)
{
    dnn_channel_scales all = {.run = constant->constant->count, .count = 1, .scales = factor};
    constant->constant =
        dnn_data_scaled(&builder->graph->heap, constant->constant, all, builder->error);
    dnn_build_check(builder, constant->constant != NULL);
}

static void read_batch_norm(dnn_caffe *net)
{
    dnn_builder *builder = net->builder;
    if (!flag(net, "use_global_stats", true))
        dnn_build_fail(builder, "use_global_stats: false is not supported");
    if (!flag(net, "use_global_stats", !net->is_training))
        dnn_build_fail(builder, "phase: TRAIN needs use_global_stats: true");
    dnn_shape shape = {1, {net->bottoms[0]->shape.dims[1]}};
    dnn_value *mean = dnn_caffe_weights(net, "mean", shape, DNN_USE_AS_OFFSET);
    dnn_value *variance = dnn_caffe_weights(net, "variance", shape, DNN_USE_AS_FACTOR);
    dnn_value *weight = dnn_caffe_weights(net, "count", (dnn_shape){1, {1}}, DNN_USE_AS_FACTOR);
    double *factor = dnn_build_alloc(builder, 1, sizeof *factor);
    if (builder->failed ||
        !dnn_build_check(
            builder, dnn_data_read(weight->constant, 0, 1, DNN_FLOAT64, factor, builder->error)))
        return;
    /* The statistics are stored as sums, with their total weight in the third blob. */
    if (*factor == 0)
        dnn_note(builder->error,
                 "layer '%s': its third blob is 0, so Caffe takes mean and variance as 0",
                 net->name);
    else
        *factor = 1 / *factor;
    rescale(builder, mean, factor);
    rescale(builder, variance, factor);

    dnn_node *node = start(net, "BatchNormalization");
    dnn_build_input(builder, node, dnn_compose_filled(builder, part(net, "gamma"), shape, 1));
    dnn_build_input(builder, node, dnn_compose_filled(builder, part(net, "beta"), shape, 0));
    dnn_build_input(builder, node, mean);
    dnn_build_input(builder, node, variance);
    dnn_build_float(builder, node, "epsilon", real(net, "eps", 1e-5F));
    finish(net, node);
}

/* A blob that spans `count` of the bottom's axes from `axis`, shaped so that it broadcasts. */
static dnn_value *aligned_weights(dnn_caffe *net, const char *name, int axis, int count,
                                  dnn_weight_use use)
{
    const dnn_shape *bottom = &net->bottoms[0]->shape;
    dnn_shape shape = {.rank = bottom->rank - axis};
    if (count < -1 || count > shape.rank)
        dnn_build_fail(net->builder, "num_axes is out of range");
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i < count || count == -1 ? bottom->dims[axis + i] : 1;
    return dnn_caffe_weights(net, name, shape, use);
}

/* The operand of Scale or Bias: a second bottom, or else a blob. */
static dnn_value *operand(dnn_caffe *net, const char *name, dnn_weight_use use, bool is_blob)
{
    int axis = resolve_axis(net, integer(net, "axis", 1));
    int count = integer(net, "num_axes", 1);
    if (net->bottom_count == 2)
        count = net->bottoms[1]->shape.rank;
    if (is_blob)
        return aligned_weights(net, name, axis, count, use);
    const dnn_shape *bottom = &net->bottoms[0]->shape;
    dnn_value *second = net->bottoms[1];
    for (int i = 0; i < count; i++) {
        if (axis + i >= bottom->rank || second->shape.dims[i] != bottom->dims[axis + i])
            dnn_build_fail(net->builder, "its second bottom does not fit the first from axis %d",
                           axis);
    }
    dnn_shape shape = {.rank = bottom->rank - axis};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i >= count;
    return dnn_build_reshape(net->builder, part(net, "aligned"), second, shape);
}

static void read_scale(dnn_caffe *net)
{
    dnn_value *scale = operand(net, "scale", DNN_USE_AS_FACTOR, net->bottom_count == 1);
    net->tops[0] = apply(net, "Mul", net->bottoms[0], scale);
    if (flag(net, "bias_term", false))
        net->tops[0] = dnn_build_simple(net->builder, "Add", part(net, "add"), net->tops[0],
                                        operand(net, "bias", DNN_USE_AS_OFFSET, true));
}

static void read_bias(dnn_caffe *net)
{
    dnn_value *bias = operand(net, "bias", DNN_USE_AS_OFFSET, net->bottom_count == 1);
    net->tops[0] = apply(net, "Add", net->bottoms[0], bias);
}

/* From SegNet and ENet, whose tools fold the statistics into a scale and a shift. */
static void read_folded_norm(dnn_caffe *net)
{
    if (strcmp(dnn_caffe_word(net, field(net, "bn_mode"), "LEARN"), "INFERENCE") != 0)
        dnn_build_fail(net->builder, "only bn_mode: INFERENCE is supported");
    int axis = resolve_axis(net, 1);
    dnn_value *scaled = apply(net, "Mul", net->bottoms[0],
                              aligned_weights(net, "scale", axis, 1, DNN_USE_AS_FACTOR));
    net->tops[0] = dnn_build_simple(net->builder, "Add", part(net, "add"), scaled,
                                    aligned_weights(net, "shift", axis, 1, DNN_USE_AS_OFFSET));
}

/* The sum or the mean over each sample's axes from `first_axis` to `last_axis`. */
static dnn_value *reduce(dnn_caffe *net, const char *kind, dnn_value *value, int first_axis,
                         int last_axis)
{
    for (int axis = last_axis; axis >= first_axis; axis--)
        value = dnn_compose_along(net->builder, kind, net->name, value, axis);
    return value;
}

/* From SSD: division by the L2 norm, then a learned scale. */
static void read_normalize(dnn_caffe *net)
{
    dnn_value *input = net->bottoms[0];
    int axis = resolve_axis(net, 1);
    int last = flag(net, "across_spatial", true) ? input->shape.rank - 1 : 1;
    dnn_value *norm = reduce(net, "ReduceSum", apply(net, "Mul", input, input), 1, last);
    norm = apply(net, "Sqrt", with_number(net, "Add", norm, real(net, "eps", 1e-10F)), NULL);
    dnn_value *unit = apply(net, "Div", input, norm);
    int count = flag(net, "channel_shared", true) ? 0 : 1;
    net->tops[0] =
        apply(net, "Mul", unit, aligned_weights(net, "scale", axis, count, DNN_USE_AS_FACTOR));
}

/* Epsilon is added outside the root. */
static void read_mean_variance_norm(dnn_caffe *net)
{
    dnn_value *input = net->bottoms[0];
    int first = flag(net, "across_channels", false) ? 1 : 2;
    float epsilon = real(net, "eps", 1e-9F);
    expect_images(net);
    dnn_value *centred = apply(net, "Sub", input, reduce(net, "ReduceMean", input, first, 3));
    net->tops[0] = centred;
    if (!flag(net, "normalize_variance", true))
        return;
    dnn_value *variance = reduce(net, "ReduceMean", apply(net, "Mul", centred, centred), first, 3);
    net->tops[0] = apply(net, "Div", centred,
                         with_number(net, "Add", apply(net, "Sqrt", variance, NULL), epsilon));
}

static void read_prelu(dnn_caffe *net)
{
    int count = flag(net, "channel_shared", false) ? 0 : 1;
    dnn_value *slopes =
        aligned_weights(net, "slopes", resolve_axis(net, 1), count, DNN_USE_AS_SLOPE);
    net->tops[0] = dnn_build_simple(net->builder, "PRelu", net->name, net->bottoms[0], slopes);
}

static void read_relu(dnn_caffe *net)
{
    float slope = real(net, "negative_slope", 0);
    dnn_node *node = start(net, slope != 0 ? "LeakyRelu" : "Relu");
    if (slope != 0)
        dnn_build_float(net->builder, node, "alpha", slope);
    finish(net, node);
}

static void read_elu(dnn_caffe *net)
{
    net->tops[0] = dnn_compose_with_alpha(net->builder, "Elu", net->name, net->bottoms[0],
                                          real(net, "alpha", 1));
}

static void read_function(dnn_caffe *net)
{
    finish(net, start(net, net->kind));
}

static void read_relu6(dnn_caffe *net)
{
    net->tops[0] = dnn_compose_clip(net->builder, net->name, net->bottoms[0], 0, 6);
}

static void read_clip(dnn_caffe *net)
{
    net->tops[0] = dnn_compose_clip(net->builder, net->name, net->bottoms[0],
                                    real(net, "min", -FLT_MAX), real(net, "max", FLT_MAX));
}

static void read_swish(dnn_caffe *net)
{
    dnn_value *gate = with_number(net, "Mul", net->bottoms[0], real(net, "beta", 1));
    net->tops[0] = apply(net, "Mul", net->bottoms[0], apply(net, "Sigmoid", gate, NULL));
}

static dnn_value *scaled_and_shifted(dnn_caffe *net)
{
    dnn_value *value = with_number(net, "Mul", net->bottoms[0], real(net, "scale", 1));
    return with_number(net, "Add", value, real(net, "shift", 0));
}

static void read_power(dnn_caffe *net)
{
    net->tops[0] = with_number(net, "Pow", scaled_and_shifted(net), real(net, "power", 1));
}

/* A base of -1 stands for e. */
static double log_of_base(dnn_caffe *net)
{
    double base = real(net, "base", -1);
    if (base != -1 && !(base > 0))
        dnn_build_fail(net->builder, "base must be positive");
    return base > 0 ? log(base) : 1;
}

static void read_exp(dnn_caffe *net)
{
    dnn_value *exponent = with_number(net, "Mul", scaled_and_shifted(net), log_of_base(net));
    net->tops[0] = apply(net, "Exp", exponent, NULL);
}

static void read_log(dnn_caffe *net)
{
    dnn_value *natural = apply(net, "Log", scaled_and_shifted(net), NULL);
    net->tops[0] = with_number(net, "Mul", natural, 1 / log_of_base(net));
}

/* Faster R-CNN's fork can leave the scaling to test time. */
static void read_dropout(dnn_caffe *net)
{
    if (net->is_training)
        dnn_build_fail(net->builder, "phase: TRAIN, which drops at random, is not supported");
    double kept = 1 - (double)real(net, "dropout_ratio", 0.5F);
    net->tops[0] =
        with_number(net, "Mul", net->bottoms[0], flag(net, "scale_train", true) ? 1 : kept);
}

static void read_eltwise(dnn_caffe *net)
{
    const char *operation = dnn_caffe_word(net, field(net, "operation"), "SUM");
    const char *kind = "Add";
    if (strcmp(operation, "PROD") == 0)
        kind = "Mul";
    else if (strcmp(operation, "MAX") == 0)
        kind = "Max";
    else if (strcmp(operation, "SUM") != 0)
        dnn_build_fail(net->builder, "operation %s is not supported", operation);
    if (net->bottom_count < 2)
        dnn_build_fail(net->builder, "needs two bottoms or more");
    bool has_coefficients = strcmp(kind, "Add") == 0 && field(net, "coeff");
    const dnn_text_field *coefficient = has_coefficients ? field(net, "coeff") : NULL;
    for (int i = 0; i < net->bottom_count; i++) {
        if (has_coefficients && !coefficient)
            dnn_build_fail(net->builder, "needs one coeff per bottom");
        if (!dnn_shape_equal(&net->bottoms[i]->shape, &net->bottoms[0]->shape))
            dnn_build_fail(net->builder, "its bottoms differ in shape");
        dnn_value *term =
            with_number(net, "Mul", net->bottoms[i], dnn_caffe_real(net, coefficient, 1));
        net->tops[0] =
            i == 0 ? term : dnn_build_simple(net->builder, kind, net->name, net->tops[0], term);
        if (coefficient && i + 1 < net->bottom_count)
            coefficient = dnn_text_find_next(coefficient);
    }
}

static void read_softmax(dnn_caffe *net)
{
    dnn_node *node = start(net, "Softmax");
    dnn_build_int(net->builder, node, "axis", integer(net, "axis", 1));
    finish(net, node);
}

/* From SENet: a gate per channel, times the second bottom, plus the third. */
static void read_axpy(dnn_caffe *net)
{
    if (net->bottom_count != 3) {
        dnn_build_fail(net->builder, "needs three bottoms");
        return;
    }
    dnn_value *gate = dnn_build_reshape(net->builder, part(net, "gate"), net->bottoms[0],
                                        (dnn_shape){4, {0, 0, 1, 1}});
    net->tops[0] = apply(net, "Add", apply(net, "Mul", net->bottoms[1], gate), net->bottoms[2]);
}

const dnn_caffe_layer dnn_caffe_pointwise_layers[] = {
    {"AbsVal ABSVAL", "", 1, read_function, "Abs"},
    {"Axpy", "", 3, read_axpy},
    {"BN", "bn_param", 1, read_folded_norm},
    {"BNLL", "", 1, read_function, "Softplus"},
    {"BatchNorm", "batch_norm_param", 1, read_batch_norm},
    {"Bias", "bias_param", 2, read_bias},
    {"Clip", "clip_param", 1, read_clip},
    {"Dropout DROPOUT", "dropout_param", 1, read_dropout},
    {"ELU", "elu_param", 1, read_elu},
    {"Eltwise ELTWISE", "eltwise_param", DNN_CAFFE_MAX_BLOBS, read_eltwise},
    {"Exp EXP", "exp_param", 1, read_exp},
    {"LRN", "lrn_param", 1, read_lrn},
    {"Log", "log_param", 1, read_log},
    {"MVN", "mvn_param", 1, read_mean_variance_norm},
    {"Mish", "", 1, read_function, "Mish"},
    {"Normalize", "norm_param", 1, read_normalize},
    {"PReLU", "prelu_param", 1, read_prelu},
    {"Power POWER", "power_param", 1, read_power},
    {"ReLU RELU", "relu_param", 1, read_relu},
    {"ReLU6", "relu6_param", 1, read_relu6},
    {"Scale", "scale_param", 2, read_scale},
    {"Sigmoid SIGMOID", "sigmoid_param", 1, read_function, "Sigmoid"},
    {"Softmax SOFTMAX", "softmax_param", 1, read_softmax},
    {"Swish", "swish_param", 1, read_swish},
    {"TanH TANH", "tanh_param", 1, read_function, "Tanh"},
    {0},
};
