/* protobuf-c packs the structure; the initializers' bulk is framed by hand and streamed. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "formats/onnx.pb-c.h"
#include "formats/onnx/onnx.h"
#include "formats/protobuf/wire.h"
#include "graph/metadata.h"

enum { IR_VERSION = 10, COPY_BYTES = 256 * 1024 };

enum field_number {
    MODEL_GRAPH = 7,
    GRAPH_NODE = 1,
    GRAPH_INITIALIZER = 5,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    TENSOR_RAW_DATA = 9,
};

/* The graph is gone through twice: without an output to measure it, then to write it. */
typedef struct writer {
    ProtobufCBuffer buffer;
    dnn_output *output;
    uint64_t size;
    bool *is_written; /* by value index */
    void *chunk;
    dnn_pool pool;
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
    void *block = self->failed ? NULL : dnn_pool_alloc(&self->pool, count, size, self->error);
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
    size_t size = dnn_type_size(value->type);
    uint8_t start[2 * DNN_MAX_VARINT_BYTES];
    size_t start_size = dnn_protobuf_field_start(TENSOR_RAW_DATA, data->count * size, start);
    put_message(self, GRAPH_INITIALIZER, &tensor.base, start_size + data->count * size);
    append(&self->buffer, start_size, start);
    if (!self->output)
        self->size += data->count * size;
    for (size_t done = 0; self->output && done < data->count && !self->failed;) {
        size_t count = dnn_min_size(COPY_BYTES / size, data->count - done);
        self->failed = !dnn_data_read(data, done, count, value->type, self->chunk, self->error);
        append(&self->buffer, count * size, self->chunk);
        done += count;
    }
}

static void describe_attribute(const dnn_attribute *attribute, DnnOnnx__Attribute *proto)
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

static void put_node(writer *self, const dnn_node *node)
{
    DnnOnnx__Node proto = DNN_ONNX__NODE__INIT;
    proto.name = (char *)node->name;
    proto.op_type = (char *)node->kind;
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
        describe_attribute(&node->attributes[i], &attributes[i]);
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
        list[axis]->has_dim_value = value->shape.dims[axis] != DNN_OPEN;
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
    self->is_written = allocate(self, graph->value_count, sizeof(bool));
    if (self->failed)
        return;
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

/* All of the model but its graph, which goes last so that no cut leaves a file that parses. */
static void put_header(writer *self, const dnn_graph *graph)
{
    DnnOnnx__OperatorSet opset = DNN_ONNX__OPERATOR_SET__INIT;
    opset.domain = "";
    opset.has_version = true;
    opset.version = DNN_ONNX_OPSET;
    DnnOnnx__Model model = DNN_ONNX__MODEL__INIT;
    model.has_ir_version = true;
    model.ir_version = IR_VERSION;
    model.producer_name = "dnn-tools";
    model.producer_version = DNN_VERSION;
    model.n_opset_import = 1;
    model.opset_import = (DnnOnnx__OperatorSet *[]){&opset};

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

bool dnn_onnx_write(const dnn_graph *graph, dnn_output *output, dnn_error *error)
{
    if (!dnn_output_expect_binary(output, error))
        return false;
    writer self = {.buffer = {append}, .error = error};
    put_graph(&self, graph);
    uint64_t graph_size = self.size;
    put_header(&self, graph);
    if (!self.failed && self.size + DNN_MAX_VARINT_BYTES > INT32_MAX)
        self.failed = !dnn_fail(error, "the model is larger than an ONNX file's 2 GiB");

    self.output = output;
    self.chunk = allocate(&self, COPY_BYTES, 1);
    put_header(&self, graph);
    start_field(&self, MODEL_GRAPH, graph_size);
    put_graph(&self, graph);
    dnn_pool_release(&self.pool);
    return !self.failed;
}
