/* How a model takes images: the key dnn.preprocess, or else what its exporter's own keys imply. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "graph/metadata.h"

static const char KEY[] = "dnn.preprocess";

static const char *const RESIZE_NAMES[] = {
    [DNN_RESIZE_STRETCH] = "stretch",
    [DNN_RESIZE_CROP] = "crop",
    [DNN_RESIZE_LETTERBOX] = "letterbox",
};

/* A key that is absent leaves the grey as it is. */
static bool unpack_grey(json_t *json, const char *key, dnn_grey *grey)
{
    json_t *number = json_object_get(json, key);
    if (number)
        *grey = (dnn_grey){.is_given = true, .value = (float)json_number_value(number)};
    return !number || json_is_number(number);
}

/* These keys are stored only where they differ from the default. */
static bool unpack_optional(json_t *json, dnn_preprocess *preprocess)
{
    int antialias = 0, rounds_size = 0;
    bool ok = json_unpack(json, "{s?Fs?bs?b}", "crop_fraction", &preprocess->crop_fraction,
                          "antialias", &antialias, "round_size", &rounds_size) == 0;
    preprocess->antialias = antialias;
    preprocess->rounds_size = rounds_size;
    return ok && unpack_grey(json, "letterbox_fill", &preprocess->letterbox_fill) &&
           unpack_grey(json, "background", &preprocess->background);
}

static bool unpack(json_t *json, dnn_preprocess *preprocess)
{
    double mean[3], std[3];
    int bgr, align_corners;
    const char *resize;
    if (json_unpack(json, "{s[FFF!]s[FFF!]sbsssb}", "mean", &mean[0], &mean[1], &mean[2], "std",
                    &std[0], &std[1], &std[2], "bgr", &bgr, "resize", &resize, "align_corners",
                    &align_corners) != 0)
        return false;
    *preprocess = (dnn_preprocess){.bgr = bgr, .align_corners = align_corners};
    for (int c = 0; c < 3; c++) {
        preprocess->mean[c] = (float)mean[c];
        preprocess->std[c] = (float)std[c];
    }
    for (int i = DNN_RESIZE_STRETCH; i < DNN_COUNT(RESIZE_NAMES); i++) {
        if (strcmp(resize, RESIZE_NAMES[i]) == 0)
            preprocess->resize = (dnn_resize)i;
    }
    dnn_error ignored = {0};
    return unpack_optional(json, preprocess) && dnn_preprocess_check(preprocess, &ignored);
}

static bool mentions(const dnn_graph *graph, const char *key, const char *word)
{
    const char *text = dnn_graph_property(graph, key);
    return text && strcasestr(text, word);
}

/* Ultralytics' exports name their task, and its predictor for each task has one way with images.
 * Returns whether the model is one of those. */
static bool follow_ultralytics(const dnn_graph *graph, dnn_preprocess *preprocess)
{
    enum { ULTRALYTICS_GREY = 114 };
    const char *task = dnn_graph_property(graph, "task");
    if (!task || !dnn_graph_property(graph, "imgsz"))
        return false;
    if (strcmp(task, "classify") == 0) {
        preprocess->resize = DNN_RESIZE_CROP;
        preprocess->crop_fraction = 1;
        preprocess->antialias = true;
        return true;
    }
    if (mentions(graph, "head", "rtdetr") || mentions(graph, "description", "rtdetr") ||
        mentions(graph, "description", "rt-detr"))
        return true;
    if (!dnn_text_lists("detect segment pose obb", task))
        return false;
    preprocess->resize = DNN_RESIZE_LETTERBOX;
    preprocess->letterbox_fill = (dnn_grey){.is_given = true, .value = ULTRALYTICS_GREY};
    preprocess->rounds_size = true;
    return true;
}

/* Like [480, 640], with the height first. */
bool dnn_metadata_image_size(const dnn_graph *graph, int *width, int *height)
{
    const char *text = dnn_graph_property(graph, "imgsz");
    if (!text || (*text != '[' && *text != '('))
        return false;
    char *end;
    long rows = strtol(text + 1, &end, 10);
    long columns = *end == ',' ? strtol(end + 1, NULL, 10) : 0;
    *height = (int)dnn_clamp(rows, 0, INT32_MAX);
    *width = (int)dnn_clamp(columns, 0, INT32_MAX);
    return *height > 0 && *width > 0;
}

bool dnn_metadata_preprocess(const dnn_graph *graph, dnn_preprocess *preprocess, bool *is_stored,
                             dnn_error *error)
{
    *preprocess = (dnn_preprocess){.std = {255, 255, 255}, .resize = DNN_RESIZE_STRETCH};
    *is_stored = true;
    if (!dnn_graph_property(graph, KEY)) {
        *is_stored = follow_ultralytics(graph, preprocess);
        return true;
    }
    json_t *json = dnn_metadata_load(graph, KEY, error);
    bool ok = json && (unpack(json, preprocess) || dnn_metadata_refuse(KEY, error));
    json_decref(json);
    return ok;
}

static bool pack_real(json_t *json, const char *key, bool is_given, double value)
{
    return !is_given || json_object_set_new(json, key, json_real(value)) == 0;
}

static bool pack_flag(json_t *json, const char *key, bool is_set)
{
    return !is_set || json_object_set_new(json, key, json_true()) == 0;
}

static bool pack_optional(json_t *json, const dnn_preprocess *preprocess)
{
    dnn_grey fill = preprocess->letterbox_fill;
    dnn_grey background = preprocess->background;
    double fraction = preprocess->crop_fraction;
    return pack_real(json, "letterbox_fill", fill.is_given, fill.value) &&
           pack_real(json, "background", background.is_given, background.value) &&
           pack_real(json, "crop_fraction", fraction != 0, fraction) &&
           pack_flag(json, "antialias", preprocess->antialias) &&
           pack_flag(json, "round_size", preprocess->rounds_size);
}

bool dnn_metadata_set_preprocess(dnn_graph *graph, const dnn_preprocess *preprocess,
                                 dnn_error *error)
{
    const float *mean = preprocess->mean;
    const float *std = preprocess->std;
    json_t *json =
        json_pack("{s[fff]s[fff]sbsssb}", "mean", mean[0], mean[1], mean[2], "std", std[0], std[1],
                  std[2], "bgr", preprocess->bgr, "resize", RESIZE_NAMES[preprocess->resize],
                  "align_corners", preprocess->align_corners);
    if (json && !pack_optional(json, preprocess)) {
        json_decref(json);
        json = NULL;
    }
    return dnn_metadata_store(graph, KEY, json, error);
}
