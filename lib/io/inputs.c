#include "io/inputs.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum { MAX_LOOKAHEAD = 64 };

struct dnn_inputs {
    dnn_heap heap;
    dnn_array_format other_format;
    const char **paths;
    size_t file_count, next_file;
    const dnn_memory_array *arrays; /* in memory, in place of files */
    size_t array_count, next_array;
    dnn_source *source; /* the file that may hold more arrays */
    uint64_t offset;    /* where the next would start */
    dnn_item *waiting[MAX_LOOKAHEAD];
    int waiting_count;
};

static bool add_file(dnn_inputs *inputs, const char *path, dnn_error *error)
{
    const char **paths =
        dnn_heap_extend(&inputs->heap, inputs->paths, inputs->file_count, sizeof *paths, error);
    if (!path || !paths)
        return false;
    inputs->paths = paths;
    paths[inputs->file_count++] = path;
    return true;
}

/* A damaged file that is named like an input is an error later, not a stray to skip. */
static bool is_named_like_input(const char *name)
{
    static const char *const extensions[] = {".npy", ".png", ".jpg", ".jpeg"};
    const char *extension = strrchr(name, '.');
    for (int i = 0; extension && i < DNN_COUNT(extensions); i++) {
        if (strcasecmp(extension, extensions[i]) == 0)
            return true;
    }
    return false;
}

static bool is_input(const dnn_inputs *inputs, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return false;
    if (is_named_like_input(path))
        return true;
    dnn_error ignored = {0};
    dnn_source *source = dnn_source_open(path, &ignored);
    uint8_t head[DNN_SOURCE_PEEK_BYTES];
    size_t count = sizeof head;
    bool is_readable = source && dnn_source_peek(source, 0, head, &count, &ignored);
    dnn_source_close(source);
    return is_readable && (dnn_npy_probe(head, count) || dnn_image_probe(head, count) ||
                           inputs->other_format.probe(head, count));
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* By bytes, so that the order does not depend on the locale. */
static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool add_folder(dnn_inputs *inputs, const char *folder, dnn_error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, compare_names);
    if (count < 0)
        return dnn_fail(error, "%s: %s", folder, strerror(errno));
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    size_t count_before = inputs->file_count;
    bool ok = true;
    for (int i = 0; i < count; i++) {
        const char *path =
            dnn_heap_printf(&inputs->heap, error, "%s%s%s", folder, separator, entries[i]->d_name);
        if (path && !is_input(inputs, path))
            dnn_note(error, "%s: skipped: not an array, a PNG or a JPEG", path);
        else
            ok = ok && add_file(inputs, path, error);
        free(entries[i]);
    }
    free(entries);
    if (ok && inputs->file_count == count_before)
        return dnn_fail(error, "%s: the folder holds no arrays or images", folder);
    return ok;
}

