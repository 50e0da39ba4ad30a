/* Classes, boxes and masks. */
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
    dnn_heap heap;
    dnn_finding *items;
    size_t count;
} dnn_findings;

bool dnn_findings_add(dnn_findings *findings, dnn_finding finding, dnn_error *error);

/* Best first; ties by class, then by place. */
void dnn_findings_sort(dnn_findings *findings);

typedef struct dnn_box_query {
    double width, height; /* of the model's input, in whose pixels boxes are given */
    double threshold;     /* the least score */
    const int *parents;   /* optional; a box then gets one class, and its objectness as its score */
} dnn_box_query;

/* Adds the boxes in `values`, one sample of the head's output, of `shape`. */
bool dnn_find_boxes(const dnn_head *head, const float *values, const dnn_shape *shape,
                    const dnn_box_query *query, dnn_findings *findings, dnn_error *error);

/* Drops each box of a sorted list that mostly overlaps a better one of its class. */
void dnn_suppress_overlaps(dnn_findings *findings);

/* From pixels of the input to those of a photo that lay at `placement`; cut to the photo. */
void dnn_boxes_to_photo(dnn_findings *findings, dnn_placement placement, int width, int height);

void dnn_apply_softmax(float *scores, int count, bool gives_logarithms);

/* From each class's probability given its parent to the leaves' own; the other classes get 0. */
void dnn_score_leaves(float *scores, const int *parents, int count);

/* A class per pixel, or -1. */
typedef struct dnn_mask {
    int width, height, class_count;
    int *classes;
} dnn_mask;

static inline size_t dnn_mask_pixels(const dnn_mask *mask)
{
    return (size_t)mask->width * (size_t)mask->height;
}

/* The best plane of a 1,C,H,W array. One plane gives class 1 from `threshold` on, and else 0. */
bool dnn_mask_of_scores(const float *scores, const dnn_shape *shape, double threshold,
                        dnn_mask *mask, dnn_heap *heap, dnn_error *error);

bool dnn_mask_of_indices(const float *indices, int width, int height, dnn_mask *mask,
                         dnn_heap *heap, dnn_error *error);

/* Undoes the resizing of a photo of that size. */
bool dnn_mask_to_photo(dnn_mask *mask, const dnn_preprocess *preprocess, int width, int height,
                       dnn_heap *heap, dnn_error *error);

/* Adds each class that occurs, with its share of the pixels as its score. */
bool dnn_find_mask_classes(const dnn_mask *mask, double least_share, dnn_findings *findings,
                           dnn_error *error);

#endif
