/* The state of a Darknet import, shared by the reader and the layers. */
#ifndef DNN_IMPORT_DARKNET_DARKNET_H
#define DNN_IMPORT_DARKNET_DARKNET_H

#include "import/compose.h"
#include "import/darknet/cfg.h"
#include "import/import.h"
#include "import/unsupported.h"

typedef struct dnn_darknet {
    dnn_import *import;
    dnn_builder *builder;
    dnn_source *weights; /* NULL for random ones */
    uint64_t offset;     /* of the next weights */
    uint64_t needed;     /* the size that the file should have; 0 if that is unknown */
    bool has_transposed_dense, has_lone_norm_biases;
    uint64_t lone_norm_channels; /* of the [batchnorm] layers so far */
    dnn_value **results;         /* of the layers so far */

    /* The layer being read. */
    int index;
    const char *name;
    dnn_cfg_section *section;
    dnn_value *input;
} dnn_darknet;

typedef struct dnn_darknet_layer {
    const char *kinds;
    dnn_value *(*read)(dnn_darknet *net); /* may return its input */
    const char *ignored;                  /* its own training options; NULL allows any option */
} dnn_darknet_layer;

/* One list per file; each ends with a row that has no kinds. */
extern const dnn_darknet_layer dnn_darknet_window_layers[], dnn_darknet_plain_layers[],
    dnn_darknet_head_layers[];

/* "name/part", for what is inside the layer. */
static inline const char *dnn_darknet_part(dnn_darknet *net, const char *part)
{
    return dnn_build_name(net->builder, net->name, part);
}

/* Applies the layer's `activation`, or else `fallback`. */
dnn_value *dnn_darknet_activate(dnn_darknet *net, dnn_value *value, const char *fallback);

/* Each class's parent, from the layer's `tree`, which is stored for `output`. NULL without one. */
const int *dnn_darknet_tree(dnn_darknet *net, const char *output, int64_t classes);

/* A softmax over each run of siblings, as one list per sample. */
dnn_value *dnn_darknet_tree_softmax(dnn_darknet *net, dnn_value *scores, const int *parents);

/* The next constant in the weights file. */
dnn_value *dnn_darknet_weights(dnn_darknet *net, const char *part, dnn_shape shape,
                               dnn_weight_use use);

#endif
