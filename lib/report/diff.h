/* Comparing one pair of arrays after another. */
#ifndef DNN_REPORT_DIFF_H
#define DNN_REPORT_DIFF_H

#include "dnn/diff.h"
#include "io/inputs.h"
#include "report/table.h"

/* An array, and what its elements mean. */
typedef struct dnn_compared {
    const char *file;
    const char *layer; /* NULL outside dumps */
    dnn_shape shape;
    const dnn_data *data;
    bool is_nhwc; /* of 4-D arrays */
    double scale; /* 0 for values that are taken as they are */
    int zero_point;
    const char *flaw;      /* in words: what makes it differ even if all its elements match */
    const int64_t *cycles; /* that a board took for it, if it counted them */
} dnn_compared;

typedef struct dnn_comparison {
    const dnn_diff_options *options;
    dnn_array_format other_format; /* for files that are not npy */
    dnn_table table;
    char first_mismatch[768]; /* in words; empty while all match */
} dnn_comparison;

/* Adds a row. Positions are the reference's. */
bool dnn_compare(dnn_comparison *self, const dnn_compared *array, const dnn_compared *reference,
                 dnn_error *error);

/* Pairs the arrays of two paths, as dnn_diff. */
bool dnn_compare_paths(dnn_comparison *comparison, const char *path, const char *reference_path,
                       dnn_error *error);

/* The same for the buffers of a PipeCNN board. */
bool dnn_compare_board(dnn_comparison *comparison, const char *path, const char *dump,
                       dnn_error *error);

/* And for the log of emitted code's trace. */
bool dnn_compare_trace(dnn_comparison *comparison, const char *path, const char *dump,
                       dnn_error *error);

#endif
