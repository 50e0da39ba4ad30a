/* What each sample of the tensors was made from: its name, and its photo. */
#ifndef DNN_DECODE_ORIGINS_H
#define DNN_DECODE_ORIGINS_H

#include "decode/answer.h"
#include "dnn/decode.h"
#include "io/inputs.h"

typedef struct dnn_sample {
    size_t number;
    const char *name;       /* of its file; NULL if unknown */
    const dnn_image *photo; /* optional */
} dnn_sample;

/* Zeroed but for its options and error, it is ready. */
typedef struct dnn_origins {
    const dnn_decode_options *options;
    dnn_error *error;
    dnn_heap heap;
    dnn_lines names;
    bool has_names;
    size_t count; /* of those taken */
    dnn_inputs *photos;
    dnn_inputs *named_file; /* of the last sample; it may have more frames */
    bool are_photos_files;  /* they come from a folder */
    size_t photo_count;
    dnn_item *photo, *next_photo;
} dnn_origins;

bool dnn_origins_read_names(dnn_origins *self);

/* Reads the next of the options' photos, if there are any. Call this before waiting for the
 * tensors: a program that writes each frame to both us and dnn-run would otherwise block. */
bool dnn_origins_look_ahead(dnn_origins *self);

/* The sample is valid until the next call. Without the options' photos, one that `wants_photo` gets
 * the file of its name, if the names have been read. */
bool dnn_origins_next(dnn_origins *self, bool wants_photo, dnn_sample *sample);

/* Checks that no name is left over, and no photo that was looked ahead to. */
bool dnn_origins_finish(dnn_origins *self);

void dnn_origins_release(dnn_origins *self);

/* The photos or arrays of one file, folder or pipe. */
dnn_inputs *dnn_open_origin(const char *path, dnn_error *error);

bool dnn_is_folder(const char *path);

/* The part after the last slash. */
const char *dnn_base_name(const char *path);

/* The path without its first folder, of Unix or of Windows; NULL if it has none. */
const char *dnn_shorter_path(const char *path);

/* The length of the path without the extension of its last part. */
int dnn_stem_length(const char *path);

#endif
