/* Decoded photos. */
#ifndef DNN_IO_IMAGE_H
#define DNN_IO_IMAGE_H

#include "base/output.h"
#include "base/source.h"

enum { DNN_MAX_IMAGE_PIXELS = 1 << 28 };

/* Rows of 8-bit grey or RGB pixels, top row first. Release `pixels` with free(). */
typedef struct dnn_image {
    int width, height;
    int channels; /* 1 or 3 */
    uint8_t *pixels;
} dnn_image;

bool dnn_image_probe(const uint8_t *head, size_t count);

/* Decodes the PNG or JPEG at `offset`. Sample values are kept: no gamma or colour profile is
 * applied, and alpha is dropped. EXIF orientation is applied. */
bool dnn_image_read(dnn_source *source, uint64_t offset, dnn_image *image, dnn_error *error);

/* The same for a path; messages name it. */
bool dnn_image_read_file(const char *path, dnn_image *image, dnn_error *error);

bool dnn_image_allocate(dnn_image *image, int64_t width, int64_t height, int channels,
                        dnn_error *error);

/* Whether the file may be that long. Keeps a small one from claiming the memory of a huge image. */
bool dnn_image_file_has(FILE *file, uint64_t bytes);

/* This and dnn_jpeg_read leave the file at the image's end. */
bool dnn_png_read(FILE *file, dnn_image *image, dnn_error *error);

/* With a `palette` of 256 RGB colours, the pixels of a grey image are indices into it. */
bool dnn_png_write(const dnn_image *image, const uint8_t *palette, dnn_output *output,
                   dnn_error *error);

/* `orientation` gets EXIF's number, 1 to 8. */
bool dnn_jpeg_read(FILE *file, dnn_image *image, int *orientation, dnn_error *error);

#endif
