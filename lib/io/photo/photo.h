/* Images that are decoded a row at a time, from a file or from their place in a pipe. */
#ifndef DNN_IO_PHOTO_H
#define DNN_IO_PHOTO_H

#include "tensor/data.h"

#define DNN_PHOTO_FORMATS "PNG, JPEG, PPM, BMP or WebP"

enum { DNN_MAX_IMAGE_PIXELS = 1 << 28, DNN_DEEP_PER_BYTE = UINT16_MAX / UINT8_MAX };

typedef struct dnn_source_cursor {
    dnn_source *source;
    uint64_t offset;
} dnn_source_cursor;

typedef struct dnn_grey {
    bool is_given;
    float value; /* from 0 to 255 */
} dnn_grey;

/* A zeroed one is closed. Sample values are kept: no gamma or colour profile is applied. */
typedef struct dnn_photo dnn_photo;
struct dnn_photo {
    int width, height; /* as stored */
    int orientation;   /* EXIF's number, from 1 to 8 */
    int channels;      /* 1 or 3 */
    bool is_deep;      /* samples are uint16_t, and 65535 is white */
    int attachments;   /* the previews and gain maps that follow it in its file */
    /* If the format cannot go by rows: what the photo is, and the memory that decoding it takes. */
    const char *whole_kind;
    uint64_t whole_bytes;

    /* The caller's to set: the first before opening, the second before reading. */
    bool keeps_indices; /* a palette's indices stand in for its colours */
    dnn_grey background;
    bool lost_alpha; /* a row had transparent pixels, and there is no background */

    /* The format's. Its rows have alpha after each pixel's colours if `has_alpha`. It has one of
     * the two readers, and `finish` moves the input to the image's end. */
    const char *format;
    dnn_source_cursor *input;
    bool has_alpha;
    bool (*read_row)(dnn_photo *photo, uint8_t *row, dnn_error *error);
    bool (*read_whole)(dnn_photo *photo, uint8_t *rows, dnn_error *error);
    bool (*finish)(dnn_photo *photo, dnn_error *error); /* optional */
    void (*release)(dnn_photo *photo);                  /* optional */
    void *decoder;                                      /* goes to free() */

    int rows_read;
    uint8_t *row, *held_rows;
};

bool dnn_photo_probe(const uint8_t *head, size_t count);

/* Reads the header. The input is the photo's until the last row is read or it is held, and then
 * stands at the image's end. Close the photo also after a failure. */
bool dnn_photo_open(dnn_photo *photo, dnn_source_cursor *input, dnn_error *error);

/* Sample `index` of an array of bytes whose shape is N,H,W,C. */
bool dnn_photo_open_array(dnn_photo *photo, const dnn_data *data, const dnn_shape *shape,
                          int64_t index, dnn_error *error);

void dnn_photo_close(dnn_photo *photo);

/* The next row as stored, without alpha. It lasts until the next call. */
const void *dnn_photo_next_row(dnn_photo *photo, dnn_error *error);

/* Decodes all rows now, unless one was read already. */
bool dnn_photo_hold(dnn_photo *photo, dnn_error *error);

static inline float dnn_sample_at(const void *samples, size_t index, bool is_deep)
{
    return (float)(is_deep ? ((const uint16_t *)samples)[index]
                           : ((const uint8_t *)samples)[index]);
}

/* Rounds a value that is within the samples' range. */
static inline void dnn_sample_set(void *samples, size_t index, bool is_deep, float value)
{
    int nearest = (int)(value + 0.5F); // NOLINT(bugprone-incorrect-roundings): never negative
    if (is_deep)
        ((uint16_t *)samples)[index] = (uint16_t)nearest;
    else
        ((uint8_t *)samples)[index] = (uint8_t)nearest;
}

/* How the stored rows and columns lie in the upright image. */
typedef struct dnn_turn {
    int width, height; /* upright */
    bool is_transposed;
    bool mirrors_columns, mirrors_rows; /* as stored */
} dnn_turn;

dnn_turn dnn_photo_turn(const dnn_photo *photo);

/* The number of a stored pixel in the upright image, counted by rows. */
size_t dnn_photo_upright_index(const dnn_photo *photo, int x, int y);

#endif
