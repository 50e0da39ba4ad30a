/* Which array is compared with which: by layer name against a dump, and otherwise in order. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/map.h"
#include "io/dump.h"
#include "report/diff.h"

typedef struct pairing {
    dnn_comparison *comparison;
    const dnn_diff_options *options;
    dnn_heap heap;
    dnn_error *error;
} pairing;

/* A path from which arrays are taken, one after another. */
typedef struct side {
    const dnn_dump_layer *layer; /* what a dump's index says of them */
    dnn_inputs *inputs;
    dnn_source *bare; /* in place of the inputs, for elements without a header */
    uint64_t offset;
} side;

static bool open_side(pairing *self, const char *path, bool is_bare, side *result)
{
    if (!is_bare) {
        result->inputs = dnn_inputs_create(&path, 1, self->comparison->other_format, self->error);
        return result->inputs != NULL;
    }
    uint8_t head[DNN_SOURCE_PEEK_BYTES];
    size_t count = sizeof head;
    dnn_source *source = result->bare = dnn_source_open(path, self->error);
    if (!source)
        return false;
    if (!dnn_source_spool(source, self->error) ||
        !dnn_source_peek(source, 0, head, &count, self->error))
        return dnn_fail_at(self->error, "%s", source->name);
    return !dnn_npy_probe(head, count) ||
           dnn_fail(self->error, "%s: is an npy array, and `type` is for bare elements",
                    source->name);
}

/* If `ok`, checks that nothing is left over. */
static bool close_side(pairing *self, side *from, bool ok)
{
    dnn_item *item = NULL;
    if (ok && from->inputs)
        ok =
            dnn_inputs_next(from->inputs, &item, self->error) &&
            (!item ||
             dnn_fail(
                 self->error,
                 "%s: array %zu has no counterpart: the two sides differ in their number of arrays",
                 item->name, json_array_size(self->comparison->table.rows) + 1));
    if (ok && from->bare && from->offset != from->bare->size)
        ok = dnn_fail(self->error,
                      "%s: holds %" PRIu64 " bytes, but the reference accounts for %" PRIu64,
                      from->bare->name, from->bare->size, from->offset);
    dnn_item_free(item);
    dnn_inputs_close(from->inputs);
    dnn_source_close(from->bare);
    return ok;
}

static dnn_compared describe(const dnn_item *item, const dnn_dump_layer *layer)
{
    dnn_compared array = {item->name, NULL, item->shape, item->data};
    array.is_nhwc = !dnn_type_is_float(item->data->type);
    if (!layer)
        return array;
    array.layer = layer->name;
    array.is_nhwc = layer->has_moved_channels;
    array.scale = layer->scale;
    array.zero_point = layer->zero_point;
    return array;
}

static bool is_nhwc(dnn_image_layout layout, bool by_default)
{
    return layout == DNN_LAYOUT_DEFAULT ? by_default : layout == DNN_LAYOUT_NHWC;
}

/* Takes as many elements as the reference has. */
static bool take_bare(pairing *self, side *from, const dnn_compared *reference, dnn_compared *array)
{
    dnn_type type = *self->options->type;
    size_t count = reference->data->count;
    dnn_layout layout = dnn_layout_plain(&reference->shape);
    if (layout.shape.rank == 4 &&
        reference->is_nhwc != is_nhwc(self->options->layout, reference->is_nhwc))
        layout = dnn_layout_transposed(&layout, reference->is_nhwc ? (dnn_order){{0, 3, 1, 2}}
                                                                   : dnn_order_image(4));
    *array = (dnn_compared){from->bare->name, NULL, layout.shape};
    array->data = dnn_data_in_file(&self->heap, from->bare, from->offset, type, count, self->error);
    from->offset += count * dnn_type_size(type);
    return array->data ||
           dnn_fail_at(self->error, "%s, as %s for %s%s", from->bare->name, dnn_type_name(type),
                       reference->file,
                       reference->layer && !self->options->layer ? " (see `layer`)" : "");
}

