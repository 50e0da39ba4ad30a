/* Decoded photos. */
#ifndef DNN_IO_IMAGE_H
#define DNN_IO_IMAGE_H

#include "base/output.h"
#include "io/photo/photo.h"

/* Rows of 8-bit grey or RGB pixels, top row first. Release `pixels` with free(). */
typedef struct dnn_image {
    int width, height;
    int channels; /* 1 or 3 */
    uint8_t *pixels;
} dnn_image;

/* Reads an open photo whole: upright, without alpha, and rounded to 8 bits. */
bool dnn_image_decode(dnn_photo *photo, dnn_image *image, dnn_error *error);

/* The same for a path; messages name it. */
bool dnn_image_read_file(const char *path, dnn_image *image, dnn_error *error);

bool dnn_image_allocate(dnn_image *image, int64_t width, int64_t height, int channels,
                        dnn_error *error);

/* With a `palette` of 256 RGB colours, the pixels of a grey image are indices into it. */
bool dnn_png_write(const dnn_image *image, const uint8_t *palette, dnn_output *output,
                   dnn_error *error);

#endif
