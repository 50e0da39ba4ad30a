/* The arrays and images in one file or pipe. */
#ifndef DNN_IO_ITEM_H
#define DNN_IO_ITEM_H

#include "dnn/inputs.h"
#include "io/image.h"
#include "io/npy.h"
#include "io/resample.h"

#define DNN_BINARY_EXTENSIONS ".npy .png .jpg .jpeg .ppm .pgm .bmp .webp"

typedef enum dnn_item_kind {
    DNN_ITEM_ARRAY,
    DNN_ITEM_TABLE,  /* rows and columns of doubles, which are yet to be divided into samples */
    DNN_ITEM_PIXELS, /* an array of bytes that is known to be images */
    DNN_ITEM_PHOTO,  /* has the shape 1,H,W,C and the type uint8 */
} dnn_item_kind;

typedef struct dnn_item {
    const char *name; /* of its file */
    int64_t index;    /* several may follow one another in a file or a pipe */
    bool is_archived; /* in an npz file */
    dnn_item_kind kind;
    dnn_shape shape;
    const dnn_data *data; /* a photo's can be read only once it is decoded whole */
    dnn_heap heap;

    /* A photo is decoded once: whole into `image`, or by rows into `resampled`. */
    dnn_photo photo;
    dnn_image image;
    dnn_resampled resampled;

    dnn_source *source; /* its own */
    dnn_source *pipe;   /* or else borrowed from its file */
    dnn_npy_header header;
} dnn_item;

/* Reads a whole file as one array of a format that a higher layer knows. */
typedef struct dnn_array_format {
    bool (*probe)(const uint8_t *head, size_t count);
    bool (*read)(dnn_source *source, dnn_item *item, dnn_error *error);
} dnn_array_format;

/* An input of the model that the items are for. */
typedef struct dnn_item_taker {
    const char *name;
    /* What a sample without a header is, once that is known. */
    dnn_item_kind raw_kind;
    dnn_type raw_type;
    dnn_shape raw_shape;
} dnn_item_taker;

typedef struct dnn_item_rules {
    dnn_input_format format;
    dnn_array_format other_format;
    dnn_item_taker *takers;
    int taker_count;
} dnn_item_rules;

/* A zeroed one is closed. It must stay in its place while it is open. */
typedef struct dnn_item_file {
    dnn_source_cursor cursor; /* where the next item would start */
    const char *array;        /* of an npz file, the only one to read; optional */
    int64_t item_count;
    bool is_spent;
    struct dnn_npz *archive;
    /* If the last item was a photo: its size, and how many attachments may still follow. */
    int photo_width, photo_height, attachments;
} dnn_item_file;

/* Sets `*item` to NULL at the end. The file's last item must be spooled or done with. */
bool dnn_item_file_next(dnn_item_file *file, const dnn_item_rules *rules,
                        const dnn_item_taker *taker, dnn_item **item, dnn_error *error);

/* Whether another item is certain to follow, and whether none is; both found without reading. */
bool dnn_item_file_has_more(const dnn_item_file *file);
bool dnn_item_file_has_ended(const dnn_item_file *file);

void dnn_item_file_close(dnn_item_file *file);

/* Makes an item, of which nothing was read yet, readable in any order and for good. */
bool dnn_item_spool(dnn_item *item, dnn_error *error);

/* Gives a photo its `image` and its `data`. */
bool dnn_item_decode(dnn_item *item, dnn_error *error);

/* Puts the item's file before the message, and which frame of it a photo is. Returns false. */
bool dnn_item_blame(const dnn_item *item, dnn_error *error);

/* Accepts NULL. */
void dnn_item_free(dnn_item *item);

/* `extensions` is like ".png .jpg". Case does not count. */
bool dnn_has_extension(const char *path, const char *extensions);

#endif
