/* Cutting a flow into groups, and choosing the height of their bands. */
#ifndef DNN_PLAN_GROUPS_H
#define DNN_PLAN_GROUPS_H

#include "plan/flow.h"

typedef struct dnn_grouper dnn_grouper;

/* It lives in the flow's heap. */
dnn_grouper *dnn_grouper_create(dnn_flow *flow, dnn_error *error);

/* Finds the grouping with the least overhead within `limits`, if there is one. */
bool dnn_find_fastest(dnn_grouper *self, dnn_demands limits, dnn_demands *found);

/* The same for the lowest peak, to within one part in `precision`. Lowers the limit to one with
 * which dnn_find_fastest finds that grouping again. */
bool dnn_find_smallest(dnn_grouper *self, dnn_demands *limits, int precision, dnn_demands *found);

/* Gives the groups that were found last shorter bands, where that brings them nearer to a lower
 * peak, and so leaves placement more room. With `must_reach`, a group that cannot get down to that
 * peak stays as it is. Returns whether any changed. */
bool dnn_loosen_groups(dnn_grouper *self, size_t peak_bytes, bool must_reach);

/* Gives the plan the steps of the grouping that was found last. */
bool dnn_list_steps(dnn_grouper *self, dnn_plan *plan, dnn_error *error);

#endif
