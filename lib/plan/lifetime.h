/* When each row of the arena is alive under a plan's steps. */
#ifndef DNN_PLAN_LIFETIME_H
#define DNN_PLAN_LIFETIME_H

#include "plan/plan.h"

/* Steps, inclusive. */
typedef struct dnn_period {
    int first, last;
} dnn_period;

typedef struct dnn_lifetime {
    int first, last; /* steps, inclusive */
    /* The slot whose place this row takes over, or its own. That slot's `last` covers both. */
    int home;
    int tensor; /* the index of its root */
    size_t bytes;
    bool is_port; /* its root must be one gapless block */
} dnn_lifetime;

/* One per slot. Release with free(). */
dnn_lifetime *dnn_plan_lifetimes(const dnn_program *program, const dnn_plan *plan,
                                 dnn_error *error);

/* The bytes alive at each step, whose maximum no placement can beat. Release with free(). */
size_t *dnn_live_bytes(const dnn_program *program, const dnn_plan *plan, const dnn_lifetime *lives,
                       dnn_error *error);

/* The first step at which the most bytes are alive. */
int dnn_fullest_step(const dnn_plan *plan, const size_t *live_bytes);

/* By operation, from its first step to its last. Release with free(). */
dnn_period *dnn_plan_op_periods(const dnn_program *program, const dnn_plan *plan, dnn_error *error);

/* By tensor index: the layer that makes a root, or the root's own name if several do. Release with
 * free(). */
const char **dnn_root_names(const dnn_program *program, dnn_error *error);

/* Whether the rows of the output may take the place of those of an input, where these die. */
bool dnn_can_run_in_place(const dnn_op *op, int input);

/* Adds those that need no plan: weights, multiplications, tensors and state. */
void dnn_add_program_figures(const dnn_program *program, dnn_plan_figures *figures);

#endif
