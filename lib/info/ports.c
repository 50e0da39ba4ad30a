/* Inputs, outputs and state: as the tools take them, and as the file declares them. */
#include "base/json.h"
#include "info/info.h"

static json_t *list_dims(const dnn_shape *shape)
{
    return shape->rank < 0 ? json_null() : dnn_json_integers(shape->dims, (size_t)shape->rank);
}

static json_t *list_named_dims(const dnn_declared_port *port)
{
    json_t *dims = port->shape.rank < 0 ? json_null() : json_array();
    for (int axis = 0; axis < port->shape.rank; axis++) {
        const char *name = port->axis_names[axis];
        dims = dnn_json_append(dims, name && *name ? dnn_json_text(name)
                                                   : json_integer(port->shape.dims[axis]));
    }
    return dims;
}

static void put_tensor(dnn_report_row *row, dnn_type type, const dnn_shape *shape)
{
    dnn_row_text(row, "type", type == DNN_NO_TYPE ? NULL : dnn_type_name(type));
    dnn_row_put(row, "shape", list_dims(shape));
}

static void put_declaration(dnn_report_row *row, const dnn_declared_port *port)
{
    dnn_row_put(row, "declared_shape", list_named_dims(port));
    if (port->scale != 0) {
        dnn_row_number(row, "scale", port->scale);
        dnn_row_count(row, "zero_point", port->zero_point);
    }
    if (port->signature_name) {
        dnn_row_text(row, "signature_name", port->signature_name);
        dnn_row_count(row, "signature_index", port->signature_place);
    }
}

/* `settled` and `declared` are optional. */
static json_t *describe_port(const char *name, const dnn_value *settled,
                             const dnn_declared_port *declared)
{
    dnn_report_row row = {0};
    dnn_row_text(&row, "name", name);
    if (settled)
        put_tensor(&row, settled->type, &settled->shape);
    else if (declared)
        put_tensor(&row, declared->type, &declared->shape);
    else
        put_tensor(&row, DNN_NO_TYPE, &(dnn_shape){.rank = -1});
    if (declared)
        put_declaration(&row, declared);
    return dnn_row_finish(&row);
}

static json_t *list_declared(const dnn_outline *outline, bool are_outputs)
{
    json_t *list = json_array();
    for (int i = 0; i < outline->port_count; i++) {
        const dnn_declared_port *port = &outline->ports[i];
        if (port->is_output == are_outputs)
            list = dnn_json_append(list, describe_port(port->name, NULL, port));
    }
    return list;
}

static json_t *list_ports(const dnn_graph *graph, const dnn_outline *outline, bool are_outputs)
{
    if (outline->stage == DNN_STAGE_READING && outline->port_count > 0)
        return list_declared(outline, are_outputs);
    dnn_value *const *values = are_outputs ? graph->outputs : graph->inputs;
    int count = are_outputs ? dnn_result_count(graph) : dnn_given_count(graph);
    bool are_settled = !are_outputs || outline->stage == DNN_STAGE_SETTLED;
    json_t *list = json_array();
    for (int i = 0; i < count; i++) {
        const char *name = values[i]->name;
        list = dnn_json_append(list, describe_port(name, are_settled ? values[i] : NULL,
                                                   dnn_outline_port(outline, name, are_outputs)));
    }
    return list;
}

static json_t *list_state(const dnn_graph *graph)
{
    json_t *list = json_array();
    for (int i = 0; i < graph->state_count; i++) {
        const dnn_value *input = graph->inputs[dnn_given_count(graph) + i];
        dnn_report_row row = {0};
        dnn_row_text(&row, "name", input->name);
        put_tensor(&row, input->type, &input->shape);
        dnn_row_text(&row, "output", graph->outputs[dnn_result_count(graph) + i]->name);
        list = dnn_json_append(list, dnn_row_finish(&row));
    }
    return list;
}

void dnn_describe_ports(dnn_report_row *info, const dnn_graph *graph, const dnn_outline *outline)
{
    dnn_row_put(info, "inputs", list_ports(graph, outline, false));
    dnn_row_put(info, "outputs", list_ports(graph, outline, true));
    dnn_row_put(info, "state", list_state(graph));
}
