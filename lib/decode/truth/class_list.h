/* The true class of each sample, from an npy array or a text file. */
#ifndef DNN_DECODE_TRUTH_CLASS_LIST_H
#define DNN_DECODE_TRUTH_CLASS_LIST_H

#include "base/map.h"
#include "decode/truth/truth.h"

typedef struct dnn_class_list {
    int64_t *classes; /* in the samples' order */
    size_t count;
    dnn_map files; /* or else an int64_t for each file that the text names */
} dnn_class_list;

bool dnn_read_class_list(dnn_truth *truth, dnn_class_list *list);

/* By the longest end of the path that the list has, with or without its extension. NULL if none. */
const int64_t *dnn_class_of_file(const dnn_class_list *list, const char *path);

#endif
