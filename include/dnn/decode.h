/* From a model's outputs to classes, boxes, masks or text. */
#ifndef DNN_DECODE_H
#define DNN_DECODE_H

#include "dnn/model.h"

/* Zero means the default. */
typedef struct dnn_decode_options {
    int top;                 /* the most per sample: 5 classes, but all boxes or mask classes */
    const double *threshold; /* the least score: none for classes, 0.25 for boxes */
    const char *names;       /* a file with each sample's name, one a line */
    const char *image;       /* the photo: boxes and masks are given in its pixels */
    const char *draw;        /* a PNG to write: the photo with what was found, or a mask */
    const char *truth;       /* an npy array of class numbers: report the accuracy instead */
    bool as_text;            /* print the tensors' numbers instead */
    bool as_json;
    /* The folder of the model's export for PipeCNN. In place of the tensors, which may be NULL,
     * each of `buffers` is then a file with the design's last buffer for one sample. */
    const char *pipecnn;
    int vec_size; /* the design's VEC_SIZE, which `pipecnn` needs */
    const char *const *buffers;
    int buffer_count;
} dnn_decode_options;

/* `tensors` are what dnn_runner_run_inputs wrote for this model. `options` may be NULL. */
bool dnn_decode(const dnn_model *model, dnn_inputs *tensors, const dnn_decode_options *options,
                dnn_output *output, dnn_error *error);

#endif
