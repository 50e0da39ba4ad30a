/* Computing tensors of a graph in one pass, with others set from outside. What a layer does to
 * given inputs then shows apart from all that came before it. */
#ifndef DNN_PROFILE_REPLAY_H
#define DNN_PROFILE_REPLAY_H

#include "run/engine.h"

/* What to do with one tensor. Elements are read anew in each pass. */
typedef struct dnn_replay_role {
    const float *given; /* if set, the tensor's readers get these instead */
    dnn_sink *watcher;  /* if set, gets the tensor as it is computed */
} dnn_replay_role;

/* A zeroed replay is empty, and its passes do nothing. */
typedef struct dnn_replay {
    dnn_graph graph;
    dnn_engine engine;
} dnn_replay;

/* `roles` go by value index; `samples` has an array for each input of the graph. Release the
 * replay also after a failure. */
bool dnn_replay_start(dnn_replay *replay, const dnn_graph *graph, const dnn_replay_role *roles,
                      void *const *samples, int threads, dnn_error *error);

bool dnn_replay_pass(dnn_replay *replay, dnn_error *error);

void dnn_replay_release(dnn_replay *replay);

/* Binds an engine's input to an array of the value's type and shape. */
bool dnn_bind_array(dnn_engine *engine, int input, const dnn_value *value, const void *elements,
                    dnn_error *error);

#endif
