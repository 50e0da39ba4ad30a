/* Classes and boxes. */
#ifndef DNN_DECODE_FINDINGS_H
#define DNN_DECODE_FINDINGS_H

#include "graph/metadata.h"

typedef struct dnn_finding {
    int index; /* of its class */
    float score;
    float left, top, right, bottom; /* of a box, in pixels */
} dnn_finding;

/* A zeroed list is empty. */
typedef struct dnn_findings {
    dnn_pool pool;
    dnn_finding *items;
    size_t count;
} dnn_findings;

bool dnn_findings_add(dnn_findings *findings, dnn_finding finding, dnn_error *error);

/* Best first; ties by class, then by place. */
void dnn_findings_sort(dnn_findings *findings);

/* Adds the boxes that score `threshold` or more, in pixels of an input of that size. `values` is
 * one sample of the head's output, of `shape`. */
bool dnn_find_boxes(const dnn_head *head, const float *values, const dnn_shape *shape,
                    const dnn_image_shape *input, double threshold, dnn_findings *findings,
                    dnn_error *error);

/* Drops each box of a sorted list that mostly overlaps a better one of its class. */
void dnn_suppress_overlaps(dnn_findings *findings);

/* From pixels of the input to those of a photo that lay at `placement`; cut to the photo. */
void dnn_boxes_to_photo(dnn_findings *findings, dnn_placement placement, int width, int height);

/* Writes the photo with the boxes on it as a PNG. */
bool dnn_draw_boxes(const dnn_image *photo, const dnn_findings *findings, const char *path,
                    dnn_error *error);

#endif
