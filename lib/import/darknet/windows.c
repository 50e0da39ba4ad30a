/* Layers with weights or windows. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "import/darknet/darknet.h"

typedef struct batch_norm {
    dnn_value *scale, *mean, *variance; /* all NULL without batch norm */
} batch_norm;

static batch_norm read_statistics(dnn_darknet *net, int64_t channels)
{
    dnn_shape shape = {1, {channels}};
    batch_norm norm;
    norm.scale = dnn_darknet_weights(net, "scale", shape, DNN_USE_AS_FACTOR);
    norm.mean = dnn_darknet_weights(net, "mean", shape, DNN_USE_AS_OFFSET);
    norm.variance = dnn_darknet_weights(net, "variance", shape, DNN_USE_AS_FACTOR);
    return norm;
}

static batch_norm read_batch_norm(dnn_darknet *net, int channels)
{
    /* Cross mini-batch normalization differs in training alone. */
    bool is_normalized = dnn_cfg_int(net->section, "batch_normalize", 0, 0);
    if (dnn_cfg_int(net->section, "cbn", 0, 0) || is_normalized)
        return read_statistics(net, channels);
    return (batch_norm){0};
}

/* The CPU rule divides by sqrt(variance) + 1e-6, which is ONNX's rule on other variances. */
static void apply_cpu_rule(dnn_builder *builder, dnn_value *variance)
{
    dnn_heap *heap = &builder->graph->heap;
    size_t count = variance->constant->count;
    float *values = dnn_data_load(variance->constant, DNN_FLOAT32, heap, builder->error);
    for (size_t c = 0; values && c < count; c++)
        values[c] = (float)pow(sqrt((double)values[c]) + 1e-6, 2);
    variance->constant = dnn_data_in_memory(heap, DNN_FLOAT32, count, values, builder->error);
    dnn_build_check(builder, variance->constant != NULL);
}

static dnn_value *normalize(dnn_darknet *net, dnn_value *value, dnn_value *bias, batch_norm norm)
{
    dnn_builder *builder = net->builder;
    /* "bias" is left for what folding makes of this. */
    dnn_build_rename(builder, bias, dnn_darknet_part(net, "beta"));
    bool uses_cpu_rule = net->import->options->darknet_cpu_batch_norm;
    if (uses_cpu_rule && !builder->failed)
        apply_cpu_rule(builder, norm.variance);
    dnn_node *node =
        dnn_build_node(builder, "BatchNormalization", dnn_darknet_part(net, "batch_norm"), value);
    dnn_build_input(builder, node, norm.scale);
    dnn_build_input(builder, node, bias);
    dnn_build_input(builder, node, norm.mean);
    dnn_build_input(builder, node, norm.variance);
    dnn_build_float(builder, node, "epsilon", uses_cpu_rule ? 0 : 1e-5F);
    return dnn_build_finish(builder, node);
}

/* Completes a Conv or Gemm node with its bias, batch norm and activation. */
static dnn_value *finish_weighted(dnn_darknet *net, dnn_node *node, dnn_value *bias,
                                  batch_norm norm)
{
    if (!norm.scale)
        dnn_build_input(net->builder, node, bias);
    dnn_value *value = dnn_build_finish(net->builder, node);
    return dnn_darknet_activate(net, norm.scale ? normalize(net, value, bias, norm) : value,
                                "logistic");
}

/* The original stores no bias for this layer; the YOLOv4 fork does. */
static dnn_value *read_lone_batch_norm(dnn_darknet *net)
{
    dnn_builder *builder = net->builder;
    dnn_shape shape = {1, {net->input->shape.dims[1]}};
    net->lone_norm_channels += (uint64_t)shape.dims[0];
    dnn_value *bias = net->has_lone_norm_biases
                          ? dnn_darknet_weights(net, "bias", shape, DNN_USE_AS_OFFSET)
                          : dnn_compose_filled(builder, dnn_darknet_part(net, "bias"), shape, 0);
    return normalize(net, net->input, bias, read_statistics(net, shape.dims[0]));
}

