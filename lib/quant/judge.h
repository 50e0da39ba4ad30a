/* Measuring a design against the float model, on the samples that were set aside for that. */
#ifndef DNN_QUANT_JUDGE_H
#define DNN_QUANT_JUDGE_H

#include "quant/quantize.h"
#include "quant/samples.h"

/* A zeroed judge is empty. */
typedef struct dnn_judge {
    dnn_heap heap;
    const dnn_samples *samples;
    int threads;
    int first_sample; /* it uses those from here on */
    /* The outputs; or for those that a softmax gives, the logits. */
    struct dnn_judged_tensor *tensors;
    int tensor_count;
    size_t fewest_values; /* in one of those, per sample */
} dnn_judge;

/* Runs the float model of the samples. Release the judge also after a failure. */
bool dnn_judge_start(dnn_judge *judge, const dnn_samples *samples, int threads, dnn_error *error);

void dnn_judge_release(dnn_judge *judge);

/* Runs the graph as the design would make it. The noise is the squared error over the squared
 * signal, of the worst output. */
bool dnn_judge_noise(dnn_judge *judge, const dnn_graph *graph, const dnn_design *design,
                     double *noise, dnn_error *error);

static inline double dnn_decibels_of(double noise)
{
    return -10 * log10(noise);
}

#endif
