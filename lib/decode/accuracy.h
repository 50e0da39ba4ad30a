/* How often a classifier finds the true class. */
#ifndef DNN_DECODE_ACCURACY_H
#define DNN_DECODE_ACCURACY_H

#include "decode/findings.h"
#include "report/table.h"

typedef struct dnn_accuracy {
    const char *path;
    const int64_t *truth;
    size_t truth_count;
    size_t samples, correct, correct_in_top;
} dnn_accuracy;

/* Reads an npy array of class numbers into the heap. */
bool dnn_accuracy_start(dnn_accuracy *self, const char *path, dnn_heap *heap, dnn_error *error);

/* Counts the next sample by its best classes, of the model's `class_count`. */
bool dnn_accuracy_add(dnn_accuracy *self, const dnn_findings *best, int class_count,
                      dnn_error *error);

/* Adds one row, after the last sample. `top` is how many best classes each could have. */
bool dnn_accuracy_report(const dnn_accuracy *self, size_t top, dnn_table *table, dnn_error *error);

#endif
