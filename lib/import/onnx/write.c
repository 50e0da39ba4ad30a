/* protobuf-c packs the structure; the initializers' bulk is framed by hand and streamed. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "graph/copy.h"
#include "graph/metadata.h"
#include "graph/varying.h"
#include "import/onnx.pb-c.h"
#include "import/onnx/onnx.h"
#include "import/protobuf/wire.h"
#include "tensor/packed.h"

enum { COPY_BYTES = 256 * 1024 };

/* In a model with external data, smaller tensors stay inside; the others start on a page. */
enum { LEAST_EXTERNAL_BYTES = 1024, EXTERNAL_ALIGNMENT = 4096 };

enum field_number {
    MODEL_GRAPH = 7,
    GRAPH_NODE = 1,
    GRAPH_INITIALIZER = 5,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    TENSOR_RAW_DATA = 9,
};

/* The graph is gone through without an output to measure it, and then to write it. */
typedef struct writer {
    ProtobufCBuffer buffer;
    dnn_output *output;
    uint64_t size;
    const char *external_name; /* NULL while the weights stay inside */
    dnn_output *external;
    uint64_t external_size;
    int opset;
    bool *is_written, *is_packed; /* by value index */
    void *chunk;
    dnn_heap heap;
    dnn_error *error;
    bool failed;
} writer;

static void append(ProtobufCBuffer *buffer, size_t count, const uint8_t *bytes)
{
    writer *self = (writer *)buffer;
    self->size += count;
    if (self->output && !self->failed && count > 0)
        self->failed = !dnn_output_write(self->output, bytes, count, self->error);
}

static void *allocate(writer *self, size_t count, size_t size)
{
    void *block = self->failed ? NULL : dnn_heap_alloc(&self->heap, count, size, self->error);
    self->failed = !block;
    return block;
}

static void start_field(writer *self, enum field_number number, uint64_t length)
{
    uint8_t bytes[2 * DNN_MAX_VARINT_BYTES];
    append(&self->buffer, dnn_protobuf_field_start(number, length, bytes), bytes);
}

/* `extra` more bytes of the message will follow. */
static void put_message(writer *self, enum field_number number, const ProtobufCMessage *message,
                        uint64_t extra)
{
    start_field(self, number, protobuf_c_message_get_packed_size(message) + extra);
    protobuf_c_message_pack_to_buffer(message, &self->buffer);
}

static void copy_elements(writer *self, const dnn_data *data, dnn_output *output)
{
    size_t size = dnn_type_size(data->type);
    for (size_t done = 0; done < data->count && !self->failed;) {
        size_t count = dnn_min_size(COPY_BYTES / size, data->count - done);
        self->failed = !dnn_data_read(data, done, count, data->type, self->chunk, self->error) ||
                       !dnn_output_write(output, self->chunk, count * size, self->error);
        done += count;
    }
}

static void put_external(writer *self, DnnOnnx__Tensor tensor, const dnn_data *data, size_t bytes)
{
    static const uint8_t zeros[EXTERNAL_ALIGNMENT];
    uint64_t start = dnn_round_up(self->external_size, EXTERNAL_ALIGNMENT);
    char offset[24];
    char length[24];
    snprintf(offset, sizeof offset, "%" PRIu64, start);
    snprintf(length, sizeof length, "%zu", bytes);
    const ProtobufCMessage base = PROTOBUF_C_MESSAGE_INIT(&dnn_onnx__entry__descriptor);
    tensor.external_data = (DnnOnnx__Entry *[]){
        &(DnnOnnx__Entry){base, "location", (char *)self->external_name},
        &(DnnOnnx__Entry){base, "offset", offset},
        &(DnnOnnx__Entry){base, "length", length},
    };
    tensor.n_external_data = 3;
    tensor.has_data_location = true;
    tensor.data_location = 1;
    put_message(self, GRAPH_INITIALIZER, &tensor.base, 0);
    if (self->output && !self->failed) {
        self->failed =
            !dnn_output_write(self->external, zeros, start - self->external_size, self->error);
        copy_elements(self, data, self->external);
    }
    self->external_size = start + bytes;
}

