/* When each row of the arena is alive under a plan's steps. */
#ifndef DNN_PLAN_LIFETIME_H
#define DNN_PLAN_LIFETIME_H

#include "plan/plan.h"

typedef struct dnn_lifetime {
    int first, last; /* steps, inclusive */
    /* The slot whose place this row takes over, or its own. That slot's `last` covers both. */
    int home;
    int tensor; /* the index of its root */
    size_t bytes;
} dnn_lifetime;

/* One per slot. Release with free(). */
dnn_lifetime *dnn_plan_lifetimes(const dnn_program *program, const dnn_plan *plan,
                                 dnn_error *error);

#endif
