/* Layers that several frameworks have, as finished nodes. These follow the builder's rule: after a
 * failure they do nothing and return NULL. */
#ifndef DNN_IMPORT_COMPOSE_H
#define DNN_IMPORT_COMPOSE_H

#include "graph/builder.h"

/* Add, Mul or Pow with a number; `input` itself where that changes nothing. */
dnn_value *dnn_compose_number(dnn_builder *builder, const char *kind, const char *name,
                              dnn_value *input, double number);

/* A float constant whose elements are all the same. */
dnn_value *dnn_compose_filled(dnn_builder *builder, const char *name, dnn_shape shape,
                              float number);

/* An operator whose only attribute is `alpha`, or `axis`. */
dnn_value *dnn_compose_with_alpha(dnn_builder *builder, const char *kind, const char *name,
                                  dnn_value *input, double alpha);
dnn_value *dnn_compose_with_axis(dnn_builder *builder, const char *kind, const char *name,
                                 dnn_value *input, int axis);

/* `high` may be infinite. */
dnn_value *dnn_compose_clip(dnn_builder *builder, const char *name, dnn_value *input, double low,
                            double high);

/* Squeeze, Unsqueeze, or a reduction, which keeps its axis. */
dnn_value *dnn_compose_along(dnn_builder *builder, const char *kind, const char *name,
                             dnn_value *input, int axis);

dnn_value *dnn_compose_concat(dnn_builder *builder, const char *name, dnn_value *const *parts,
                              int count, int axis);

dnn_value *dnn_compose_transpose(dnn_builder *builder, const char *name, dnn_value *input,
                                 const dnn_shape *order);

typedef struct dnn_margins {
    int64_t before[DNN_MAX_RANK], after[DNN_MAX_RANK]; /* negative ones crop */
    const char *mode;                                  /* ONNX's; NULL for `fill` */
    double fill;
} dnn_margins;

dnn_value *dnn_compose_pad(dnn_builder *builder, const char *name, dnn_value *input,
                           const dnn_margins *margins);

/* Repeats each pixel, or interpolates with the corners aligned. */
dnn_value *dnn_compose_enlarge(dnn_builder *builder, const char *name, dnn_value *input,
                               double factor, bool is_bilinear);

/* Bilinear, with the corners aligned. */
dnn_value *dnn_compose_resize(dnn_builder *builder, const char *name, dnn_value *input,
                              int64_t height, int64_t width);

/* Pooling as Caffe and Torch have it. */
typedef struct dnn_pooling_rule {
    dnn_window window;
    bool is_max;
    bool rounds_up;
    bool counts_padding; /* in the divisor, which never counts the overhang from rounding up */
} dnn_pooling_rule;

dnn_value *dnn_compose_pool(dnn_builder *builder, const char *name, dnn_value *input,
                            dnn_pooling_rule rule);

/* The places of the maxima that a MaxPool node found; NULL after a failure. */
dnn_value *dnn_compose_pool_indices(dnn_builder *builder, dnn_node *pool);

/* Puts values at those places, in zeros of the height and width that the pool was given. */
dnn_value *dnn_compose_unpool(dnn_builder *builder, const char *name, dnn_value *input,
                              dnn_value *indices);

#endif
