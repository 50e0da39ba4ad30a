/* Comparing a plan with an earlier report of one. */
#ifndef DNN_BASELINE_H
#define DNN_BASELINE_H

#include "dnn/plan.h"

typedef struct dnn_baseline dnn_baseline;

/* Reads the JSON of dnn_plan_report_layers, or that of dnn_plan_report, which has no layers. */
dnn_baseline *dnn_baseline_open(const char *path, dnn_error *error);

/* Accepts NULL. */
void dnn_baseline_close(dnn_baseline *baseline);

/* Its arena and scratch together. */
uint64_t dnn_baseline_bytes(const dnn_baseline *baseline);

/* Notes name the layers that need more in the model's stored plan than in the baseline. */
bool dnn_baseline_note_growth(const dnn_baseline *baseline, const dnn_model *model,
                              dnn_error *error);

#endif
