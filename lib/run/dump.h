/* Writing every layer's result to a folder. */
#ifndef DNN_RUN_DUMP_H
#define DNN_RUN_DUMP_H

#include "io/dump.h"
#include "run/engine.h"

/* Samples wait in one temporary file, so that neither memory nor the number of open files grows
 * with the model, and the folder changes only once all have run. A zeroed dump is empty. */
typedef struct dnn_dump {
    const char *folder;
    dnn_heap heap;
    dnn_dump_index old; /* of what the folder holds until then */
    struct dnn_dump_part *parts;
    int part_count;
    dnn_source spool;
    uint64_t sample_bytes;
    int64_t sample_count;
} dnn_dump;

/* Binds the engine's observed tensors. Release the dump also after a failure. */
bool dnn_dump_start(dnn_dump *dump, dnn_engine *engine, const char *folder, dnn_error *error);

/* Keeps what the last pass gave. */
static inline void dnn_dump_keep_sample(dnn_dump *dump)
{
    dump->sample_count++;
}

/* Writes the files and the index, and removes what is left of an earlier dump there. */
bool dnn_dump_finish(dnn_dump *dump, dnn_error *error);

void dnn_dump_release(dnn_dump *dump);

/* The shape of `count` results of a port, one after another. */
dnn_shape dnn_port_stacked_shape(const dnn_port *port, int64_t count);

#endif
