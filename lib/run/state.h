/* A model's state between two passes. */
#ifndef DNN_RUN_STATE_H
#define DNN_RUN_STATE_H

#include "run/engine.h"

/* A zeroed one is that of a model without state. */
typedef struct dnn_state {
    struct dnn_state_part *parts;
    int count;
    size_t bytes;
} dnn_state;

/* It lives in the heap of the engine's program, and starts as after a reset. */
bool dnn_state_create(dnn_state *state, dnn_engine *engine, dnn_error *error);

void dnn_state_reset(dnn_state *state);

/* The value that the next pass will start from. */
const dnn_data *dnn_state_value(const dnn_state *state, int index);

/* One pass of the engine, whose other ports are bound. Unless it `advances`, the state stays. */
bool dnn_state_pass(dnn_state *state, dnn_engine *engine, bool advances, dnn_error *error);

#endif
