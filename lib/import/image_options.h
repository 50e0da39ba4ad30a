/* The options that say how a model takes images. */
#ifndef DNN_IMPORT_IMAGE_OPTIONS_H
#define DNN_IMPORT_IMAGE_OPTIONS_H

#include "dnn/model.h"
#include "graph/graph.h"

/* Stores those that are given. The others keep the value that the model has. */
bool dnn_store_image_options(dnn_graph *graph, const dnn_model_options *options, dnn_error *error);

#endif
