/* What ONNX cannot say, kept in the graph's dnn.* properties. dnn-formats(5) has the formats. */
#ifndef DNN_GRAPH_METADATA_H
#define DNN_GRAPH_METADATA_H

#include "graph/graph.h"
#include "tensor/preprocess.h"

#define DNN_KEY_VERSION "dnn.version"
#define DNN_KEY_LABELS "dnn.labels"
#define DNN_KEY_PLAN "dnn.plan"
#define DNN_METADATA_VERSION "1"

/* Refuses metadata of a later version than this one. */
bool dnn_metadata_check(const dnn_graph *graph, dnn_error *error);

/* Without any stored, gives pixel / 255 in RGB order, stretched, and clears `*is_stored`. */
bool dnn_metadata_preprocess(const dnn_graph *graph, dnn_preprocess *preprocess, bool *is_stored,
                             dnn_error *error);
bool dnn_metadata_set_preprocess(dnn_graph *graph, const dnn_preprocess *preprocess,
                                 dnn_error *error);

/* How the model's QuantizeLinear nodes round; half to even unless stored. */
bool dnn_metadata_rounding(const dnn_graph *graph, dnn_rounding *rounding, dnn_error *error);
bool dnn_metadata_set_rounding(dnn_graph *graph, dnn_rounding rounding, dnn_error *error);

enum { DNN_MAX_ANCHORS = 32 };

/* How one output of a YOLO detector turns into boxes. */
typedef struct dnn_head {
    const char *output;
    bool is_region;   /* YOLOv2: anchors are in grid cells, not in input pixels */
    bool has_softmax; /* over the classes; otherwise each goes through a sigmoid */
    int classes, anchor_count;
    double scale_xy;
    double anchors[DNN_MAX_ANCHORS][2]; /* width, height */
} dnn_head;

/* Sets `head->output` to NULL if the output is no detector head. */
bool dnn_metadata_head(const dnn_graph *graph, const char *output, dnn_head *head,
                       dnn_error *error);
bool dnn_metadata_add_head(dnn_graph *graph, const dnn_head *head, dnn_error *error);

#endif
