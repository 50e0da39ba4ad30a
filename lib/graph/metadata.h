/* What ONNX cannot say, kept in the graph's dnn.* properties. dnn-formats(5) has the formats. */
#ifndef DNN_GRAPH_METADATA_H
#define DNN_GRAPH_METADATA_H

#include "base/json.h"
#include "graph/graph.h"
#include "io/preprocess.h"

#define DNN_KEY_VERSION "dnn.version"
#define DNN_KEY_LABELS "dnn.labels"
#define DNN_KEY_PLAN "dnn.plan"
#define DNN_METADATA_VERSION "1"

/* Refuses metadata of a later version than this one. */
bool dnn_metadata_check(const dnn_graph *graph, dnn_error *error);

/* A JSON object, which is empty if the graph has no such key. */
json_t *dnn_metadata_load(const dnn_graph *graph, const char *key, dnn_error *error);

/* Fails, for an object just loaded that could not be unpacked. Unpacking takes memory, so the cause
 * may be the lack of that. */
bool dnn_metadata_refuse(const char *key, dnn_error *error);

/* Takes over `json`. NULL stands for a failure to make it. */
bool dnn_metadata_store(dnn_graph *graph, const char *key, json_t *json, dnn_error *error);

/* If the model does not say, by this key or by Ultralytics' `task` and `imgsz`, gives pixel / 255
 * in RGB order, stretched, and clears `*is_stored`. */
bool dnn_metadata_preprocess(const dnn_graph *graph, dnn_preprocess *preprocess, bool *is_stored,
                             dnn_error *error);
bool dnn_metadata_set_preprocess(dnn_graph *graph, const dnn_preprocess *preprocess,
                                 dnn_error *error);

/* Whether the model names a size for its images, as Ultralytics' `imgsz` does. */
bool dnn_metadata_image_size(const dnn_graph *graph, int *width, int *height);

/* How the model's QuantizeLinear nodes round; half to even unless stored. */
bool dnn_metadata_rounding(const dnn_graph *graph, dnn_rounding *rounding, dnn_error *error);
bool dnn_metadata_set_rounding(dnn_graph *graph, dnn_rounding rounding, dnn_error *error);

enum { DNN_MAX_ANCHORS = 32 };

typedef enum dnn_head_kind {
    DNN_HEAD_YOLO,      /* anchors are in input pixels */
    DNN_HEAD_REGION,    /* YOLOv2: anchors are in grid cells */
    DNN_HEAD_DETECTION, /* YOLOv1: one list of classes, objectness and boxes, without anchors */
} dnn_head_kind;

/* How one output of a YOLO detector turns into boxes. */
typedef struct dnn_head {
    const char *output;
    dnn_head_kind kind;
    bool has_softmax;    /* over the classes; otherwise each goes through a sigmoid */
    bool is_activated;   /* Darknet's new_coords: the model has applied the sigmoid */
    bool has_root_sizes; /* YOLOv1 may predict the square roots of width and height */
    int classes, anchor_count;
    double scale_xy;
    double distance_power;              /* of DIoU suppression; 0 for the plain kind */
    double anchors[DNN_MAX_ANCHORS][2]; /* width, height */
} dnn_head;

/* Sets `head->output` to NULL if the output is no detector head. */
bool dnn_metadata_head(const dnn_graph *graph, const char *output, dnn_head *head,
                       dnn_error *error);
bool dnn_metadata_add_head(dnn_graph *graph, const dnn_head *head, dnn_error *error);

/* A hierarchy of an output's classes: each one's parent, which comes before it, or -1. Sets
 * `*parents` to NULL if there is none. */
bool dnn_metadata_tree(const dnn_graph *graph, const char *output, int classes, dnn_heap *heap,
                       const int **parents, dnn_error *error);
bool dnn_metadata_add_tree(dnn_graph *graph, const char *output, const int *parents, int classes,
                           dnn_error *error);

#endif
