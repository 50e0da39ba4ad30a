/* Calibration samples, held in memory so that they can be run many times. */
#ifndef DNN_QUANT_SAMPLES_H
#define DNN_QUANT_SAMPLES_H

#include "quant/profile.h"

/* A zeroed set is empty. */
typedef struct dnn_samples {
    dnn_heap heap;
    const dnn_graph *graph;
    int count;
    int fitting_count; /* the first so many are for fitting, the rest for checking the fit */
    void **arrays;     /* per sample, one for each input */
} dnn_samples;

/* Adds all the inputs to the profile, and keeps as many as tuning has room for, chosen evenly.
 * Release the samples also after a failure. */
bool dnn_samples_read(dnn_samples *samples, const dnn_graph *graph, dnn_inputs *inputs,
                      dnn_profile *profile, int threads, dnn_error *error);

/* An even choice of at most so many samples for fitting, and so many for checking. They stay in the
 * memory of `all`. Release `some` also after a failure. */
bool dnn_samples_borrow(const dnn_samples *all, int fitting, int checking, dnn_samples *some,
                        dnn_error *error);

void dnn_samples_release(dnn_samples *samples);

static inline const void *dnn_sample_input(const dnn_samples *samples, int sample, int input)
{
    return samples->arrays[sample * samples->graph->input_count + input];
}

/* One pass of an engine whose graph has the same inputs. */
bool dnn_samples_run(const dnn_samples *samples, int sample, dnn_engine *engine, dnn_error *error);

static inline size_t dnn_value_bytes(const dnn_value *value)
{
    return (size_t)dnn_shape_count(&value->shape) * dnn_type_size(value->type);
}

#endif
