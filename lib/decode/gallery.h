/* Where the drawings go: into one file, into a folder, or one after another down a pipe. */
#ifndef DNN_DECODE_GALLERY_H
#define DNN_DECODE_GALLERY_H

#include "base/map.h"
#include "decode/origins.h"

/* Zeroed but for its path, it is empty. */
typedef struct dnn_gallery {
    const char *path;
    dnn_output *output; /* unless it is a folder */
    size_t count;
    dnn_heap heap;
    dnn_map taken; /* the names that a folder's files got from their photos */
} dnn_gallery;

bool dnn_gallery_add(dnn_gallery *self, const dnn_answer *answer, const dnn_sample *sample,
                     dnn_error *error);

/* Puts a lone file in place if `ok`. A folder has had each of its files at once. */
bool dnn_gallery_close(dnn_gallery *self, bool ok, dnn_error *error);

#endif
