/* Layers that combine, reorder and resize. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "import/darknet/darknet.h"

enum { MAX_SOURCES = 64 };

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
    double layers[MAX_SOURCES];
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
            parts[i] = dnn_build_slice(builder, dnn_darknet_part(net, "group"), parts[i], 1,
                                       group * share, (group + 1) * share, 1);
    }
    if (count == 1)
        return parts[0];
    return dnn_compose_concat(builder, net->name, parts, count, 1);
}

/* Moves the pixels `step` apart, with zeros between them, to fill the layer's own size. */
static dnn_value *spread_out(dnn_darknet *net, dnn_value *value, int64_t step)
{
    dnn_builder *builder = net->builder;
    const int64_t *have = value->shape.dims;
    const int64_t *want = net->input->shape.dims;
    int64_t rest[] = {want[2] - (have[2] - 1) * step - 1, want[3] - (have[3] - 1) * step - 1};
    dnn_node *node =
        dnn_build_node(builder, "ConvTranspose", dnn_darknet_part(net, "spread"), value);
    dnn_build_input(builder, node,
                    dnn_compose_filled(builder, dnn_darknet_part(net, "ones"),
                                       (dnn_shape){4, {have[1], 1, 1, 1}}, 1));
    dnn_build_int(builder, node, "group", have[1]);
    dnn_build_ints(builder, node, "strides", (int64_t[]){step, step}, 2);
    return dnn_compose_pad(builder, dnn_darknet_part(net, "filled"),
                           dnn_build_finish(builder, node),
                           &(dnn_margins){.after = {0, 0, rest[0], rest[1]}});
}

/* A shortcut strides over the larger map, and adds only the channels that both have. */
static dnn_value *fit_shortcut(dnn_darknet *net, dnn_value *other)
{
    dnn_builder *builder = net->builder;
    const int64_t *have = other->shape.dims;
    const int64_t *want = net->input->shape.dims;
    int64_t stride = have[3] / want[3];
    int64_t spacing = want[3] / have[3];
    if (have[2] / want[2] != stride || want[2] / have[2] != spacing) {
        dnn_build_fail(builder, "cannot add %s to %s", dnn_shape_format(&other->shape).text,
                       dnn_shape_format(&net->input->shape).text);
        return NULL;
    }
    if (stride == 0)
        other = spread_out(net, other, spacing);
    for (int axis = 1; axis < 4; axis++) {
        int64_t step = axis == 1 ? 1 : stride;
        if (have[axis] > want[axis])
            other = dnn_build_slice(builder, dnn_darknet_part(net, "subset"), other, axis, 0,
                                    want[axis] * step, step);
    }
    if (have[1] >= want[1])
        return other;
    return dnn_compose_pad(builder, dnn_darknet_part(net, "widened"), other,
                           &(dnn_margins){.after = {0, want[1] - have[1]}});
}

static dnn_value *read_shortcut(dnn_darknet *net)
{
    double from[MAX_SOURCES];
    int count = dnn_cfg_list(net->section, "from", from, DNN_COUNT(from));
    if (count == 0)
        dnn_build_fail(net->builder, "from is missing");
    if (strcmp(dnn_cfg_string(net->section, "weights_type", "none"), "none") != 0)
        dnn_cfg_refuse(net->section, "weights_type");
    dnn_value *sum = net->input;
    for (int i = 0; i < count; i++)
        sum = dnn_build_simple(net->builder, "Add", net->name, sum,
                               fit_shortcut(net, earlier_result(net, from[i])));
    return dnn_darknet_activate(net, sum, "linear");
}

/* The input gates an earlier result: each element, each channel or each pixel. */
static dnn_value *read_gate(dnn_darknet *net)
{
    double from = 0;
    if (dnn_cfg_list(net->section, "from", &from, 1) != 1)
        dnn_build_fail(net->builder, "from is missing");
    dnn_value *gated = earlier_result(net, from);
    dnn_shape needed = gated->shape;
    if (dnn_cfg_int(net->section, "scale_wh", 0, 0))
        needed.dims[1] = 1;
    else if (strcmp(net->section->kind, "scale_channels") == 0)
        needed.dims[2] = needed.dims[3] = 1;
    if (!dnn_shape_equal(&needed, &net->input->shape))
        dnn_build_fail(net->builder, "needs an input of %s, but gets %s",
                       dnn_shape_format(&needed).text, dnn_shape_format(&net->input->shape).text);
    dnn_value *product = dnn_build_simple(net->builder, "Mul", net->name, gated, net->input);
    return dnn_darknet_activate(net, product, "linear");
}

