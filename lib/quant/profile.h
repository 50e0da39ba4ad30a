#ifndef DNN_QUANT_PROFILE_H
#define DNN_QUANT_PROFILE_H

#include "dnn/quantize.h"
#include "graph/graph.h"
#include "quant/histogram.h"
#include "run/engine.h"

/* What the integer run of a quantized model did. Like a histogram, it merges exactly. */
typedef struct dnn_integer_tally {
    bool is_counted;    /* the tensor is rounded, so it can saturate */
    uint64_t saturated; /* elements that rounded to a level beyond the format */
    int sum_bits;       /* the accumulator that no input can overflow; 0 without one */
    int seen_bits;      /* the one that these samples needed */
} dnn_integer_tally;

/* Sums of squares: of a float model's values, and of the differences from them. */
typedef struct dnn_energies {
    double signal, noise;
} dnn_energies;

typedef struct dnn_layer_cost {
    double ms;
    uint64_t macs;
    size_t weight_bytes;
    size_t live_bytes; /* the most activations alive while it runs */
} dnn_layer_cost;

typedef struct dnn_profile_entry {
    dnn_sink sink; /* adds to the histogram */
    const char *name;
    dnn_histogram histogram;
    dnn_integer_tally tally;
    /* Not saved. */
    dnn_energies own_error, total_error;
    dnn_layer_cost cost;
} dnn_profile_entry;

struct dnn_profile {
    dnn_heap heap;
    dnn_profile_entry **entries; /* in the order of the model */
    int entry_count;
    dnn_map by_name;
    uint64_t samples;
    bool has_errors, has_costs;
};

/* NULL if the tensor was not seen. */
const dnn_histogram *dnn_profile_find(const dnn_profile *profile, const char *name);

/* Finds or adds an entry. A profile that has samples takes no new tensors. */
dnn_profile_entry *dnn_profile_entry_for(dnn_profile *profile, const char *name, dnn_error *error);

/* After entries were looked up for `count` tensors: checks that they are all, and counts samples.
 */
bool dnn_profile_count_samples(dnn_profile *profile, int count, uint64_t samples, dnn_error *error);

bool dnn_profile_merge(dnn_profile *profile, const dnn_profile *other, dnn_error *error);

/* Starts an engine whose passes add to the profile. Count them when all are done, and release
 * the engine also after a failure. */
bool dnn_profile_attach(dnn_profile *profile, dnn_engine *engine, const dnn_graph *graph,
                        int threads, dnn_error *error);
bool dnn_profile_count_passes(dnn_profile *profile, const dnn_engine *engine, dnn_error *error);

/* Adds a constant's elements. */
bool dnn_histogram_add_data(dnn_histogram *histogram, const dnn_data *data, dnn_error *error);

#endif
