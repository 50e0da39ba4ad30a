#ifndef DNN_API_MODEL_H
#define DNN_API_MODEL_H

#include "dnn/dnn.h"
#include "graph/graph.h"

struct dnn_model {
    dnn_graph graph;
    bool is_channels_last; /* its format has images as NHWC */
    double load_ms;
    uint64_t rss_bytes; /* as predicted when it was planned, which a stored plan does not tell */
    int opset;          /* to write; 0 for the default */
};

/* Puts the model's file name before the message, unless `ok`. Returns `ok`. */
bool dnn_model_locate(const dnn_model *model, bool ok, dnn_error *error);

#endif