static dnn_value *read_upsample(dnn_darknet *net)
{
    dnn_value *value = dnn_compose_enlarge(net->builder, net->name, net->input,
                                           dnn_cfg_int(net->section, "stride", 2, 1), false);
    return dnn_compose_number(net->builder, "Mul", dnn_darknet_part(net, "scaled"), value,
                              dnn_cfg_real(net->section, "scale", 1));
}

static dnn_value *space_to_depth(dnn_darknet *net, dnn_value *value, int64_t stride)
{
    dnn_node *node = dnn_build_node(net->builder, "SpaceToDepth", net->name, value);
    dnn_build_int(net->builder, node, "blocksize", stride);
    return dnn_build_finish(net->builder, node);
}

static dnn_value *read_reorg3d(dnn_darknet *net)
{
    dnn_cfg_refuse(net->section, "reverse");
    return space_to_depth(net, net->input, dnn_cfg_int(net->section, "stride", 1, 1));
}

/* Space-to-depth, but of the buffer viewed as C/s^2 x H*s x W*s. Trained weights depend on it.
 * With `extra`, it is the input as one list, and that many zeros. */
static dnn_value *read_reorg(dnn_darknet *net)
{
    dnn_builder *builder = net->builder;
    dnn_cfg_refuse(net->section, "reverse flatten");
    int64_t stride = dnn_cfg_int(net->section, "stride", 1, 1);
    int extra = dnn_cfg_int(net->section, "extra", 0, 0);
    const int64_t *in = net->input->shape.dims;
    dnn_shape viewed = {4, {0, -1, extra ? 1 : in[2] * stride, extra ? 1 : in[3] * stride}};
    dnn_value *value =
        dnn_build_reshape(builder, dnn_darknet_part(net, "viewed"), net->input, viewed);
    if (extra)
        return dnn_compose_pad(builder, net->name, value, &(dnn_margins){.after = {0, extra}});
    dnn_shape result = {4, {0, -1, in[2] / stride, in[3] / stride}};
    return dnn_build_reshape(builder, dnn_darknet_part(net, "reshape"),
                             space_to_depth(net, value, stride), result);
}

/* Takes the centre, and moves 0..1 to -1..1. */
static dnn_value *read_crop(dnn_darknet *net)
{
    dnn_builder *builder = net->builder;
    const char *const keys[] = {"crop_height", "crop_width"};
    dnn_value *value = net->input;
    for (int i = 0; i < DNN_COUNT(keys); i++) {
        int size = dnn_cfg_int(net->section, keys[i], 1, 1);
        int64_t spare = net->input->shape.dims[2 + i] - size;
        if (spare < 0)
            dnn_build_fail(builder, "%s=%d is larger than its input", keys[i], size);
        if (spare > 0)
            value =
                dnn_build_slice(builder, net->name, value, 2 + i, spare / 2, spare / 2 + size, 1);
    }
    if (dnn_cfg_int(net->section, "noadjust", 0, 0))
        return value;
    value = dnn_compose_number(builder, "Mul", dnn_darknet_part(net, "doubled"), value, 2);
    return dnn_compose_number(builder, "Add", dnn_darknet_part(net, "centred"), value, -1);
}

static dnn_value *read_activation(dnn_darknet *net)
{
    bool is_logistic = strcmp(net->section->kind, "logistic") == 0;
    return dnn_darknet_activate(net, net->input, is_logistic ? "logistic" : "linear");
}

static dnn_value *pass_on(dnn_darknet *net)
{
    return net->input;
}

const dnn_darknet_layer dnn_darknet_plain_layers[] = {
    {"activation logistic", read_activation, ""},
    {"cost dropout empty silence", pass_on, NULL},
    {"crop", read_crop, "flip angle saturation exposure shift"},
    {"reorg", read_reorg, ""},
    {"reorg3d", read_reorg3d, ""},
    {"route", read_route, ""},
    {"sam scale_channels", read_gate, ""},
    {"shortcut", read_shortcut, "weights_normalization"},
    {"upsample", read_upsample, ""},
    {0},
};
