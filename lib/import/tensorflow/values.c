/* Attributes and constants. */
#include <string.h>

#include "base/numbers.h"
#include "import/protobuf/wire.h"
#include "import/settle.h"
#include "import/tensorflow/tensorflow.h"

const DnnTf__Value *dnn_tf_attribute(const dnn_tf_node *node, const char *name)
{
    for (size_t i = node->proto->n_attr; i-- > 0;) {
        const DnnTf__Attribute *attribute = node->proto->attr[i];
        if (attribute->key && strcmp(attribute->key, name) == 0)
            return attribute->value;
    }
    return NULL;
}

int64_t dnn_tf_int(const dnn_tf_node *node, const char *name, int64_t fallback)
{
    const DnnTf__Value *value = dnn_tf_attribute(node, name);
    return value ? dnn_clamp(value->i, INT32_MIN, INT32_MAX) : fallback;
}

float dnn_tf_float(const dnn_tf_node *node, const char *name, float fallback)
{
    const DnnTf__Value *value = dnn_tf_attribute(node, name);
    return value ? value->f : fallback;
}

bool dnn_tf_flag(const dnn_tf_node *node, const char *name, bool fallback)
{
    const DnnTf__Value *value = dnn_tf_attribute(node, name);
    return value ? value->b : fallback;
}

const char *dnn_tf_string(const dnn_tf_node *node, const char *name, const char *fallback)
{
    const DnnTf__Value *value = dnn_tf_attribute(node, name);
    return value && value->s ? value->s : fallback;
}

static dnn_type type_of(int code)
{
    static const dnn_type types[] = {
        [DNN_TF__TYPE__DT_FLOAT] = DNN_FLOAT32, [DNN_TF__TYPE__DT_DOUBLE] = DNN_FLOAT64,
        [DNN_TF__TYPE__DT_HALF] = DNN_FLOAT16,  [DNN_TF__TYPE__DT_BOOL] = DNN_BOOL,
        [DNN_TF__TYPE__DT_INT8] = DNN_INT8,     [DNN_TF__TYPE__DT_QINT8] = DNN_INT8,
        [DNN_TF__TYPE__DT_UINT8] = DNN_UINT8,   [DNN_TF__TYPE__DT_QUINT8] = DNN_UINT8,
        [DNN_TF__TYPE__DT_INT16] = DNN_INT16,   [DNN_TF__TYPE__DT_QINT16] = DNN_INT16,
        [DNN_TF__TYPE__DT_UINT16] = DNN_UINT16, [DNN_TF__TYPE__DT_QUINT16] = DNN_UINT16,
        [DNN_TF__TYPE__DT_INT32] = DNN_INT32,   [DNN_TF__TYPE__DT_QINT32] = DNN_INT32,
        [DNN_TF__TYPE__DT_INT64] = DNN_INT64,
    };
    return code >= 0 && code < DNN_COUNT(types) ? types[code] : DNN_NO_TYPE;
}

dnn_type dnn_tf_type(const dnn_tf_node *node, const char *name, dnn_type fallback)
{
    const DnnTf__Value *value = dnn_tf_attribute(node, name);
    return value ? type_of((int)value->type) : fallback;
}

dnn_shape dnn_tf_shape(dnn_builder *builder, const DnnTf__Shape *proto)
{
    dnn_shape shape = {0};
    if (proto && proto->unknown_rank)
        return (dnn_shape){DNN_UNKNOWN_RANK, {0}};
    if (proto && proto->n_dim > DNN_MAX_RANK)
        dnn_build_fail(builder, "more than %d axes are not supported", DNN_MAX_RANK);
    for (size_t i = 0; proto && i < proto->n_dim && !builder->failed; i++)
        shape.dims[shape.rank++] = proto->dim[i]->size;
    bool ok = !builder->failed && dnn_build_check(builder, dnn_shape_check(&shape, builder->error));
    return ok ? shape : (dnn_shape){0};
}

static const DnnTf__Tensor *tensor_of(const dnn_tf_node *node)
{
    const DnnTf__Value *value =
        strcmp(node->op, "Const") == 0 ? dnn_tf_attribute(node, "value") : NULL;
    return value ? value->tensor : NULL;
}

static bool has_content(const DnnTf__Tensor *tensor)
{
    return tensor->tensor_content.len > 0 ||
           (tensor->n_tensor_content_span > 0 && tensor->tensor_content_span[1] > 0);
}

static bool is_float_without_values(const DnnTf__Tensor *tensor)
{
    return tensor->dtype == DNN_TF__TYPE__DT_FLOAT && !has_content(tensor) &&
           tensor->n_float_val + tensor->n_float_val_span == 0;
}

bool dnn_tf_lacks_weights(const dnn_tf *self)
{
    bool has_empty_filters = false;
    for (int i = 0; i < self->node_count; i++) {
        const DnnTf__Tensor *tensor = tensor_of(&self->nodes[i]);
        if (!tensor || !tensor->tensor_shape || tensor->tensor_shape->n_dim < 2 ||
            tensor->dtype == DNN_TF__TYPE__DT_INT32 || tensor->dtype == DNN_TF__TYPE__DT_INT64)
            continue;
        if (!is_float_without_values(tensor))
            return false;
        has_empty_filters = true;
    }
    return has_empty_filters;
}

/* A list that is shorter than its tensor: the last value repeats, and none at all means zeros. */
typedef struct short_list {
    dnn_data data;
    const dnn_data *given;
} short_list;

