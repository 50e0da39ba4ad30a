/* Cross-layer equalization: gains that let every channel use the range of its tensor's format. */
#ifndef DNN_QUANT_REFIT_EQUALISE_H
#define DNN_QUANT_REFIT_EQUALISE_H

#include "graph/gains.h"
#include "quant/refit/channels.h"
#include "quant/samples.h"

/* Gains keep so many bits, which the metadata then holds exactly and briefly. */
enum { DNN_GAIN_BITS = 6 };

static inline double dnn_shortened(double number)
{
    int shift = DNN_GAIN_BITS - 1 - ilogb(number);
    return ldexp(rint(ldexp(number, shift)), -shift);
}

/* The values that a tensor's readers can tell apart. Beyond them, all those are flat. */
typedef struct dnn_reach {
    float low, high;
} dnn_reach;

#define DNN_UNLIMITED ((dnn_reach){-INFINITY, INFINITY})

/* A zeroed equaliser is empty. */
typedef struct dnn_equaliser {
    dnn_heap heap;
    const dnn_graph *graph;
    const dnn_profile *profile;
    dnn_grouping grouping;
    bool has_groups;
    /* By value index. */
    dnn_reach *reaches;
    float **peaks;    /* of the rounded tensors that have groups: each channel's, within reach */
    dnn_gains *gains; /* these include the factors */
    double *factors;  /* common to all channels; they also move the limit of a Clip */
} dnn_equaliser;

/* Takes a plan that has its formats. Release the equaliser also after a failure. */
bool dnn_equaliser_start(dnn_equaliser *equaliser, const dnn_graph *graph,
                         const dnn_profile *profile, const dnn_quant_plan *plan, dnn_error *error);

void dnn_equaliser_release(dnn_equaliser *equaliser);

/* Finds the gains, and fills an empty profile with the tensors as they will then be. */
bool dnn_equalise(dnn_equaliser *equaliser, const dnn_quant_plan *plan, const dnn_samples *samples,
                  dnn_profile *profile, dnn_error *error);

/* Its steps, in their order. */

bool dnn_find_reaches(dnn_equaliser *equaliser, const dnn_quant_plan *plan, dnn_error *error);

bool dnn_measure_peaks(dnn_equaliser *equaliser, const dnn_samples *samples, int threads,
                       dnn_error *error);

/* Groups the channels anew, with a gain node on each skip connection that gains much by one. */
bool dnn_loosen_sums(dnn_equaliser *equaliser, const dnn_quant_plan *plan, dnn_error *error);

/* Sets the gains to those that balance the ranges of activations and weights. */
bool dnn_balance_gains(dnn_equaliser *equaliser, const dnn_quant_plan *plan, int sample_count,
                       dnn_error *error);

/* Rounds the gains to those that gain nodes can apply, or else to few bits. */
bool dnn_simplify_gains(dnn_equaliser *equaliser, dnn_error *error);

/* Does so again for the products, after their gains or their operands' have changed. */
void dnn_simplify_product_gains(dnn_equaliser *equaliser);

/* Of a graph that has the gains. Values beyond a tensor's reach count as at its end. */
bool dnn_profile_with_gains(const dnn_equaliser *equaliser, const dnn_graph *graph,
                            const dnn_samples *samples, int threads, dnn_profile *profile,
                            dnn_error *error);

#endif
