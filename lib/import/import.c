#include "import/import.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/text.h"
#include "graph/metadata.h"
#include "import/class_names.h"
#include "import/image_options.h"
#include "import/outline.h"
#include "import/settle.h"
#include "io/labels.h"

static const dnn_model_format *const FORMATS[] = {
    &dnn_torch_format, &dnn_tflite_format,     &dnn_darknet_format,
    &dnn_caffe_format, &dnn_tensorflow_format, &dnn_onnx_format,
};

const dnn_model_format *dnn_model_format_at(int index)
{
    return index < DNN_COUNT(FORMATS) ? FORMATS[index] : NULL;
}

static bool refuse_lfs_pointer(dnn_source *source, dnn_error *error)
{
    uint8_t head[DNN_SOURCE_PEEK_BYTES];
    size_t count = sizeof head;
    return dnn_source_peek(source, 0, head, &count, error) &&
           dnn_refuse_lfs_pointer(head, count, error);
}

dnn_source *dnn_import_open(dnn_graph *graph, const char *path, dnn_error *error)
{
    dnn_source *source = dnn_graph_own(graph, dnn_source_open(path, error), error);
    if (source && (!dnn_source_spool(source, error) || !refuse_lfs_pointer(source, error))) {
        dnn_error_locate(error, "%s", source->name);
        return NULL;
    }
    return source;
}

static bool read_graph(dnn_import *import, dnn_error *error)
{
    if (import->source->size == 0)
        return dnn_fail(error, "is empty");
    import->head_count = dnn_min_size(sizeof import->head, import->source->size);
    if (!dnn_source_read(import->source, 0, import->head_count, import->head, error))
        return false;
    bool is_text = dnn_text_probe(import->head, import->head_count);
    for (int i = 0; i < DNN_COUNT(FORMATS); i++) {
        if (is_text && !import->text && !FORMATS[i]->reads_own_text) {
            import->text = dnn_text_read(import->source, &import->work, error);
            if (!import->text)
                return false;
        }
        import->format = FORMATS[i];
        if (import->format->probe(import))
            return import->format->read(import);
    }
    return dnn_fail_as(
        error, DNN_ERROR_UNKNOWN_FORMAT,
        "not a model in a supported format (ONNX, Darknet cfg, Caffe prototxt, Torch7, TFLite, "
        "TensorFlow frozen graph)");
}

static bool store_labels(dnn_graph *graph, const char *path, dnn_error *error)
{
    dnn_heap heap = {0};
    const char *labels = dnn_read_labels(path, &heap, error);
    bool ok = labels && dnn_graph_set_property(graph, DNN_KEY_LABELS, labels, error);
    dnn_heap_release(&heap);
    return ok;
}

static dnn_source *open_origin(dnn_graph *graph, dnn_model_origin origin, dnn_error *error)
{
    if (origin.path)
        return dnn_import_open(graph, origin.path, error);
    return dnn_graph_own(
        graph, dnn_source_in_memory("the model in memory", origin.bytes, origin.size, error),
        error);
}

/* A cut has other outputs. It stores that it has no kind, since the file's own words stay in it. */
static bool store_detector(const dnn_import *import, dnn_error *error)
{
    dnn_graph *graph = import->builder.graph;
    bool is_stored = dnn_graph_property(graph, DNN_KEY_DETECTOR) != NULL;
    if (import->options->to_count > 0 && (is_stored || import->detector.kind[0]))
        return dnn_metadata_set_detector(graph, &(dnn_detector){0}, error);
    return is_stored || !import->detector.kind[0] ||
           dnn_metadata_set_detector(graph, &import->detector, error);
}

const dnn_model_format *dnn_import_model(dnn_graph *graph, dnn_model_origin origin,
                                         const dnn_model_options *options, dnn_run_test *can_run,
                                         dnn_outline *outline, dnn_error *error)
{
    dnn_import import = {
        .builder = {.graph = graph, .error = error},
        .options = options,
        .path = origin.path ? origin.path : "-", /* like a pipe, memory has no folder */
        .source = open_origin(graph, origin, error),
        .outline = outline,
    };
    if (!import.source)
        return NULL;
    bool ok = read_graph(&import, error);
    dnn_heap_release(&import.work);
    if (outline)
        outline->format = import.format;
    ok = ((ok && dnn_settle(&import, can_run)) || dnn_fail_at(error, "%s", import.source->name)) &&
         dnn_store_image_options(graph, options, error) && store_detector(&import, error) &&
         (!import.labels || dnn_adopt_class_names(graph, import.labels, error)) &&
         (!options->labels || store_labels(graph, options->labels, error));
    return ok ? import.format : NULL;
}

