/* What the common rules share among themselves. */
#ifndef DNN_LOWER_RULES_RULES_H
#define DNN_LOWER_RULES_RULES_H

#include "lower/compose.h"

/* The first answer of a dialect's rule or a common one that does not decline. */
dnn_match dnn_apply_rules(dnn_lowering *self, const dnn_node *node);

/* The value's elements in its own type: what levels mean, and not the levels. */
dnn_tensor *dnn_fetch_numbers(dnn_lowering *self, const dnn_value *value,
                              dnn_arrangement arrangement);

/* Like a computed input of the result's shape, if there is one: that then needs no copy. */
dnn_arrangement dnn_arrange_like_an_input(const dnn_lowering *self, const dnn_node *node);

/* In any type; `b` is for a binary function. Passes a NULL on. */
dnn_tensor *dnn_append_function(dnn_lowering *self, dnn_function function, dnn_type type,
                                dnn_tensor *a, dnn_tensor *b);

/* `op` has its window and kind. The output is an array of `shape`, arranged like the input. */
bool dnn_append_pool(dnn_lowering *self, const dnn_node *node, dnn_op *op, const dnn_shape *shape,
                     dnn_arrangement arrangement, int64_t images);

/* Declines a batch norm unless it lies between integers, and they can do it. */
dnn_match dnn_lower_integer_affine(dnn_lowering *self, const dnn_node *node,
                                   const dnn_affine *affine);

/* Where a Resize's output position lies on its input, in floats as other runtimes work it out. */
float dnn_resize_position(const dnn_node *node, int axis, float scale, int position);

#endif
