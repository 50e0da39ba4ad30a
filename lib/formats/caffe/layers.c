/* Each type of Caffe layer, in ONNX's terms. */
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "formats/caffe/caffe.h"

static const dnn_text_field *field(const dnn_caffe *net, const char *name)
{
    return dnn_text_find(net->parameters, name);
}

static int integer(dnn_caffe *net, const char *name, int fallback)
{
    return dnn_caffe_int(net, field(net, name), fallback);
}

static float real(dnn_caffe *net, const char *name, float fallback)
{
    return dnn_caffe_real(net, field(net, name), fallback);
}

static bool flag(dnn_caffe *net, const char *name, bool fallback)
{
    return dnn_caffe_flag(net, field(net, name), fallback);
}

static const char *part(dnn_caffe *net, const char *name)
{
    return dnn_build_name(net->builder, net->name, name);
}

static dnn_node *start(dnn_caffe *net, const char *kind)
{
    return dnn_build_node(net->builder, kind, net->name, net->bottoms[0]);
}

static void finish(dnn_caffe *net, dnn_node *node)
{
    net->tops[0] = dnn_build_finish(net->builder, node);
}

static int resolve_axis(dnn_caffe *net, int axis)
{
    int resolved = 0;
    if (!net->builder->failed)
        dnn_build_check(net->builder, dnn_resolve_axis(axis, net->bottoms[0]->shape.rank, &resolved,
                                                       net->builder->error));
    return resolved;
}

/* A setting given as `both` once or twice, or as `stem`_h and `stem`_w. */
static void read_pair(dnn_caffe *net, const char *both, const char *stem, int *y, int *x)
{
    const dnn_text_field *first = field(net, both);
    *y = dnn_caffe_int(net, first, *y);
    *x = dnn_caffe_int(net, first ? dnn_text_find_next(first) : NULL, first ? *y : *x);
    char name[32];
    snprintf(name, sizeof name, "%s_h", stem);
    *y = integer(net, name, *y);
    snprintf(name, sizeof name, "%s_w", stem);
    *x = integer(net, name, *x);
}

static dnn_window read_window(dnn_caffe *net)
{
    dnn_window window = dnn_window_of_size(0, 0);
    read_pair(net, "kernel_size", "kernel", &window.y.size, &window.x.size);
    read_pair(net, "stride", "stride", &window.y.stride, &window.x.stride);
    read_pair(net, "pad", "pad", &window.y.pad_before, &window.x.pad_before);
    window.y.pad_after = window.y.pad_before;
    window.x.pad_after = window.x.pad_before;
    if (net->bottoms[0]->shape.rank != 4)
        dnn_build_fail(net->builder, "only 4-D bottoms are supported");
    return window;
}

static void add_bias(dnn_caffe *net, dnn_node *node, int outputs)
{
    if (flag(net, "bias_term", true))
        dnn_build_input(net->builder, node,
                        dnn_caffe_weights(net, "bias", (dnn_shape){1, {outputs}}, DNN_ROLE_OFFSET));
}

static void convolve(dnn_caffe *net, bool is_transposed)
{
    dnn_builder *builder = net->builder;
    dnn_window window = read_window(net);
    read_pair(net, "dilation", "dilation", &window.y.dilation, &window.x.dilation);
    int outputs = integer(net, "num_output", 0);
    int groups = integer(net, "group", 1);
    int64_t inputs = net->bottoms[0]->shape.dims[1];
    if (groups < 1 || outputs < 1 || outputs % groups != 0 || integer(net, "axis", 1) != 1) {
        dnn_build_fail(builder, "needs axis 1, and a positive num_output that group divides");
        return;
    }
    dnn_shape shape = {4, {outputs, inputs / groups, window.y.size, window.x.size}};
    if (is_transposed)
        shape = (dnn_shape){4, {inputs, outputs / groups, window.y.size, window.x.size}};
    dnn_node *node = start(net, is_transposed ? "ConvTranspose" : "Conv");
    dnn_build_input(builder, node, dnn_caffe_weights(net, "weights", shape, DNN_ROLE_FILTER));
    add_bias(net, node, outputs);
    dnn_build_window(builder, node, &window);
    dnn_build_int(builder, node, "group", groups);
    finish(net, node);
}

