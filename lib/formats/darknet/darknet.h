/* The state of a Darknet import, shared by the reader and the layers. */
#ifndef DNN_FORMATS_DARKNET_DARKNET_H
#define DNN_FORMATS_DARKNET_DARKNET_H

#include "formats/darknet/cfg.h"
#include "formats/import.h"

typedef struct dnn_darknet {
    dnn_import *import;
    dnn_builder *builder;
    dnn_source *weights; /* NULL for random ones */
    uint64_t offset;     /* of the next weights */
    bool has_transposed_dense;
    dnn_value **results; /* of the layers so far */

    /* The layer being read. */
    int index;
    const char *name;
    dnn_cfg_section *section;
    dnn_value *input;
} dnn_darknet;

typedef struct dnn_darknet_layer {
    const char *kinds;
    dnn_value *(*read)(dnn_darknet *net); /* may return its input */
    const char *ignored;                  /* training options; NULL allows any option */
} dnn_darknet_layer;

/* NULL if there is none. */
const dnn_darknet_layer *dnn_darknet_layer_named(const char *kind);

/* The next constant in the weights file. */
dnn_value *dnn_darknet_weights(dnn_darknet *net, const char *part, dnn_shape shape,
                               dnn_weight_role role);

#endif
