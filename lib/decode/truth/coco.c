/* COCO's JSON: lists of images, of categories, and of annotations that refer to both by id. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "decode/truth/names.h"
#include "decode/truth/objects.h"

/* An image or a category. */
typedef struct entry {
    int64_t id;
    const char *name;
    double width, height; /* 0 if not given */
    dnn_objects objects;
} entry;

typedef struct entries {
    entry *items; /* by id */
    size_t count;
} entries;

struct dnn_coco {
    dnn_truth *truth;
    entries images, categories;
    const int *classes; /* the model's, for each category */
    dnn_map files;      /* the images by their names, and by every end of those that is their own */
    entry shared;       /* stands for an end that several have */
};

static int by_id(const void *left, const void *right)
{
    int64_t a = ((const entry *)left)->id;
    int64_t b = ((const entry *)right)->id;
    return (a > b) - (a < b);
}

/* Tables that were turned into JSON give 3.0 or "3". */
static bool read_id(const json_t *json, int64_t *id)
{
    double real = json_real_value(json);
    if (json_is_string(json))
        return dnn_text_to_integer(json_string_value(json), id);
    if (json_is_real(json) && (real != floor(real) || fabs(real) > 0x1p53))
        return false;
    *id = json_is_real(json) ? (int64_t)real : json_integer_value(json);
    return json_is_number(json);
}

static bool read_entry(dnn_truth *truth, const json_t *json, const char *name_key, entry *item)
{
    int64_t id;
    const char *name = json_string_value(json_object_get(json, name_key));
    if (!read_id(json_object_get(json, "id"), &id) || !name)
        return dnn_fail(truth->error, "needs a whole number \"id\" and a text \"%s\"", name_key);
    *item = (entry){
        .id = id,
        .name = dnn_heap_printf(&truth->heap, truth->error, "%s", name),
        .width = json_number_value(json_object_get(json, "width")),
        .height = json_number_value(json_object_get(json, "height")),
    };
    return item->name != NULL;
}

static bool read_entries(dnn_truth *truth, const json_t *root, const char *key,
                         const char *name_key, entries *list)
{
    const json_t *items = json_object_get(root, key);
    list->count = json_array_size(items);
    if (list->count == 0)
        return dnn_fail(truth->error, "has no list of \"%s\", as COCO's JSON does", key);
    list->items = dnn_heap_alloc(&truth->heap, list->count, sizeof(entry), truth->error);
    if (!list->items)
        return false;
    for (size_t i = 0; i < list->count; i++) {
        if (!read_entry(truth, json_array_get(items, i), name_key, &list->items[i]))
            return dnn_fail_at(truth->error, "%s[%zu]", key, i);
    }
    qsort(list->items, list->count, sizeof(entry), by_id);
    for (size_t i = 1; i < list->count; i++) {
        if (list->items[i].id == list->items[i - 1].id)
            return dnn_fail(truth->error, "two %s have the id %" PRId64, key, list->items[i].id);
    }
    return true;
}

static entry *find_entry(const entries *list, const json_t *id)
{
    entry wanted = {0};
    return read_id(id, &wanted.id)
               ? bsearch(&wanted, list->items, list->count, sizeof wanted, by_id)
               : NULL;
}

static bool read_annotation(dnn_coco *self, json_t *json)
{
    dnn_error *error = self->truth->error;
    entry *image = find_entry(&self->images, json_object_get(json, "image_id"));
    const entry *category = find_entry(&self->categories, json_object_get(json, "category_id"));
    if (!image || !category)
        return dnn_fail(error, "its \"%s\" is not listed", image ? "category_id" : "image_id");
    double x, y, width, height;
    if (json_unpack(json, "{s[FFFF!]}", "bbox", &x, &y, &width, &height) != 0 || width < 0 ||
        height < 0 || fabs(x) + fabs(y) + width + height > INT32_MAX)
        return dnn_fail(error, "needs a \"bbox\" of x, y, width and height");
    const json_t *crowd = json_object_get(json, "iscrowd");
    dnn_object object = {
        .box = {.index = self->classes[category - self->categories.items],
                .left = (float)x,
                .top = (float)y,
                .right = (float)(x + width),
                .bottom = (float)(y + height)},
        .is_crowd = json_is_true(crowd) || json_number_value(crowd) != 0,
    };
    return object.box.index < 0 ||
           dnn_objects_add(&image->objects, object, &self->truth->heap, error);
}

