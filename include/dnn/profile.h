/* Looking into a model as it runs. In every options struct, zero means the default. */
#ifndef DNN_PROFILE_H
#define DNN_PROFILE_H

#include "dnn/quantize.h"
#include "dnn/run.h"

typedef struct dnn_study_options {
    dnn_run_options run; /* only the backend, the device and the threads count */
    /* What these two find is reported, but not saved. */
    bool times_layers;
    const dnn_model *against; /* a folded float model to compare each tensor with */
    const char *layers;       /* the range that will be reported, to check it before the run */
} dnn_study_options;

/* Runs the model, which should be folded, on all the inputs, and adds them to the profile.
 * `options` may be NULL. */
bool dnn_profile_study(dnn_profile *profile, const dnn_model *model, dnn_inputs *inputs,
                       const dnn_study_options *options, dnn_error *error);

typedef struct dnn_profile_report_options {
    const char *layers; /* "FIRST:LAST", by name or row number; either end may be left out */
    bool as_json;
    dnn_quantize_options formats; /* what the suggested formats are for */
} dnn_profile_report_options;

/* One row per tensor, weights and biases included. `options` may be NULL. */
bool dnn_profile_report(const dnn_profile *profile, const dnn_model *model,
                        const dnn_profile_report_options *options, dnn_output *output,
                        dnn_error *error);

/* The rows of dnn_profile_report as SVG: ranges against formats. `options` may be NULL. */
bool dnn_profile_plot(const dnn_profile *profile, const dnn_model *model,
                      const dnn_profile_report_options *options, dnn_output *output,
                      dnn_error *error);

#endif
