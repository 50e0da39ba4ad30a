/* A plan as tables, JSON and a picture. dnn-plan(1) describes them. */
#ifndef DNN_REPORT_PLAN_H
#define DNN_REPORT_PLAN_H

#include "plan/plan.h"

bool dnn_write_plan_figures(const dnn_plan_figures *figures, bool as_json, dnn_output *output,
                            dnn_error *error);

/* A row for each operation, and the figures. */
bool dnn_write_plan_layers(const dnn_program *program, const dnn_plan *plan, bool as_json,
                           dnn_output *output, dnn_error *error);

bool dnn_plan_draw(const dnn_program *program, const dnn_plan *plan, dnn_output *output,
                   dnn_error *error);

#endif
