/* Advice on a budget that a plan misses. */
#ifndef DNN_CMD_BUDGET_H
#define DNN_CMD_BUDGET_H

#include "dnn/plan.h"

/* Says which further options would meet the budget of `options`. It finds that by planning again,
 * which replaces the model's plan. */
void cli_advise_on_budget(dnn_model *model, const dnn_plan_options *options,
                          const dnn_plan_figures *missed);

#endif