static dnn_window read_strides(dnn_cfg_section *section, int size, int stride)
{
    dnn_window window = dnn_window_of_size(size, size);
    window.y.stride = dnn_cfg_int(section, "stride_y", stride, 1);
    window.x.stride = dnn_cfg_int(section, "stride_x", stride, 1);
    return window;
}

static dnn_value *read_convolutional(dnn_darknet *net)
{
    dnn_cfg_section *section = net->section;
    dnn_cfg_refuse(
        section,
        "binary xnor bin_output flipped antialiasing coordconv sway rotate stretch stretch_sway");
    int filters = dnn_cfg_int(section, "filters", 1, 1);
    int size = dnn_cfg_int(section, "size", 1, 1);
    int groups = dnn_cfg_int(section, "groups", 1, 1);
    int padding = dnn_cfg_int(section, "padding", 0, 0);
    if (dnn_cfg_int(section, "pad", 0, 0))
        padding = size / 2;
    dnn_window window = read_strides(section, size, dnn_cfg_int(section, "stride", 1, 1));
    int dilation = dnn_cfg_int(section, "dilation", 1, 1);
    window.y.dilation = window.x.dilation = size == 1 ? 1 : dilation;
    padding = (int)dnn_clamp((int64_t)padding * window.x.dilation, 0, INT32_MAX);
    window.y.pad_before = window.y.pad_after = window.x.pad_before = window.x.pad_after = padding;

    dnn_value *bias =
        dnn_darknet_weights(net, "bias", (dnn_shape){1, {filters}}, DNN_USE_AS_OFFSET);
    batch_norm norm = read_batch_norm(net, filters);
    dnn_shape shape = {4, {filters, net->input->shape.dims[1] / groups, size, size}};
    dnn_value *weights = dnn_darknet_weights(net, "weights", shape, DNN_USE_AS_FILTER);

    dnn_node *node = dnn_build_node(net->builder, "Conv", net->name, net->input);
    dnn_build_input(net->builder, node, weights);
    dnn_build_window(net->builder, node, &window);
    dnn_build_int(net->builder, node, "group", groups);
    return finish_weighted(net, node, bias, norm);
}

static dnn_value *read_connected(dnn_darknet *net)
{
    dnn_builder *builder = net->builder;
    int outputs = dnn_cfg_int(net->section, "output", 1, 1);
    int64_t inputs = dnn_shape_product(&net->input->shape, 1, 4);
    dnn_shape shape = {2, {outputs, inputs}};
    if (net->has_transposed_dense)
        shape = (dnn_shape){2, {inputs, outputs}};
    dnn_value *bias =
        dnn_darknet_weights(net, "bias", (dnn_shape){1, {outputs}}, DNN_USE_AS_OFFSET);
    dnn_value *weights = dnn_darknet_weights(net, "weights", shape, DNN_USE_AS_FILTER);
    batch_norm norm = read_batch_norm(net, outputs);

    dnn_value *flat =
        dnn_build_simple(builder, "Flatten", dnn_darknet_part(net, "flatten"), net->input, NULL);
    dnn_node *node = dnn_build_node(builder, "Gemm", net->name, flat);
    dnn_build_input(builder, node, weights);
    dnn_build_int(builder, node, "transB", !net->has_transposed_dense);
    dnn_value *result = finish_weighted(net, node, bias, norm);
    return dnn_build_reshape(builder, dnn_darknet_part(net, "reshape"), result,
                             (dnn_shape){4, {0, -1, 1, 1}});
}

