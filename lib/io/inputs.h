/* The arrays and images that a list of files, folders and pipes holds, one after another. */
#ifndef DNN_IO_INPUTS_H
#define DNN_IO_INPUTS_H

#include "dnn/inputs.h"
#include "io/image.h"
#include "io/npy.h"

/* An array, or an image, which has `image.pixels` set and the shape 1,H,W,C. */
typedef struct dnn_item {
    const char *name; /* of its file */
    bool starts_file; /* several arrays may follow one another in a file or a pipe */
    dnn_shape shape;
    const dnn_data *data;
    dnn_image image;
    dnn_heap heap;
    dnn_source *source; /* its own */
    dnn_source *pipe;   /* or else borrowed from the inputs */
    dnn_npy_header header;
} dnn_item;

/* Reads a whole file as one array of a format that a higher layer knows. */
typedef struct dnn_array_format {
    bool (*probe)(const uint8_t *head, size_t count);
    bool (*read)(dnn_source *source, dnn_item *item, dnn_error *error);
} dnn_array_format;

dnn_inputs *dnn_inputs_create(const char *const *paths, int count, dnn_array_format other_format,
                              dnn_error *error);

/* Takes the next item, or sets `*item` to NULL at the end. An item that is sequential can be
 * read only until another is asked for. */
bool dnn_inputs_next(dnn_inputs *inputs, dnn_item **item, dnn_error *error);

/* Looks `ahead` items past the next without taking any. */
bool dnn_inputs_peek(dnn_inputs *inputs, int ahead, const dnn_item **item, dnn_error *error);

/* How many items are certainly left, found without reading on. */
size_t dnn_inputs_known_count(const dnn_inputs *inputs);

/* Whether the next item is still unread, and starts a regular file: reading it cannot block. */
bool dnn_inputs_reach_plain_file(const dnn_inputs *inputs);

/* Makes a sequential item, of which nothing was read yet, readable in any order and for good. */
bool dnn_item_spool(dnn_item *item, dnn_error *error);

/* Accepts NULL. */
void dnn_item_free(dnn_item *item);

#endif
