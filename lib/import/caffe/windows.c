/* Convolutions, dense layers, pools and resizing. */
#include <stdio.h>
#include <string.h>

#include "import/caffe/layer.h"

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
    expect_images(net);
    return window;
}

static void add_bias(dnn_caffe *net, dnn_node *node, int outputs)
{
    if (flag(net, "bias_term", true))
        dnn_build_input(
            net->builder, node,
            dnn_caffe_weights(net, "bias", (dnn_shape){1, {outputs}}, DNN_USE_AS_OFFSET));
}

static void convolve(dnn_caffe *net, int usual_groups)
{
    bool is_transposed = strcmp(net->kind, "ConvTranspose") == 0;
    dnn_builder *builder = net->builder;
    dnn_window window = read_window(net);
    read_pair(net, "dilation", "dilation", &window.y.dilation, &window.x.dilation);
    int outputs = integer(net, "num_output", 0);
    int groups = integer(net, "group", usual_groups);
    int64_t inputs = net->bottoms[0]->shape.dims[1];
    if (groups < 1 || outputs < 1 || outputs % groups != 0 || integer(net, "axis", 1) != 1) {
        dnn_build_fail(builder, "needs axis 1, and a positive num_output that group divides");
        return;
    }
    dnn_shape shape = {4, {outputs, inputs / groups, window.y.size, window.x.size}};
    if (is_transposed)
        shape = (dnn_shape){4, {inputs, outputs / groups, window.y.size, window.x.size}};
    dnn_node *node = start(net, net->kind);
    dnn_build_input(builder, node, dnn_caffe_weights(net, "weights", shape, DNN_USE_AS_FILTER));
    add_bias(net, node, outputs);
    dnn_build_window(builder, node, &window);
    dnn_build_int(builder, node, "group", groups);
    finish(net, node);
}

static void read_convolution(dnn_caffe *net)
{
    convolve(net, 1);
}

/* From the MobileNet forks, which may leave out `group`. */
static void read_depthwise(dnn_caffe *net)
{
    convolve(net, (int)net->bottoms[0]->shape.dims[1]);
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
    dnn_build_input(builder, node, dnn_caffe_weights(net, "weights", shape, DNN_USE_AS_FILTER));
    add_bias(net, node, outputs);
    dnn_build_int(builder, node, "transB", !is_transposed);
    finish(net, node);
    if (axis != 1)
        net->tops[0] = dnn_build_reshape(builder, part(net, "reshape"), net->tops[0], result);
}

static void read_pooling(dnn_caffe *net)
{
    dnn_builder *builder = net->builder;
    const char *method = dnn_caffe_word(net, field(net, "pool"), "MAX");
    const char *rounding = dnn_caffe_word(net, field(net, "round_mode"), "CEIL");
    dnn_pooling_rule rule = {read_window(net), strcmp(method, "MAX") == 0,
                             strcmp(rounding, "CEIL") == 0, .counts_padding = true};
    if ((!rule.is_max && strcmp(method, "AVE") != 0) ||
        (!rule.rounds_up && strcmp(rounding, "FLOOR") != 0))
        dnn_build_fail(builder, "pool %s with round_mode %s is not supported", method, rounding);
    /* Two forks had their own words for rounding down. */
    if (!flag(net, "ceil_mode", true))
        rule.rounds_up = false;
    if (flag(net, "torch_pooling", false))
        rule.rounds_up = false;
    if (flag(net, "global_pooling", false))
        finish(net, start(net, rule.is_max ? "GlobalMaxPool" : "GlobalAveragePool"));
    else
        net->tops[0] = dnn_compose_pool(builder, net->name, net->bottoms[0], rule);
    if (net->top_count == 2 && net->tops[0])
        net->tops[1] = dnn_compose_pool_indices(builder, net->tops[0]->producer);
}

/* SegNet's takes a pool's mask as its second bottom; that of the YOLO ports repeats pixels. */
static void read_upsample(dnn_caffe *net)
{
    dnn_builder *builder = net->builder;
    if (!expect_images(net))
        return;
    if (net->bottom_count == 1) {
        net->tops[0] = dnn_compose_enlarge(builder, net->name, net->bottoms[0],
                                           integer(net, "scale", 2), false);
        return;
    }
    const int64_t *size = net->bottoms[0]->shape.dims;
    int scale = integer(net, "scale", 2);
    int64_t height = size[2] * integer(net, "scale_h", scale) - flag(net, "pad_out_h", false);
    int64_t width = size[3] * integer(net, "scale_w", scale) - flag(net, "pad_out_w", false);
    if (field(net, "upsample_h")) {
        height = integer(net, "upsample_h", 0);
        width = integer(net, "upsample_w", 0);
    }
    dnn_value *result = dnn_compose_unpool(builder, net->name, net->bottoms[0], net->bottoms[1]);
    if (result && (result->shape.dims[2] != height || result->shape.dims[3] != width))
        dnn_build_fail(builder, "gives %lldx%lld, but its mask was taken from %s",
                       (long long)height, (long long)width, dnn_shape_format(&result->shape).text);
    net->tops[0] = result;
}

/* From DeepLab and PSPNet. The factors apply to the gaps between pixels. */
static void read_interp(dnn_caffe *net)
{
    if (!expect_images(net))
        return;
    int shrink = integer(net, "shrink_factor", 1);
    int zoom = integer(net, "zoom_factor", 1);
    if (shrink < 1 || zoom < 1 || integer(net, "pad_beg", 0) != 0 ||
        integer(net, "pad_end", 0) != 0) {
        dnn_build_fail(net->builder, "needs positive factors, and no padding");
        return;
    }
    const int64_t *size = net->bottoms[net->bottom_count - 1]->shape.dims;
    int64_t height = (size[2] - 1) / shrink * zoom + 1;
    int64_t width = (size[3] - 1) / shrink * zoom + 1;
    if (shrink == 1 && zoom == 1 && field(net, "height")) {
        height = integer(net, "height", 0);
        width = integer(net, "width", 0);
    }
    net->tops[0] = dnn_compose_resize(net->builder, net->name, net->bottoms[0], height, width);
}

const dnn_caffe_layer dnn_caffe_window_layers[] = {
    {"Convolution CONVOLUTION", "convolution_param", 1, read_convolution, "Conv"},
    {"ConvolutionDepthwise DepthwiseConvolution", "convolution_param", 1, read_depthwise, "Conv"},
    {"Deconvolution DECONVOLUTION", "convolution_param", 1, read_convolution, "ConvTranspose"},
    {"InnerProduct INNER_PRODUCT", "inner_product_param", 1, read_inner_product},
    {"Interp", "interp_param", 2, read_interp},
    {"Pooling POOLING", "pooling_param", 1, read_pooling},
    {"Upsample", "upsample_param", 2, read_upsample},
    {0},
};
