#include "graph/varying.h"

#include "graph/operator.h"

static bool varies(const dnn_node *node)
{
    return dnn_has_role(node, DNN_ROLE_COMPRESS) || dnn_has_role(node, DNN_ROLE_SUPPRESSION);
}

int dnn_varying_axis(const dnn_value *value)
{
    const dnn_node *node = value->producer;
    while (dnn_has_role(node, DNN_ROLE_IDENTITY))
        node = node->inputs[0]->producer;
    return varies(node) ? dnn_node_axis(node, 0) : -1;
}

static bool holds_only(const dnn_value *value, int64_t number)
{
    const dnn_data *data = value ? value->constant : NULL;
    dnn_error ignored = {0};
    for (size_t i = 0; data && i < data->count; i++) {
        int64_t element;
        if (!dnn_data_read(data, i, 1, DNN_INT64, &element, &ignored) || element != number)
            return false;
    }
    return data != NULL;
}

/* Rows of -1 also fill the capacity, so the Concat and the Slice need not know the length. */
static bool is_padded(const dnn_value *picks)
{
    const dnn_node *join = dnn_value_sole_reader(picks);
    if (!dnn_has_role(join, DNN_ROLE_CONCAT) || join->input_count != 2 || join->output_count != 1 ||
        dnn_node_int(join, "axis", 1) != 0 || !holds_only(join->inputs[1], -1))
        return false;
    const dnn_node *cut = dnn_value_sole_reader(join->outputs[0]);
    return dnn_has_role(cut, DNN_ROLE_SLICE) && holds_only(dnn_node_input(cut, 1), 0) &&
           holds_only(dnn_node_input(cut, 2), join->inputs[1]->shape.dims[0]) &&
           holds_only(dnn_node_input(cut, 3), 0) &&
           (!dnn_node_input(cut, 4) || holds_only(cut->inputs[4], 1));
}

bool dnn_check_varying(const dnn_node *node, dnn_error *error)
{
    const dnn_value *result = node->outputs[0];
    if (!varies(node) || (dnn_has_role(node, DNN_ROLE_SUPPRESSION) && is_padded(result)))
        return true;
    const dnn_value *end = result;
    while (end->reader_count == 1 && dnn_has_role(end->last_reader, DNN_ROLE_IDENTITY) &&
           end->last_reader->output_count == 1)
        end = end->last_reader->outputs[0];
    return end->reader_count == 0 ||
           dnn_fail(error,
                    "the length of its result depends on the data, so no layer can read it: "
                    "`to` '%s' ends the model there",
                    result->name);
}
