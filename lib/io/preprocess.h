/* From a photo to a model's input. */
#ifndef DNN_IO_PREPROCESS_H
#define DNN_IO_PREPROCESS_H

#include "dnn/model.h"
#include "io/image.h"
#include "tensor/data.h"

/* Values become (pixel - mean) / std, after bilinear resizing without a low-pass filter. */
typedef struct dnn_preprocess {
    float mean[3], std[3]; /* for red, green and blue, whatever the order in the tensor */
    bool bgr;
    dnn_resize resize;
    bool align_corners; /* Darknet's sampling; otherwise OpenCV's, by pixel centres */
} dnn_preprocess;

/* Where a photo lies on the input, in input pixels. A crop reaches past the edges. */
typedef struct dnn_placement {
    int left, top, width, height;
} dnn_placement;

dnn_placement dnn_place_image(dnn_resize resize, int image_width, int image_height, int width,
                              int height);

/* The geometry of an input that can take photos. */
typedef struct dnn_image_shape {
    int width, height, channels;
    bool is_planar; /* NCHW; otherwise NHWC */
} dnn_image_shape;

/* Whether `shape` is NCHW or NHWC with 1 or 3 channels. Open sizes are given as -1. */
bool dnn_image_shape_of(const dnn_shape *shape, dnn_image_shape *image_shape);

/* One sample of floats, computed from the photo as it is read. */
typedef struct dnn_image_data {
    dnn_data data;
    const dnn_image *image;
    dnn_preprocess preprocess;
    dnn_image_shape shape;
    dnn_placement placement;
} dnn_image_data;

dnn_image_data dnn_data_from_image(const dnn_image *image, const dnn_preprocess *preprocess,
                                   dnn_image_shape shape);

#endif