static void read_convolution(dnn_caffe *net)
{
    convolve(net, false);
}

static void read_deconvolution(dnn_caffe *net)
{
    convolve(net, true);
}

static void read_inner_product(dnn_caffe *net)
{
    dnn_builder *builder = net->builder;
    dnn_value *input = net->bottoms[0];
    int outputs = integer(net, "num_output", 0);
    int axis = resolve_axis(net, integer(net, "axis", 1));
    bool is_transposed = flag(net, "transpose", false);
    int64_t inputs = dnn_shape_product(&input->shape, axis, input->shape.rank);
    dnn_shape result = input->shape;
    result.rank = axis + 1;
    result.dims[axis] = outputs;

    if (input->shape.rank != 2 || axis != 1) {
        dnn_node *flatten = dnn_build_node(builder, "Flatten", part(net, "flatten"), input);
        dnn_build_int(builder, flatten, "axis", axis);
        input = dnn_build_finish(builder, flatten);
    }
    dnn_shape shape = {2, {is_transposed ? inputs : outputs, is_transposed ? outputs : inputs}};
    dnn_node *node = dnn_build_node(builder, "Gemm", net->name, input);
    dnn_build_input(builder, node, dnn_caffe_weights(net, "weights", shape, DNN_ROLE_FILTER));
    add_bias(net, node, outputs);
    dnn_build_int(builder, node, "transB", !is_transposed);
    finish(net, node);
    if (axis != 1)
        net->tops[0] = dnn_build_reshape(builder, part(net, "reshape"), net->tops[0], result);
}

/* How far Caffe's rounding up carries the last window past the padding. */
static int overhang(dnn_caffe *net, const dnn_window_axis *axis, int64_t size, bool is_padded)
{
    if (axis->stride < 1) /* refused by inference */
        return 0;
    int64_t room = size + 2 * (int64_t)axis->pad_before - axis->size;
    int64_t last_start = dnn_divide_up(room > 0 ? room : 0, axis->stride) * axis->stride;
    if (last_start >= size + axis->pad_before) {
        if (!is_padded)
            dnn_build_fail(net->builder, "its last window lies wholly outside the input");
        last_start -= axis->stride;
    }
    return (int)dnn_clamp(last_start - room, 0, axis->size);
}

static void read_pooling(dnn_caffe *net)
{
    dnn_builder *builder = net->builder;
    const char *method = dnn_caffe_word(net, field(net, "pool"), "MAX");
    const char *rounding = dnn_caffe_word(net, field(net, "round_mode"), "CEIL");
    bool is_max = strcmp(method, "MAX") == 0;
    bool rounds_up = strcmp(rounding, "CEIL") == 0;
    if ((!is_max && strcmp(method, "AVE") != 0) || (!rounds_up && strcmp(rounding, "FLOOR") != 0))
        dnn_build_fail(builder, "pool %s with round_mode %s is not supported", method, rounding);
    dnn_window window = read_window(net);
    if (flag(net, "global_pooling", false)) {
        finish(net, start(net, is_max ? "GlobalMaxPool" : "GlobalAveragePool"));
        return;
    }
    const int64_t *size = net->bottoms[0]->shape.dims;
    bool is_padded = window.y.pad_before > 0 || window.x.pad_before > 0;
    int below = rounds_up ? overhang(net, &window.y, size[2], is_padded) : 0;
    int right = rounds_up ? overhang(net, &window.x, size[3], is_padded) : 0;
    dnn_node *node = start(net, is_max ? "MaxPool" : "AveragePool");
    /* The divisor counts the padding but not the overhang; elsewhere the two are alike. */
    if (!is_max && is_padded) {
        dnn_build_int(builder, node, "count_include_pad", 1);
        dnn_build_int(builder, node, "ceil_mode", below + right > 0);
    } else {
        window.y.pad_after += below;
        window.x.pad_after += right;
    }
    dnn_build_window(builder, node, &window);
    finish(net, node);
}

