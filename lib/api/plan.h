#ifndef DNN_API_PLAN_H
#define DNN_API_PLAN_H

#include "plan/plan.h"

bool dnn_plan_draw(const dnn_program *program, const dnn_plan *plan, dnn_output *output,
                   dnn_error *error);

#endif
