/* How an array, a table or a photo divides into the samples that a model's input takes. */
#ifndef DNN_RUN_SAMPLES_H
#define DNN_RUN_SAMPLES_H

#include "graph/graph.h"
#include "io/item.h"
#include "io/preprocess.h"

typedef struct dnn_item_samples {
    int64_t count;
    bool are_photos;             /* and so are preprocessed */
    dnn_shape pixels;            /* of photos: N,H,W,C */
    dnn_image_shape image_shape; /* of the input, for photos */
} dnn_item_samples;

bool dnn_takes_images(const dnn_value *input, dnn_image_shape *shape);

bool dnn_divide_item(const dnn_item *item, const dnn_value *input, dnn_item_samples *samples,
                     dnn_error *error);

/* What a sample without a header is for this input. `has_preprocess` if the model says how it takes
 * images. */
bool dnn_describe_raw(const dnn_value *input, dnn_input_format format, bool has_preprocess,
                      dnn_item_taker *taker, dnn_error *error);

#endif
