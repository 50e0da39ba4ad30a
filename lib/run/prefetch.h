/* Decoding the next file on a thread of its own while a sample runs. */
#ifndef DNN_RUN_PREFETCH_H
#define DNN_RUN_PREFETCH_H

#include <pthread.h>

#include "run/feed.h"

/* A zeroed one is idle. */
typedef struct dnn_prefetch {
    dnn_feed *feed; /* while the thread runs */
    pthread_t thread;
    bool ok;
    dnn_error error;
    char notes[2048]; /* held back for the caller's thread, one a line */
} dnn_prefetch;

/* Does nothing if a pipe would have to be read. Take no other batch until it is finished. */
void dnn_prefetch_start(dnn_prefetch *self, dnn_feed *feed);

/* Waits for the thread. If `ok`, passes on its notes and its failure. */
bool dnn_prefetch_finish(dnn_prefetch *self, bool ok, dnn_error *error);

#endif