static bool read_short_list(const dnn_data *data, size_t first, size_t count, void *elements,
                            dnn_error *error)
{
    const dnn_data *given = ((const short_list *)data)->given;
    size_t size = dnn_type_size(data->type);
    size_t listed = first < given->count ? dnn_min_size(count, given->count - first) : 0;
    uint64_t last[1] = {0};
    if ((listed > 0 && !dnn_data_read(given, first, listed, data->type, elements, error)) ||
        (given->count > 0 && !dnn_data_read(given, given->count - 1, 1, data->type, last, error)))
        return false;
    for (size_t i = listed; i < count; i++)
        memcpy((char *)elements + i * size, last, size);
    return true;
}

/* Float16 is listed as its bits, in int32. */
static const dnn_data *listed_halves(const DnnTf__Tensor *tensor, dnn_heap *heap, dnn_error *error)
{
    uint16_t *bits = dnn_heap_alloc(heap, tensor->n_half_val, sizeof *bits, error);
    for (size_t i = 0; bits && i < tensor->n_half_val; i++)
        bits[i] = (uint16_t)tensor->half_val[i];
    return dnn_data_in_memory(heap, DNN_FLOAT16, tensor->n_half_val, bits, error);
}

static dnn_protobuf_array stored_array(const DnnTf__Tensor *tensor, dnn_type type)
{
    if (has_content(tensor))
        return (dnn_protobuf_array){type, tensor->tensor_content_span,
                                    tensor->n_tensor_content_span, tensor->tensor_content.data,
                                    tensor->tensor_content.len / dnn_type_size(type)};
    switch (type) {
    case DNN_FLOAT32:
        return (dnn_protobuf_array){type, tensor->float_val_span, tensor->n_float_val_span,
                                    tensor->float_val, tensor->n_float_val};
    case DNN_FLOAT64:
        return (dnn_protobuf_array){type, .loose = tensor->double_val, tensor->n_double_val};
    case DNN_INT64:
        return (dnn_protobuf_array){type, .loose = tensor->int64_val, tensor->n_int64_val};
    case DNN_BOOL:
        return (dnn_protobuf_array){DNN_INT32, .loose = tensor->bool_val, tensor->n_bool_val};
    default:
        return (dnn_protobuf_array){DNN_INT32, .loose = tensor->int_val, tensor->n_int_val};
    }
}

static const dnn_data *read_elements(dnn_tf *self, const DnnTf__Tensor *tensor, dnn_type type,
                                     size_t count)
{
    dnn_heap *heap = &self->layer.builder->graph->heap;
    dnn_error *error = self->layer.builder->error;
    const dnn_data *given =
        type == DNN_FLOAT16 && !has_content(tensor)
            ? listed_halves(tensor, heap, error)
            : dnn_protobuf_data(self->import->source, stored_array(tensor, type), heap, error);
    if (!given || (given->count == count && given->type == type))
        return given;
    if (given->count > count || has_content(tensor)) {
        dnn_error_set(error, "has %zu values for %zu elements", given->count, count);
        return NULL;
    }
    short_list list = {{type, count, false, read_short_list}, given};
    return dnn_heap_copy(heap, &list, 1, sizeof list, error);
}

static const dnn_data *random_elements(dnn_tf *self, const dnn_shape *shape)
{
    const dnn_tf_node *reader = self->node->reader;
    if (reader && strcmp(reader->op, "Identity") == 0)
        reader = reader->reader;
    const char *op = reader ? reader->op : "";
    /* Any other vector may be a variance. */
    if (shape->rank == 1)
        return dnn_import_random(self->import, self->node->name, shape,
                                 strcmp(op, "BiasAdd") == 0 ? DNN_USE_AS_OFFSET
                                                            : DNN_USE_AS_FACTOR);
    int outputs_from = strcmp(op, "DepthwiseConv2dNative") == 0 ? shape->rank - 2 : shape->rank - 1;
    dnn_shape by_output = {2,
                           {dnn_shape_product(shape, outputs_from, shape->rank),
                            dnn_shape_product(shape, 0, outputs_from)}};
    return dnn_import_random(self->import, self->node->name, &by_output, DNN_USE_AS_FILTER);
}

dnn_nhwc dnn_tf_constant(dnn_nhwc_layer *layer)
{
    dnn_tf *self = dnn_tf_of(layer);
    dnn_builder *builder = layer->builder;
    const DnnTf__Tensor *tensor = tensor_of(self->node);
    dnn_shape shape = dnn_tf_shape(builder, tensor ? tensor->tensor_shape : NULL);
    if (!tensor || shape.rank == DNN_UNKNOWN_RANK || dnn_shape_is_open(&shape))
        dnn_build_fail(builder, "has no value of a known shape");
    if (builder->failed || !tensor)
        return (dnn_nhwc){0};
    dnn_type type = type_of((int)tensor->dtype);
    if (type == DNN_NO_TYPE) {
        dnn_nhwc_stand_in(layer, "Const that holds no numbers");
        return layer->outputs[0];
    }
    size_t count = (size_t)dnn_shape_count(&shape);
    bool is_random =
        self->is_weightless && shape.rank > 0 && count > 0 && is_float_without_values(tensor);
    const dnn_data *data =
        is_random ? random_elements(self, &shape) : read_elements(self, tensor, type, count);
    return (dnn_nhwc){dnn_build_constant(builder, layer->name, shape, data), false};
}