dnn_value *dnn_import_input(dnn_import *import, const char *name, dnn_shape declared)
{
    dnn_builder *builder = &import->builder;
    const dnn_shape *given =
        dnn_given_shape(import->options, name, import->options->from_count == 0);
    dnn_value *input = dnn_build_value(builder, name);
    if (!input)
        return NULL;
    input->type = DNN_FLOAT32;
    input->shape = given ? *given : declared;
    dnn_build_mark_input(builder, input);
    return dnn_build_check(builder, dnn_shape_check(&input->shape, builder->error)) ? input : NULL;
}

void dnn_import_name_layer(dnn_import *import, const char *name, dnn_value *result)
{
    dnn_builder *builder = &import->builder;
    if (builder->failed || import->options->from_count + import->options->to_count == 0 ||
        dnn_map_get(&import->layers, name))
        return;
    dnn_heap *heap = &builder->graph->heap;
    const char *key = dnn_heap_printf(heap, builder->error, "%s", name);
    dnn_build_check(builder,
                    key && dnn_map_put(&import->layers, heap, key, result, builder->error));
}

dnn_value *dnn_import_find(const dnn_import *import, const char *name, dnn_error *error)
{
    const dnn_graph *graph = import->builder.graph;
    dnn_value *result = dnn_map_get(&import->layers, name);
    return result && !dnn_map_get(&graph->values, name) ? result
                                                        : dnn_graph_find(graph, name, error);
}

bool dnn_import_has_outputs(const dnn_import *import)
{
    for (int i = 0; i < import->options->to_count; i++) {
        dnn_error ignored = {0};
        if (!dnn_import_find(import, import->options->to[i], &ignored))
            return false;
    }
    return import->options->to_count > 0;
}

static const char *sibling(dnn_import *import, const char *extension)
{
    const char *slash = strrchr(import->path, '/');
    const char *dot = strrchr(slash ? slash : import->path, '.');
    int stem = (int)(dot ? (size_t)(dot - import->path) : strlen(import->path));
    char *path = dnn_heap_printf(&import->work, import->builder.error, "%.*s%s", stem, import->path,
                                 extension);
    if (!dnn_build_check(&import->builder, path != NULL) || !path || access(path, F_OK) == 0)
        return path;
    for (char *at = path + stem; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    if (access(path, F_OK) != 0)
        dnn_build_fail_as(&import->builder, DNN_ERROR_WEIGHTS_NOT_FOUND,
                          "has no weights: %.*s%s does not exist", stem, path, extension);
    return path;
}

dnn_source *dnn_import_weights(dnn_import *import, const char *extension)
{
    dnn_builder *builder = &import->builder;
    const char *path = import->options->weights;
    if (!path && strcmp(import->path, "-") == 0)
        dnn_build_fail_as(builder, DNN_ERROR_WEIGHTS_UNNAMED, "has no weights");
    else if (!path)
        path = sibling(import, extension);
    if (builder->failed)
        return NULL;
    dnn_source *source = dnn_import_open(builder->graph, path, builder->error);
    return dnn_build_check(builder, source != NULL) ? source : NULL;
}

const dnn_data *dnn_import_random(dnn_import *import, const char *name, const dnn_shape *shape,
                                  dnn_weight_use use)
{
    float centre = 0;
    float spread = 0.1F;
    if (use == DNN_USE_AS_FILTER)
        spread = sqrtf(3.0F / (float)dnn_shape_product(shape, 1, shape->rank));
    else if (use == DNN_USE_AS_FACTOR)
        centre = 1;
    else if (use == DNN_USE_AS_SLOPE)
        centre = 0.2F;
    return dnn_data_random(&import->builder.graph->heap, dnn_hash_text(name),
                           (size_t)dnn_shape_count(shape), centre - spread, centre + spread,
                           import->builder.error);
}
