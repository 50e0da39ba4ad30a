/* Cross-layer equalization: gains that let every channel use the range of its tensor's format. */
#ifndef DNN_QUANT_REFIT_EQUALISE_H
#define DNN_QUANT_REFIT_EQUALISE_H

#include "graph/gains.h"
#include "quant/refit/channels.h"
#include "quant/samples.h"

/* A zeroed equaliser is empty. */
typedef struct dnn_equaliser {
    dnn_heap heap;
    const dnn_graph *graph;
    dnn_grouping grouping;
    bool has_groups;
    /* By value index. */
    float **peaks;        /* for dnn_tune to fill */
    dnn_gain_table gains; /* these include the factors */
    double *factors;      /* common to all channels; they also move the limit of a Clip */
} dnn_equaliser;

/* Takes a plan that has its formats. Release the equaliser also after a failure. */
bool dnn_equaliser_start(dnn_equaliser *equaliser, const dnn_graph *graph,
                         const dnn_quant_plan *plan, dnn_error *error);

void dnn_equaliser_release(dnn_equaliser *equaliser);

/* Once the peaks are known: finds the gains, and fills an empty profile with the tensors as they
 * will then be. */
bool dnn_equalise(dnn_equaliser *equaliser, const dnn_quant_plan *plan, const dnn_samples *samples,
                  dnn_profile *profile, dnn_error *error);

/* Sets the gains to those that balance the ranges of activations and weights. */
bool dnn_balance_gains(dnn_equaliser *equaliser, const dnn_quant_plan *plan, int sample_count,
                       dnn_error *error);

/* Changes the weights of the equaliser's graph, or a copy of it. Its outputs stay the same. */
bool dnn_apply_gains(const dnn_equaliser *equaliser, dnn_graph *graph, dnn_error *error);

#endif
