/* Ranges and fixed point. In every options struct, zero means the default. */
#ifndef DNN_QUANTIZE_H
#define DNN_QUANTIZE_H

#include "dnn/model.h"

/* A histogram of every tensor of a model, over some samples. */
typedef struct dnn_profile dnn_profile;

/* An empty profile. */
dnn_profile *dnn_profile_create(dnn_error *error);

/* Accepts NULL. */
void dnn_profile_destroy(dnn_profile *profile);

/* Runs the model, which should be folded, on all the inputs. 0 threads means the CPUs allowed. */
bool dnn_profile_add_inputs(dnn_profile *profile, const dnn_model *model, dnn_inputs *inputs,
                            int threads, dnn_error *error);

/* Adds a saved profile. The result does not depend on the order of adding. */
bool dnn_profile_add_file(dnn_profile *profile, const char *path, dnn_error *error);

bool dnn_profile_save(const dnn_profile *profile, dnn_output *output, dnn_error *error);

typedef enum dnn_scheme {
    DNN_SCHEME_SHIFT,   /* powers of two; per channel for weights; unsigned where possible */
    DNN_SCHEME_QFORMAT, /* signed, with one power of two per tensor */
    DNN_SCHEME_AFFINE,  /* any scale and a zero point; per channel and symmetric for weights */
} dnn_scheme;

typedef struct dnn_quantize_options {
    dnn_scheme scheme;
    int weight_bits, activation_bits; /* 4 to 16; 8 by default */
    dnn_rounding rounding;
} dnn_quantize_options;

typedef struct dnn_profile_report_options {
    const char *layers; /* "FIRST:LAST", by name or row number; either end may be left out */
    bool as_json;
    dnn_quantize_options formats; /* what the suggested formats are for */
} dnn_profile_report_options;

/* One row per tensor, weights and biases included. `options` may be NULL. */
bool dnn_profile_report(const dnn_profile *profile, const dnn_model *model,
                        const dnn_profile_report_options *options, dnn_output *output,
                        dnn_error *error);

/* Turns a folded float model into a QDQ model that still takes and gives floats. `options` may
 * be NULL. */
bool dnn_model_quantize(dnn_model *model, const dnn_profile *profile,
                        const dnn_quantize_options *options, dnn_error *error);

#endif
