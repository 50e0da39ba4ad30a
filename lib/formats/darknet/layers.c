/* Each kind of Darknet layer, in ONNX's terms. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "formats/darknet/darknet.h"
#include "graph/metadata.h"

static const char *part(dnn_darknet *net, const char *name)
{
    return dnn_build_name(net->builder, net->name, name);
}

static dnn_value *scale_by(dnn_darknet *net, const char *name, dnn_value *value, double factor)
{
    if (factor == 1)
        return value;
    dnn_value *constant = dnn_build_scalar(net->builder, part(net, "factor"), (float)factor);
    return dnn_build_simple(net->builder, "Mul", part(net, name), value, constant);
}

static dnn_value *activate(dnn_darknet *net, dnn_value *value, const char *fallback)
{
    static const struct {
        const char *name, *kind;
        float alpha;
    } activations[] = {
        {"leaky", "LeakyRelu", 0.1F},
        {"relie", "LeakyRelu", 0.01F},
        {"relu", "Relu", 0},
        {"logistic", "Sigmoid", 0},
        {"swish", "Sigmoid", 0},
        {"tanh", "Tanh", 0},
        {"elu", "Elu", 1},
        {"mish", "Mish", 0},
    };
    dnn_builder *builder = net->builder;
    const char *name = dnn_cfg_string(net->section, "activation", fallback);
    if (strcmp(name, "linear") == 0)
        return value;
    for (int i = 0; i < DNN_COUNT(activations); i++) {
        if (strcmp(name, activations[i].name) != 0)
            continue;
        dnn_node *node = dnn_build_node(builder, activations[i].kind, part(net, name), value);
        if (activations[i].alpha != 0)
            dnn_build_float(builder, node, "alpha", activations[i].alpha);
        dnn_value *result = dnn_build_finish(builder, node);
        if (strcmp(name, "swish") == 0)
            result = dnn_build_simple(builder, "Mul", part(net, "product"), value, result);
        return result;
    }
    dnn_build_fail(builder, "activation=%s is not supported", name);
    return NULL;
}

typedef struct batch_norm {
    dnn_value *scale, *mean, *variance; /* all NULL without batch norm */
} batch_norm;

static batch_norm read_batch_norm(dnn_darknet *net, int channels)
{
    batch_norm norm = {0};
    if (dnn_cfg_int(net->section, "batch_normalize", 0, 0)) {
        dnn_shape shape = {1, {channels}};
        norm.scale = dnn_darknet_weights(net, "scale", shape, DNN_ROLE_FACTOR);
        norm.mean = dnn_darknet_weights(net, "mean", shape, DNN_ROLE_OFFSET);
        norm.variance = dnn_darknet_weights(net, "variance", shape, DNN_ROLE_FACTOR);
    }
    return norm;
}

/* The CPU rule divides by sqrt(variance) + 1e-6, which is ONNX's rule on other variances. */
static void apply_cpu_rule(dnn_builder *builder, dnn_value *variance)
{
    dnn_pool *pool = &builder->graph->pool;
    size_t count = variance->constant->count;
    float *values = dnn_data_load(variance->constant, DNN_FLOAT32, pool, builder->error);
    for (size_t c = 0; values && c < count; c++)
        values[c] = (float)pow(sqrt((double)values[c]) + 1e-6, 2);
    variance->constant = dnn_data_in_memory(pool, DNN_FLOAT32, count, values, builder->error);
    dnn_build_check(builder, variance->constant != NULL);
}