static void put_constant(writer *self, const dnn_value *value)
{
    if (!value || value->producer || !value->constant || self->is_written[value->index])
        return;
    self->is_written[value->index] = true;
    DnnOnnx__Tensor tensor = DNN_ONNX__TENSOR__INIT;
    tensor.name = (char *)value->name;
    tensor.has_data_type = true;
    tensor.data_type = (int32_t)value->type;
    tensor.n_dims = (size_t)value->shape.rank;
    tensor.dims = (int64_t *)value->shape.dims;

    const dnn_data *data = value->constant;
    if (self->is_packed[value->index]) {
        tensor.data_type = value->type == DNN_INT8 ? DNN_ONNX_INT4 : DNN_ONNX_UINT4;
        data = dnn_data_nibble_bytes(data);
    }
    size_t bytes = data->count * dnn_type_size(value->type);
    if (self->external_name && bytes >= LEAST_EXTERNAL_BYTES) {
        put_external(self, tensor, data, bytes);
        return;
    }
    uint8_t start[2 * DNN_MAX_VARINT_BYTES];
    size_t start_size = dnn_protobuf_field_start(TENSOR_RAW_DATA, bytes, start);
    put_message(self, GRAPH_INITIALIZER, &tensor.base, start_size + bytes);
    append(&self->buffer, start_size, start);
    self->size += bytes;
    if (self->output)
        copy_elements(self, data, self->output);
}

static ProtobufCBinaryData *split_words(writer *self, const dnn_attribute *attribute)
{
    ProtobufCBinaryData *words = allocate(self, attribute->count, sizeof *words);
    const char *rest = attribute->string;
    for (size_t i = 0; words && i < attribute->count; i++) {
        words[i] = (ProtobufCBinaryData){strcspn(rest, " "), (uint8_t *)rest};
        rest += words[i].len + 1;
    }
    return words;
}

static void describe_attribute(writer *self, const dnn_attribute *attribute,
                               DnnOnnx__Attribute *proto)
{
    dnn_onnx__attribute__init(proto);
    proto->name = (char *)attribute->name;
    proto->has_type = true;
    if (attribute->kind == DNN_ATTRIBUTE_INT) {
        proto->type = DNN_ONNX_INT;
        proto->has_i = true;
        proto->i = attribute->ints[0];
    } else if (attribute->kind == DNN_ATTRIBUTE_FLOAT) {
        proto->type = DNN_ONNX_FLOAT;
        proto->has_f = true;
        proto->f = attribute->floats[0];
    } else if (attribute->kind == DNN_ATTRIBUTE_STRING) {
        proto->type = DNN_ONNX_STRING;
        proto->has_s = true;
        proto->s = (ProtobufCBinaryData){strlen(attribute->string), (uint8_t *)attribute->string};
    } else if (attribute->kind == DNN_ATTRIBUTE_WORDS) {
        proto->type = DNN_ONNX_STRINGS;
        proto->strings = split_words(self, attribute);
        proto->n_strings = proto->strings ? attribute->count : 0;
    } else if (attribute->kind == DNN_ATTRIBUTE_FLOATS) {
        proto->type = DNN_ONNX_FLOATS;
        proto->n_floats = attribute->count;
        proto->floats = (float *)attribute->floats;
    } else { /* no operator takes another kind */
        proto->type = DNN_ONNX_INTS;
        proto->n_ints = attribute->count;
        proto->ints = (int64_t *)attribute->ints;
    }
}

static char **names_of(writer *self, dnn_value *const *values, int count)
{
    char **names = allocate(self, count, sizeof *names);
    for (int i = 0; names && i < count; i++)
        names[i] = (char *)(values[i] ? values[i]->name : "");
    return names;
}

/* The one other domain that the operator table has. A kind starts with it and a slash. */
static const char MICROSOFT[] = "com.microsoft";

static bool is_microsofts(const dnn_node *node)
{
    return strncmp(node->kind, MICROSOFT, strlen(MICROSOFT)) == 0;
}

static bool needs_microsofts(const dnn_graph *graph)
{
    for (int i = 0; i < graph->node_count; i++) {
        if (is_microsofts(graph->nodes[i]))
            return true;
    }
    return false;
}

