/* Resizing a photo while its rows are decoded. Only what the result needs is kept: the rows and
 * columns that it blends, or their filtered means. That is never more than the photo has, nor
 * more than twice the result in each direction. */
#ifndef DNN_IO_RESAMPLE_H
#define DNN_IO_RESAMPLE_H

#include "io/photo/photo.h"

/* Of the photo resized to `length`, the positions from `first` to `first + count - 1` are wanted.
 */
typedef struct dnn_visible_part {
    int length, first, count;
} dnn_visible_part;

typedef struct dnn_resampling {
    dnn_visible_part rows, columns; /* of the upright photo */
    bool align_corners, antialias;
} dnn_resampling;

/* The two kept lines that a position lies between, as offsets, and the share of the second. */
typedef struct dnn_tap {
    size_t low, high;
    float share;
} dnn_tap;

/* A zeroed one is empty. */
typedef struct dnn_resampled {
    dnn_heap heap;
    dnn_tap *rows, *columns;       /* one for each wanted position */
    int photo_width, photo_height; /* upright */
    int channels;
    bool is_deep;
    void *samples;
} dnn_resampled;

/* Reads the photo to its end. Release the result's heap also after a failure. */
bool dnn_resample(dnn_photo *photo, const dnn_resampling *wanted, dnn_resampled *result,
                  dnn_error *error);

/* From 0 to 255, and not rounded. `row` and `column` count from the first wanted. */
float dnn_resampled_at(const dnn_resampled *self, int row, int column, int colour);

#endif