/* Fills in what only the options or the reference can say of `array`. */
static bool interpret(const pairing *self, dnn_compared *array, dnn_compared *reference)
{
    const dnn_diff_options *options = self->options;
    bool is_indexed = array->layer != NULL;
    array->is_nhwc = is_nhwc(options->layout, is_indexed ? array->is_nhwc : reference->is_nhwc);
    bool is_integer = !dnn_type_is_float(array->data->type);
    bool is_integer_reference = !dnn_type_is_float(reference->data->type);
    if (options->fractional_bits && !is_integer)
        return dnn_fail(self->error, "%s: holds floats, and `frac_bits` is for integers",
                        array->file);
    if (options->fractional_bits) {
        array->scale = ldexp(1, -*options->fractional_bits);
        array->zero_point = 0;
    }
    if (is_integer && is_integer_reference && (array->scale == 0 || reference->scale == 0)) {
        const dnn_compared *known = array->scale == 0 ? reference : array;
        array->zero_point = reference->zero_point = known->zero_point;
        array->scale = reference->scale = known->scale;
    }
    if (options->type && is_integer && !is_integer_reference && array->scale == 0)
        return dnn_fail_as(self->error, DNN_ERROR_UNSCALED,
                           "%s: holds integers, but %s holds floats", array->file, reference->file);
    return true;
}

static bool compare_with(pairing *self, side *from, const dnn_item *item,
                         const dnn_dump_layer *layer)
{
    dnn_compared reference = describe(item, layer);
    reference.is_nhwc = is_nhwc(self->options->reference_layout, reference.is_nhwc);
    dnn_compared array;
    dnn_item *given = NULL;
    bool ok = from->bare ? take_bare(self, from, &reference, &array)
                         : dnn_inputs_next(from->inputs, &given, self->error);
    if (ok && !from->bare && !given)
        return dnn_fail(
            self->error,
            "%s: array %zu has no counterpart: the two sides differ in their number of arrays",
            item->name, json_array_size(self->comparison->table.rows) + 1);
    if (given && self->options->layout != DNN_LAYOUT_DEFAULT)
        ok = dnn_item_spool(given, self->error);
    if (ok && given)
        array = describe(given, from->layer);
    ok = ok && interpret(self, &array, &reference) &&
         dnn_compare(self->comparison, &array, &reference, self->error);
    dnn_item_free(given);
    return ok;
}

/* Compares each array of the reference with the next of `from`. */
static bool compare_file(pairing *self, side *from, const char *path, const dnn_dump_layer *layer)
{
    side reference = {0};
    bool ok = open_side(self, path, false, &reference);
    for (dnn_item *item;
         ok && (ok = dnn_inputs_next(reference.inputs, &item, self->error)) && item;) {
        ok = compare_with(self, from, item, layer);
        dnn_item_free(item);
    }
    return close_side(self, &reference, ok);
}

static const char *join(pairing *self, const char *folder, const char *file)
{
    return dnn_heap_printf(&self->heap, self->error, "%s/%s", folder, file);
}

static const char *stem_of(pairing *self, const char *file)
{
    const char *dot = strrchr(file, '.');
    return dnn_heap_printf(&self->heap, self->error, "%.*s",
                           (int)(dot ? (size_t)(dot - file) : strlen(file)), file);
}

/* A folder's files by their names without the extension, or a dump's by their layers' names. */
static bool list_files(pairing *self, const char *folder, dnn_map *files)
{
    dnn_dump_index index = {0};
    if (dnn_dump_has_index(folder)) {
        bool ok = dnn_dump_read_index(folder, &self->heap, &index, self->error);
        for (int i = 0; ok && i < index.count; i++)
            ok = dnn_map_put(files, &self->heap, index.layers[i].name, &index.layers[i],
                             self->error);
        return ok;
    }
    DIR *entries = opendir(folder);
    bool ok = entries || dnn_fail(self->error, "%s: %s", folder, strerror(errno));
    for (const struct dirent *entry; ok && (entry = readdir(entries));) {
        if (entry->d_name[0] == '.')
            continue;
        dnn_dump_layer *file = dnn_heap_alloc(&self->heap, 1, sizeof *file, self->error);
        const char *stem = stem_of(self, entry->d_name);
        ok = file && stem &&
             (file->file = dnn_heap_printf(&self->heap, self->error, "%s", entry->d_name)) &&
             (!dnn_map_get(files, stem) ||
              dnn_fail(self->error, "%s: two files have the stem '%s'", folder, stem)) &&
             dnn_map_put(files, &self->heap, stem, file, self->error);
    }
    if (entries)
        closedir(entries);
    return ok;
}

