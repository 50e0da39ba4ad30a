/* Progress through a known number of passes over the model. */
#ifndef DNN_QUANT_PROGRESS_H
#define DNN_QUANT_PROGRESS_H

#include "dnn/quantize.h"

typedef struct dnn_progress {
    const dnn_quantize_options *options;
    const char *task;
    int passes, finished;
} dnn_progress;

/* `share` is of the current pass. */
static inline void dnn_progress_report(const dnn_progress *progress, double share)
{
    const dnn_quantize_options *options = progress->options;
    if (options->on_progress)
        options->on_progress(options->context, progress->task,
                             (progress->finished + share) / progress->passes);
}

static inline void dnn_progress_next(dnn_progress *progress)
{
    dnn_progress_report(progress, 1);
    progress->finished++;
}

#endif
