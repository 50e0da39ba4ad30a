/* A layer without weights is described by its ONNX nodes. */
#include "base/json.h"
#include "export/rtl/rtl.h"

typedef struct describer {
    const dnn_rtl_layer *layer;
    bool failed; /* to read a constant */
    dnn_error *error;
} describer;

static json_t *describe_attribute(const dnn_attribute *attribute)
{
    if (attribute->kind == DNN_ATTRIBUTE_STRING)
        return dnn_json_text(attribute->string);
    if (attribute->kind == DNN_ATTRIBUTE_INT)
        return json_integer(attribute->ints[0]);
    if (attribute->kind == DNN_ATTRIBUTE_FLOAT)
        return dnn_json_number(attribute->floats[0]);
    if (attribute->kind == DNN_ATTRIBUTE_INTS)
        return dnn_json_integers(attribute->ints, attribute->count);
    json_t *list = json_array();
    for (size_t i = 0; attribute->floats && i < attribute->count; i++)
        list = dnn_json_append(list, dnn_json_number(attribute->floats[i]));
    return list;
}

static json_t *describe_constant(describer *self, const dnn_value *value)
{
    dnn_heap heap = {0};
    const double *numbers = dnn_data_load(value->constant, DNN_FLOAT64, &heap, self->error);
    self->failed = self->failed || !numbers;
    json_t *list = numbers ? json_array() : NULL;
    for (size_t i = 0; list && i < value->constant->count; i++) {
        int64_t whole = dnn_element_integer(DNN_FLOAT64, numbers, i);
        list = dnn_json_append(list, dnn_type_is_float(value->type) ? dnn_json_number(numbers[i])
                                                                    : json_integer(whole));
    }
    dnn_heap_release(&heap);
    dnn_report_row row = {0};
    dnn_row_put(&row, "shape", dnn_json_integers(value->shape.dims, value->shape.rank));
    dnn_row_put(&row, "values", list);
    return dnn_row_finish(&row);
}

/* By the name that the manifest has for it. */
static json_t *describe_value(describer *self, const dnn_value *value)
{
    if (!value)
        return json_null();
    if (value->constant)
        return describe_constant(self, value);
    for (int i = 0; i < self->layer->input_count; i++) {
        if (self->layer->inputs[i].value == value)
            return dnn_json_text(self->layer->inputs[i].tensor->name);
    }
    return dnn_json_text(value->name);
}

static json_t *describe_values(describer *self, dnn_value *const *values, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        list = dnn_json_append(list, describe_value(self, values[i]));
    return list;
}

static json_t *describe_node(describer *self, const dnn_node *node)
{
    dnn_report_row attributes = {.json = json_object()};
    attributes.failed = !attributes.json;
    for (int i = 0; i < node->attribute_count; i++)
        dnn_row_put(&attributes, node->attributes[i].name,
                    describe_attribute(&node->attributes[i]));
    dnn_report_row row = {0};
    dnn_row_text(&row, "operator", node->kind);
    dnn_row_put(&row, "attributes", dnn_row_finish(&attributes));
    dnn_row_put(&row, "inputs", describe_values(self, node->inputs, node->input_count));
    dnn_row_put(&row, "outputs", describe_values(self, node->outputs, node->output_count));
    return dnn_row_finish(&row);
}

bool dnn_rtl_describe_nodes(const dnn_rtl_layer *layer, dnn_report_row *row, dnn_error *error)
{
    describer self = {.layer = layer, .error = error};
    json_t *list = json_array();
    for (int i = 0; i < layer->node_count; i++)
        list = dnn_json_append(list, describe_node(&self, layer->nodes[i]));
    dnn_row_put(row, "nodes", list);
    return !self.failed;
}