static void read_lrn(dnn_caffe *net)
{
    const char *region = dnn_caffe_word(net, field(net, "norm_region"), "ACROSS_CHANNELS");
    if (strcmp(region, "ACROSS_CHANNELS") != 0)
        dnn_build_fail(net->builder, "norm_region %s is not supported", region);
    dnn_node *node = start(net, "LRN");
    dnn_build_int(net->builder, node, "size", integer(net, "local_size", 5));
    dnn_build_float(net->builder, node, "alpha", real(net, "alpha", 1));
    dnn_build_float(net->builder, node, "beta", real(net, "beta", 0.75F));
    dnn_build_float(net->builder, node, "bias", real(net, "k", 1));
    finish(net, node);
}

static void rescale(dnn_builder *builder, dnn_value *constant, const double *factor)
{
    dnn_channel_scales all = {.run = constant->constant->count, .count = 1, .scales = factor};
    constant->constant =
        dnn_data_scaled(&builder->graph->pool, constant->constant, all, builder->error);
    dnn_build_check(builder, constant->constant != NULL);
}

static void read_batch_norm(dnn_caffe *net)
{
    dnn_builder *builder = net->builder;
    if (!flag(net, "use_global_stats", true))
        dnn_build_fail(builder, "use_global_stats: false is not supported");
    dnn_shape shape = {1, {net->bottoms[0]->shape.dims[1]}};
    dnn_value *mean = dnn_caffe_weights(net, "mean", shape, DNN_ROLE_OFFSET);
    dnn_value *variance = dnn_caffe_weights(net, "variance", shape, DNN_ROLE_FACTOR);
    dnn_value *weight = dnn_caffe_weights(net, "count", (dnn_shape){1, {1}}, DNN_ROLE_FACTOR);
    double *factor = dnn_build_alloc(builder, 1, sizeof *factor);
    float *fill = dnn_build_alloc(builder, (size_t)shape.dims[0], sizeof *fill);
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

    dnn_value *zeros = dnn_build_array(builder, part(net, "beta"), DNN_FLOAT32, shape, fill);
    for (int64_t c = 0; c < shape.dims[0]; c++)
        fill[c] = 1;
    dnn_node *node = start(net, "BatchNormalization");
    dnn_build_input(builder, node,
                    dnn_build_array(builder, part(net, "gamma"), DNN_FLOAT32, shape, fill));
    dnn_build_input(builder, node, zeros);
    dnn_build_input(builder, node, mean);
    dnn_build_input(builder, node, variance);
    dnn_build_float(builder, node, "epsilon", real(net, "eps", 1e-5F));
    finish(net, node);
}

/* A blob that spans `count` of the bottom's axes from `axis`, shaped so that it broadcasts. */
static dnn_value *aligned_weights(dnn_caffe *net, const char *name, int axis, int count,
                                  dnn_weight_role role)
{
    const dnn_shape *bottom = &net->bottoms[0]->shape;
    dnn_shape shape = {.rank = bottom->rank - axis};
    if (count < -1 || count > shape.rank)
        dnn_build_fail(net->builder, "num_axes is out of range");
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i < count || count == -1 ? bottom->dims[axis + i] : 1;
    return dnn_caffe_weights(net, name, shape, role);
}

static dnn_value *learned_operand(dnn_caffe *net, const char *name, dnn_weight_role role)
{
    int axis = resolve_axis(net, integer(net, "axis", 1));
    return aligned_weights(net, name, axis, integer(net, "num_axes", 1), role);
}

static void read_scale(dnn_caffe *net)
{
    dnn_value *scale = learned_operand(net, "scale", DNN_ROLE_FACTOR);
    net->tops[0] = dnn_build_simple(net->builder, "Mul", net->name, net->bottoms[0], scale);
    if (flag(net, "bias_term", false))
        net->tops[0] = dnn_build_simple(net->builder, "Add", part(net, "add"), net->tops[0],
                                        learned_operand(net, "bias", DNN_ROLE_OFFSET));
}

