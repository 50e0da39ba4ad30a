/* Images whose pixels are class numbers, as data sets for segmentation have them. */
#ifndef DNN_IO_CLASS_IMAGE_H
#define DNN_IO_CLASS_IMAGE_H

#include <stdint.h>

#include "base/memory.h"

typedef struct dnn_class_image {
    int width, height;
    uint16_t *classes;
} dnn_class_image;

/* Gives a palette's indices, or the greys as they are stored. Colours are refused, and so is any
 * size but the one that `image` has. Messages name the file. */
bool dnn_read_class_image(const char *path, dnn_class_image *image, dnn_heap *heap,
                          dnn_error *error);

#endif
