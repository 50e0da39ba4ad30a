/* Classes and boxes that a model has found, and the suppression of boxes that overlap. */
#ifndef DNN_DECODE_FINDINGS_H
#define DNN_DECODE_FINDINGS_H

#include <stdint.h>

#include "base/memory.h"

typedef struct dnn_point {
    float x, y;
    float score; /* 1 if the model gives none */
} dnn_point;

/* The pixels of one object (its instance mask): a bit for each in a rectangle, row by row. */
typedef struct dnn_silhouette {
    int left, top, width, height;
    int64_t area;
    uint8_t *bits;
} dnn_silhouette;

static inline bool dnn_silhouette_covers(const dnn_silhouette *silhouette, int x, int y)
{
    x -= silhouette->left;
    y -= silhouette->top;
    if (x < 0 || x >= silhouette->width || y < 0 || y >= silhouette->height)
        return false;
    size_t bit = (size_t)y * (size_t)silhouette->width + (size_t)x;
    return silhouette->bits[bit / 8] >> bit % 8 & 1;
}

typedef struct dnn_finding {
    int index; /* of its class */
    float score;
    float left, top, right, bottom; /* of a box, in pixels */
    float angle;                    /* by which it is turned about its centre: radians, clockwise */
    int row;                        /* its place in a table of candidates */
    dnn_point *points;              /* optional */
    const dnn_silhouette *silhouette; /* optional */
} dnn_finding;

/* A zeroed list is empty. */
typedef struct dnn_findings {
    dnn_heap heap;
    dnn_finding *items;
    size_t count;
} dnn_findings;

bool dnn_findings_add(dnn_findings *findings, dnn_finding finding, dnn_error *error);

/* Best first; ties by row, then by class, then by place. */
void dnn_findings_sort(dnn_findings *findings);

/* Clockwise from the one that is at the top left before the box is turned. */
void dnn_box_corners(const dnn_finding *box, dnn_point corners[4]);

/* These two ignore angles. */
double dnn_shared_area(const dnn_finding *a, const dnn_finding *b);
double dnn_box_area(const dnn_finding *box);

/* The intersection over the union (IoU) of upright boxes. */
double dnn_overlap(const dnn_finding *a, const dnn_finding *b);

/* What stands for it between oriented boxes: ProbIoU, which is 1 minus the Hellinger distance
 * between the Gaussians that have the boxes' means and covariances. */
double dnn_oriented_overlap(const dnn_finding *a, const dnn_finding *b);

typedef struct dnn_overlap_rule {
    double iou; /* the overlap beyond which two boxes are one object */
    /* As Ultralytics has it for those: a box that is dropped still drops weaker ones. */
    bool is_oriented;
    /* Darknet's DIoU, unless 0: the overlap is lowered by this power of the squared distance of the
     * centres over the squared diagonal of both boxes. Lengths are fractions of the photo's. */
    double distance_power;
    double photo_width, photo_height;
} dnn_overlap_rule;

/* Sorts the boxes, drops each that overlaps a better one of its class, and keeps up to `most`. */
void dnn_suppress_overlaps(dnn_findings *findings, const dnn_overlap_rule *rule, size_t most);

#endif
