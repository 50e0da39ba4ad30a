#include "ops/grid_sample.h"

#include <string.h>

#include "lower/rules/rules.h"

static dnn_grid_sample read_settings(const dnn_node *node)
{
    const char *mode = dnn_node_string(node, "mode", "linear");
    const char *margin = dnn_node_string(node, "padding_mode", "zeros");
    dnn_grid_sample settings = {
        .samples = (int)node->outputs[0]->shape.dims[0],
        .mode = DNN_GRID_LINEAR,
        .margin = DNN_GRID_ZEROS,
        .aligns_corners = dnn_node_int(node, "align_corners", 0) != 0,
    };
    if (strcmp(mode, "linear") != 0)
        settings.mode = strcmp(mode, "cubic") == 0 ? DNN_GRID_CUBIC : DNN_GRID_NEAREST;
    if (strcmp(margin, "zeros") != 0)
        settings.margin = strcmp(margin, "border") == 0 ? DNN_GRID_BORDER : DNN_GRID_REFLECTION;
    return settings;
}

static dnn_match lower_grid_sample(dnn_lowering *self, const dnn_node *node)
{
    const dnn_value *result = node->outputs[0];
    dnn_arrangement image = dnn_arrange_image(4);
    dnn_arrangement grid = image;
    grid.order = dnn_order_plain();
    dnn_op *op = dnn_new_op(self, &dnn_grid_sample_family);
    if (!op)
        return DNN_FAILED;
    *dnn_grid_sample_of(op) = read_settings(node);
    for (int i = 0; i < DNN_GRID_INPUTS; i++) {
        op->inputs[i] = dnn_fetch_floats(self, node->inputs[i], i == DNN_GRID_IMAGE ? image : grid);
        if (!op->inputs[i])
            return DNN_FAILED;
    }
    op->outputs[0] = dnn_new_tensor(self, result->name, DNN_FLOAT32, &result->shape, image);
    dnn_bind(self, result, op->outputs[0], &result->shape, image.order);
    return dnn_done_if(op->outputs[0] && dnn_append_op(self, op));
}

const dnn_rule dnn_grid_sample_rules[] = {
    {"GridSample", lower_grid_sample},
    {0},
};
