#include "import/ultralytics.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"

#include "import/class_names.h"

static const char SPACE[] = " \n";

/* The value after the quoted key and its colon, at any depth. Accepts NULL. */
static const char *find_value(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = text; at && (at = strpbrk(at, "'\"")); at++) {
        if (strncmp(at + 1, key, length) == 0 && at[1 + length] == *at && at[2 + length] == ':')
            return at + 3 + length + strspn(at + 3 + length, SPACE);
    }
    return NULL;
}

/* Whether the value starts with one of the space-separated `words`. Accepts NULL. */
static bool is_one_of(const char *value, const char *words)
{
    if (!value)
        return false;
    char word[32];
    snprintf(word, sizeof word, "%.*s", (int)strcspn(value, ",} \n"), value);
    return dnn_text_lists(words, word);
}

/* Like [17, 3]. */
static void read_key_points(const char *value, dnn_detector *detector)
{
    if (!value || !strchr("[(", *value) || !*value)
        return;
    char *end;
    long count = strtol(value + 1, &end, 10);
    long size = *end == ',' ? strtol(end + 1, NULL, 10) : 0;
    if (count > 0 && count <= DNN_MAX_KEY_POINTS && (size == 2 || size == 3)) {
        detector->key_points = (int)count;
        detector->point_size = (int)size;
    }
}

static bool is_set(const char *value)
{
    return is_one_of(value, "True true");
}

/* Before its exports named their head, RT-DETR gave a score for each class. */
static const char *family_of(const dnn_graph *graph)
{
    const char *head = dnn_graph_property(graph, "head");
    const char *description = dnn_graph_property(graph, "description");
    if (is_one_of(head, "RTDETRDecoder"))
        return "rtdetr";
    if (!head && description &&
        (strcasestr(description, "rtdetr") || strcasestr(description, "rt-detr")))
        return "rtdetr-scores";
    bool has_chosen = is_set(dnn_graph_property(graph, "end2end")) ||
                      is_set(find_value(dnn_graph_property(graph, "args"), "nms"));
    return has_chosen ? "end2end" : "yolov8";
}

static void choose_detector(const dnn_graph *graph, dnn_detector *detector)
{
    const char *task = dnn_graph_property(graph, "task");
    if (!is_one_of(task, "detect segment pose obb"))
        return;
    const char *variant = is_one_of(task, "obb") ? "-obb" : "";
    if (is_one_of(task, "pose")) {
        variant = "-pose";
        read_key_points(dnn_graph_property(graph, "kpt_shape"), detector);
    }
    snprintf(detector->kind, sizeof detector->kind, "%s%s", family_of(graph), variant);
}

bool dnn_ultralytics_read_properties(dnn_import *import, dnn_error *error)
{
    dnn_graph *graph = import->builder.graph;
    const char *names = dnn_graph_property(graph, "names");
    if (!names)
        return true;
    choose_detector(graph, &import->detector);
    return dnn_parse_class_names(names, &graph->heap, &import->labels, error);
}

/* Like {"0": "person", "1": "bicycle"}. The lines take no more room than the JSON. */
static void copy_json_names(const json_t *names, char *lines)
{
    for (size_t i = 0; i < json_object_size(names); i++) {
        char key[24];
        snprintf(key, sizeof key, "%zu", i);
        const char *name = json_string_value(json_object_get(names, key));
        for (const char *at = name; at && *at; at++)
            *lines++ = (char)(*at == '\n' ? ' ' : *at);
        *lines++ = '\n';
    }
}

static bool read_json_names(dnn_import *import, const char *text, dnn_error *error)
{
    json_t *json = dnn_json_load(text, error);
    char *lines =
        json ? dnn_heap_alloc(&import->builder.graph->heap, strlen(text), 1, error) : NULL;
    if (lines)
        copy_json_names(json_object_get(json, "names"), lines);
    import->labels = lines && *lines ? lines : NULL;
    json_decref(json);
    return lines != NULL;
}

/* Text loses its quotes. No list or dictionary that counts has another in it. */
static bool copy_setting(dnn_import *import, const char *text, const char *key, dnn_error *error)
{
    const char *value = find_value(text, key);
    if (!value || !*value)
        return true;
    size_t length = strcspn(value, ",} \n");
    if (*value == '\'' || *value == '"') {
        length = strcspn(value + 1, (char[]){*value, '\0'});
        value++;
    } else if (strchr("[({", *value)) {
        length = strcspn(value, *value == '{' ? "}" : "])") + 1;
    }
    const char *copy = dnn_heap_printf(&import->work, error, "%.*s", (int)length, value);
    return copy && dnn_graph_set_property(import->builder.graph, key, copy, error);
}

bool dnn_ultralytics_read_dictionary(dnn_import *import, const char *text, dnn_error *error)
{
    static const char *const KEYS[] = {"task",    "head", "description", "imgsz",
                                       "end2end", "args", "kpt_shape"};
    dnn_graph *graph = import->builder.graph;
    const char *names = find_value(text, "names");
    if (!names || !dnn_text_is_utf8(text))
        return true;
    for (int i = 0; i < DNN_COUNT(KEYS); i++) {
        if (!copy_setting(import, text, KEYS[i], error))
            return false;
    }
    choose_detector(graph, &import->detector);
    bool is_json = text[1 + strspn(text + 1, SPACE)] == '"';
    return is_json ? read_json_names(import, text, error)
                   : dnn_parse_class_names(names, &graph->heap, &import->labels, error);
}
