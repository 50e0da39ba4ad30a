/* The first samples of a model with state, in their order. Errors add up in the state, so a
 * quantized model is judged as it runs through these on its own state. */
#ifndef DNN_QUANT_SERIES_H
#define DNN_QUANT_SERIES_H

#include "run/history.h"

typedef struct dnn_frame {
    dnn_memory_data *given; /* for each input but those of the state */
    bool resets;
    bool is_fitted; /* whether tuning has it as a sample */
    bool is_checked;
} dnn_frame;

/* A zeroed series is empty. */
typedef struct dnn_series {
    dnn_frame *frames;
    int count, capacity;
    int checked_count;
    int given_count; /* of inputs in each frame */
} dnn_series;

/* It has room for at least `fewest` frames, or for none if the model has no state. */
bool dnn_series_start(dnn_series *series, const dnn_graph *graph, int fewest, dnn_heap *heap,
                      dnn_error *error);

/* Copies the sample that the engine is bound to, while there is room. */
bool dnn_series_add(dnn_series *series, const dnn_engine *engine, bool resets, dnn_heap *heap,
                    dnn_error *error);

/* Marks at most so many frames as checked, evenly among those that are not fitted. If all are
 * fitted, it is the last. */
void dnn_series_choose_checks(dnn_series *series, int most);

/* Takes the history through the frames from `*next` to the next one that is checked, and runs the
 * engine on that. */
bool dnn_series_run_next(const dnn_series *series, int *next, dnn_history *history,
                         dnn_engine *engine, dnn_error *error);

#endif
