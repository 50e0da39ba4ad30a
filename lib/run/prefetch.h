/* Decoding the next file on a thread of its own while a sample runs. */
#ifndef DNN_RUN_PREFETCH_H
#define DNN_RUN_PREFETCH_H

#include <pthread.h>

#include "io/inputs.h"

/* A zeroed one is idle. */
typedef struct dnn_prefetch {
    dnn_inputs *inputs; /* while the thread runs */
    pthread_t thread;
    bool ok;
    dnn_error error;
    char notes[2048]; /* held back for the caller's thread, one a line */
} dnn_prefetch;

/* Does nothing if a pipe would have to be read. Leave the inputs alone until it is finished. */
void dnn_prefetch_start(dnn_prefetch *self, dnn_inputs *inputs);

/* Waits for the thread. If `ok`, passes on its notes and its failure. */
bool dnn_prefetch_finish(dnn_prefetch *self, bool ok, dnn_error *error);

#endif