static void put_node(writer *self, const dnn_node *node)
{
    DnnOnnx__Node proto = DNN_ONNX__NODE__INIT;
    proto.name = (char *)node->name;
    proto.op_type = (char *)node->kind;
    if (is_microsofts(node)) {
        proto.domain = (char *)MICROSOFT;
        proto.op_type += sizeof MICROSOFT;
    }
    proto.n_input = node->input_count;
    proto.input = names_of(self, node->inputs, node->input_count);
    proto.n_output = node->output_count;
    proto.output = names_of(self, node->outputs, node->output_count);
    proto.n_attribute = node->attribute_count;
    proto.attribute = allocate(self, proto.n_attribute, sizeof(DnnOnnx__Attribute *));
    DnnOnnx__Attribute *attributes = allocate(self, proto.n_attribute, sizeof *attributes);
    if (self->failed)
        return;
    for (int i = 0; i < node->attribute_count; i++) {
        proto.attribute[i] = &attributes[i];
        describe_attribute(self, &node->attributes[i], &attributes[i]);
    }
    put_message(self, GRAPH_NODE, &proto.base, 0);
}

static void put_port(writer *self, enum field_number number, const dnn_value *value)
{
    DnnOnnx__Dimension dimensions[DNN_MAX_RANK];
    DnnOnnx__Dimension *list[DNN_MAX_RANK];
    for (int axis = 0; axis < value->shape.rank; axis++) {
        list[axis] = &dimensions[axis];
        dnn_onnx__dimension__init(list[axis]);
        list[axis]->has_dim_value =
            value->shape.dims[axis] != DNN_OPEN && axis != dnn_varying_axis(value);
        list[axis]->dim_value = value->shape.dims[axis];
    }
    DnnOnnx__Shape shape = DNN_ONNX__SHAPE__INIT;
    shape.n_dim = value->shape.rank;
    shape.dim = list;
    DnnOnnx__TensorType tensor_type = DNN_ONNX__TENSOR_TYPE__INIT;
    tensor_type.has_elem_type = true;
    tensor_type.elem_type = (int32_t)value->type;
    tensor_type.shape = &shape;
    DnnOnnx__Type type = DNN_ONNX__TYPE__INIT;
    type.tensor_type = &tensor_type;
    DnnOnnx__ValueInfo info = DNN_ONNX__VALUE_INFO__INIT;
    info.name = (char *)value->name;
    info.type = &type;
    put_message(self, number, &info.base, 0);
}

static void put_graph(writer *self, const dnn_graph *graph)
{
    self->external_size = 0;
    self->is_written = allocate(self, graph->value_count, sizeof(bool));
    self->is_packed = allocate(self, graph->value_count, sizeof(bool));
    if (self->failed)
        return;
    if (self->opset >= DNN_ONNX_INT4_OPSET)
        dnn_onnx_find_int4(graph, self->is_packed);
    DnnOnnx__Graph header = DNN_ONNX__GRAPH__INIT;
    header.name = "model";
    protobuf_c_message_pack_to_buffer(&header.base, &self->buffer);
    for (int i = 0; i < graph->node_count; i++)
        put_node(self, graph->nodes[i]);
    for (int i = 0; i < graph->node_count; i++) {
        for (int j = 0; j < graph->nodes[i]->input_count; j++)
            put_constant(self, graph->nodes[i]->inputs[j]);
    }
    for (int i = 0; i < graph->input_count; i++)
        put_port(self, GRAPH_INPUT, graph->inputs[i]);
    for (int i = 0; i < graph->output_count; i++) {
        put_constant(self, graph->outputs[i]);
        put_port(self, GRAPH_OUTPUT, graph->outputs[i]);
    }
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const DnnOnnx__Entry *)a)->key, ((const DnnOnnx__Entry *)b)->key);
}

/* That of the first release of ONNX with the opset, since older runtimes refuse later ones. */
static int ir_version_for(int opset)
{
    enum { FIRST_VERSION = 7 };
    static const int first_opsets[] = {13, 15, 19, 21, 23, 24, 25, 28};
    int later = 0;
    while (later + 1 < DNN_COUNT(first_opsets) && first_opsets[later + 1] <= opset)
        later++;
    return FIRST_VERSION + later;
}

