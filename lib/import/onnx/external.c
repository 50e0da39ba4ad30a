/* Tensors whose elements are in other files, which must lie inside the model's folder. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "import/onnx.pb-c.h"
#include "import/onnx/onnx.h"

static bool climbs(const char *location)
{
    for (const char *at = location; (at = strstr(at, "..")); at++) {
        if ((at == location || at[-1] == '/') && (at[2] == '/' || at[2] == '\0'))
            return true;
    }
    return false;
}

/* Gives the file's path without symbolic links, since those may lead out of the folder too. */
static bool locate(dnn_import *import, const char *location, char path[PATH_MAX])
{
    dnn_error *error = import->builder.error;
    if (strcmp(import->path, "-") == 0 || strncmp(import->path, "/dev/std", 8) == 0 ||
        strncmp(import->path, "/dev/fd/", 8) == 0)
        return dnn_fail(error, "a piped model has no folder to find it in, nor has one in memory: "
                               "name the model's file");
    if (location[0] == '/' || climbs(location))
        return dnn_fail(error, "is not a path inside the model's folder");
    const char *slash = strrchr(import->path, '/');
    int length = slash ? (int)(slash - import->path) + 1 : 0;
    const char *given = dnn_heap_printf(&import->work, error, "%.*s.", length, import->path);
    const char *joined =
        given ? dnn_heap_printf(&import->work, error, "%s/%s", given, location) : NULL;
    if (!joined)
        return false;
    char folder[PATH_MAX];
    struct stat status;
    if (!realpath(given, folder) || !realpath(joined, path) || stat(path, &status) != 0)
        return dnn_fail(error, "%s", strerror(errno));
    if (!S_ISREG(status.st_mode))
        return dnn_fail(error, "is not a regular file");
    size_t inside = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return (strncmp(path, folder, inside) == 0 && path[inside] == '/') ||
           dnn_fail(error, "links to a file outside the model's folder: copy that file there");
}

static dnn_source *open_location(dnn_import *import, dnn_map *opened, const char *location)
{
    dnn_error *error = import->builder.error;
    dnn_source *source = dnn_map_get(opened, location);
    char path[PATH_MAX];
    if (source || !locate(import, location, path))
        return source;
    source = dnn_import_open(import->builder.graph, path, error);
    return source && dnn_map_put(opened, &import->work, location, source, error) ? source : NULL;
}

static const char *entry_named(const DnnOnnx__Tensor *tensor, const char *key)
{
    for (size_t i = 0; i < tensor->n_external_data; i++) {
        const DnnOnnx__Entry *entry = tensor->external_data[i];
        if (entry->key && strcmp(entry->key, key) == 0)
            return entry->value;
    }
    return NULL;
}

/* Leaves `*number` alone if there is no such entry. */
static bool read_number(const DnnOnnx__Tensor *tensor, const char *key, int64_t *number,
                        dnn_error *error)
{
    const char *text = entry_named(tensor, key);
    return !text || (dnn_text_to_integer(text, number) && *number >= 0) ||
           dnn_fail(error, "its %s '%s' is no number of bytes", key, text);
}

const dnn_data *dnn_onnx_external(dnn_import *import, dnn_map *opened,
                                  const DnnOnnx__Tensor *tensor, dnn_shape *shape)
{
    dnn_error *error = import->builder.error;
    const char *location = entry_named(tensor, "location");
    if (!dnn_onnx_tensor_shape(tensor, shape, error))
        return NULL;
    dnn_onnx_storage stored = dnn_onnx_storage_of(tensor, shape);
    int64_t bytes = (int64_t)(stored.count * dnn_type_size(stored.type));
    int64_t offset = 0;
    int64_t length = bytes;
    bool ok = (location || dnn_fail(error, "its location is missing")) &&
              read_number(tensor, "offset", &offset, error) &&
              read_number(tensor, "length", &length, error) &&
              (length == bytes || dnn_fail(error, "its length does not fit a shape of %s",
                                           dnn_shape_format(shape).text));
    dnn_source *source = ok ? open_location(import, opened, location) : NULL;
    const dnn_data *data =
        source ? dnn_data_in_file(&import->builder.graph->heap, source, (uint64_t)offset,
                                  stored.type, stored.count, error)
               : NULL;
    if (!data)
        dnn_error_locate(error, "external data '%s'", location ? location : "");
    return dnn_onnx_unpack(tensor, shape, data, &import->builder.graph->heap, error);
}
