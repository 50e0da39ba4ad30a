#include <string.h>

#include "base/text.h"
#include "graph/control.h"
#include "graph/operator.h"
#include "import/import.h"
#include "import/onnx.pb-c.h"
#include "import/onnx/control.h"
#include "import/onnx/onnx.h"
#include "import/onnx/spell.h"
#include "import/protobuf/wire.h"
#include "import/settle.h"
#include "import/ultralytics.h"

/* Later opsets than ours add only types and attributes to our operators, up to the last here. */
enum { FIRST_OPSET = 6 };
enum { FIRST_SCAN_WITHOUT_BATCH = 9 };

/* The names that a subgraph defines. Its values get others in the graph if these are taken. */
typedef struct scope {
    dnn_map names;
    const struct scope *outer;
    int depth;
} scope;

/* A layer of the file, before any rewriting. */
typedef struct layer {
    const char *name;
    dnn_value *result;
} layer;

typedef struct reader {
    dnn_import *import;
    int opset;
    dnn_map external_files;
    scope *scope;    /* NULL in the main graph */
    int main_values; /* how many values that has */
    layer *layers;
    int layer_count;
} reader;

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

bool dnn_onnx_is_standard(const char *domain)
{
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

static bool is_defined(const dnn_value *value)
{
    return value->producer || value->constant || value->is_input;
}

/* Nodes need not be in order, so a name may be used before it is defined. */
static dnn_value *value_named(dnn_builder *builder, const char *name)
{
    if (!dnn_text_is_utf8(name))
        dnn_build_fail(builder, "damaged: a tensor's name is not UTF-8");
    dnn_value *value = dnn_map_get(&builder->graph->values, name);
    return value && !builder->failed ? value : dnn_build_value(builder, name);
}

static dnn_value *look_up(const reader *self, const char *name)
{
    dnn_builder *builder = &self->import->builder;
    if (!self->scope)
        return value_named(builder, name);
    dnn_value *value = NULL;
    for (const scope *at = self->scope; at && !value; at = at->outer)
        value = dnn_map_get(&at->names, name);
    if (value)
        return value;
    value = dnn_map_get(&builder->graph->values, name);
    if (!value || value->index >= self->main_values)
        dnn_build_fail(builder, "nothing defines '%s'", dnn_text_is_utf8(name) ? name : "?");
    return builder->failed ? NULL : value;
}

/* Enters a name into the subgraph's scope. */
static dnn_value *declare(const reader *self, const char *name)
{
    dnn_builder *builder = &self->import->builder;
    if (!dnn_text_is_utf8(name))
        dnn_build_fail(builder, "damaged: a tensor's name is not UTF-8");
    if (dnn_map_get(&self->scope->names, name))
        dnn_build_fail(builder, "tensor '%s' is defined twice", name);
    dnn_value *value = dnn_build_value(builder, name);
    if (value)
        dnn_build_check(builder, dnn_map_put(&self->scope->names, &self->import->work, name, value,
                                             builder->error));
    return value;
}

static dnn_value *define(const reader *self, const char *name)
{
    dnn_builder *builder = &self->import->builder;
    dnn_value *value = look_up(self, name);
    if (value && is_defined(value))
        dnn_build_fail(builder, "tensor '%s' is defined twice", name);
    return builder->failed ? NULL : value;
}

static void fill_constant(reader *self, const DnnOnnx__Tensor *tensor, dnn_value *value)
{
    dnn_builder *builder = &self->import->builder;
    if (!value || builder->failed)
        return;
    dnn_import *import = self->import;
    if (tensor->data_location != 0)
        value->constant = dnn_onnx_external(import, &self->external_files, tensor, &value->shape);
    else
        value->constant = dnn_onnx_tensor(tensor, import->source, &value->shape,
                                          &builder->graph->heap, builder->error);
    if (value->constant)
        value->type = value->constant->type;
    else
        dnn_build_check(builder, dnn_fail_at(builder->error, "tensor '%s'", value->name));
}

static void read_input(dnn_builder *builder, const DnnOnnx__ValueInfo *info)
{
    dnn_value *input = value_named(builder, or_empty(info->name));
    if (!input || is_defined(input)) /* an initializer may be listed as an input too */
        return;
    const DnnOnnx__TensorType *type = info->type ? info->type->tensor_type : NULL;
    if (!type || !dnn_type_size((dnn_type)type->elem_type)) {
        dnn_build_fail(builder, "input '%s' has a type that is not supported", input->name);
        return;
    }
    if (type->shape && type->shape->n_dim > DNN_MAX_RANK) {
        dnn_build_fail(builder, "input '%s' has %zu dimensions, where %d is the limit", input->name,
                       type->shape->n_dim, DNN_MAX_RANK);
        return;
    }
    input->type = (dnn_type)type->elem_type;
    input->shape.rank = type->shape ? (int)type->shape->n_dim : DNN_UNKNOWN_RANK;
    for (int axis = 0; axis < input->shape.rank; axis++) {
        const DnnOnnx__Dimension *dimension = type->shape->dim[axis];
        bool is_fixed = dimension->has_dim_value && dimension->dim_value >= 0;
        input->shape.dims[axis] = is_fixed ? dimension->dim_value : DNN_OPEN;
    }
    if (!builder->failed && !dnn_shape_check(&input->shape, builder->error))
        dnn_build_check(builder, dnn_fail_at(builder->error, "input '%s'", input->name));
    dnn_build_mark_input(builder, input);
}

/* Strings that are not single words make an attribute that no operator takes. */
static void read_words(reader *self, const DnnOnnx__Attribute *proto, dnn_attribute *attribute)
{
    dnn_builder *builder = &self->import->builder;
    size_t length = 0;
    for (size_t i = 0; i < proto->n_strings; i++) {
        ProtobufCBinaryData word = proto->strings[i];
        if (word.len == 0 || memchr(word.data, ' ', word.len) || memchr(word.data, 0, word.len))
            return;
        length += word.len + 1;
    }
    char *end = dnn_build_alloc(builder, length + 1, 1);
    *attribute =
        (dnn_attribute){attribute->name, DNN_ATTRIBUTE_WORDS, proto->n_strings, .string = end};
    for (size_t i = 0; end && i < proto->n_strings; i++) {
        memcpy(end, proto->strings[i].data, proto->strings[i].len);
        end += proto->strings[i].len;
        *end++ = ' ';
    }
}

static void read_attribute(reader *self, dnn_node *node, const DnnOnnx__Attribute *proto)
{
    dnn_builder *builder = &self->import->builder;
    dnn_attribute attribute = {.name = or_empty(proto->name), .kind = DNN_ATTRIBUTE_OTHER};
    /* The oldest files give no type, and newer writers may leave out a value of zero. */
    if (proto->type == DNN_ONNX_FLOAT || (!proto->type && proto->has_f)) {
        attribute = (dnn_attribute){attribute.name, DNN_ATTRIBUTE_FLOAT, 1, .floats = &proto->f};
    } else if (proto->type == DNN_ONNX_INT || (!proto->type && proto->has_i)) {
        attribute = (dnn_attribute){attribute.name, DNN_ATTRIBUTE_INT, 1, .ints = &proto->i};
    } else if (proto->type == DNN_ONNX_INTS || proto->n_ints > 0) {
        attribute =
            (dnn_attribute){attribute.name, DNN_ATTRIBUTE_INTS, proto->n_ints, .ints = proto->ints};
    } else if (proto->type == DNN_ONNX_FLOATS || proto->n_floats > 0) {
        attribute = (dnn_attribute){attribute.name, DNN_ATTRIBUTE_FLOATS, proto->n_floats,
                                    .floats = proto->floats};
    } else if (proto->type == DNN_ONNX_STRING || proto->has_s) {
        attribute.kind = DNN_ATTRIBUTE_STRING;
        attribute.string =
            dnn_heap_printf(&self->import->work, builder->error, "%.*s", (int)proto->s.len,
                            or_empty((const char *)proto->s.data));
        dnn_build_check(builder, attribute.string != NULL);
    } else if (proto->n_strings > 0) {
        read_words(self, proto, &attribute);
    } else if (proto->t && !builder->failed) {
        dnn_value *tensor = dnn_build_alloc(builder, 1, sizeof *tensor);
        if (tensor)
            tensor->name = node->name;
        fill_constant(self, proto->t, tensor);
        attribute = (dnn_attribute){attribute.name, DNN_ATTRIBUTE_TENSOR, .tensor = tensor};
    }
    dnn_build_attribute(builder, node, attribute);
}

static size_t without_trailing_blanks(char *const *names, size_t count)
{
    while (count > 0 && !*names[count - 1])
        count--;
    return count;
}

static const DnnOnnx__Graph *subgraph_of(const DnnOnnx__Node *proto, const char *name)
{
    for (size_t i = 0; i < proto->n_attribute; i++) {
        if (strcmp(or_empty(proto->attribute[i]->name), name) == 0)
            return proto->attribute[i]->g;
    }
    return NULL;
}

static void note_layer(reader *self, const dnn_node *node)
{
    dnn_builder *builder = &self->import->builder;
    if (builder->failed || node->output_count == 0)
        return;
    self->layers = dnn_heap_extend(&self->import->work, self->layers, self->layer_count,
                                   sizeof(layer), builder->error);
    if (dnn_build_check(builder, self->layers != NULL) && self->layers)
        self->layers[self->layer_count++] = (layer){node->name, node->outputs[0]};
}

static dnn_node *read_node(reader *self, const DnnOnnx__Node *proto)
{
    dnn_builder *builder = &self->import->builder;
    const char *kind = or_empty(proto->op_type);
    if (!dnn_onnx_is_standard(proto->domain))
        kind = dnn_build_name(builder, proto->domain, kind);
    const char *name = or_empty(proto->name);
    if (!*name || !dnn_text_is_utf8(name))
        name = proto->n_output > 0 ? proto->output[0] : kind;

    dnn_node *node = dnn_build_node(builder, kind, name, NULL);
    for (size_t i = 0; i < without_trailing_blanks(proto->input, proto->n_input); i++)
        dnn_build_input(builder, node, *proto->input[i] ? look_up(self, proto->input[i]) : NULL);
    bool needs_all_outputs = subgraph_of(proto, "body") || subgraph_of(proto, "then_branch");
    size_t output_count = needs_all_outputs
                              ? proto->n_output
                              : without_trailing_blanks(proto->output, proto->n_output);
    for (size_t i = 0; i < output_count; i++) {
        const char *output = proto->output[i];
        dnn_build_output(builder, node,
                         *output
                             ? define(self, output)
                             : dnn_build_value(builder, dnn_build_name(builder, name, "unused")));
    }
    for (size_t i = 0; i < proto->n_attribute; i++)
        read_attribute(self, node, proto->attribute[i]);
    note_layer(self, node);
    return node;
}

static dnn_onnx_body read_body(reader *self, const DnnOnnx__Node *owner, const char *attribute);

static void read_subgraphs(reader *self, const DnnOnnx__Node *proto, dnn_node *node)
{
    dnn_builder *builder = &self->import->builder;
    if (dnn_node_is(node, "If")) {
        dnn_onnx_body if_true = read_body(self, proto, "then_branch");
        dnn_onnx_wire_if(builder, node, if_true, read_body(self, proto, "else_branch"));
    } else if (dnn_node_is(node, "Loop")) {
        dnn_onnx_wire_loop(builder, node, read_body(self, proto, "body"));
    } else if (dnn_node_is(node, "Scan") && self->opset < FIRST_SCAN_WITHOUT_BATCH) {
        node->kind = "Scan of opset 8";
    } else if (dnn_node_is(node, "Scan")) {
        dnn_onnx_wire_scan(builder, node, read_body(self, proto, "body"));
    }
    if (builder->failed)
        dnn_node_failed(node, builder->error);
}

static dnn_node **read_nodes(reader *self, const DnnOnnx__Graph *proto)
{
    dnn_builder *builder = &self->import->builder;
    dnn_node **nodes = builder->failed ? NULL
                                       : dnn_heap_alloc(&self->import->work, proto->n_node,
                                                        sizeof(dnn_node *), builder->error);
    for (size_t i = 0; dnn_build_check(builder, nodes != NULL) && nodes && i < proto->n_node; i++)
        nodes[i] = read_node(self, proto->node[i]);
    return nodes;
}

/* They come after the nodes around them, which so have the first pick of names. */
static void read_all_subgraphs(reader *self, const DnnOnnx__Graph *proto, dnn_node **nodes)
{
    for (size_t i = 0; nodes && i < proto->n_node && !self->import->builder.failed; i++)
        read_subgraphs(self, proto->node[i], nodes[i]);
}

static dnn_onnx_body read_body(reader *self, const DnnOnnx__Node *owner, const char *attribute)
{
    dnn_builder *builder = &self->import->builder;
    const DnnOnnx__Graph *proto = subgraph_of(owner, attribute);
    scope *outer = self->scope;
    scope inner = {.outer = outer, .depth = outer ? outer->depth + 1 : 1};
    if (!proto)
        dnn_build_fail(builder, "has no %s", attribute);
    if (inner.depth > DNN_MAX_NESTING)
        dnn_build_fail(builder, "subgraphs are nested more than %d deep, which is the limit",
                       DNN_MAX_NESTING);
    if (builder->failed || !proto)
        return (dnn_onnx_body){0};
    self->scope = &inner;
    dnn_onnx_body body = {
        .inputs = dnn_build_alloc(builder, proto->n_input, sizeof(dnn_value *)),
        .outputs = dnn_build_alloc(builder, proto->n_output, sizeof(dnn_value *)),
    };
    for (size_t i = 0; i < proto->n_initializer; i++) {
        const DnnOnnx__Tensor *tensor = proto->initializer[i];
        fill_constant(self, tensor, declare(self, or_empty(tensor->name)));
    }
    for (size_t i = 0; i < proto->n_input && !builder->failed; i++) {
        const char *name = or_empty(proto->input[i]->name);
        const dnn_value *listed = dnn_map_get(&inner.names, name);
        if (!listed || !listed->constant)
            body.inputs[body.input_count++] = declare(self, name);
    }
    for (size_t i = 0; i < proto->n_node; i++) {
        for (size_t j = 0; j < proto->node[i]->n_output; j++) {
            if (*proto->node[i]->output[j])
                declare(self, proto->node[i]->output[j]);
        }
    }
    read_all_subgraphs(self, proto, read_nodes(self, proto));
    for (size_t i = 0; i < proto->n_output && !builder->failed; i++)
        body.outputs[body.output_count++] = look_up(self, or_empty(proto->output[i]->name));
    self->scope = outer;
    return body;
}

static bool check_definitions(const dnn_graph *graph, dnn_error *error)
{
    for (int i = 0; i < graph->node_count; i++) {
        const dnn_node *node = graph->nodes[i];
        for (int j = 0; j < node->input_count; j++) {
            if (node->inputs[j] && !is_defined(node->inputs[j])) {
                dnn_error_set(error, "nothing defines its input '%s'", node->inputs[j]->name);
                return dnn_node_failed(node, error);
            }
        }
    }
    for (int i = 0; i < graph->output_count; i++) {
        if (!is_defined(graph->outputs[i]))
            return dnn_fail(error, "nothing defines output '%s'", graph->outputs[i]->name);
    }
    return true;
}

static bool read_graph(reader *self, const DnnOnnx__Graph *proto)
{
    dnn_builder *builder = &self->import->builder;
    for (size_t i = 0; i < proto->n_initializer; i++) {
        const DnnOnnx__Tensor *tensor = proto->initializer[i];
        fill_constant(self, tensor, define(self, or_empty(tensor->name)));
    }
    for (size_t i = 0; i < proto->n_input; i++)
        read_input(builder, proto->input[i]);
    dnn_node **nodes = read_nodes(self, proto);
    for (size_t i = 0; i < proto->n_output; i++)
        dnn_build_mark_output(builder, value_named(builder, or_empty(proto->output[i]->name)));
    self->main_values = builder->graph->value_count;
    read_all_subgraphs(self, proto, nodes);
    return !builder->failed && check_definitions(builder->graph, builder->error);
}

static bool widen_halves(dnn_import *import, const DnnOnnx__Graph *proto)
{
    dnn_builder *builder = &import->builder;
    dnn_value **halves = dnn_build_alloc(builder, proto->n_output, sizeof(dnn_value *));
    int count = 0;
    for (size_t i = 0; halves && i < proto->n_output; i++) {
        const DnnOnnx__Type *type = proto->output[i]->type;
        if (type && type->tensor_type && type->tensor_type->elem_type == DNN_FLOAT16)
            halves[count++] = builder->graph->outputs[i];
    }
    dnn_onnx_widen_halves(builder, halves, count);
    return !builder->failed;
}

/* Writers put ir_version first. */
static bool probe(const dnn_import *import)
{
    return !import->text && import->head[0] == 0x08;
}

/* RapidOCR's exports of PaddleOCR list their characters, one a line. */
static bool read_characters(dnn_import *import, dnn_error *error)
{
    dnn_graph *graph = import->builder.graph;
    const char *text = dnn_graph_property(graph, "character");
    if (!text || !*text)
        return true;
    import->labels = dnn_heap_printf(&graph->heap, error, "%s%s", text,
                                     text[strlen(text) - 1] == '\n' ? "" : "\n");
    return import->labels != NULL;
}

static bool read_model(dnn_import *import)
{
    dnn_error *error = import->builder.error;
    if (import->options->weights)
        return dnn_fail_as(error, DNN_ERROR_WEIGHTS_UNWANTED,
                           "an ONNX model holds its own weights");
    const DnnOnnx__Model *model =
        dnn_protobuf_read(import->source, &dnn_onnx__model__descriptor, &import->work, error);
    if (!model)
        return false;
    int64_t opset = 0;
    for (size_t i = 0; i < model->n_opset_import; i++) {
        if (dnn_onnx_is_standard(model->opset_import[i]->domain))
            opset = model->opset_import[i]->version;
    }
    if (!model->graph || opset == 0)
        return dnn_fail(error, "truncated, or no ONNX model: it has no %s",
                        model->graph ? "standard opset" : "graph");
    if (!dnn_onnx_outline(import, model, opset))
        return false;
    if (opset < FIRST_OPSET || opset > DNN_ONNX_LAST_OPSET)
        return dnn_fail(error, "opset %lld is not supported: only %d to %d are", (long long)opset,
                        FIRST_OPSET, DNN_ONNX_LAST_OPSET);
    for (size_t i = 0; i < model->n_metadata_props; i++) {
        const DnnOnnx__Entry *entry = model->metadata_props[i];
        if (!dnn_graph_set_property(import->builder.graph, or_empty(entry->key),
                                    or_empty(entry->value), error))
            return false;
    }
    reader self = {.import = import, .opset = (int)opset};
    if (!read_graph(&self, model->graph) || !dnn_onnx_upgrade(&import->builder, self.opset) ||
        !widen_halves(import, model->graph))
        return false;
    for (int i = 0; i < self.layer_count; i++)
        dnn_import_name_layer(import, self.layers[i].name, self.layers[i].result);
    if (import->builder.failed || !read_characters(import, error) ||
        !dnn_ultralytics_read_properties(import, error))
        return false;
    if (import->detector.kind[0] && import->options->from_count + import->options->to_count == 0)
        dnn_onnx_fix_ending(&import->builder);
    return !import->builder.failed;
}

static void list_kinds(dnn_kind_list *list)
{
    for (int i = 0; dnn_operator_at(i); i++)
        dnn_list_kinds(list, dnn_operator_at(i)->name);
    for (int i = 0; dnn_onnx_upgraded_kinds(i); i++)
        dnn_list_kinds(list, dnn_onnx_upgraded_kinds(i));
    for (int i = 0; dnn_onnx_spelled_kinds(i); i++)
        dnn_list_kinds(list, dnn_onnx_spelled_kinds(i));
    dnn_list_kinds(list, "If Loop Scan");
}

const dnn_model_format dnn_onnx_format = {probe, read_model, "onnx", .list = list_kinds};
