/* Composite operators, which are defined by a recipe that builds them from others. The recipe also
 * gives their shapes, so they need no shape rule, no lowering and no kernel. */
#ifndef DNN_GRAPH_COMPOSITE_COMPOSITE_H
#define DNN_GRAPH_COMPOSITE_COMPOSITE_H

#include "graph/builder.h"

enum { DNN_MAX_RECIPE_RESULTS = 3 };

typedef struct dnn_recipe {
    dnn_builder *builder;
    const dnn_node *node;
    dnn_value *results[DNN_MAX_RECIPE_RESULTS];
} dnn_recipe;

/* Its inputs must be inferred. */
bool dnn_node_is_composite(const dnn_node *node);

/* Sets the outputs' types and shapes, and leaves the graph as it is. */
bool dnn_infer_composite(const dnn_node *node, dnn_error *error);

/* Replaces all composite nodes of an inferred graph, once the shapes of its inputs are final. */
bool dnn_expand_composites(dnn_graph *graph, dnn_error *error);

/* For recipes. The new nodes are named after the composite one, and a NULL is passed on. */

/* Fails unless the inputs' sizes are known from that axis on. */
bool dnn_recipe_need_sizes(dnn_recipe *self, int first_axis);

dnn_node *dnn_recipe_start(dnn_recipe *self, const char *kind, dnn_value *input);
dnn_value *dnn_recipe_step(dnn_recipe *self, const char *kind, dnn_value *first, dnn_value *second);
dnn_value *dnn_recipe_number(dnn_recipe *self, float number);
dnn_value *dnn_recipe_integers(dnn_recipe *self, dnn_shape shape, const int64_t *items);
dnn_value *dnn_recipe_reshape(dnn_recipe *self, dnn_value *input, dnn_shape shape);
dnn_value *dnn_recipe_transpose(dnn_recipe *self, dnn_value *input, dnn_order order);

/* Along the axes from `first_axis` on, which are kept. */
dnn_value *dnn_recipe_reduce(dnn_recipe *self, const char *kind, dnn_value *input, int first_axis);

/* The recipes of windows over volumes. */
void dnn_convolve_volume(dnn_recipe *self);
void dnn_pool_volume(dnn_recipe *self);

#endif
