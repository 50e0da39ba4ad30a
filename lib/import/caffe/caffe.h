/* The state of a Caffe import, shared by the reader, the fields, the weights and the layers. */
#ifndef DNN_IMPORT_CAFFE_CAFFE_H
#define DNN_IMPORT_CAFFE_CAFFE_H

#include "import/import.h"
#include "import/protobuf/text.h"

enum { DNN_CAFFE_MAX_BLOBS = 256 };

typedef struct dnn_caffe {
    dnn_import *import;
    dnn_builder *builder;
    dnn_source *weights;   /* opened when a layer first needs it */
    dnn_map stored;        /* the caffemodel's layers, by name */
    dnn_map blobs;         /* the newest value of each blob, by name */
    bool is_weights_fault; /* the failure is the caffemodel's, and no layer's */

    /* The layer being read. */
    const char *name;
    const char *kind;                 /* from its type's row */
    const dnn_text_field *parameters; /* may be NULL */
    dnn_value *bottoms[DNN_CAFFE_MAX_BLOBS], *tops[DNN_CAFFE_MAX_BLOBS];
    int bottom_count, top_count;
    int blobs_taken;
    bool is_training; /* by a phase of its own, which overrides the network's */
} dnn_caffe;

typedef struct dnn_caffe_layer {
    const char *types;      /* with the V1 spelling */
    const char *parameters; /* the name of its message */
    int max_bottoms;
    void (*read)(dnn_caffe *net); /* sets the tops, which may be bottoms */
    const char *kind;             /* tells apart types that share a function */
} dnn_caffe_layer;

/* One list per file; each ends with a row that has no types. */
extern const dnn_caffe_layer dnn_caffe_window_layers[], dnn_caffe_pointwise_layers[],
    dnn_caffe_shape_layers[], dnn_caffe_detection_layers[];

/* The layer's next blob in the caffemodel, which must have this shape. */
dnn_value *dnn_caffe_weights(dnn_caffe *net, const char *part, dnn_shape shape, dnn_weight_use use);

/* Refuses a layer that was stored with more blobs than it took. */
void dnn_caffe_check_blobs_taken(dnn_caffe *net);

/* Fields of the prototxt. A NULL field gives the fallback; so does a failure. */
const char *dnn_caffe_word(dnn_caffe *net, const dnn_text_field *field, const char *fallback);
int dnn_caffe_int(dnn_caffe *net, const dnn_text_field *field, int fallback);
float dnn_caffe_real(dnn_caffe *net, const dnn_text_field *field, float fallback);
bool dnn_caffe_flag(dnn_caffe *net, const dnn_text_field *field, bool fallback);

/* All the fields from `first` on that have its name. */
dnn_shape dnn_caffe_dims(dnn_caffe *net, const dnn_text_field *first);

/* Refuses each field of `message` that was not asked for and is not among `ignored`. */
void dnn_caffe_refuse_unknown(dnn_caffe *net, const dnn_text_field *message, const char *ignored);

#endif
