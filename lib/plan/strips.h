/* Where a program is best cut into strips of columns. */
#ifndef DNN_PLAN_STRIPS_H
#define DNN_PLAN_STRIPS_H

#include "plan/plan.h"

enum { DNN_MOST_PROPOSALS = 7 };

/* The program's variant with strips added, in order of falling memory and rising work. */
typedef struct dnn_proposals {
    dnn_variant variants[DNN_MOST_PROPOSALS];
    int count;
} dnn_proposals;

/* For a program that has its kernels and its final order, and whose `plan` is to be beaten. Strips
 * may add `spare_macs`. What they save is only estimated. */
bool dnn_propose_strips(const dnn_program *program, const dnn_plan *plan, uint64_t spare_macs,
                        dnn_proposals *proposals, dnn_error *error);

#endif
