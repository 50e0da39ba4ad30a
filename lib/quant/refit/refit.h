/* Tuning: each layer in turn is fitted to what the quantized layers before it give. */
#ifndef DNN_QUANT_REFIT_REFIT_H
#define DNN_QUANT_REFIT_REFIT_H

#include "quant/plan.h"
#include "quant/progress.h"
#include "quant/samples.h"

/* Fills in the layers of a plan that has its formats. Some samples must be set aside. */
bool dnn_tune(const dnn_graph *graph, const dnn_samples *samples, dnn_quant_plan *plan,
              dnn_progress *progress, dnn_error *error);

#endif
