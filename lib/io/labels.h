/* Files of class names: one a line, a table, JSON or YAML. dnn-inputs(7) has the forms. */
#ifndef DNN_IO_LABELS_H
#define DNN_IO_LABELS_H

#include "base/memory.h"

/* The names, each followed by a newline. */
char *dnn_read_labels(const char *path, dnn_heap *heap, dnn_error *error);

#endif