/* A convolution with other weights at each place, so one Conv per place. */
static dnn_value *read_local(dnn_darknet *net)
{
    enum { MAX_PLACES = 1 << 12 };
    dnn_builder *builder = net->builder;
    int filters = dnn_cfg_int(net->section, "filters", 1, 1);
    int size = dnn_cfg_int(net->section, "size", 1, 1);
    int64_t stride = dnn_cfg_int(net->section, "stride", 1, 1);
    int64_t pad = dnn_cfg_int(net->section, "pad", 0, 0);
    const int64_t *in = net->input->shape.dims;
    int64_t height = (in[2] + 2 * pad - size) / stride + 1;
    int64_t width = (in[3] + 2 * pad - size) / stride + 1;
    if ((pad != 0 && (pad != 1 || size != 3)) || height < 1 || width < 1 ||
        height * width > MAX_PLACES) {
        dnn_build_fail(builder, "needs size=3 if it has pad=1, and 1 to %d places", MAX_PLACES);
        return NULL;
    }
    dnn_shape outputs = {3, {filters, height, width}};
    dnn_value *bias = dnn_darknet_weights(net, "bias", outputs, DNN_USE_AS_OFFSET);
    dnn_margins margins = {.before = {0, 0, pad, pad}, .after = {0, 0, pad, pad}};
    dnn_value *padded =
        dnn_compose_pad(builder, dnn_darknet_part(net, "padded"), net->input, &margins);
    dnn_value **places = dnn_build_alloc(builder, (size_t)width, sizeof(dnn_value *));
    dnn_value **rows = dnn_build_alloc(builder, (size_t)height, sizeof(dnn_value *));
    for (int64_t y = 0; y < height && places && rows; y++) {
        dnn_value *band = dnn_build_slice(builder, dnn_darknet_part(net, "band"), padded, 2,
                                          y * stride, y * stride + size, 1);
        for (int64_t x = 0; x < width; x++) {
            dnn_value *patch = dnn_build_slice(builder, dnn_darknet_part(net, "patch"), band, 3,
                                               x * stride, x * stride + size, 1);
            dnn_shape shape = {4, {filters, in[1], size, size}};
            places[x] =
                dnn_build_simple(builder, "Conv", dnn_darknet_part(net, "place"), patch,
                                 dnn_darknet_weights(net, "weights", shape, DNN_USE_AS_FILTER));
        }
        rows[y] = dnn_compose_concat(builder, dnn_darknet_part(net, "row"), places, (int)width, 3);
    }
    if (builder->failed)
        return NULL;
    dnn_value *sums =
        dnn_compose_concat(builder, dnn_darknet_part(net, "rows"), rows, (int)height, 2);
    return dnn_darknet_activate(net, dnn_build_simple(builder, "Add", net->name, sums, bias),
                                "logistic");
}

static dnn_value *read_pool(dnn_darknet *net)
{
    dnn_cfg_section *section = net->section;
    dnn_cfg_refuse(section, "maxpool_depth antialiasing maxpool_zero_nonmax");
    int stride = dnn_cfg_int(section, "stride", 1, 1);
    int size = dnn_cfg_int(section, "size", stride, 1);
    int total_padding = dnn_cfg_int(section, "padding", size - 1, 0);
    dnn_window window = read_strides(section, size, stride);
    window.y.pad_before = window.x.pad_before = total_padding / 2;
    window.y.pad_after = window.x.pad_after = total_padding - total_padding / 2;
    dnn_pooling_rule rule = {window, .is_max = strcmp(section->kind, "local_avgpool") != 0};
    return dnn_compose_pool(net->builder, net->name, net->input, rule);
}

static dnn_value *read_avgpool(dnn_darknet *net)
{
    return dnn_build_simple(net->builder, "GlobalAveragePool", net->name, net->input, NULL);
}

const dnn_darknet_layer dnn_darknet_window_layers[] = {
    {"avgpool avg", read_avgpool, ""},
    {"batchnorm", read_lone_batch_norm, ""},
    {"connected conn", read_connected, ""},
    {"convolutional conv", read_convolutional,
     "dot angle assisted_excitation grad_centr reverse stream wait_stream"},
    {"local", read_local, ""},
    {"maxpool max local_avgpool", read_pool, "out_channels"},
    {0},
};
