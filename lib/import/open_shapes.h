/* Open dimensions of a model's inputs, filled from the data that they will get. */
#ifndef DNN_IMPORT_OPEN_SHAPES_H
#define DNN_IMPORT_OPEN_SHAPES_H

#include "dnn/inputs.h"
#include "graph/graph.h"

/* Fills open dimensions from `first_axis` on, from the `index`th of the `inputs`, if there are any.
 */
bool dnn_fill_open_shape(dnn_value *input, dnn_inputs *inputs, int index, int first_axis,
                         dnn_error *error);

/* The same for all of a graph's inputs, which must have a rank afterwards. */
bool dnn_fill_open_shapes(dnn_graph *graph, dnn_inputs *inputs, int first_axis, dnn_error *error);

/* A model that was exported for any size may still name the one that its photos are fitted to. */
bool dnn_take_preferred_size(dnn_graph *graph, dnn_inputs *inputs, dnn_error *error);

/* For a failed inference: says if the size was a photo's, since many graphs take only multiples of
 * their stride. Returns false. */
bool dnn_blame_lent_size(const dnn_inputs *inputs, dnn_error *error);

#endif
