/* A frozen GraphDef, binary or text. Only what the outputs need is built. */
#include <string.h>

#include "base/text.h"
#include "import/outline.h"
#include "import/protobuf/convert.h"
#include "import/protobuf/text.h"
#include "import/protobuf/wire.h"
#include "import/settle.h"
#include "import/tensorflow/tensorflow.h"

/* Until this version, a placeholder without axes had an unknown shape. */
enum { LAST_VAGUE_PRODUCER = 21 };

static const char IGNORED_FIELDS[] =
    "bad_consumers dcomplex_val debug_info device experimental_debug_info experimental_type func "
    "library min_consumer placeholder resource_handle_val scomplex_val string_val tensor "
    "uint32_val "
    "uint64_val variant_val version version_number";

typedef struct reader {
    dnn_tf graph;
    bool has_vague_scalars, has_channels_first;
    dnn_value **open_batches; /* inputs that have a batch size of 1 while the nodes are built */
    int open_batch_count;
} reader;

/* Its schema's version, 1, and then a graph. No ONNX model with an opset starts so. */
static bool is_saved_model(const dnn_import *import)
{
    return memcmp(import->head, "\x08\x01\x12", 3) == 0;
}

/* A binary graph starts with a node, and that with its name. */
static bool probe(const dnn_import *import)
{
    enum { FIRST_FIELD = 0x0a, MORE = 0x80 };
    if (import->text)
        return dnn_text_starts_with_field(import->text, "node versions library");
    size_t at = 1;
    while (at < DNN_MAX_VARINT_BYTES && import->head[at] & MORE)
        at++;
    return (import->head[0] == FIRST_FIELD && import->head[at + 1] == FIRST_FIELD) ||
           is_saved_model(import);
}

static const DnnTf__Graph *parse(dnn_import *import)
{
    dnn_error *error = import->builder.error;
    if (!import->text)
        return dnn_protobuf_read(import->source, &dnn_tf__graph__descriptor, &import->work, error);
    const dnn_text_field *tree = dnn_text_parse(import->text, &import->work, error);
    return tree ? dnn_protobuf_from_text(tree, &dnn_tf__graph__descriptor, IGNORED_FIELDS,
                                         &import->work, error)
                : NULL;
}

static dnn_shape placeholder_shape(reader *self, const dnn_tf_node *node)
{
    const DnnTf__Value *value = dnn_tf_attribute(node, "shape");
    dnn_shape shape = dnn_tf_shape(self->graph.layer.builder, value ? value->shape : NULL);
    if (!value || (shape.rank == 0 && self->has_vague_scalars))
        shape.rank = DNN_UNKNOWN_RANK;
    return shape;
}

/* What is known of a result that could not be built. */
static dnn_shape declared_shape(reader *self, const dnn_tf_node *node)
{
    if (dnn_text_lists("Placeholder PlaceholderWithDefault", node->op))
        return placeholder_shape(self, node);
    dnn_shape shape = {DNN_UNKNOWN_RANK, {0}};
    const dnn_tf_edge *target =
        strcmp(node->op, "Reshape") == 0 && node->input_count == 2 ? &node->inputs[1] : NULL;
    const dnn_value *dims =
        target && target->node->outputs ? target->node->outputs[target->port].value : NULL;
    dnn_builder *builder = self->graph.layer.builder;
    if (dims && dims->constant && dims->constant->count <= DNN_MAX_RANK &&
        dnn_build_check(builder, dnn_data_read(dims->constant, 0, dims->constant->count, DNN_INT64,
                                               shape.dims, builder->error)))
        shape.rank = (int)dims->constant->count;
    return shape;
}

static dnn_type declared_type(const dnn_tf_node *node)
{
    return dnn_tf_type(node, "DstT",
                       dnn_tf_type(node, "dtype", dnn_tf_type(node, "T", DNN_FLOAT32)));
}

