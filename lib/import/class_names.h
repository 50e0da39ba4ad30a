/* The names of classes that a model's file carries. */
#ifndef DNN_IMPORT_CLASS_NAMES_H
#define DNN_IMPORT_CLASS_NAMES_H

#include "graph/graph.h"

/* Reads a dictionary at the start of `text` as Python prints it, {0: 'person', 1: 'bicycle'}, which
 * is how Ultralytics stores the names. Gives them one a line, or NULL for text of another form. */
bool dnn_parse_class_names(const char *text, dnn_heap *heap, const char **labels, dnn_error *error);

/* Stores them in an inferred graph, unless it has labels, or gives scores for other classes. */
bool dnn_adopt_class_names(dnn_graph *graph, const char *labels, dnn_error *error);

#endif