/* Completes a Conv or Gemm node with its bias, batch norm and activation. */
static dnn_value *finish_weighted(dnn_darknet *net, dnn_node *node, dnn_value *bias,
                                  batch_norm norm)
{
    dnn_builder *builder = net->builder;
    if (builder->failed)
        return NULL;
    if (!norm.scale) {
        dnn_build_input(builder, node, bias);
        return activate(net, dnn_build_finish(builder, node), "logistic");
    }
    bool uses_cpu_rule = net->import->options->darknet_cpu_batch_norm;
    if (uses_cpu_rule)
        apply_cpu_rule(builder, norm.variance);
    dnn_value *linear = dnn_build_finish(builder, node);
    node = dnn_build_node(builder, "BatchNormalization", part(net, "batch_norm"), linear);
    dnn_build_input(builder, node, norm.scale);
    dnn_build_input(builder, node, bias);
    dnn_build_input(builder, node, norm.mean);
    dnn_build_input(builder, node, norm.variance);
    dnn_build_float(builder, node, "epsilon", uses_cpu_rule ? 0 : 1e-5F);
    return activate(net, dnn_build_finish(builder, node), "logistic");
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
    dnn_cfg_refuse(section, "binary xnor flipped antialiasing");
    int filters = dnn_cfg_int(section, "filters", 1, 1);
    int size = dnn_cfg_int(section, "size", 1, 1);
    int groups = dnn_cfg_int(section, "groups", 1, 1);
    int padding = dnn_cfg_int(section, "padding", 0, 0);
    if (dnn_cfg_int(section, "pad", 0, 0))
        padding = size / 2;
    dnn_window window = read_strides(section, size, dnn_cfg_int(section, "stride", 1, 1));
    window.y.pad_before = window.y.pad_after = window.x.pad_before = window.x.pad_after = padding;

    dnn_value *bias = dnn_darknet_weights(net, "bias", (dnn_shape){1, {filters}}, DNN_ROLE_OFFSET);
    batch_norm norm = read_batch_norm(net, filters);
    dnn_shape shape = {4, {filters, net->input->shape.dims[1] / groups, size, size}};
    dnn_value *weights = dnn_darknet_weights(net, "weights", shape, DNN_ROLE_FILTER);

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
    dnn_value *bias = dnn_darknet_weights(net, "bias", (dnn_shape){1, {outputs}}, DNN_ROLE_OFFSET);
    dnn_value *weights = dnn_darknet_weights(net, "weights", shape, DNN_ROLE_FILTER);
    batch_norm norm = read_batch_norm(net, outputs);

    dnn_value *flat = dnn_build_simple(builder, "Flatten", part(net, "flatten"), net->input, NULL);
    dnn_node *node = dnn_build_node(builder, "Gemm", net->name, flat);
    dnn_build_input(builder, node, weights);
    dnn_build_int(builder, node, "transB", !net->has_transposed_dense);
    dnn_value *result = finish_weighted(net, node, bias, norm);
    return dnn_build_reshape(builder, part(net, "reshape"), result, (dnn_shape){4, {0, -1, 1, 1}});
}

static dnn_value *read_maxpool(dnn_darknet *net)
{
    dnn_cfg_section *section = net->section;
    dnn_cfg_refuse(section, "maxpool_depth antialiasing");
    int stride = dnn_cfg_int(section, "stride", 1, 1);
    int size = dnn_cfg_int(section, "size", stride, 1);
    int total_padding = dnn_cfg_int(section, "padding", size - 1, 0);
    dnn_window window = read_strides(section, size, stride);
    window.y.pad_before = window.x.pad_before = total_padding / 2;
    window.y.pad_after = window.x.pad_after = total_padding - total_padding / 2;
    dnn_node *node = dnn_build_node(net->builder, "MaxPool", net->name, net->input);
    dnn_build_window(net->builder, node, &window);
    return dnn_build_finish(net->builder, node);
}

static dnn_value *read_avgpool(dnn_darknet *net)
{
    return dnn_build_simple(net->builder, "GlobalAveragePool", net->name, net->input, NULL);
}

static dnn_value *read_softmax(dnn_darknet *net)
{
    dnn_builder *builder = net->builder;
    dnn_cfg_refuse(net->section, "tree spatial");
    int groups = dnn_cfg_int(net->section, "groups", 1, 1);
    double temperature = dnn_cfg_real(net->section, "temperature", 1);
    dnn_shape shape = net->input->shape;
    bool is_over_channels = groups == 1 && shape.dims[2] * shape.dims[3] == 1;
    dnn_value *value = scale_by(net, "cooled", net->input, 1 / temperature);
    if (!is_over_channels)
        value =
            dnn_build_reshape(builder, part(net, "groups"), value, (dnn_shape){3, {0, groups, -1}});
    dnn_node *node = dnn_build_node(builder, "Softmax", net->name, value);
    dnn_build_int(builder, node, "axis", is_over_channels ? 1 : 2);
    value = dnn_build_finish(builder, node);
    return is_over_channels ? value
                            : dnn_build_reshape(builder, part(net, "reshape"), value, shape);
}

/* A negative number counts back from this layer. */
static dnn_value *earlier_result(dnn_darknet *net, double number)
{
    int index = (int)number + (number < 0 ? net->index : 0);
    if (index >= 0 && index < net->index && number == floor(number))
        return net->results[index];
    dnn_build_fail(net->builder, "%g names no earlier layer", number);
    return net->input;
}