/* Shape arithmetic needs whole shapes, so an open batch size is 1 for now. */
static void make_input(reader *self, dnn_tf_edge edge, const char *name, int index)
{
    dnn_import *import = self->graph.import;
    dnn_builder *builder = &import->builder;
    dnn_tf_node *node = edge.node;
    if (!node->outputs)
        node->outputs = dnn_build_alloc(builder, (size_t)node->output_count, sizeof *node->outputs);
    if (!node->outputs)
        return;
    dnn_nhwc *tensor = &node->outputs[edge.port];
    bool is_known = tensor->value && tensor->value->type != DNN_NO_TYPE;
    dnn_type type = is_known ? tensor->value->type : declared_type(node);
    dnn_shape shape = is_known ? dnn_nhwc_shape(*tensor) : declared_shape(self, node);
    if (type == DNN_NO_TYPE)
        dnn_build_fail(builder, "'%s' does not hold numbers, so it cannot be an input", name);
    *tensor = dnn_nhwc_input(import, name, type, shape, index);
    dnn_value *input = dnn_nhwc_plain(builder, *tensor);
    if (builder->failed)
        return;
    if (input->shape.rank > 0 && input->shape.dims[0] == DNN_OPEN) {
        input->shape.dims[0] = tensor->value->shape.dims[0] = 1;
        self->open_batches[self->open_batch_count++] = input;
    }
    if (self->has_channels_first)
        *tensor = (dnn_nhwc){input, false};
}

static bool is_fed(const dnn_tf_node *node)
{
    dnn_type type = declared_type(node);
    return strcmp(node->op, "Placeholder") == 0 && type != DNN_NO_TYPE && type != DNN_BOOL;
}

/* Replaces those of the node's results that the options cut from. Says whether there are any. */
static bool cut_from(reader *self, dnn_tf_node *node, const dnn_tf_edge *cuts)
{
    const dnn_model_options *options = self->graph.import->options;
    bool is_cut = false;
    for (int i = 0; i < options->from_count; i++) {
        if (cuts[i].node == node) {
            make_input(self, cuts[i], options->from[i], -1);
            is_cut = true;
        }
    }
    return is_cut;
}

static dnn_tf_edge *find_all(reader *self, const char *const *names, int count)
{
    dnn_tf_edge *edges = dnn_build_alloc(self->graph.layer.builder, (size_t)count, sizeof *edges);
    for (int i = 0; edges && i < count; i++)
        edges[i] = dnn_tf_find(&self->graph, names[i]);
    return edges;
}

/* A name that is no node's may be that of a tensor inside one, so then everything is built. */
static void choose_nodes(reader *self, const dnn_tf_edge *from, const dnn_tf_edge *to)
{
    dnn_tf *graph = &self->graph;
    const dnn_model_options *options = graph->import->options;
    for (int i = 0; i < options->from_count; i++) {
        if (from[i].node && from[i].node->output_count == 1)
            from[i].node->is_given = dnn_given_shape(options, options->from[i], true) != NULL;
    }
    bool needs_all = options->to_count == 0;
    for (int i = 0; i < options->to_count; i++) {
        if (to[i].node)
            dnn_tf_demand(graph, to[i].node);
        needs_all = needs_all || !to[i].node;
    }
    for (int i = 0; i < graph->node_count; i++) {
        dnn_tf_node *node = &graph->nodes[i];
        if (needs_all && dnn_tf_is_result(node))
            dnn_tf_demand(graph, node);
        if (strcmp(dnn_tf_string(node, "data_format", ""), "NCHW") == 0)
            self->has_channels_first = true;
    }
}

