#include "io/dump.h"

#include <ctype.h>
#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/numbers.h"
#include "base/output.h"
#include "base/text.h"

enum { VERSION = 1, LEAST_DIGITS = 3, LONGEST_STEM = 100 };

/* Hidden, so that the folder also serves as a folder of inputs. */
#define INDEX_PATH "%s/.layers.json"

static bool is_portable(char letter)
{
    return (unsigned char)letter < 128 && (isalnum(letter) || strchr("._-", letter));
}

const char *dnn_numbered_name(dnn_heap *heap, int number, int count, const char *layer,
                              dnn_error *error)
{
    int digits = dnn_max(snprintf(NULL, 0, "%d", count - 1), LEAST_DIGITS);
    char *name =
        dnn_heap_printf(heap, error, "%0*d-%.*s", digits, number, (int)LONGEST_STEM, layer);
    for (char *at = name; at && *at; at++) {
        if (!is_portable(*at))
            *at = '_';
    }
    return name;
}

const char *dnn_dump_file_name(dnn_heap *heap, int number, int count, const char *layer,
                               dnn_error *error)
{
    const char *stem = dnn_numbered_name(heap, number, count, layer, error);
    return stem ? dnn_heap_printf(heap, error, "%s.npy", stem) : NULL;
}

static bool is_dump_file_name(const char *name)
{
    size_t length = 0;
    while (name[length] && is_portable(name[length]))
        length++;
    return !name[length] && isdigit(name[0]) && length > 4 && !strcmp(name + length - 4, ".npy");
}

bool dnn_dump_has_index(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, INDEX_PATH, folder);
    return access(path, F_OK) == 0;
}

static bool read_layer(json_t *json, dnn_heap *heap, dnn_dump_layer *layer, dnn_error *error)
{
    const char *name, *file, *layout;
    json_error_t problem;
    if (json_unpack_ex(json, &problem, 0, "{sssssssFsi}", "name", &name, "file", &file, "layout",
                       &layout, "scale", &layer->scale, "zero_point", &layer->zero_point) != 0)
        return dnn_fail(error, "%s", problem.text);
    if (!is_dump_file_name(file))
        return dnn_fail(error, "'%s' is no name of a layer's file", file);
    layer->has_moved_channels = strcmp(layout, "nhwc") == 0;
    if (!layer->has_moved_channels && strcmp(layout, "model") != 0)
        return dnn_fail(error, "the layout '%s' is neither 'model' nor 'nhwc'", layout);
    layer->name = dnn_heap_printf(heap, error, "%s", name);
    layer->file = dnn_heap_printf(heap, error, "%s", file);
    return layer->name && layer->file;
}

static bool read_layers(json_t *json, dnn_heap *heap, dnn_dump_index *index, dnn_error *error)
{
    json_t *layers = json_object_get(json, "layers");
    if (json_integer_value(json_object_get(json, "version")) != VERSION || !json_is_array(layers))
        return dnn_fail(error, "is no index of a dump in version %d", VERSION);
    index->count = (int)json_array_size(layers);
    index->layers = dnn_heap_alloc(heap, index->count, sizeof *index->layers, error);
    for (int i = 0; index->layers && i < index->count; i++) {
        if (!read_layer(json_array_get(layers, i), heap, &index->layers[i], error))
            return dnn_fail_at(error, "layer %d", i);
    }
    return index->layers != NULL;
}

bool dnn_dump_read_index(const char *folder, dnn_heap *heap, dnn_dump_index *index,
                         dnn_error *error)
{
    const char *path = dnn_heap_printf(heap, error, INDEX_PATH, folder);
    const char *text = path ? dnn_text_read_file(path, heap, error) : NULL;
    if (!text)
        return false;
    json_t *json = dnn_json_load(text, error);
    bool ok = json && read_layers(json, heap, index, error);
    json_decref(json);
    return ok || dnn_fail_at(error, "%s", path);
}

static json_t *describe_layers(const dnn_dump_index *index)
{
    json_t *layers = json_array();
    for (int i = 0; layers && i < index->count; i++) {
        const dnn_dump_layer *layer = &index->layers[i];
        const char *name = dnn_text_is_utf8(layer->name) ? layer->name : layer->file;
        json_t *json = json_pack("{sssssssfsi}", "name", name, "file", layer->file, "layout",
                                 layer->has_moved_channels ? "nhwc" : "model", "scale",
                                 layer->scale, "zero_point", layer->zero_point);
        layers = dnn_json_append(layers, json);
    }
    return layers;
}

dnn_output *dnn_dump_write_index(const char *folder, const dnn_dump_index *index, dnn_error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, INDEX_PATH, folder);
    dnn_output *output = dnn_output_open(path, error);
    if (!output)
        return NULL;
    json_t *json = json_pack("{siso}", "version", VERSION, "layers", describe_layers(index));
    if (dnn_json_store(json, dnn_output_stream(output), error))
        return output;
    dnn_output_abandon(output);
    return NULL;
}
