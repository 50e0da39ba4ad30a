/* From a photo to a model's input. */
#ifndef DNN_IO_PREPROCESS_H
#define DNN_IO_PREPROCESS_H

#include "dnn/model.h"
#include "io/image.h"
#include "io/resample.h"
#include "tensor/data.h"

/* Values become (pixel - mean) / std, after bilinear resizing. From `align_corners` on, zero is the
 * default. */
typedef struct dnn_preprocess {
    float mean[3], std[3]; /* for red, green and blue, whatever the order in the tensor */
    bool bgr;
    dnn_resize resize;
    bool align_corners; /* Darknet's sampling; otherwise OpenCV's, by pixel centres */
    bool antialias;     /* Pillow's: the filter widens as the photo shrinks */
    bool rounds_size;   /* the side that follows from the other is rounded to nearest, not down */
    /* The photo is fitted to the input's size over this, and centred as torchvision does it. */
    double crop_fraction;
    dnn_grey letterbox_fill; /* by default 127.5 */
    dnn_grey background;     /* behind transparent pixels; by default alpha is dropped */
} dnn_preprocess;

bool dnn_preprocess_check(const dnn_preprocess *preprocess, dnn_error *error);

/* Where a photo lies on the input, in input pixels. A crop reaches past the edges. The input's x is
 * the photo's (x - left) * image_width / width. */
typedef struct dnn_placement {
    int left, top, width, height;
} dnn_placement;

dnn_placement dnn_place_image(const dnn_preprocess *preprocess, int image_width, int image_height,
                              int width, int height);

/* The geometry of an input that can take photos. */
typedef struct dnn_image_shape {
    int width, height, channels;
    bool is_planar; /* NCHW; otherwise NHWC */
} dnn_image_shape;

/* Whether `shape` is NCHW or NHWC with 1 or 3 channels. Open sizes are given as -1. */
bool dnn_image_shape_of(const dnn_shape *shape, dnn_image_shape *image_shape);

/* The colour that a channel of the input holds, counted from red. */
int dnn_colour_of(const dnn_preprocess *preprocess, const dnn_image_shape *shape, int channel);

float dnn_normalize(const dnn_preprocess *preprocess, int colour, float pixel);

/* Sees an array's shape as N,H,W,C, if it is that, H,W,C, N,H,W or H,W, with 1 or 3 channels. */
bool dnn_shape_as_pixels(const dnn_shape *shape, dnn_shape *pixels);

/* Reads the photo, and keeps what lies on an input of that shape. */
bool dnn_fit_photo(dnn_photo *photo, const dnn_preprocess *preprocess, dnn_image_shape shape,
                   dnn_resampled *fitted, dnn_error *error);

/* One sample of floats, computed from the fitted photo as it is read. */
typedef struct dnn_image_data {
    dnn_data data;
    const dnn_resampled *fitted;
    dnn_preprocess preprocess;
    dnn_image_shape shape;
    dnn_placement placement;
} dnn_image_data;

dnn_image_data dnn_data_from_image(const dnn_resampled *fitted, const dnn_preprocess *preprocess,
                                   dnn_image_shape shape);

#endif
