/* TensorProto, in a model or as a file of its own. */
#include "import/onnx.pb-c.h"
#include "import/onnx/onnx.h"
#include "import/protobuf/wire.h"
#include "tensor/packed.h"

/* Small integer types and the bits of float16 are stored as varints of a wider type. */
static const dnn_data *from_varints(const DnnOnnx__Tensor *tensor, dnn_type type, dnn_heap *heap,
                                    dnn_error *error)
{
    dnn_memory_data wide = dnn_data_borrow(DNN_INT32, tensor->n_int32_data, tensor->int32_data);
    if (type == DNN_INT64)
        wide = dnn_data_borrow(DNN_INT64, tensor->n_int64_data, tensor->int64_data);
    else if (type == DNN_UINT32 || type == DNN_UINT64)
        wide = dnn_data_borrow(DNN_UINT64, tensor->n_uint64_data, tensor->uint64_data);
    void *elements =
        dnn_data_load(&wide.data, type == DNN_FLOAT16 ? DNN_UINT16 : type, heap, error);
    return dnn_data_in_memory(heap, type, wide.data.count, elements, error);
}

static const dnn_data *read_elements(const DnnOnnx__Tensor *tensor, dnn_type type,
                                     dnn_source *source, dnn_heap *heap, dnn_error *error)
{
    dnn_protobuf_array array = {type, tensor->raw_data_span, tensor->n_raw_data_span, NULL, 0};
    if (array.span_numbers > 0)
        return dnn_protobuf_data(source, array, heap, error);
    if (type == DNN_FLOAT32)
        array = (dnn_protobuf_array){type, tensor->float_data_span, tensor->n_float_data_span,
                                     tensor->float_data, tensor->n_float_data};
    else if (type == DNN_FLOAT64)
        array = (dnn_protobuf_array){type, tensor->double_data_span, tensor->n_double_data_span,
                                     tensor->double_data, tensor->n_double_data};
    else
        return from_varints(tensor, type, heap, error);
    return dnn_protobuf_data(source, array, heap, error);
}

static const char *foreign_type_name(int type)
{
    static const char *const names[] = {
        [8] = "string", [14] = "complex", "complex", "bfloat16", "float8", "float8",
        "float8",       "float8",         "uint4",   "int4",     "float4",
    };
    return type >= 0 && type < DNN_COUNT(names) && names[type] ? names[type] : "unknown";
}

static bool is_packed(const DnnOnnx__Tensor *tensor)
{
    return tensor->data_type == DNN_ONNX_UINT4 || tensor->data_type == DNN_ONNX_INT4;
}

dnn_onnx_storage dnn_onnx_storage_of(const DnnOnnx__Tensor *tensor, const dnn_shape *shape)
{
    size_t count = (size_t)dnn_shape_count(shape);
    if (!is_packed(tensor))
        return (dnn_onnx_storage){(dnn_type)tensor->data_type, count};
    return (dnn_onnx_storage){tensor->data_type == DNN_ONNX_INT4 ? DNN_INT8 : DNN_UINT8,
                              (count + 1) / 2};
}

const dnn_data *dnn_onnx_unpack(const DnnOnnx__Tensor *tensor, const dnn_shape *shape,
                                const dnn_data *stored, dnn_heap *heap, dnn_error *error)
{
    return is_packed(tensor) ? dnn_data_nibbles(heap, stored, (size_t)dnn_shape_count(shape), error)
                             : stored;
}

bool dnn_onnx_tensor_shape(const DnnOnnx__Tensor *tensor, dnn_shape *shape, dnn_error *error)
{
    if (!is_packed(tensor) && !dnn_type_size((dnn_type)tensor->data_type))
        return dnn_fail(error, "ONNX element type %d (%s) is not supported", tensor->data_type,
                        foreign_type_name(tensor->data_type));
    return dnn_shape_from(shape, tensor->dims, tensor->n_dims, error) &&
           (!dnn_shape_is_open(shape) || dnn_fail(error, "a dimension is negative"));
}

const dnn_data *dnn_onnx_tensor(const DnnOnnx__Tensor *tensor, dnn_source *source, dnn_shape *shape,
                                dnn_heap *heap, dnn_error *error)
{
    if (tensor->data_location != 0) {
        dnn_error_set(error, "external data is supported in models only");
        return NULL;
    }
    if (!dnn_onnx_tensor_shape(tensor, shape, error))
        return NULL;
    const dnn_data *data =
        read_elements(tensor, dnn_onnx_storage_of(tensor, shape).type, source, heap, error);
    data = dnn_onnx_unpack(tensor, shape, data, heap, error);
    if (data && (int64_t)data->count != dnn_shape_count(shape)) {
        dnn_error_set(error, "%zu values do not fill a shape of %s", data->count,
                      dnn_shape_format(shape).text);
        return NULL;
    }
    return data;
}

/* Writers of proto3 pack the dimensions; the type follows them. */
static bool starts_packed(const uint8_t *head, size_t count)
{
    size_t end = 2 + (size_t)head[1];
    return head[1] > 0 && end < count && head[end] == 0x10;
}

/* A TensorProto starts with its dimensions or, for a scalar, its type. */
static bool probe(const uint8_t *head, size_t count)
{
    return count >= 4 &&
           (head[0] == 0x08 || head[0] == 0x10 || (head[0] == 0x0a && starts_packed(head, count)));
}

static bool read_file(dnn_source *source, dnn_item *item, dnn_error *error)
{
    const DnnOnnx__Tensor *tensor =
        dnn_protobuf_read(source, &dnn_onnx__tensor__descriptor, &item->heap, error);
    item->data = tensor ? dnn_onnx_tensor(tensor, source, &item->shape, &item->heap, error) : NULL;
    return item->data || dnn_fail_at(error, "not an npy array, an image or an ONNX tensor");
}

const dnn_array_format dnn_onnx_tensor_format = {probe, read_file};
