/* Pieces for the rules that take several operations. Those that give a tensor work in floats and
 * pass a NULL on, so a sequence of them needs one check, at its end. */
#ifndef DNN_LOWER_COMPOSE_H
#define DNN_LOWER_COMPOSE_H

#include "lower/lowering.h"

dnn_tensor *dnn_new_floats(dnn_lowering *self, int rows, int width, int channels);

/* A constant with one channel. `numbers` must last as long as the program. */
dnn_tensor *dnn_float_plane(dnn_lowering *self, const float *numbers, int rows, int width);
dnn_tensor *dnn_float_scalar(dnn_lowering *self, float number);

dnn_tensor *dnn_append_unary(dnn_lowering *self, dnn_unary_kind kind, dnn_tensor *input);
dnn_tensor *dnn_append_binary(dnn_lowering *self, dnn_binary function, dnn_tensor *a,
                              dnn_tensor *b);

/* For an entry per position along an axis, whose length may be no more than a number in a file. */
void *dnn_position_table(dnn_lowering *self, dnn_heap *heap, size_t count, size_t size);

/* The positions 0 to `count` - 1, for an axis that a gather leaves alone. */
const int *dnn_identity_table(dnn_lowering *self, int count);

/* `value` taken as an array of `shape`, which has as many elements. */
dnn_value dnn_reshaped(const dnn_value *value, dnn_shape shape);

/* The same for a vector with a number per channel of a value of `rank` axes. */
dnn_value dnn_along_channels(const dnn_value *vector, int rank);

/* The flagged axes as the rows and the width; all the others as the channels. */
dnn_arrangement dnn_arrange_to_pool(const dnn_lowering *self, const dnn_shape *shape,
                                    const bool pooled[DNN_MAX_RANK]);

/* The flagged axes as the channels. */
dnn_arrangement dnn_arrange_to_reduce(const dnn_lowering *self, const dnn_shape *shape,
                                      const bool reduced[DNN_MAX_RANK]);

#endif