/* A file may be named as the layer is, or as its file in the dump, with or without the number. */
static bool find_file(pairing *self, const dnn_map *files, const dnn_dump_layer *layer,
                      const dnn_dump_layer **file)
{
    const char *stem = stem_of(self, layer->file);
    if (!stem)
        return false;
    const char *dash = strchr(stem, '-');
    const char *const names[] = {layer->name, stem, dash ? dash + 1 : stem};
    *file = NULL;
    for (int i = 0; i < DNN_COUNT(names) && !*file; i++) {
        const dnn_dump_layer *found = dnn_map_get(files, names[i]);
        *file = i == 0 || (found && !found->name) ? found : NULL;
    }
    return true;
}

static bool compare_folder(pairing *self, const char *folder, const char *dump,
                           const dnn_dump_index *index)
{
    dnn_map files = {0};
    int paired = 0;
    bool ok = list_files(self, folder, &files);
    for (const dnn_dump_layer *layer = index->layers; ok && layer < index->layers + index->count;
         layer++) {
        const dnn_dump_layer *file;
        if (!find_file(self, &files, layer, &file))
            return false;
        if (!file)
            continue;
        side from = {file->name ? file : NULL};
        const char *path = join(self, folder, file->file);
        const char *reference = join(self, dump, layer->file);
        ok = path && reference && open_side(self, path, self->options->type, &from) &&
             compare_file(self, &from, reference, layer);
        ok = close_side(self, &from, ok);
        paired++;
    }
    if (ok && paired == 0)
        return dnn_fail(self->error,
                        "%s: has no file for any layer of %s: name each file as it is named there, "
                        "with any extension",
                        folder, dump);
    if (ok && !self->options->layer && (paired < index->count || (size_t)paired < files.count))
        dnn_note(self->error, "compared %d layers; %s has %zu, and %s has %d", paired, folder,
                 files.count, dump, index->count);
    return ok;
}

static bool read_layers(pairing *self, const char *dump, dnn_dump_index *index)
{
    const char *name = self->options->layer;
    if (!dnn_dump_has_index(dump))
        return !name ||
               dnn_fail(
                   self->error,
                   "%s: is no dump, which `layer` needs: make one by running the model with `dump`",
                   dump);
    if (!dnn_dump_read_index(dump, &self->heap, index, self->error))
        return false;
    for (int i = 0; name && i < index->count; i++) {
        if (strcmp(index->layers[i].name, name) == 0) {
            *index = (dnn_dump_index){&index->layers[i], 1};
            return true;
        }
    }
    return !name || dnn_fail(self->error, "%s: has no layer '%s'", dump, name);
}

static bool compare_in_order(pairing *self, const char *path, const char *reference,
                             const dnn_dump_index *index)
{
    side from = {0};
    bool ok = open_side(self, path, self->options->type, &from) &&
              (index->count > 0 || compare_file(self, &from, reference, NULL));
    for (int i = 0; ok && i < index->count; i++) {
        const char *file = join(self, reference, index->layers[i].file);
        ok = file && compare_file(self, &from, file, &index->layers[i]);
    }
    return close_side(self, &from, ok);
}

bool dnn_compare_paths(dnn_comparison *comparison, const char *path, const char *reference_path,
                       dnn_error *error)
{
    pairing self = {.comparison = comparison, .options = comparison->options, .error = error};
    dnn_dump_index index = {0};
    struct stat status;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    bool ok =
        read_layers(&self, reference_path, &index) &&
        (is_folder && index.count > 0 ? compare_folder(&self, path, reference_path, &index)
                                      : compare_in_order(&self, path, reference_path, &index));
    dnn_heap_release(&self.heap);
    return ok;
}
