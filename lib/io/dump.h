/* The index of a folder that holds one npy array per layer. dnn-run(1) describes it. */
#ifndef DNN_IO_DUMP_H
#define DNN_IO_DUMP_H

#include "base/memory.h"
#include "dnn/output.h"

typedef struct dnn_dump_layer {
    const char *name;
    const char *file;        /* within the folder */
    bool has_moved_channels; /* NHWC in the file, and NCHW in the model */
    double scale;            /* if not 0, the integer q means (q - zero_point) * scale */
    int zero_point;
} dnn_dump_layer;

typedef struct dnn_dump_index {
    dnn_dump_layer *layers; /* in the model's order */
    int count;
} dnn_dump_index;

/* A plain file name that sorts by `number`, of `count` in all, whatever the layer's name holds. */
const char *dnn_numbered_name(dnn_heap *heap, int number, int count, const char *layer,
                              dnn_error *error);

/* The same with the extension of a dump's files. */
const char *dnn_dump_file_name(dnn_heap *heap, int number, int count, const char *layer,
                               dnn_error *error);

bool dnn_dump_has_index(const char *folder);

bool dnn_dump_read_index(const char *folder, dnn_heap *heap, dnn_dump_index *index,
                         dnn_error *error);

/* The result is still to be committed. */
dnn_output *dnn_dump_write_index(const char *folder, const dnn_dump_index *index, dnn_error *error);

#endif