static bool build_nodes(reader *self, const dnn_tf_edge *from)
{
    dnn_tf *graph = &self->graph;
    for (int i = 0, index = 0; i < graph->node_count; i++) {
        dnn_tf_node *node = &graph->nodes[i];
        if (node->is_seen && is_fed(node) && !cut_from(self, node, from))
            make_input(self, (dnn_tf_edge){node, 0}, node->name, index++);
    }
    for (int i = 0; i < graph->order_count && !graph->layer.builder->failed; i++) {
        dnn_tf_node *node = graph->order[i];
        if (is_fed(node))
            continue;
        if (!node->is_given && !dnn_tf_build(graph, node))
            return false;
        cut_from(self, node, from);
    }
    return !graph->layer.builder->failed;
}

static bool mark_outputs(reader *self, const dnn_tf_edge *to)
{
    dnn_tf *graph = &self->graph;
    dnn_builder *builder = graph->layer.builder;
    const dnn_model_options *options = graph->import->options;
    for (int i = 0; i < options->to_count; i++) {
        const dnn_tf_node *node = to[i].node;
        if (node && node->outputs && node->outputs[to[i].port].value)
            dnn_nhwc_expose(builder, node->outputs[to[i].port], options->to[i]);
        else if (node)
            dnn_build_fail(builder, "'%s' is not computed at inference", options->to[i]);
    }
    for (int i = 0; i < graph->node_count && options->to_count == 0; i++) {
        dnn_tf_node *node = &graph->nodes[i];
        for (int port = 0; dnn_tf_is_result(node) && node->outputs && port < node->output_count;
             port++) {
            dnn_nhwc result = node->outputs[port];
            if (result.value && (!result.value->constant || result.value->depends_on_shape))
                dnn_build_mark_output(
                    builder, dnn_nhwc_expose(builder, result,
                                             dnn_tf_name(graph, (dnn_tf_edge){node, port})));
        }
    }
    /* Cutting drops the placeholders that only training reads. */
    dnn_graph *built = builder->graph;
    return !builder->failed &&
           (built->output_count == 0 || options->from_count > 0 ||
            dnn_graph_cut(built, NULL, 0, built->outputs, built->output_count, builder->error));
}

static bool read_model(dnn_import *import)
{
    dnn_builder *builder = &import->builder;
    const dnn_model_options *options = import->options;
    if (is_saved_model(import))
        return dnn_fail(builder->error, "is a SavedModel: freeze it, or convert it to TFLite");
    if (options->weights)
        return dnn_fail_as(builder->error, DNN_ERROR_WEIGHTS_UNWANTED,
                           "a frozen graph holds its own weights");
    reader self = {{{builder}, import}};
    const DnnTf__Graph *proto = parse(import);
    if (!proto || !dnn_tf_link(&self.graph, proto))
        return false;
    for (int i = 0; i < self.graph.node_count; i++)
        dnn_outline_count(import, self.graph.nodes[i].op);
    self.has_vague_scalars = !proto->versions || proto->versions->producer <= LAST_VAGUE_PRODUCER;
    self.graph.is_weightless = dnn_tf_lacks_weights(&self.graph);
    if (self.graph.is_weightless && !options->random_weights)
        return dnn_fail_as(builder->error, DNN_ERROR_WEIGHTS_STRIPPED, "has no weights");
    self.open_batches = dnn_heap_alloc(&import->work, proto->n_node + options->from_count,
                                       sizeof(dnn_value *), builder->error);
    dnn_build_check(builder, self.open_batches != NULL);
    const dnn_tf_edge *from = find_all(&self, options->from, options->from_count);
    const dnn_tf_edge *to = find_all(&self, options->to, options->to_count);
    if (!self.open_batches || !from || !to)
        return false;
    choose_nodes(&self, from, to);
    if (!build_nodes(&self, from) || !mark_outputs(&self, to))
        return false;
    for (int i = 0; i < self.open_batch_count; i++)
        self.open_batches[i]->shape.dims[0] = DNN_OPEN;
    return true;
}

const dnn_model_format dnn_tensorflow_format = {
    probe, read_model, "tensorflow", .list = dnn_tf_list_operators, .is_channels_last = true};
