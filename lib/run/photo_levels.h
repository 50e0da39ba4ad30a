/* Photos for inputs that take integers, as TFLite's do. */
#ifndef DNN_RUN_PHOTO_LEVELS_H
#define DNN_RUN_PHOTO_LEVELS_H

#include "graph/graph.h"
#include "io/preprocess.h"
#include "program/fixed.h"

/* Preprocessed floats, rounded as they are read. */
typedef struct dnn_photo_levels {
    dnn_data data;
    const dnn_data *reals;
    dnn_quant_params format;
    bool fills_type; /* black is the lowest level and white the highest */
} dnn_photo_levels;

/* With a mean or a std, the floats are rounded to the input's own format. Plain pixel / 255 fills
 * the type instead, since such a model's format was chosen to hold its pixels. */
bool dnn_photo_levels_start(dnn_photo_levels *levels, const dnn_value *input,
                            const dnn_preprocess *preprocess, const dnn_data *reals,
                            dnn_error *error);

#endif
