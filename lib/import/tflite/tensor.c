/* Tensors: their declarations and their buffers. */
#include "import/tflite/tflite.h"
#include "tensor/packed.h"

enum {
    SHAPE,
    TYPE,
    BUFFER,
    NAME,
    QUANTIZATION,
    IS_VARIABLE,
    SPARSITY,
    SHAPE_SIGNATURE,
    EXTERNAL_BUFFER = 10
};
enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE };
enum { INT4_CODE = 17 };

static dnn_type type_of(int64_t code)
{
    static const dnn_type types[] = {
        [0] = DNN_FLOAT32,  [1] = DNN_FLOAT16, [2] = DNN_INT32,   [3] = DNN_UINT8,
        [4] = DNN_INT64,    [6] = DNN_BOOL,    [7] = DNN_INT16,   [9] = DNN_INT8,
        [10] = DNN_FLOAT64, [12] = DNN_UINT64, [15] = DNN_UINT32, [16] = DNN_UINT16,
    };
    return code >= 0 && code < DNN_COUNT(types) ? types[code] : DNN_NO_TYPE;
}

dnn_shape dnn_tflite_shape(dnn_tflite *self, const dnn_tflite_tensor *tensor)
{
    dnn_builder *builder = self->layer.builder;
    dnn_flat_vector dims = dnn_flat_numbers(tensor->table, SHAPE, DNN_INT32);
    dnn_flat_vector signature = dnn_flat_numbers(tensor->table, SHAPE_SIGNATURE, DNN_INT32);
    dnn_shape shape = {0};
    if (dims.count > DNN_MAX_RANK)
        dnn_build_fail(builder, "tensor '%s' has more than %d axes", tensor->name, DNN_MAX_RANK);
    for (int axis = 0; axis < dims.count && !builder->failed; axis++) {
        bool is_open =
            axis > 0 && axis < signature.count && dnn_flat_integer_at(signature, axis) < 0;
        shape.dims[shape.rank++] = is_open ? DNN_OPEN : dnn_flat_integer_at(dims, axis);
    }
    if (!builder->failed && !dnn_shape_check(&shape, builder->error))
        dnn_build_check(builder, dnn_fail_at(builder->error, "tensor '%s'", tensor->name));
    return builder->failed ? (dnn_shape){0} : shape;
}

/* Data lies in the buffer's table or, in large files, after the whole flatbuffer. */
static void read_constant(dnn_tflite *self, dnn_tflite_tensor *tensor, bool is_int4)
{
    dnn_builder *builder = self->layer.builder;
    int64_t index = dnn_flat_integer(tensor->table, BUFFER, DNN_UINT32, 0);
    if (index == 0)
        return;
    dnn_flat_table buffer = dnn_flat_table_at(self->buffers, index);
    dnn_flat_vector inside = dnn_flat_numbers(buffer, BUFFER_DATA, DNN_UINT8);
    int64_t offset = dnn_flat_integer(buffer, BUFFER_OFFSET, DNN_INT64, 0);
    uint64_t bytes = offset > 1 ? (uint64_t)dnn_flat_integer(buffer, BUFFER_SIZE, DNN_INT64, 0)
                                : (uint64_t)inside.count;
    if (bytes == 0 || tensor->type == DNN_NO_TYPE)
        return;
    dnn_shape shape = dnn_tflite_shape(self, tensor);
    if (dnn_shape_is_open(&shape) || bytes > self->import->source->size)
        dnn_build_fail(builder, "truncated or damaged: constant '%s' has no possible size",
                       tensor->name);
    if (builder->failed)
        return;
    size_t count = (size_t)dnn_shape_count(&shape);
    const dnn_data *data =
        dnn_data_in_file(&builder->graph->heap, self->import->source,
                         offset > 1 ? (uint64_t)offset : inside.position, tensor->type,
                         bytes / dnn_type_size(tensor->type), builder->error);
    dnn_flat_table sparsity = dnn_flat_child(tensor->table, SPARSITY);
    if (is_int4 && data && data->count == (count + 1) / 2)
        data = dnn_data_nibbles(&builder->graph->heap, data, count, builder->error);
    if (data && sparsity.position)
        data = dnn_tflite_densify(sparsity, &shape, data);
    if (data && data->count != count)
        dnn_build_fail(builder, "constant '%s' has %zu elements, and a shape of %s", tensor->name,
                       data->count, dnn_shape_format(&shape).text);
    tensor->stored.value = dnn_build_constant(builder, tensor->name, shape, data);
}

dnn_tflite_tensor *dnn_tflite_tensor_at(dnn_tflite *self, int64_t index)
{
    dnn_builder *builder = self->layer.builder;
    dnn_flat_table table = dnn_flat_table_at(self->tensor_tables, index);
    if (builder->failed)
        return NULL;
    dnn_tflite_tensor *tensor = &self->tensors[index];
    if (tensor->table.position)
        return tensor;
    int64_t type = dnn_flat_integer(table, TYPE, DNN_INT8, 0);
    *tensor = (dnn_tflite_tensor){table, dnn_flat_string(table, NAME),
                                  type == INT4_CODE ? DNN_INT8 : type_of(type)};
    if (!*tensor->name && !builder->failed) {
        tensor->name =
            dnn_heap_printf(&builder->graph->heap, builder->error, "tensor%d", (int)index);
        if (!dnn_build_check(builder, tensor->name != NULL))
            return NULL;
    }
    if (dnn_flat_integer(table, EXTERNAL_BUFFER, DNN_UINT32, 0) != 0)
        dnn_build_fail(builder, "tensor '%s' lies in another file, which is not supported",
                       tensor->name);
    if (self->depth > 0 && dnn_flat_integer(table, IS_VARIABLE, DNN_UINT8, 0) != 0)
        dnn_build_fail(builder, "the state '%s' inside a subgraph is not supported", tensor->name);
    read_constant(self, tensor, type == INT4_CODE);
    tensor->is_constant = tensor->stored.value != NULL;
    tensor->quantization = dnn_flat_child(table, QUANTIZATION);
    tensor->format = dnn_tflite_read_format(self, tensor);
    return builder->failed ? NULL : tensor;
}
