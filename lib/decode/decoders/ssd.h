/* Which of an SSD's outputs is which. */
#ifndef DNN_DECODE_SSD_H
#define DNN_DECODE_SSD_H

#include "decode/decoder.h"

/* The usual limit, for a model that has not suppressed its boxes. */
#define DNN_SSD_IOU 0.45

/* Caffe's `rows`; or `boxes` with lists of `classes` and `scores`, and perhaps their `count`; or
 * `boxes` with `scores` for each class. The others are NULL, as are all if the outputs are none of
 * these. */
typedef struct dnn_ssd_outputs {
    const dnn_result *rows, *boxes, *classes, *scores, *count;
    bool is_y_first, is_in_pixels;
} dnn_ssd_outputs;

dnn_ssd_outputs dnn_find_ssd_outputs(const dnn_question *question);

#endif
