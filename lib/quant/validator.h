/* Measuring a quantization plan against the float model, on the held-out samples. */
#ifndef DNN_QUANT_VALIDATOR_H
#define DNN_QUANT_VALIDATOR_H

#include "quant/parts.h"
#include "quant/plan.h"
#include "quant/samples.h"

/* A zeroed validator is empty. */
typedef struct dnn_validator {
    dnn_heap heap;
    const dnn_samples *samples;
    int threads;
    dnn_parts parts;
    dnn_energies *energies;               /* of each part, in the last validation */
    struct dnn_validated_tensor *tensors; /* those of all the parts */
    int tensor_count;
    bool has_signal;      /* whether the float model gives anything but zeros */
    size_t fewest_values; /* in one part, per sample */
} dnn_validator;

/* Runs the float model of the samples. Release the validator also after a failure. */
bool dnn_validator_start(dnn_validator *validator, const dnn_samples *samples, int threads,
                         dnn_error *error);

void dnn_validator_release(dnn_validator *validator);

/* Runs the graph as the plan would make it. The noise is the squared error over the squared
 * signal, of the worst part. */
bool dnn_validate(dnn_validator *validator, const dnn_graph *graph, const dnn_quant_plan *plan,
                  double *noise, dnn_error *error);

/* That of one part, in the last validation. NaN if the float model gives it only zeros. */
double dnn_part_noise(const dnn_validator *validator, int part);

static inline double dnn_decibels_of(double noise)
{
    return -10 * log10(noise);
}

#endif
