#include "graph/metadata.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char KEY_HEADS[] = "dnn.heads";
static const char KEY_TREES[] = "dnn.trees";
static const char KEY_ROUNDING[] = "dnn.rounding";

static const char *const ROUNDING_NAMES[] = {
    [DNN_ROUND_EVEN] = "even", [DNN_ROUND_UP] = "up",        [DNN_ROUND_FLOOR] = "floor",
    [DNN_ROUND_AWAY] = "away", [DNN_ROUND_TWICE] = "tflite",
};

static const char *const HEAD_NAMES[] = {
    [DNN_HEAD_YOLO] = "yolo",
    [DNN_HEAD_REGION] = "region",
    [DNN_HEAD_DETECTION] = "detection",
};

bool dnn_metadata_check(const dnn_graph *graph, dnn_error *error)
{
    const char *version = dnn_graph_property(graph, DNN_KEY_VERSION);
    if (version && strcmp(version, DNN_METADATA_VERSION) != 0)
        return dnn_fail(error, "its dnn.* metadata has version %s, which needs a newer dnn-tools",
                        version);
    return true;
}

bool dnn_metadata_refuse(const char *key, dnn_error *error)
{
    if (errno == ENOMEM)
        return dnn_fail_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
    return dnn_fail(error, "metadata '%s' is malformed", key);
}

json_t *dnn_metadata_load(const dnn_graph *graph, const char *key, dnn_error *error)
{
    const char *text = dnn_graph_property(graph, key);
    json_t *json = dnn_json_load(text ? text : "{}", error);
    if (json_is_object(json))
        return json;
    if (json)
        dnn_metadata_refuse(key, error);
    else
        dnn_error_locate(error, "metadata '%s'", key);
    json_decref(json);
    return NULL;
}

/* Nine digits keep every float. */
bool dnn_metadata_store(dnn_graph *graph, const char *key, json_t *json, dnn_error *error)
{
    char *text = dnn_json_dump(json, JSON_COMPACT | JSON_REAL_PRECISION(9));
    bool ok = text ? dnn_graph_set_property(graph, key, text, error)
                   : dnn_fail(error, "cannot store metadata '%s'", key);
    free(text);
    json_decref(json);
    return ok;
}

bool dnn_metadata_rounding(const dnn_graph *graph, dnn_rounding *rounding, dnn_error *error)
{
    const char *name = dnn_graph_property(graph, KEY_ROUNDING);
    for (int i = 0; i < DNN_COUNT(ROUNDING_NAMES); i++) {
        *rounding = (dnn_rounding)i;
        if (!name || strcmp(name, ROUNDING_NAMES[i]) == 0)
            return true;
    }
    return dnn_fail(error, "metadata '%s' is malformed", KEY_ROUNDING);
}

bool dnn_metadata_set_rounding(dnn_graph *graph, dnn_rounding rounding, dnn_error *error)
{
    return dnn_graph_set_property(graph, KEY_ROUNDING, ROUNDING_NAMES[rounding], error);
}

static bool unpack_head(json_t *json, dnn_head *head)
{
    const char *kind;
    int has_softmax, is_activated, has_root_sizes;
    json_t *anchors;
    if (json_unpack(json, "{sssisbsbsbsFsos?F}", "kind", &kind, "classes", &head->classes,
                    "softmax", &has_softmax, "activated", &is_activated, "root_sizes",
                    &has_root_sizes, "scale_xy", &head->scale_xy, "anchors", &anchors,
                    "distance_power", &head->distance_power) != 0 ||
        json_array_size(anchors) > DNN_MAX_ANCHORS)
        return false;
    head->has_softmax = has_softmax;
    head->is_activated = is_activated;
    head->has_root_sizes = has_root_sizes;
    head->anchor_count = (int)json_array_size(anchors);
    for (int i = 0; i < head->anchor_count; i++) {
        double *size = head->anchors[i];
        if (json_unpack(json_array_get(anchors, i), "[FF!]", &size[0], &size[1]) != 0)
            return false;
    }
    for (int i = 0; i < DNN_COUNT(HEAD_NAMES); i++) {
        head->kind = (dnn_head_kind)i;
        if (strcmp(kind, HEAD_NAMES[i]) == 0)
            return head->classes > 0;
    }
    return false;
}

/* Takes over `entry`, which is not stored unless it `is_whole`. */
static bool store_by_output(dnn_graph *graph, const char *key, const char *output, json_t *entry,
                            bool is_whole, dnn_error *error)
{
    json_t *all = dnn_metadata_load(graph, key, error);
    if (json_object_set_new(all, output, entry) != 0 || !is_whole) {
        json_decref(all);
        all = NULL;
    }
    return dnn_metadata_store(graph, key, all, error);
}

bool dnn_metadata_head(const dnn_graph *graph, const char *output, dnn_head *head, dnn_error *error)
{
    json_t *heads = dnn_metadata_load(graph, KEY_HEADS, error);
    json_t *entry = json_object_get(heads, output);
    *head = (dnn_head){.output = entry ? output : NULL};
    bool ok =
        heads && (!entry || unpack_head(entry, head) || dnn_metadata_refuse(KEY_HEADS, error));
    json_decref(heads);
    return ok;
}

bool dnn_metadata_add_head(dnn_graph *graph, const dnn_head *head, dnn_error *error)
{
    json_t *anchors = json_array();
    bool ok = true;
    for (int i = 0; ok && i < head->anchor_count; i++) {
        json_t *size = json_pack("[ff]", head->anchors[i][0], head->anchors[i][1]);
        ok = json_array_append_new(anchors, size) == 0;
    }
    json_t *entry =
        json_pack("{sssisbsbsbsfso}", "kind", HEAD_NAMES[head->kind], "classes", head->classes,
                  "softmax", head->has_softmax, "activated", head->is_activated, "root_sizes",
                  head->has_root_sizes, "scale_xy", head->scale_xy, "anchors", anchors);
    if (head->distance_power > 0)
        ok = json_object_set_new(entry, "distance_power", json_real(head->distance_power)) == 0 &&
             ok;
    return store_by_output(graph, KEY_HEADS, head->output, entry, ok, error);
}

bool dnn_metadata_tree(const dnn_graph *graph, const char *output, int classes, dnn_heap *heap,
                       const int **parents, dnn_error *error)
{
    json_t *trees = dnn_metadata_load(graph, KEY_TREES, error);
    if (!trees)
        return false;
    json_t *list = json_object_get(trees, output);
    bool ok = !list || json_array_size(list) == (size_t)classes;
    int *numbers = ok && list ? dnn_heap_alloc(heap, classes, sizeof *numbers, error) : NULL;
    for (int i = 0; ok && numbers && i < classes; i++) {
        json_int_t parent = json_integer_value(json_array_get(list, i));
        ok = parent >= -1 && parent < i;
        numbers[i] = (int)parent;
    }
    json_decref(trees);
    *parents = numbers;
    return ok ? numbers || !list : dnn_metadata_refuse(KEY_TREES, error);
}

bool dnn_metadata_add_tree(dnn_graph *graph, const char *output, const int *parents, int classes,
                           dnn_error *error)
{
    json_t *list = json_array();
    bool ok = true;
    for (int i = 0; ok && i < classes; i++)
        ok = json_array_append_new(list, json_integer(parents[i])) == 0;
    return store_by_output(graph, KEY_TREES, output, list, ok, error);
}
