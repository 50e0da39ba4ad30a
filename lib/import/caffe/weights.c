/* The caffemodel. Its layers are matched to the prototxt's by name. */
#include "base/numbers.h"
#include "base/text.h"
#include "import/caffe.pb-c.h"
#include "import/caffe/caffe.h"
#include "import/protobuf/wire.h"

typedef struct stored_layer {
    DnnCaffe__Blob **blobs;
    size_t blob_count;
    bool has_namesake;
} stored_layer;

static bool enter(dnn_caffe *net, const char *name, DnnCaffe__Blob **blobs, size_t blob_count)
{
    dnn_heap *work = &net->import->work;
    dnn_error *error = net->builder->error;
    if (!name || blob_count == 0)
        return true;
    stored_layer layer = {blobs, blob_count, dnn_map_get(&net->stored, name) != NULL};
    stored_layer *copy = dnn_heap_copy(work, &layer, 1, sizeof layer, error);
    return copy && dnn_map_put(&net->stored, work, name, copy, error);
}

/* A length-delimited field, or another one, whose `start` and `end` are then the same. */
typedef struct wire_field {
    uint64_t number, start, end;
} wire_field;

static bool next_field(dnn_source *source, uint64_t offset, wire_field *field)
{
    uint8_t bytes[DNN_SOURCE_PEEK_BYTES];
    size_t count = sizeof bytes;
    dnn_error ignored = {0};
    if (offset >= source->size || !dnn_source_peek(source, offset, bytes, &count, &ignored))
        return false;
    uint64_t numbers[2] = {0}; /* the tag; then a length or a value */
    size_t used = 0;
    for (int i = 0, shift = 0; i < 2; used++) {
        if (used == count || shift > 49)
            return false;
        numbers[i] |= (uint64_t)(bytes[used] & 0x7f) << shift;
        i += bytes[used] < 0x80;
        shift = bytes[used] < 0x80 ? 0 : shift + 7;
    }
    bool is_delimited = (numbers[0] & 7) == 2;
    *field =
        (wire_field){numbers[0] >> 3, offset + used, offset + used + is_delimited * numbers[1]};
    return is_delimited || (numbers[0] & 7) == 0;
}

/* Names the layer in which a truncated file ends. A layer's name comes before its blobs. */
static void locate_end(dnn_source *source, dnn_error *error)
{
    enum { LAYER = 100, NAME = 1, V1_NAME = 4 };
    wire_field layer = {0};
    while (layer.end <= source->size) {
        if (!next_field(source, layer.end, &layer))
            return;
    }
    wire_field inner = {.end = layer.start};
    while (inner.number != (layer.number == LAYER ? NAME : V1_NAME)) {
        if (!next_field(source, inner.end, &inner))
            return;
    }
    char name[128] = "";
    dnn_error ignored = {0};
    if (dnn_source_read(source, inner.start, dnn_min_size(inner.end - inner.start, sizeof name - 1),
                        name, &ignored) &&
        dnn_text_is_utf8(name))
        dnn_error_locate(error, "layer '%s'", name);
}

static bool open_caffemodel(dnn_caffe *net)
{
    dnn_error *error = net->builder->error;
    net->weights = dnn_import_weights(net->import, ".caffemodel");
    if (!net->weights)
        return false;
    const DnnCaffe__Net *model =
        dnn_protobuf_read(net->weights, &dnn_caffe__net__descriptor, &net->import->work, error);
    if (!model) {
        locate_end(net->weights, error);
        return dnn_fail_at(error, "%s", net->weights->name);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < model->n_layer; i++) {
        const DnnCaffe__Layer *layer = model->layer[i];
        ok = enter(net, layer->name, layer->blobs, layer->n_blobs);
    }
    for (size_t i = 0; ok && i < model->n_layers; i++) {
        const DnnCaffe__V1Layer *layer = model->layers[i];
        const DnnCaffe__V0Layer *oldest = layer->layer;
        ok = oldest ? enter(net, oldest->name, oldest->blobs, oldest->n_blobs)
                    : enter(net, layer->name, layer->blobs, layer->n_blobs);
    }
    return ok;
}

static dnn_shape without_ones(const dnn_shape *shape)
{
    dnn_shape result = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] != 1)
            result.dims[result.rank++] = shape->dims[axis];
    }
    return result;
}

static const dnn_data *read_blob(dnn_caffe *net, const DnnCaffe__Blob *blob,
                                 const dnn_shape *wanted)
{
    dnn_heap *heap = &net->builder->graph->heap;
    dnn_error *error = net->builder->error;
    /* Old blobs always have four dimensions. */
    dnn_shape shape = {4, {blob->num, blob->channels, blob->height, blob->width}};
    if (blob->shape && !dnn_shape_from(&shape, blob->shape->dim, blob->shape->n_dim, error))
        return NULL;
    dnn_protobuf_array array = {DNN_FLOAT32, blob->data_span, blob->n_data_span, blob->data,
                                blob->n_data};
    if (blob->n_double_data_span + blob->n_double_data > 0)
        array = (dnn_protobuf_array){DNN_FLOAT64, blob->double_data_span, blob->n_double_data_span,
                                     blob->double_data, blob->n_double_data};
    const dnn_data *data = dnn_protobuf_data(net->weights, array, heap, error);
    dnn_shape have = without_ones(&shape);
    dnn_shape want = without_ones(wanted);
    if (data &&
        (!dnn_shape_equal(&have, &want) || (int64_t)data->count != dnn_shape_count(wanted))) {
        dnn_error_set(error, "%s does not fit: it has a blob of %s where %s is needed",
                      net->weights->name, dnn_shape_format(&shape).text,
                      dnn_shape_format(wanted).text);
        return NULL;
    }
    return dnn_data_converted(heap, data, DNN_FLOAT32, error);
}

dnn_value *dnn_caffe_weights(dnn_caffe *net, const char *part, dnn_shape shape, dnn_weight_use use)
{
    dnn_builder *builder = net->builder;
    const char *name = dnn_build_name(builder, net->name, part);
    if (builder->failed || !dnn_build_check(builder, dnn_shape_check(&shape, builder->error)))
        return NULL;
    if (dnn_shape_count(&shape) <= 0) {
        dnn_build_fail(builder, "its %s would have the shape %s", part,
                       dnn_shape_format(&shape).text);
        return NULL;
    }
    if (net->import->options->random_weights)
        return dnn_build_constant(builder, name, shape,
                                  dnn_import_random(net->import, name, &shape, use));
    net->is_weights_fault = !net->weights && !open_caffemodel(net);
    if (!dnn_build_check(builder, !net->is_weights_fault))
        return NULL;
    const stored_layer *layer = dnn_map_get(&net->stored, net->name);
    if (!layer || (size_t)net->blobs_taken >= layer->blob_count) {
        dnn_build_fail(builder, "%s does not fit: it has no %s for this layer", net->weights->name,
                       part);
        return NULL;
    }
    if (layer->has_namesake) {
        dnn_build_fail(builder, "%s has several layers of this name", net->weights->name);
        return NULL;
    }
    return dnn_build_constant(builder, name, shape,
                              read_blob(net, layer->blobs[net->blobs_taken++], &shape));
}

void dnn_caffe_check_blobs_taken(dnn_caffe *net)
{
    const stored_layer *layer = dnn_map_get(&net->stored, net->name);
    if (layer && net->blobs_taken > 0 && (size_t)net->blobs_taken != layer->blob_count)
        dnn_build_fail(net->builder, "%s does not fit: it has %zu blobs where %d are needed",
                       net->weights->name, layer->blob_count, net->blobs_taken);
}
