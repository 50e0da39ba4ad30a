/* From a model's outputs to classes, boxes, masks, text or images. */
#ifndef DNN_DECODE_H
#define DNN_DECODE_H

#include "dnn/model.h"

/* Zero means the default. */
typedef struct dnn_decode_options {
    int top; /* the most per sample: 5 classes, but a mask's all; see dnn-decode(1) */
    const double *threshold; /* the least score: none for classes, 0.25 for boxes */
    const char *names;       /* a file with each sample's name, one a line */
    /* A photo, a folder of them or a stream of frames: boxes and masks are given in their pixels.
     */
    const char *image;
    const char
        *draw; /* a PNG to write, a folder for them, or a pipe: the photos with the answers */
    const char *truth; /* the true classes, boxes or masks: report the accuracy instead */
    bool as_text;      /* print the tensors' numbers instead */
    bool as_json;
    /* The folder of the model's export for PipeCNN. In place of the tensors, which may be NULL,
     * each of `buffers` is then a file with the design's last buffer for one sample. */
    const char *pipecnn;
    int vec_size; /* the design's VEC_SIZE, which `pipecnn` needs */
    const char *const *buffers;
    int buffer_count;

    const double *iou; /* the overlap beyond which the weaker of two boxes is dropped */
    bool per_class;    /* with `truth`, the table has a row for each class */
    double *accuracy;  /* with `truth`, gets the top-1 accuracy, the mAP50-95 or the mean IoU */
} dnn_decode_options;

/* `tensors` are what dnn_runner_run_inputs wrote for this model. `options` may be NULL. */
bool dnn_decode(const dnn_model *model, dnn_inputs *tensors, const dnn_decode_options *options,
                dnn_output *output, dnn_error *error);

#endif