static bool read_annotations(dnn_coco *self, const json_t *root)
{
    const json_t *items = json_object_get(root, "annotations");
    for (size_t i = 0; i < json_array_size(items); i++) {
        if (!read_annotation(self, json_array_get(items, i)))
            return dnn_fail_at(self->truth->error, "%s: annotations[%zu]",
                               self->truth->options->truth, i);
    }
    return true;
}

static bool match_categories(dnn_coco *self)
{
    dnn_truth *truth = self->truth;
    dnn_lines names = {.count = self->categories.count};
    names.items = dnn_heap_alloc(&truth->heap, names.count, sizeof *names.items, truth->error);
    for (size_t i = 0; names.items && i < names.count; i++)
        names.items[i] = self->categories.items[i].name;
    self->classes = names.items ? dnn_match_classes(truth, &names, "categories") : NULL;
    return self->classes != NULL;
}

static bool index_files(dnn_coco *self)
{
    for (size_t i = 0; i < self->images.count; i++) {
        entry *image = &self->images.items[i];
        for (const char *end = image->name; end; end = dnn_shorter_path(end)) {
            entry *owner = dnn_map_get(&self->files, end) ? &self->shared : image;
            if (!dnn_map_put(&self->files, &self->truth->heap, end, owner, self->truth->error))
                return false;
        }
    }
    return true;
}

static bool read_root(dnn_coco *self, const json_t *root)
{
    dnn_truth *truth = self->truth;
    if (!root || !read_entries(truth, root, "images", "file_name", &self->images) ||
        !read_entries(truth, root, "categories", "name", &self->categories))
        return dnn_fail_at(truth->error, "%s", truth->options->truth);
    return match_categories(self) && read_annotations(self, root) && index_files(self);
}

dnn_coco *dnn_read_coco(dnn_truth *truth)
{
    dnn_heap work = {0};
    dnn_coco *self = dnn_heap_alloc(&truth->heap, 1, sizeof *self, truth->error);
    const char *text = self ? dnn_text_read_file(truth->options->truth, &work, truth->error) : NULL;
    json_t *root = text ? dnn_json_load(text, truth->error) : NULL;
    if (self)
        self->truth = truth;
    bool ok = text && read_root(self, root);
    dnn_heap_release(&work);
    json_decref(root);
    return ok ? self : NULL;
}

/* The photo may be a resized copy of the one that was labelled. */
bool dnn_coco_objects(const dnn_coco *coco, const dnn_sample *sample, dnn_heap *heap,
                      dnn_objects *objects)
{
    const dnn_truth *truth = coco->truth;
    const entry *image = NULL;
    for (const char *end = sample->name; end && !image; end = dnn_shorter_path(end))
        image = dnn_map_get(&coco->files, end);
    if (!image || image == &coco->shared)
        return dnn_fail(truth->error, "%s: has %s for %s", truth->options->truth,
                        image ? "several images" : "no image", sample->name);
    *objects = (dnn_objects){.count = image->objects.count, .photo_id = image->id};
    objects->items =
        dnn_heap_copy(heap, image->objects.items, objects->count, sizeof(dnn_object), truth->error);
    float across = image->width >= 1 ? (float)(sample->photo->width / image->width) : 1;
    float down = image->height >= 1 ? (float)(sample->photo->height / image->height) : 1;
    for (size_t i = 0; objects->items && i < objects->count; i++) {
        dnn_finding *box = &objects->items[i].box;
        box->left *= across;
        box->right *= across;
        box->top *= down;
        box->bottom *= down;
    }
    return objects->items != NULL;
}
