/* How a model's outputs are to be read, where their shapes do not tell: the key dnn.detector. */
#ifndef DNN_GRAPH_DETECTOR_H
#define DNN_GRAPH_DETECTOR_H

#include "graph/graph.h"

#define DNN_KEY_DETECTOR "dnn.detector"

enum { DNN_MAX_KEY_POINTS = 4096 };

typedef struct dnn_detector {
    char kind[32];  /* the name of a decoder; empty if none is chosen */
    int key_points; /* of each box; 0 if the model does not say */
    int point_size; /* 2 for x and y, or 3 with a score */
} dnn_detector;

bool dnn_metadata_detector(const dnn_graph *graph, dnn_detector *detector, dnn_error *error);
bool dnn_metadata_set_detector(dnn_graph *graph, const dnn_detector *detector, dnn_error *error);

#endif
