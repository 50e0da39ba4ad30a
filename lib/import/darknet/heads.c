/* The layers that end a network: softmax, and the detectors' heads. */
#include <string.h>

#include "graph/metadata.h"
#include "import/darknet/darknet.h"

static dnn_value *read_softmax(dnn_darknet *net)
{
    dnn_builder *builder = net->builder;
    dnn_cfg_refuse(net->section, "spatial");
    int groups = dnn_cfg_int(net->section, "groups", 1, 1);
    dnn_shape shape = net->input->shape;
    shape.dims[0] = 0;
    dnn_value *value =
        dnn_compose_number(builder, "Mul", dnn_darknet_part(net, "cooled"), net->input,
                           1 / dnn_cfg_real(net->section, "temperature", 1));
    const int *parents = dnn_darknet_tree(net, net->name, dnn_shape_product(&shape, 1, 4));
    if (parents) {
        value = dnn_darknet_tree_softmax(net, value, parents);
    } else if (groups == 1 && shape.dims[2] * shape.dims[3] == 1) {
        return dnn_compose_with_axis(builder, "Softmax", net->name, value, 1);
    } else {
        value = dnn_build_reshape(builder, dnn_darknet_part(net, "groups"), value,
                                  (dnn_shape){3, {0, groups, -1}});
        value = dnn_compose_with_axis(builder, "Softmax", net->name, value, 2);
    }
    return dnn_build_reshape(builder, dnn_darknet_part(net, "reshape"), value, shape);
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

/* What enters a head is an output; dnn-decode does the layer's own work. */
static dnn_value *finish_head(dnn_darknet *net, dnn_head *head, bool fits, int64_t needed)
{
    dnn_builder *builder = net->builder;
    if (dnn_cfg_int(net->section, "coords", 4, 0) != 4)
        dnn_cfg_refuse(net->section, "coords");
    if (!fits)
        dnn_build_fail(builder, "its classes and boxes need %lld channels, but its input is %s",
                       (long long)needed, dnn_shape_format(&net->input->shape).text);
    if (net->input->is_input || net->input->is_output)
        dnn_build_fail(builder, "needs a layer of its own before it");
    head->output = net->input->name;
    if (!builder->failed)
        dnn_build_check(builder, dnn_metadata_add_head(builder->graph, head, builder->error));
    dnn_build_mark_output(builder, net->input);
    /* Unsupported on purpose: nothing may read this layer's result as if it were its input. */
    dnn_node *node = dnn_build_stand_in(builder, net->section->kind, net->name);
    dnn_build_input(builder, node, net->input);
    dnn_value *result = dnn_build_unknown(builder, node, net->name);
    if (result) {
        result->type = DNN_FLOAT32;
        result->shape = net->input->shape;
    }
    return result;
}

/* Despite its name, greedynms counts the distance too. Darknet takes any other word as the plain
 * kind. */
static double read_distance_power(dnn_cfg_section *section)
{
    static const double USUAL_POWER = 0.6;
    const char *kind = dnn_cfg_string(section, "nms_kind", "default");
    if (strcmp(kind, "diounms") == 0)
        return dnn_cfg_real(section, "beta_nms", USUAL_POWER);
    return strcmp(kind, "greedynms") == 0 ? USUAL_POWER : 0;
}

static dnn_value *read_anchored_head(dnn_darknet *net)
{
    dnn_cfg_section *section = net->section;
    dnn_cfg_refuse(section, "background");
    dnn_head head = {
        .kind = strcmp(section->kind, "region") == 0 ? DNN_HEAD_REGION : DNN_HEAD_YOLO,
        .classes = dnn_cfg_int(section, "classes", 20, 1),
        .scale_xy = dnn_cfg_real(section, "scale_x_y", 1),
        .is_activated = dnn_cfg_int(section, "new_coords", 0, 0),
    };
    if (head.kind == DNN_HEAD_REGION) {
        head.has_softmax = dnn_cfg_int(section, "softmax", 0, 0);
        dnn_darknet_tree(net, net->input->name, head.classes);
    } else {
        head.distance_power = read_distance_power(section);
    }
    read_anchors(net, &head);
    int channels = head.anchor_count * (5 + head.classes);
    return finish_head(net, &head, net->input->shape.dims[1] == channels, channels);
}

/* YOLOv1's. */
static dnn_value *read_detection(dnn_darknet *net)
{
    dnn_cfg_section *section = net->section;
    dnn_cfg_refuse(section, "softmax");
    dnn_head head = {
        .kind = DNN_HEAD_DETECTION,
        .classes = dnn_cfg_int(section, "classes", 1, 1),
        .anchor_count = dnn_cfg_int(section, "num", 1, 1),
        .has_root_sizes = dnn_cfg_int(section, "sqrt", 0, 0),
        .scale_xy = 1,
    };
    int64_t side = dnn_cfg_int(section, "side", 7, 1);
    if (head.anchor_count > DNN_MAX_ANCHORS || side > UINT16_MAX) {
        dnn_build_fail(net->builder, "num or side is too large");
        return NULL;
    }
    int64_t count = side * side * (5 * head.anchor_count + head.classes);
    return finish_head(net, &head, dnn_shape_product(&net->input->shape, 1, 4) == count, count);
}

const dnn_darknet_layer dnn_darknet_head_layers[] = {
    {"detection", read_detection, NULL},
    {"region yolo", read_anchored_head, NULL},
    {"softmax soft", read_softmax, "noloss"},
    {0},
};
