/* Which bytes of an arena are taken at which steps. */
#ifndef DNN_PLAN_OCCUPANCY_H
#define DNN_PLAN_OCCUPANCY_H

#include "plan/lifetime.h"

typedef struct dnn_extent {
    size_t begin, end;
} dnn_extent;

/* Disjoint, rising, and merged where they touch. */
typedef struct dnn_extent_set {
    dnn_extent *extents;
    int count, capacity;
} dnn_extent_set;

/* A segment tree over the steps. Adjacent rows merge, so the cost of a search grows with the
 * number of gaps, not of rows. */
typedef struct dnn_occupancy {
    dnn_heap heap;
    int leaves;
    /* By node: what is taken during all of its steps, and what was entered at it or below it. */
    dnn_extent_set *throughout, *within;
} dnn_occupancy;

/* Release it also after a failure. */
bool dnn_occupancy_start(dnn_occupancy *self, int steps, dnn_error *error);
void dnn_occupancy_clear(dnn_occupancy *self);
void dnn_occupancy_release(dnn_occupancy *self);

bool dnn_occupancy_take(dnn_occupancy *self, dnn_period period, dnn_extent extent,
                        dnn_error *error);

/* The lowest aligned gap of at least `bytes`, at or above an aligned `from`, that is free for the
 * whole period. The last gap ends at SIZE_MAX. */
dnn_extent dnn_occupancy_find(const dnn_occupancy *self, dnn_period period, size_t from,
                              size_t bytes, size_t alignment);

#endif
