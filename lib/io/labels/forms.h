/* The forms that a file of class names can have. */
#ifndef DNN_IO_LABELS_FORMS_H
#define DNN_IO_LABELS_FORMS_H

#include "base/json.h"
#include "base/memory.h"

typedef struct dnn_class_name {
    const char *name;
    int64_t number; /* orders the classes; -1 in a file that has none */
    size_t place;   /* in the file */
} dnn_class_name;

typedef struct dnn_label_list {
    dnn_heap *heap;
    dnn_class_name *items;
    size_t count;
} dnn_label_list;

/* Copies the name. */
bool dnn_label_add(dnn_label_list *list, const char *name, int64_t number, dnn_error *error);

/* One name a line, or a table. `path` is for notes. */
bool dnn_labels_from_lines(char *text, const char *path, dnn_label_list *list, dnn_error *error);

/* A list or a dictionary, which may be part of a model's or a data set's description. */
bool dnn_labels_from_tree(const json_t *tree, dnn_label_list *list, dnn_error *error);

/* The first document. Every scalar becomes a string, so that a class called "no" keeps its name. */
json_t *dnn_yaml_load(const char *text, dnn_error *error);

#endif
