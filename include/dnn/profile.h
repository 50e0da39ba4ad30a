/* Looking into a model as it runs. In every options struct, zero means the default. */
#ifndef DNN_PROFILE_H
#define DNN_PROFILE_H

#include "dnn/quantize.h"
#include "dnn/run.h"

typedef struct dnn_study_options {
    dnn_run_options run; /* only the backend, the device, the threads and the progress count */
    /* What these two find is reported, but not saved. */
    bool times_layers;
    const dnn_model *against; /* a folded float model to compare each tensor with */
    const char *layers;       /* the range that will be reported, to check it before the run */
} dnn_study_options;

/* Runs the model, which should be folded, on all the inputs, and adds them to the profile.
 * `options` may be NULL. */
bool dnn_profile_study(dnn_profile *profile, const dnn_model *model, dnn_inputs *inputs,
                       const dnn_study_options *options, dnn_error *error);

/* All but the first put the costliest first, and need a study that `times_layers`. */
typedef enum dnn_layer_order {
    DNN_LAYERS_IN_ORDER,
    DNN_LAYERS_BY_MS,
    DNN_LAYERS_BY_MACS,
    DNN_LAYERS_BY_WEIGHT_BYTES,
    DNN_LAYERS_BY_LIVE_BYTES,
} dnn_layer_order;

typedef struct dnn_profile_report_options {
    const char *layers; /* "FIRST:LAST", by name or row number; either end may be left out */
    bool as_json;
    dnn_quantize_options formats; /* what the suggested formats are for */
    dnn_layer_order order;
} dnn_profile_report_options;

/* One row per tensor, weights and biases included. Unless it is JSON, a note gives the totals of
 * timed layers. `options` may be NULL. */
bool dnn_profile_report(const dnn_profile *profile, const dnn_model *model,
                        const dnn_profile_report_options *options, dnn_output *output,
                        dnn_error *error);

/* The rows of dnn_profile_report as SVG: ranges against formats. `options` may be NULL. */
bool dnn_profile_plot(const dnn_profile *profile, const dnn_model *model,
                      const dnn_profile_report_options *options, dnn_output *output,
                      dnn_error *error);

#endif
