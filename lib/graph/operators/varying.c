/* Selections whose length depends on the data. See graph/varying.h. */
#include "graph/operator.h"

enum { BOXES, SCORES, LIMIT, OVERLAP, THRESHOLD, SUPPRESSION_INPUTS };

static bool check_settings(const dnn_node *node, dnn_error *error)
{
    for (int i = LIMIT; i < node->input_count; i++) {
        const dnn_value *setting = node->inputs[i];
        dnn_type type = i == LIMIT ? DNN_INT64 : DNN_FLOAT32;
        if (setting &&
            (setting->type != type || !dnn_sizes_agree(dnn_shape_count(&setting->shape), 1)))
            return dnn_fail(error, "'%s' must be one %s", setting->name, dnn_type_name(type));
    }
    int64_t form = dnn_node_int(node, "center_point_box", 0);
    return form == 0 || form == 1 || dnn_fail(error, "center_point_box must be 0 or 1");
}

static bool infer_suppression(const dnn_node *node, dnn_error *error)
{
    const dnn_shape *boxes = &node->inputs[BOXES]->shape;
    const dnn_shape *scores = &node->inputs[SCORES]->shape;
    if (boxes->rank != 3 || scores->rank != 3 || !dnn_sizes_agree(boxes->dims[2], 4) ||
        !dnn_sizes_agree(boxes->dims[0], scores->dims[0]) ||
        !dnn_sizes_agree(boxes->dims[1], scores->dims[2]))
        return dnn_fail(error, "boxes of shape %s do not fit scores of %s",
                        dnn_shape_format(boxes).text, dnn_shape_format(scores).text);
    if (!check_settings(node, error))
        return false;
    const dnn_value *limit = dnn_node_input(node, LIMIT);
    int64_t per_class = limit ? INT64_MAX : 0;
    if (limit && limit->constant &&
        !dnn_data_read(limit->constant, 0, 1, DNN_INT64, &per_class, error))
        return false;
    dnn_shape most = *scores;
    if (most.dims[2] > per_class) /* a tensor cannot be empty */
        most.dims[2] = per_class < 1 ? 1 : per_class;
    node->outputs[0]->type = DNN_INT64;
    node->outputs[0]->shape = (dnn_shape){2, {dnn_shape_count(&most), 3}};
    return true;
}

static bool infer_compress(const dnn_node *node, dnn_error *error)
{
    const dnn_value *condition = node->inputs[1];
    dnn_shape *shape = &node->outputs[0]->shape;
    if (condition->type != DNN_BOOL || condition->shape.rank != 1)
        return dnn_fail(error, "the condition must be a list of bool");
    if (!dnn_node_attribute(node, "axis"))
        *shape = (dnn_shape){1, {dnn_shape_count(shape)}};
    int axis;
    return dnn_resolve_axis(dnn_node_int(node, "axis", 0), shape->rank, &axis, error);
}

const dnn_operator dnn_varying_operators[] = {
    {
        .name = "Compress",
        .min_inputs = 2,
        .max_inputs = 2,
        .attributes = "axis:i",
        .infer = infer_compress,
        .role = DNN_ROLE_COMPRESS,
    },
    {
        .name = "NonMaxSuppression",
        .min_inputs = 2,
        .max_inputs = SUPPRESSION_INPUTS,
        .attributes = "center_point_box:i",
        .infer = infer_suppression,
        .role = DNN_ROLE_SUPPRESSION,
    },
    {0},
};