static dnn_value *read_route(dnn_darknet *net)
{
    dnn_builder *builder = net->builder;
    double layers[64];
    dnn_value *parts[DNN_COUNT(layers)];
    int count = dnn_cfg_list(net->section, "layers", layers, DNN_COUNT(layers));
    int groups = dnn_cfg_int(net->section, "groups", 1, 1);
    int group = dnn_cfg_int(net->section, "group_id", 0, 0);
    if (count == 0)
        dnn_build_fail(builder, "layers is missing");
    for (int i = 0; i < count; i++) {
        parts[i] = earlier_result(net, layers[i]);
        int64_t share = parts[i]->shape.dims[1] / groups;
        if (group >= groups || parts[i]->shape.dims[1] % groups != 0)
            dnn_build_fail(builder, "there is no group %d of %d equal ones", group, groups);
        if (groups > 1)
            parts[i] = dnn_build_slice(builder, part(net, "group"), parts[i], 1, group * share,
                                       (group + 1) * share, 1);
    }
    if (count == 1)
        return parts[0];
    dnn_node *node = dnn_build_node(builder, "Concat", net->name, NULL);
    for (int i = 0; i < count; i++)
        dnn_build_input(builder, node, parts[i]);
    dnn_build_int(builder, node, "axis", 1);
    return dnn_build_finish(builder, node);
}

/* A shortcut strides over a larger map, and adds only the channels that both have. */
static dnn_value *fit_shortcut(dnn_darknet *net, dnn_value *other)
{
    dnn_builder *builder = net->builder;
    const int64_t *have = other->shape.dims;
    const int64_t *want = net->input->shape.dims;
    int64_t stride = have[3] / want[3];
    if (stride < 1 || have[2] / want[2] != stride)
        dnn_build_fail(builder, "adding %s to %s is not supported",
                       dnn_shape_format(&other->shape).text,
                       dnn_shape_format(&net->input->shape).text);
    for (int axis = 1; axis < 4; axis++) {
        int64_t step = axis == 1 ? 1 : stride;
        if (have[axis] > want[axis])
            other = dnn_build_slice(builder, part(net, "subset"), other, axis, 0, want[axis] * step,
                                    step);
    }
    if (have[1] >= want[1])
        return other;
    int64_t pads[8] = {[5] = want[1] - have[1]};
    dnn_value *amounts = dnn_build_int64s(builder, part(net, "pads"), pads, DNN_COUNT(pads));
    return dnn_build_simple(builder, "Pad", part(net, "widened"), other, amounts);
}

static dnn_value *read_shortcut(dnn_darknet *net)
{
    double from = 0;
    if (dnn_cfg_list(net->section, "from", &from, 1) != 1)
        dnn_build_fail(net->builder, "from is missing");
    dnn_value *other = fit_shortcut(net, earlier_result(net, from));
    dnn_value *sum = dnn_build_simple(net->builder, "Add", net->name, net->input, other);
    return activate(net, sum, "linear");
}

static dnn_value *read_upsample(dnn_darknet *net)
{
    dnn_builder *builder = net->builder;
    float stride = (float)dnn_cfg_int(net->section, "stride", 2, 1);
    const float scales[] = {1, 1, stride, stride};
    dnn_node *node = dnn_build_node(builder, "Resize", net->name, net->input);
    dnn_build_input(builder, node, NULL);
    dnn_build_input(
        builder, node,
        dnn_build_array(builder, part(net, "scales"), DNN_FLOAT32, (dnn_shape){1, {4}}, scales));
    dnn_build_string(builder, node, "coordinate_transformation_mode", "asymmetric");
    dnn_build_string(builder, node, "nearest_mode", "floor");
    return scale_by(net, "scaled", dnn_build_finish(builder, node),
                    dnn_cfg_real(net->section, "scale", 1));
}

