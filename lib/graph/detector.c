#include "graph/detector.h"

#include <string.h>

#include "graph/metadata.h"

static bool unpack(json_t *json, dnn_detector *detector)
{
    const char *kind = "";
    if (json_unpack(json, "{s?ss?[ii!]}", "kind", &kind, "keypoints", &detector->key_points,
                    &detector->point_size) != 0 ||
        strlen(kind) >= sizeof detector->kind)
        return false;
    snprintf(detector->kind, sizeof detector->kind, "%s", kind);
    return detector->key_points == 0 ||
           (detector->key_points > 0 && detector->key_points <= DNN_MAX_KEY_POINTS &&
            (detector->point_size == 2 || detector->point_size == 3));
}

bool dnn_metadata_detector(const dnn_graph *graph, dnn_detector *detector, dnn_error *error)
{
    *detector = (dnn_detector){0};
    json_t *json = dnn_metadata_load(graph, DNN_KEY_DETECTOR, error);
    bool ok = json && (unpack(json, detector) || dnn_metadata_refuse(DNN_KEY_DETECTOR, error));
    json_decref(json);
    return ok;
}

bool dnn_metadata_set_detector(dnn_graph *graph, const dnn_detector *detector, dnn_error *error)
{
    json_t *json = detector->key_points > 0
                       ? json_pack("{sss[ii]}", "kind", detector->kind, "keypoints",
                                   detector->key_points, detector->point_size)
                       : json_pack("{ss}", "kind", detector->kind);
    return dnn_metadata_store(graph, DNN_KEY_DETECTOR, json, error);
}
