/* Calibration samples, held in memory so that they can be run many times. */
#ifndef DNN_QUANT_SAMPLES_H
#define DNN_QUANT_SAMPLES_H

#include "quant/profile.h"
#include "quant/series.h"

/* A zeroed set is empty. */
typedef struct dnn_samples {
    dnn_heap heap;
    const dnn_graph *graph;
    int count;
    int fitting_count;  /* the first so many are for fitting, the rest for checking the fit */
    void **arrays;      /* per sample, one for each input */
    uint64_t *ordinals; /* per sample, its place among all that were read; NULL if borrowed */
    dnn_series series;  /* if it has frames, those check the fit instead */
} dnn_samples;

/* Adds all the inputs to the profile, and keeps as many as tuning has room for, chosen evenly.
 * Release the samples also after a failure. */
bool dnn_samples_read(dnn_samples *samples, const dnn_graph *graph, dnn_inputs *inputs,
                      dnn_profile *profile, int threads, dnn_error *error);

/* An even choice of at most so many samples for fitting, and so many for checking. They stay in the
 * memory of `all`, and each has the float model's state. Release `some` also after a failure. */
bool dnn_samples_borrow(const dnn_samples *all, int fitting, int checking, dnn_samples *some,
                        dnn_error *error);

void dnn_samples_release(dnn_samples *samples);

static inline const void *dnn_sample_input(const dnn_samples *samples, int sample, int input)
{
    return samples->arrays[sample * samples->graph->input_count + input];
}

/* One pass of an engine whose graph has the same inputs. */
bool dnn_samples_run(const dnn_samples *samples, int sample, dnn_engine *engine, dnn_error *error);

/* How many samples judge a model: those that are held out, or all if there are none. */
int dnn_check_count(const dnn_samples *samples);

/* One model's way through those samples. A zeroed one is empty. */
typedef struct dnn_checks {
    const dnn_samples *samples;
    dnn_graph model;
    dnn_history *history;
    int next;
} dnn_checks;

/* The graph is the whole model, whose state the samples get. It may be edited afterwards. Release
 * the checks also after a failure. */
bool dnn_checks_start(dnn_checks *checks, const dnn_samples *samples, const dnn_graph *graph,
                      dnn_error *error);

void dnn_checks_release(dnn_checks *checks);

/* One pass of an engine whose graph has the same inputs. */
bool dnn_checks_run_next(dnn_checks *checks, dnn_engine *engine, dnn_error *error);

static inline size_t dnn_value_bytes(const dnn_value *value)
{
    return (size_t)dnn_shape_count(&value->shape) * dnn_type_size(value->type);
}

#endif