/* Space-to-depth, but of the buffer viewed as C/s^2 x H*s x W*s. Trained weights depend on it. */
static dnn_value *read_reorg(dnn_darknet *net)
{
    dnn_builder *builder = net->builder;
    dnn_cfg_refuse(net->section, "reverse flatten extra");
    int64_t stride = dnn_cfg_int(net->section, "stride", 1, 1);
    const int64_t *in = net->input->shape.dims;
    dnn_shape viewed = {4, {0, -1, in[2] * stride, in[3] * stride}};
    dnn_value *value = dnn_build_reshape(builder, part(net, "viewed"), net->input, viewed);
    dnn_node *node = dnn_build_node(builder, "SpaceToDepth", net->name, value);
    dnn_build_int(builder, node, "blocksize", stride);
    dnn_shape result = {4, {0, -1, in[2] / stride, in[3] / stride}};
    return dnn_build_reshape(builder, part(net, "reshape"), dnn_build_finish(builder, node),
                             result);
}

static dnn_value *read_activation(dnn_darknet *net)
{
    return activate(net, net->input, "linear");
}

static dnn_value *pass_on(dnn_darknet *net)
{
    return net->input;
}

static void read_anchors(dnn_darknet *net, dnn_head *head)
{
    double sizes[2 * DNN_MAX_ANCHORS];
    double mask[DNN_MAX_ANCHORS];
    int known = dnn_cfg_list(net->section, "anchors", sizes, DNN_COUNT(sizes)) / 2;
    int masked = dnn_cfg_list(net->section, "mask", mask, DNN_COUNT(mask));
    int count = masked ? masked : dnn_cfg_int(net->section, "num", 1, 1);
    for (int i = 0; i < count; i++) {
        int anchor = masked ? (int)mask[i] : i;
        if (anchor < 0 || anchor >= known) {
            dnn_build_fail(net->builder, "needs anchor %d, but lists %d", anchor, known);
            return;
        }
        head->anchors[head->anchor_count][0] = sizes[2 * (size_t)anchor];
        head->anchors[head->anchor_count++][1] = sizes[2 * (size_t)anchor + 1];
    }
}

/* What enters a [yolo] or [region] is an output; dnn-decode does the layer's own work. */
static dnn_value *read_head(dnn_darknet *net)
{
    dnn_builder *builder = net->builder;
    dnn_cfg_section *section = net->section;
    dnn_cfg_refuse(section, "tree background new_coords");
    dnn_head head = {
        .output = net->input->name,
        .is_region = strcmp(section->kind, "region") == 0,
        .classes = dnn_cfg_int(section, "classes", 20, 1),
        .scale_xy = dnn_cfg_real(section, "scale_x_y", 1),
    };
    head.has_softmax = head.is_region && dnn_cfg_int(section, "softmax", 0, 0);
    read_anchors(net, &head);
    int channels = head.anchor_count * (5 + head.classes);
    if (dnn_cfg_int(section, "coords", 4, 0) != 4 || net->input->shape.dims[1] != channels)
        dnn_build_fail(builder, "needs coords=4 and %d channels, but its input is %s", channels,
                       dnn_shape_format(&net->input->shape).text);
    if (!builder->failed)
        dnn_build_check(builder, dnn_metadata_add_head(builder->graph, &head, builder->error));
    dnn_build_mark_output(builder, net->input);
    /* Unsupported on purpose: nothing may read this layer's result as if it were its input. */
    dnn_node *node = dnn_build_node(builder, section->kind, net->name, net->input);
    dnn_value *result = dnn_build_value(builder, net->name);
    dnn_build_output(builder, node, result);
    if (result) {
        result->type = DNN_FLOAT32;
        result->shape = net->input->shape;
    }
    return result;
}

#define TRAINING "stopbackward onlyforward learning_rate dont_update burnin_update train_only_bn "

static const dnn_darknet_layer LAYERS[] = {
    {"activation", read_activation, TRAINING},
    {"avgpool avg", read_avgpool, TRAINING},
    {"connected conn", read_connected, TRAINING},
    {"convolutional conv", read_convolutional, TRAINING "dot"},
    {"cost dropout", pass_on, NULL},
    {"maxpool max", read_maxpool, TRAINING},
    {"region yolo", read_head, NULL},
    {"reorg", read_reorg, TRAINING},
    {"route", read_route, TRAINING},
    {"shortcut", read_shortcut, TRAINING},
    {"softmax soft", read_softmax, TRAINING "noloss"},
    {"upsample", read_upsample, TRAINING},
};

const dnn_darknet_layer *dnn_darknet_layer_named(const char *kind)
{
    for (int i = 0; i < DNN_COUNT(LAYERS); i++) {
        if (dnn_text_lists(LAYERS[i].kinds, kind))
            return &LAYERS[i];
    }
    return NULL;
}
