#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "io/labels/forms.h"

/* Where Hugging Face, Ultralytics, timm, COCO and torchvision keep their classes, in the order of
 * preference. */
static const char *const LIST_KEYS[] = {
    "id2label", "names",      "label_names", "class_names",  "labels",
    "classes",  "categories", "label2id",    "class_to_idx",
};
static const char *const NAME_KEYS[] = {"display_name", "name", "label", "class"};
static const char *const NUMBER_KEYS[] = {"id", "index", "class_id", "label"};

static bool is_collection(const json_t *json)
{
    return json_is_array(json) || json_is_object(json);
}

static const json_t *find_list(const json_t *tree)
{
    for (int i = 0; i < DNN_COUNT(LIST_KEYS); i++) {
        const json_t *list = json_object_get(tree, LIST_KEYS[i]);
        if (is_collection(list))
            return list;
    }
    return tree;
}

static bool as_number(const json_t *json, int64_t *number)
{
    if (json_is_string(json))
        return dnn_text_to_integer(json_string_value(json), number);
    *number = json_integer_value(json);
    return json_is_integer(json);
}

/* An entry is a name, a record with one, or a pair like ["n01440764", "tench"]. */
static const json_t *name_in(const json_t *entry)
{
    if (json_array_size(entry) == 2)
        return json_array_get(entry, 1);
    for (int i = 0; i < DNN_COUNT(NAME_KEYS); i++) {
        if (json_is_string(json_object_get(entry, NAME_KEYS[i])))
            return json_object_get(entry, NAME_KEYS[i]);
    }
    return entry;
}

static bool number_in(const json_t *entry, int64_t *number)
{
    if (json_array_size(entry) == 2)
        return as_number(json_array_get(entry, 0), number);
    for (int i = 0; i < DNN_COUNT(NUMBER_KEYS); i++) {
        const json_t *value = json_object_get(entry, NUMBER_KEYS[i]);
        if (value != name_in(entry) && as_number(value, number))
            return true;
    }
    return false;
}

static bool add_entry(dnn_label_list *list, const json_t *entry, int64_t number, dnn_error *error)
{
    const json_t *name = name_in(entry);
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, (int64_t)json_integer_value(name));
    if (!json_is_string(name) && !json_is_integer(name))
        return dnn_fail(error, "entry %zu has no name", list->count + 1);
    return dnn_label_add(list, json_is_string(name) ? json_string_value(name) : digits, number,
                         error);
}

static bool read_list(const json_t *entries, dnn_label_list *list, dnn_error *error)
{
    int64_t number;
    bool is_numbered = number_in(json_array_get(entries, 0), &number);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        if (is_numbered && !number_in(entry, &number))
            return dnn_fail(error, "entry %zu has no class number, though the first has", i + 1);
        if (!add_entry(list, entry, is_numbered ? number : -1, error))
            return false;
    }
    return true;
}

/* Class folders may be named by digits, so JSON's own numbers count before those in strings. */
static bool has_numbered_keys(json_t *entries)
{
    const char *key;
    json_t *value;
    json_object_foreach(entries, key, value)
    {
        int64_t number;
        if (json_is_integer(value) || !dnn_text_to_integer(key, &number))
            return false;
    }
    return true;
}

static bool read_dictionary(json_t *entries, dnn_label_list *list, dnn_error *error)
{
    bool is_by_number = has_numbered_keys(entries);
    const char *key;
    json_t *value;
    json_object_foreach(entries, key, value)
    {
        int64_t number;
        if (!(is_by_number ? dnn_text_to_integer(key, &number) : as_number(value, &number)))
            return dnn_fail(error,
                            "has no list called names, id2label, labels, classes or "
                            "categories, and '%.60s' does not pair a class with its number",
                            key);
        if (!(is_by_number ? add_entry(list, value, number, error)
                           : dnn_label_add(list, key, number, error)))
            return false;
    }
    return true;
}

bool dnn_labels_from_tree(const json_t *tree, dnn_label_list *list, dnn_error *error)
{
    const json_t *entries = find_list(tree);
    /* Jansson's iterators take no const. */
    return json_is_array(entries) ? read_list(entries, list, error)
                                  : read_dictionary((json_t *)entries, list, error);
}
