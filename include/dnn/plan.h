/* Memory plans. */
#ifndef DNN_PLAN_H
#define DNN_PLAN_H

#include <stdint.h>

#include "dnn/model.h"

typedef enum dnn_schedule {
    DNN_SCHEDULE_DEFAULT,
    DNN_SCHEDULE_WHOLE_LAYERS,
    DNN_SCHEDULE_NO_REUSE, /* whole layers, and every tensor in a place of its own */
} dnn_schedule;

typedef struct dnn_plan_options {
    dnn_schedule schedule;
} dnn_plan_options;

/* These depend on the model and the options alone, never on the machine. */
typedef struct dnn_plan_figures {
    uint64_t arena_bytes;       /* inputs, outputs and all activations */
    uint64_t scratch_bytes;     /* all other working memory of one thread, weights aside */
    uint64_t lower_bound_bytes; /* the most that is alive at once under this schedule */
    uint64_t unshared_bytes;    /* the arena if nothing were reused */
    uint64_t weight_bytes;
    uint64_t macs;
    uint64_t tensors; /* in the arena, views not counted */
} dnn_plan_figures;

/* Plans the model as it is, so fold it first. The plan is stored in the model, where
 * dnn_model_write and dnn_runner_create find it. `options` and `figures` may be NULL. */
bool dnn_model_plan(dnn_model *model, const dnn_plan_options *options, dnn_plan_figures *figures,
                    dnn_error *error);

/* Writes the figures as columns under a header, or as JSON. */
bool dnn_plan_report(const dnn_plan_figures *figures, bool as_json, dnn_output *output,
                     dnn_error *error);

#endif
