/* Non-maximum suppression, as ONNX defines it. Of equal scores the earlier box comes first. Every
 * tensor has one row. */
#ifndef DNN_OPS_SUPPRESS_H
#define DNN_OPS_SUPPRESS_H

#include "program/kernel.h"

enum {
    DNN_SUPPRESS_BOXES,  /* a pixel per image and box */
    DNN_SUPPRESS_SCORES, /* a pixel per image and class, a channel per box */
    /* These are single numbers, and may be absent. */
    DNN_SUPPRESS_LIMIT, /* on the picks of one class in one image */
    DNN_SUPPRESS_OVERLAP,
    DNN_SUPPRESS_THRESHOLD,
    DNN_SUPPRESS_INPUTS,
};

enum {
    DNN_SUPPRESS_PICKS, /* pixels of image, class and box; the unused ones hold -1 */
    DNN_SUPPRESS_COUNT,
    DNN_SUPPRESS_QUEUE, /* working memory: one pixel with an int32 per box */
    DNN_SUPPRESS_OUTPUTS,
};

typedef struct dnn_suppression {
    bool has_centres; /* a box is its centre and size, and not two corners */
} dnn_suppression;

extern const dnn_family dnn_suppress_family;

static inline dnn_suppression *dnn_suppression_of(const dnn_op *op)
{
    return op->parameters;
}

#endif
