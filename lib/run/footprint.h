/* The memory of a process that runs a model: what it has room for, and what it will take. */
#ifndef DNN_RUN_FOOTPRINT_H
#define DNN_RUN_FOOTPRINT_H

#include "run/engine.h"

/* The CPUs allowed, or fewer if their stacks would take over half of what a ulimit leaves. */
int dnn_affordable_threads(void);

/* For an engine that has its program, by what the process takes now. */
dnn_room dnn_room_for(const dnn_engine *engine);

/* Of the model's files that came through a pipe, and had to be copied to RAM. */
uint64_t dnn_spooled_bytes(const dnn_graph *graph);

/* The peak RSS of a process that runs this plan on one thread and one array, by a formula. 0
 * unless the plan is for the host. */
bool dnn_predict_rss(const dnn_graph *graph, const dnn_program *program, const dnn_plan *plan,
                     uint64_t *bytes, dnn_error *error);

#endif