static void read_bias(dnn_caffe *net)
{
    dnn_value *bias = learned_operand(net, "bias", DNN_ROLE_OFFSET);
    net->tops[0] = dnn_build_simple(net->builder, "Add", net->name, net->bottoms[0], bias);
}

static void read_prelu(dnn_caffe *net)
{
    int count = flag(net, "channel_shared", false) ? 0 : 1;
    dnn_value *slopes = aligned_weights(net, "slopes", resolve_axis(net, 1), count, DNN_ROLE_SLOPE);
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
    dnn_node *node = start(net, "Elu");
    dnn_build_float(net->builder, node, "alpha", real(net, "alpha", 1));
    finish(net, node);
}

static void read_sigmoid(dnn_caffe *net)
{
    finish(net, start(net, "Sigmoid"));
}

static void read_tanh(dnn_caffe *net)
{
    finish(net, start(net, "Tanh"));
}

static void read_abs(dnn_caffe *net)
{
    finish(net, start(net, "Abs"));
}

static void read_copies(dnn_caffe *net)
{
    for (int i = 0; i < net->top_count; i++)
        net->tops[i] = dnn_build_finish(net->builder, start(net, "Identity"));
}

/* `value` combined with a number, unless that changes nothing. */
static dnn_value *with_number(dnn_caffe *net, const char *kind, dnn_value *value, float number,
                              float neutral)
{
    if (number == neutral)
        return value;
    dnn_value *constant = dnn_build_scalar(net->builder, part(net, "number"), number);
    return dnn_build_simple(net->builder, kind, part(net, kind), value, constant);
}

static void read_power(dnn_caffe *net)
{
    dnn_value *value = dnn_build_finish(net->builder, start(net, "Identity"));
    value = with_number(net, "Mul", value, real(net, "scale", 1), 1);
    value = with_number(net, "Add", value, real(net, "shift", 0), 0);
    net->tops[0] = with_number(net, "Pow", value, real(net, "power", 1), 1);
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
            with_number(net, "Mul", net->bottoms[i], dnn_caffe_real(net, coefficient, 1), 1);
        net->tops[0] =
            i == 0 ? term : dnn_build_simple(net->builder, kind, net->name, net->tops[0], term);
        if (coefficient && i + 1 < net->bottom_count)
            coefficient = dnn_text_find_next(coefficient);
    }
}

static void read_concat(dnn_caffe *net)
{
    dnn_node *node = start(net, "Concat");
    for (int i = 1; i < net->bottom_count; i++)
        dnn_build_input(net->builder, node, net->bottoms[i]);
    dnn_build_int(net->builder, node, "axis", integer(net, "axis", integer(net, "concat_dim", 1)));
    finish(net, node);
}

static void read_slice(dnn_caffe *net)
{
    int axis = resolve_axis(net, integer(net, "axis", integer(net, "slice_dim", 1)));
    int size = (int)net->bottoms[0]->shape.dims[axis];
    const dnn_text_field *point = field(net, "slice_point");
    bool is_even = !point;
    for (int i = 0, begin = 0; i < net->top_count; i++) {
        bool is_last = i + 1 == net->top_count;
        int end = is_even ? begin + size / net->top_count : dnn_caffe_int(net, point, size);
        if (end <= begin || end > size || (is_last && end != size))
            dnn_build_fail(net->builder, "cannot cut an axis of %d into these %d tops", size,
                           net->top_count);
        net->tops[i] =
            dnn_build_slice(net->builder, net->name, net->bottoms[0], axis, begin, end, 1);
        point = point ? dnn_text_find_next(point) : NULL;
        begin = end;
    }
}

static void read_softmax(dnn_caffe *net)
{
    dnn_node *node = start(net, "Softmax");
    dnn_build_int(net->builder, node, "axis", integer(net, "axis", 1));
    finish(net, node);
}