/* All of the model but its graph, which goes last so that no cut leaves a file that parses. */
static void put_header(writer *self, const dnn_graph *graph)
{
    DnnOnnx__OperatorSet opset = DNN_ONNX__OPERATOR_SET__INIT;
    opset.domain = "";
    opset.has_version = true;
    opset.version = self->opset;
    DnnOnnx__Model model = DNN_ONNX__MODEL__INIT;
    model.has_ir_version = true;
    model.ir_version = ir_version_for(self->opset);
    model.producer_name = "dnn-tools";
    model.producer_version = DNN_VERSION;
    DnnOnnx__OperatorSet other = opset;
    other.domain = (char *)MICROSOFT;
    other.version = 1;
    model.n_opset_import = 1 + needs_microsofts(graph);
    model.opset_import = (DnnOnnx__OperatorSet *[]){&opset, &other};

    size_t count = graph->property_count + !dnn_graph_property(graph, DNN_KEY_VERSION);
    DnnOnnx__Entry *entries = allocate(self, count, sizeof *entries);
    model.metadata_props = allocate(self, count, sizeof(DnnOnnx__Entry *));
    if (self->failed)
        return;
    for (size_t i = 0; i < count; i++) {
        dnn_property version = {DNN_KEY_VERSION, DNN_METADATA_VERSION};
        dnn_property property = (int)i < graph->property_count ? graph->properties[i] : version;
        dnn_onnx__entry__init(&entries[i]);
        entries[i].key = (char *)property.key;
        entries[i].value = (char *)property.text;
        model.metadata_props[model.n_metadata_props++] = &entries[i];
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    protobuf_c_message_pack_to_buffer(&model.base, &self->buffer);
}

/* Whether the file stays within protobuf's 2 GiB. */
static bool measure(writer *self, const dnn_graph *graph, uint64_t *graph_size)
{
    self->size = 0;
    put_graph(self, graph);
    *graph_size = self->size;
    put_header(self, graph);
    return self->failed || self->size + DNN_MAX_VARINT_BYTES <= INT32_MAX;
}

static bool move_weights_out(writer *self, const dnn_graph *graph, dnn_output *output,
                             uint64_t *graph_size)
{
    self->external = dnn_output_companion(output, ".data", &self->external_name, self->error);
    if (!self->external)
        return dnn_fail_at(self->error, "a model past 2 GiB needs external data");
    if (!measure(self, graph, graph_size))
        return dnn_fail(self->error, "the model is past 2 GiB even without its weights");
    dnn_note(self->error, "the model is past 2 GiB, so its weights go to %s", self->external_name);
    return !self->failed;
}

static bool write_graph(const dnn_graph *graph, int opset, dnn_output *output, dnn_error *error)
{
    writer self = {.buffer = {append}, .opset = opset, .error = error};
    uint64_t graph_size;
    if (!measure(&self, graph, &graph_size))
        self.failed = !move_weights_out(&self, graph, output, &graph_size);

    self.output = output;
    self.chunk = allocate(&self, COPY_BYTES, 1);
    put_header(&self, graph);
    start_field(&self, MODEL_GRAPH, graph_size);
    put_graph(&self, graph);
    dnn_heap_release(&self.heap);
    return !self.failed;
}

bool dnn_onnx_check_opset(int opset, dnn_error *error)
{
    return opset == 0 || (opset >= DNN_ONNX_FIRST_WRITTEN_OPSET && opset <= DNN_ONNX_LAST_OPSET) ||
           dnn_fail_as(error, DNN_ERROR_OPTIONS, "`opset` must be from %d to %d, not %d",
                       DNN_ONNX_FIRST_WRITTEN_OPSET, DNN_ONNX_LAST_OPSET, opset);
}

bool dnn_onnx_write(const dnn_graph *graph, int opset, dnn_output *output, dnn_error *error)
{
    if (!dnn_output_expect_binary(output, error))
        return false;
    if (opset == 0)
        opset = dnn_onnx_default_opset(graph);
    dnn_graph copy;
    bool ok = dnn_graph_copy(graph, &copy, error) &&
              dnn_graph_locate(graph, dnn_onnx_downgrade(&copy, opset, error), error) &&
              write_graph(&copy, opset, output, error);
    dnn_graph_release(&copy);
    if (ok && opset < DNN_ONNX_INT4_OPSET && dnn_onnx_has_int4_weights(graph))
        dnn_note(error, "the weights of 4 bits take a byte each: int4 needs `opset` %d or more",
                 DNN_ONNX_INT4_OPSET);
    return ok;
}
