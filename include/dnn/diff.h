/* Comparing tensors. */
#ifndef DNN_DIFF_H
#define DNN_DIFF_H

#include "dnn/output.h"
#include "dnn/tensor.h"

typedef enum dnn_image_layout {
    DNN_LAYOUT_DEFAULT,
    DNN_LAYOUT_NCHW,
    DNN_LAYOUT_NHWC,
} dnn_image_layout;

/* With neither limit, any difference is a mismatch. */
typedef struct dnn_diff_options {
    const double *tolerance; /* as a share of each reference array's largest magnitude */
    const double *min_sqnr;  /* in dB */
    const char *layer;       /* the only one of a reference dump to compare */
    /* What the first side's files do not say. With a type, they are bare little-endian elements.
     * The layout and the format default to the reference's. */
    const dnn_type *type;
    const int *fractional_bits;
    dnn_image_layout layout;
    /* By default, as a dump's index says; else NHWC for integers, and NCHW for floats. */
    dnn_image_layout reference_layout;
    bool as_json;
    /* The folder of an export for PipeCNN. The first side is then one of the design's buffers, or a
     * folder of them, and `layer` is a layer of the export: its number from 1, or its name. */
    const char *pipecnn;
    int vec_size; /* the design's VEC_SIZE, which `pipecnn` needs */
    bool trace;   /* the first side is a log of what emitted code's net_trace sent */
} dnn_diff_options;

/* Compares two files, streams, folders or dumps, and writes a row for each pair of arrays. A
 * mismatch is no failure: it clears `*is_match`, and a note names the first layer and element.
 * "-" is standard input. `options` may be NULL. */
bool dnn_diff(const char *path, const char *reference_path, const dnn_diff_options *options,
              dnn_output *output, bool *is_match, dnn_error *error);

#endif
