/* Trying quantization plans, and keeping the one that does best on the held-out samples. */
#ifndef DNN_QUANT_SEARCH_H
#define DNN_QUANT_SEARCH_H

#include "quant/progress.h"
#include "quant/refit/equalise.h"
#include "quant/validator.h"

typedef struct dnn_method {
    bool is_tuned, is_equalised;
} dnn_method;

typedef struct dnn_candidate {
    dnn_method method;
    dnn_quant_plan plan;
    double noise; /* NaN without samples */
} dnn_candidate;

/* Release a search also after a failure; a zeroed one is empty. */
typedef struct dnn_search {
    dnn_graph *graph;
    dnn_quantize_options options;
    dnn_quant_plan constraints; /* holds the pins that every plan starts from */
    bool must_equalise;
    dnn_profile profile;
    dnn_samples samples;
    dnn_validator validator;
    dnn_progress progress;
    dnn_equaliser equaliser;

    dnn_candidate best;
    double untuned_noise;
} dnn_search;

void dnn_search_release(dnn_search *search);

/* Makes a plan from the constraints by the best method, and validates it. Release it also after a
 * failure. */
bool dnn_try_constraints(dnn_search *search, dnn_candidate *candidate, dnn_error *error);

/* Makes the candidate the best, and leaves the former best in its place. */
void dnn_promote(dnn_search *search, dnn_candidate *candidate);

/* Finds the best method. If that is equalised, the graph, the profile and the constraints become
 * those of the equalised model. */
bool dnn_search_methods(dnn_search *search, dnn_error *error);

/* Tries tuning on the present constraints if it has lost so far. Narrow tensors can hide the noise
 * of the weights, which it removes. */
bool dnn_reconsider_tuning(dnn_search *search, dnn_error *error);

/* Widens formats as the options ask: to reach an SQNR, within a share of the multiplications, or
 * both. */
bool dnn_widen(dnn_search *search, dnn_error *error);

#endif
