/* Gives the state's inputs the values that they have when the model runs on a series of samples.
 * Profiling and quantizing can then take each sample alone, with the state as more inputs. */
#ifndef DNN_RUN_HISTORY_H
#define DNN_RUN_HISTORY_H

#include "run/state.h"

typedef struct dnn_history dnn_history;

dnn_history *dnn_history_create(const dnn_graph *graph, dnn_error *error);

/* Accepts NULL. */
void dnn_history_destroy(dnn_history *history);

/* Takes the bindings of the given inputs, and replaces those of all inputs with copies that last
 * until the next call. */
bool dnn_history_bind(dnn_history *history, bool resets, dnn_input_binding *bindings,
                      dnn_error *error);

/* Where those copies of an input are, in every call. */
void *dnn_history_copy(const dnn_history *history, int input);

#endif