/* Replaces the axes from `first` to `end` - 1; a 0 among the new sizes keeps the old one. */
static void replace_axes(dnn_caffe *net, int first, int end, const dnn_shape *sizes)
{
    const dnn_shape *bottom = &net->bottoms[0]->shape;
    if (first < 0 || end < first || end > bottom->rank ||
        bottom->rank - (end - first) + sizes->rank > DNN_MAX_RANK) {
        dnn_build_fail(net->builder, "its axes are out of range");
        return;
    }
    dnn_shape target = {.rank = first};
    for (int i = 0; i < sizes->rank; i++)
        target.dims[target.rank++] = sizes->dims[i];
    for (int axis = end; axis < bottom->rank; axis++)
        target.dims[target.rank++] = bottom->dims[axis];
    net->tops[0] = dnn_build_reshape(net->builder, net->name, net->bottoms[0], target);
}

static void read_reshape(dnn_caffe *net)
{
    int rank = net->bottoms[0]->shape.rank;
    int first = integer(net, "axis", 0);
    int count = integer(net, "num_axes", -1);
    first += first < 0 ? rank + 1 : 0;
    dnn_shape sizes = dnn_caffe_dims(net, dnn_text_find(field(net, "shape"), "dim"));
    replace_axes(net, first, count == -1 ? rank : first + count, &sizes);
}

static void read_flatten(dnn_caffe *net)
{
    int first = resolve_axis(net, integer(net, "axis", 1));
    int last = resolve_axis(net, integer(net, "end_axis", -1));
    replace_axes(net, first, last + 1, &(dnn_shape){1, {-1}});
}

/* From the SSD fork. The axes that it does not list follow in their own order. */
static void read_permute(dnn_caffe *net)
{
    dnn_shape order = dnn_caffe_dims(net, field(net, "order"));
    for (int axis = 0; axis < net->bottoms[0]->shape.rank && order.rank < DNN_MAX_RANK; axis++) {
        bool is_listed = false;
        for (int i = 0; i < order.rank; i++)
            is_listed = is_listed || order.dims[i] == axis;
        if (!is_listed)
            order.dims[order.rank++] = axis;
    }
    dnn_node *node = start(net, "Transpose");
    dnn_build_ints(net->builder, node, "perm", order.dims, order.rank);
    finish(net, node);
}

static const dnn_caffe_layer LAYERS[] = {
    {"AbsVal", "", 1, read_abs},
    {"BatchNorm", "batch_norm_param", 1, read_batch_norm},
    {"Bias", "bias_param", 1, read_bias},
    {"Concat", "concat_param", DNN_CAFFE_MAX_BLOBS, read_concat},
    {"Convolution", "convolution_param", 1, read_convolution},
    {"Deconvolution", "convolution_param", 1, read_deconvolution},
    {"Dropout", "dropout_param", 1, read_copies},
    {"ELU", "elu_param", 1, read_elu},
    {"Eltwise", "eltwise_param", DNN_CAFFE_MAX_BLOBS, read_eltwise},
    {"Flatten", "flatten_param", 1, read_flatten},
    {"InnerProduct", "inner_product_param", 1, read_inner_product},
    {"LRN", "lrn_param", 1, read_lrn},
    {"PReLU", "prelu_param", 1, read_prelu},
    {"Permute", "permute_param", 1, read_permute},
    {"Pooling", "pooling_param", 1, read_pooling},
    {"Power", "power_param", 1, read_power},
    {"ReLU", "relu_param", 1, read_relu},
    {"Reshape", "reshape_param", 1, read_reshape},
    {"Scale", "scale_param", 1, read_scale},
    {"Sigmoid", "sigmoid_param", 1, read_sigmoid},
    {"Slice", "slice_param", 1, read_slice},
    {"Softmax", "softmax_param", 1, read_softmax},
    {"Split", "", 1, read_copies},
    {"TanH", "tanh_param", 1, read_tanh},
};

const dnn_caffe_layer *dnn_caffe_layer_named(const char *type)
{
    for (int i = 0; i < DNN_COUNT(LAYERS); i++) {
        if (strcmp(LAYERS[i].type, type) == 0)
            return &LAYERS[i];
    }
    return NULL;
}