static bool add_path(dnn_inputs *inputs, const char *path, dnn_error *error)
{
    struct stat status = {0};
    if (strcmp(path, "-") != 0 && stat(path, &status) != 0)
        return dnn_fail(error, "%s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return add_folder(inputs, path, error);
    return add_file(inputs, dnn_heap_printf(&inputs->heap, error, "%s", path), error);
}

dnn_inputs *dnn_inputs_create(const char *const *paths, int count, dnn_array_format other_format,
                              dnn_error *error)
{
    dnn_inputs *inputs = dnn_alloc(1, sizeof *inputs, error);
    if (!inputs)
        return NULL;
    inputs->other_format = other_format;
    for (int i = 0; i < count; i++) {
        if (!add_path(inputs, paths[i], error)) {
            dnn_inputs_close(inputs);
            return NULL;
        }
    }
    return inputs;
}

static bool check_array(const dnn_memory_array *array, dnn_error *error)
{
    dnn_shape shape;
    if (!array->elements || !dnn_type_size(array->type))
        return dnn_fail(error, "has no elements, or no known type");
    return dnn_shape_from(&shape, array->shape.dims, (size_t)array->shape.rank, error) &&
           (!dnn_shape_is_open(&shape) || dnn_fail(error, "a dimension is negative"));
}

dnn_inputs *dnn_inputs_open_memory(const dnn_memory_array *arrays, int count, dnn_error *error)
{
    dnn_inputs *inputs = dnn_alloc(1, sizeof *inputs, error);
    bool ok = inputs && (count > 0 || dnn_fail(error, "no arrays are given"));
    for (int i = 0; ok && i < count; i++)
        ok = check_array(&arrays[i], error) || dnn_fail_at(error, "array %d", i);
    if (ok) {
        inputs->arrays = dnn_heap_copy(&inputs->heap, arrays, count, sizeof *arrays, error);
        inputs->array_count = (size_t)count;
    }
    if (ok && inputs->arrays)
        return inputs;
    dnn_inputs_close(inputs);
    return NULL;
}

void dnn_inputs_close(dnn_inputs *inputs)
{
    if (!inputs)
        return;
    for (int i = 0; i < inputs->waiting_count; i++)
        dnn_item_free(inputs->waiting[i]);
    dnn_source_close(inputs->source);
    dnn_heap_release(&inputs->heap);
    free(inputs);
}

void dnn_item_free(dnn_item *item)
{
    if (!item)
        return;
    dnn_source_close(item->source);
    free(item->image.pixels);
    dnn_heap_release(&item->heap);
    free(item);
}

bool dnn_item_spool(dnn_item *item, dnn_error *error)
{
    if (!item->pipe)
        return true;
    const dnn_npy_header *header = &item->header;
    item->source = dnn_source_spool_part(item->pipe, header->data_offset,
                                         header->end_offset - header->data_offset, error);
    item->pipe = NULL;
    item->data = item->source ? dnn_npy_data(&item->heap, item->source, header, error) : NULL;
    return item->data || dnn_fail_at(error, "%s", item->name);
}

static bool read_npy(dnn_inputs *inputs, dnn_item *item, dnn_error *error)
{
    if (!dnn_npy_read_header(inputs->source, inputs->offset, &item->header, error))
        return false;
    inputs->offset = item->header.end_offset;
    item->shape = item->header.shape;
    if (inputs->source->is_pipe)
        item->pipe = inputs->source;
    else if (!(item->source = dnn_source_duplicate(inputs->source, error)))
        return false;
    item->data =
        dnn_npy_data(&item->heap, item->pipe ? item->pipe : item->source, &item->header, error);
    return item->data != NULL;
}

static bool read_image(dnn_item *item, dnn_error *error)
{
    dnn_image *image = &item->image;
    if (!dnn_image_read(item->source, 0, image, error))
        return false;
    item->shape = (dnn_shape){4, {1, image->height, image->width, image->channels}};
    size_t count = (size_t)dnn_shape_count(&item->shape);
    item->data = dnn_data_in_memory(&item->heap, DNN_UINT8, count, image->pixels, error);
    return item->data != NULL;
}

static bool read_item(dnn_inputs *inputs, const uint8_t *head, size_t count, dnn_item *item,
                      dnn_error *error)
{
    if (dnn_npy_probe(head, count))
        return read_npy(inputs, item, error);
    if (count == 0)
        return dnn_fail(error, "is empty");
    if (inputs->offset > 0)
        return dnn_fail(error, "what follows the array that ends at byte %llu is no npy array",
                        (unsigned long long)inputs->offset);
    /* The other formats take up their whole file. */
    item->source = inputs->source;
    inputs->source = NULL;
    if (dnn_image_probe(head, count))
        return read_image(item, error);
    if (inputs->other_format.probe(head, count))
        return dnn_source_spool(item->source, error) &&
               inputs->other_format.read(item->source, item, error);
    if (count >= 2 && memcmp(head, "PK", 2) == 0)
        return dnn_fail(error, "is a zip or npz archive: unpack the .npy files in it");
    return dnn_refuse_lfs_pointer(head, count, error) &&
           dnn_fail(error, "not an npy array, an ONNX tensor, a PNG or a JPEG");
}

/* Moves on to where an item starts and looks at it. Leaves no source at the end of the inputs. */
static bool find_item(dnn_inputs *inputs, uint8_t *head, size_t *count, dnn_error *error)
{
    for (;;) {
        if (!inputs->source) {
            if (inputs->next_file == inputs->file_count)
                return true;
            inputs->offset = 0;
            inputs->source = dnn_source_open(inputs->paths[inputs->next_file++], error);
            if (!inputs->source)
                return false;
        }
        *count = DNN_SOURCE_PEEK_BYTES;
        if (!dnn_source_peek(inputs->source, inputs->offset, head, count, error))
            return dnn_fail_at(error, "%s", inputs->source->name);
        if (*count > 0 || inputs->offset == 0)
            return true;
        dnn_source_close(inputs->source);
        inputs->source = NULL;
    }
}

static bool take_array(dnn_inputs *inputs, dnn_error *error)
{
    dnn_item *item = dnn_alloc(1, sizeof *item, error);
    if (!item)
        return false;
    const dnn_memory_array *array = &inputs->arrays[inputs->next_array];
    item->name = dnn_heap_printf(&item->heap, error, "array %zu", inputs->next_array++);
    item->starts_file = true;
    item->shape = array->shape;
    item->data = dnn_data_in_memory(&item->heap, array->type, (size_t)dnn_shape_count(&item->shape),
                                    array->elements, error);
    if (!item->name || !item->data) {
        dnn_item_free(item);
        return false;
    }
    inputs->waiting[inputs->waiting_count++] = item;
    return true;
}

/* Adds an item to those waiting, unless there are no more. */
static bool read_ahead(dnn_inputs *inputs, dnn_error *error)
{
    if (inputs->waiting_count == MAX_LOOKAHEAD)
        return dnn_fail(error, "more than %d inputs are not supported", MAX_LOOKAHEAD);
    if (inputs->next_array < inputs->array_count)
        return take_array(inputs, error);
    if (inputs->waiting_count > 0 &&
        !dnn_item_spool(inputs->waiting[inputs->waiting_count - 1], error))
        return false;
    uint8_t head[DNN_SOURCE_PEEK_BYTES];
    size_t count = 0;
    if (!find_item(inputs, head, &count, error))
        return false;
    if (!inputs->source)
        return true;
    dnn_item *item = dnn_alloc(1, sizeof *item, error);
    if (!item)
        return false;
    item->name = dnn_heap_printf(&item->heap, error, "%s", inputs->source->name);
    item->starts_file = inputs->offset == 0;
    bool ok = item->name &&
              (read_item(inputs, head, count, item, error) || dnn_fail_at(error, "%s", item->name));
    if (!ok || (item->header.is_fortran_order && !dnn_item_spool(item, error))) {
        dnn_item_free(item);
        return false;
    }
    inputs->waiting[inputs->waiting_count++] = item;
    return true;
}

bool dnn_inputs_peek(dnn_inputs *inputs, int ahead, const dnn_item **item, dnn_error *error)
{
    for (int missing = ahead + 1 - inputs->waiting_count; missing > 0; missing--) {
        if (!read_ahead(inputs, error))
            return false;
    }
    *item = ahead < inputs->waiting_count ? inputs->waiting[ahead] : NULL;
    return true;
}

bool dnn_inputs_next(dnn_inputs *inputs, dnn_item **item, dnn_error *error)
{
    *item = NULL;
    if (inputs->waiting_count == 0 && !read_ahead(inputs, error))
        return false;
    if (inputs->waiting_count > 0) {
        *item = inputs->waiting[0];
        inputs->waiting_count--;
        for (int i = 0; i < inputs->waiting_count; i++)
            inputs->waiting[i] = inputs->waiting[i + 1];
    }
    return true;
}

size_t dnn_inputs_known_count(const dnn_inputs *inputs)
{
    const dnn_source *source = inputs->source;
    bool holds_more = source && !source->is_pipe && inputs->offset < source->size;
    return (size_t)inputs->waiting_count + holds_more + inputs->file_count - inputs->next_file +
           inputs->array_count - inputs->next_array;
}

bool dnn_inputs_reach_plain_file(const dnn_inputs *inputs)
{
    size_t files_left = inputs->file_count - inputs->next_file;
    if (files_left == 0 || dnn_inputs_known_count(inputs) > files_left ||
        (inputs->source && inputs->source->is_pipe))
        return false;
    const char *path = inputs->paths[inputs->next_file];
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}
