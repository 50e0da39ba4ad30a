/* What the readers of the image formats share. Their messages leave the format to the caller. */
#ifndef DNN_IO_PHOTO_FORMATS_H
#define DNN_IO_PHOTO_FORMATS_H

#include "io/photo/photo.h"

bool dnn_bmp_open(dnn_photo *photo, dnn_error *error);
bool dnn_jpeg_open(dnn_photo *photo, dnn_error *error);
bool dnn_png_open(dnn_photo *photo, dnn_error *error);
bool dnn_ppm_open(dnn_photo *photo, dnn_error *error);
bool dnn_webp_open(dnn_photo *photo, dnn_error *error);

bool dnn_photo_set_size(dnn_photo *photo, int64_t width, int64_t height, dnn_error *error);

/* Of a row as the format gives it. */
size_t dnn_photo_row_bytes(const dnn_photo *photo);

/* Reads the input's next bytes. */
bool dnn_photo_take(dnn_photo *photo, size_t count, void *bytes, dnn_error *error);

/* Fails if the input is a file with fewer bytes left, so that a small one cannot claim the memory
 * of a huge image. */
bool dnn_photo_expect(const dnn_photo *photo, uint64_t bytes, dnn_error *error);

static inline uint32_t dnn_little_endian(const uint8_t *bytes, int count)
{
    uint32_t number = 0;
    while (count-- > 0)
        number = number << 8 | bytes[count];
    return number;
}

/* A whole number in the first directory of a TIFF structure; 0 if the tag is absent. */
uint32_t dnn_tiff_number(const uint8_t *tiff, size_t size, unsigned tag);

/* From 1 to 8, where 1 is upright. */
int dnn_exif_orientation(const uint8_t *exif, size_t size);

#endif
