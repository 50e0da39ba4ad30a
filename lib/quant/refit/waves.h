/* How many samples tuning holds at each stage. A network's first tensors are large, but a few
 * samples of them have more positions than a fit needs. Its last are small, and need all samples.
 * So samples join in waves, as the tensors shrink. */
#ifndef DNN_QUANT_REFIT_WAVES_H
#define DNN_QUANT_REFIT_WAVES_H

#include "quant/refit/stage.h"

/* By stage; the counts never fall. `last_stage` gives, by value index, the last that reads it. NULL
 * after a failure. */
int *dnn_plan_waves(const dnn_refit_stage *stages, int stage_count, const int *last_stage,
                    const dnn_samples *samples, dnn_heap *heap, dnn_error *error);

#endif
