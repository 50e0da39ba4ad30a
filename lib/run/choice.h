/* How a model is to run: its plan, and how much of its weights is resident. */
#ifndef DNN_RUN_CHOICE_H
#define DNN_RUN_CHOICE_H

#include "run/engine.h"

/* Makes the engine's program and plan, and sets its `resident_limit`. `given` may be NULL. */
bool dnn_choose_plan(dnn_engine *engine, dnn_lower_options lowering, const dnn_plan_options *given,
                     dnn_error *error);

/* The `resident_limit` that there is room for in the engine's plan, beside what it has reserved. */
bool dnn_choose_resident_limit(const dnn_engine *engine, uint64_t *limit, dnn_error *error);

#endif
