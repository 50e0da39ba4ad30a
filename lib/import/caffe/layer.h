/* Shorthand for the files that read layers. */
#ifndef DNN_IMPORT_CAFFE_LAYER_H
#define DNN_IMPORT_CAFFE_LAYER_H

#include "import/caffe/caffe.h"
#include "import/compose.h"

static inline const dnn_text_field *field(const dnn_caffe *net, const char *name)
{
    return dnn_text_find(net->parameters, name);
}

static inline int integer(dnn_caffe *net, const char *name, int fallback)
{
    return dnn_caffe_int(net, field(net, name), fallback);
}

static inline float real(dnn_caffe *net, const char *name, float fallback)
{
    return dnn_caffe_real(net, field(net, name), fallback);
}

static inline bool flag(dnn_caffe *net, const char *name, bool fallback)
{
    return dnn_caffe_flag(net, field(net, name), fallback);
}

static inline const char *part(dnn_caffe *net, const char *name)
{
    return dnn_build_name(net->builder, net->name, name);
}

static inline dnn_node *start(dnn_caffe *net, const char *kind)
{
    return dnn_build_node(net->builder, kind, net->name, net->bottoms[0]);
}

static inline void finish(dnn_caffe *net, dnn_node *node)
{
    net->tops[0] = dnn_build_finish(net->builder, node);
}

/* An axis of the first bottom; 0 after a failure. */
static inline int resolve_axis(dnn_caffe *net, int axis)
{
    int resolved = 0;
    if (!net->builder->failed)
        dnn_build_check(net->builder, dnn_resolve_axis(axis, net->bottoms[0]->shape.rank, &resolved,
                                                       net->builder->error));
    return resolved;
}

static inline bool expect_images(dnn_caffe *net)
{
    for (int i = 0; i < net->bottom_count; i++) {
        if (net->bottoms[i]->shape.rank != 4)
            dnn_build_fail(net->builder, "only 4-D bottoms are supported");
    }
    return !net->builder->failed;
}

#endif
