/* An array that a run wrote, as the floats that the model's output means. */
#ifndef DNN_DECODE_READING_H
#define DNN_DECODE_READING_H

#include "graph/graph.h"
#include "io/inputs.h"

typedef struct dnn_reading {
    dnn_shape shape; /* of one sample; an image's is 1,C,H,W whatever the array's order */
    int64_t sample_count;
    bool is_interleaved; /* the array is NHWC */
    bool holds_indices;  /* integers that have no scale */
    double scale, zero_point;
    const dnn_node *softmax; /* the trailing one that a raw run left out, if any */
} dnn_reading;

/* Checks that the array is that output, as the model declares it or as `dnn-run --raw` gives it. */
bool dnn_reading_start(dnn_reading *reading, const dnn_graph *graph, const dnn_value *output,
                       const dnn_item *item, dnn_error *error);

/* The float softmax that a device leaves out, or NULL. */
const dnn_node *dnn_trailing_softmax_of(const dnn_value *output);

/* One sample, in the order of `reading->shape`. Refuses NaN. */
float *dnn_read_sample(const dnn_reading *reading, const dnn_item *item, int64_t sample,
                       dnn_heap *heap, dnn_error *error);

#endif
