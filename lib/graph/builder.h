/* Adding to a graph. After a failure every call does nothing and returns NULL, so a sequence of
 * calls needs one check, at its end. Names are copied, and get a suffix if they are taken. */
#ifndef DNN_GRAPH_BUILDER_H
#define DNN_GRAPH_BUILDER_H

#include "graph/node.h"
#include "tensor/window.h"

enum { DNN_MAX_NODES = 1 << 17 };

typedef struct dnn_builder {
    dnn_graph *graph;
    dnn_error *error;
    bool failed;
} dnn_builder;

/* Records a failure, unless there already is one. */
void dnn_build_fail_as(dnn_builder *builder, dnn_error_code code, const char *format, ...)
    DNN_PRINTF(3);
#define dnn_build_fail(builder, ...) dnn_build_fail_as(builder, DNN_ERROR_OTHER, __VA_ARGS__)

/* Records the failure of another call, if `ok` is false. Returns whether all is well. */
bool dnn_build_check(dnn_builder *builder, bool ok);

void *dnn_build_alloc(dnn_builder *builder, size_t count, size_t size);

/* "base/part", for the tensors and layers inside a layer. "" after a failure. */
const char *dnn_build_name(dnn_builder *builder, const char *base, const char *part);

dnn_value *dnn_build_value(dnn_builder *builder, const char *name);
void dnn_build_rename(dnn_builder *builder, dnn_value *value, const char *name);
void dnn_build_mark_input(dnn_builder *builder, dnn_value *value);
void dnn_build_mark_output(dnn_builder *builder, dnn_value *value);

/* NULL data is a failure that has been reported already. */
dnn_value *dnn_build_constant(dnn_builder *builder, const char *name, dnn_shape shape,
                              const dnn_data *data);

/* These copy the elements. */
dnn_value *dnn_build_array(dnn_builder *builder, const char *name, dnn_type type, dnn_shape shape,
                           const void *elements);
dnn_value *dnn_build_int64s(dnn_builder *builder, const char *name, const int64_t *items,
                            int count);
dnn_value *dnn_build_scalar(dnn_builder *builder, const char *name, float number);

/* A node with one input so far, or none for NULL. */
dnn_node *dnn_build_node(dnn_builder *builder, const char *kind, const char *name,
                         dnn_value *input);
void dnn_build_append(dnn_builder *builder, dnn_node *node);
void dnn_build_input(dnn_builder *builder, dnn_node *node, dnn_value *input);
void dnn_build_output(dnn_builder *builder, dnn_node *node, dnn_value *output);

/* Each replaces an attribute of the same name. */
void dnn_build_attribute(dnn_builder *builder, dnn_node *node, dnn_attribute attribute);
void dnn_build_int(dnn_builder *builder, dnn_node *node, const char *name, int64_t number);
void dnn_build_ints(dnn_builder *builder, dnn_node *node, const char *name, const int64_t *items,
                    int count);
void dnn_build_float(dnn_builder *builder, dnn_node *node, const char *name, float number);
void dnn_build_string(dnn_builder *builder, dnn_node *node, const char *name, const char *text);

/* kernel_shape, strides, pads and, where needed, dilations. */
void dnn_build_window(dnn_builder *builder, dnn_node *node, const dnn_window *window);

/* Infers the node and returns its first output. Without one, it gets one of its own name. */
dnn_value *dnn_build_finish(dnn_builder *builder, dnn_node *node);

/* A finished node without attributes; `second` may be NULL. */
dnn_value *dnn_build_simple(dnn_builder *builder, const char *kind, const char *name,
                            dnn_value *first, dnn_value *second);

dnn_value *dnn_build_reshape(dnn_builder *builder, const char *name, dnn_value *input,
                             dnn_shape shape);
dnn_value *dnn_build_slice(dnn_builder *builder, const char *name, dnn_value *input, int axis,
                           int64_t start, int64_t end, int64_t step);

#endif
