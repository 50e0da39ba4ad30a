/* What every model reader gets and provides. */
#ifndef DNN_IMPORT_IMPORT_H
#define DNN_IMPORT_IMPORT_H

#include "dnn/model.h"
#include "graph/builder.h"
#include "graph/detector.h"
#include "import/unsupported.h"

typedef struct dnn_outline dnn_outline;

typedef struct dnn_import {
    dnn_builder builder;
    const dnn_model_options *options;
    const char *path;
    const struct dnn_model_format *format;
    dnn_source *source; /* seekable; the graph owns it */
    uint8_t head[256];
    size_t head_count;
    char *text;            /* the whole file, if it is text; a reader may cut it up */
    dnn_heap work;         /* released when the reader returns */
    dnn_map layers;        /* see dnn_import_name_layer */
    const char *labels;    /* the file's own, one a line; in the graph's heap */
    dnn_detector detector; /* what the file says its outputs are */
    dnn_outline *outline;  /* optional: see import/outline.h */
} dnn_import;

/* Operators in a format's own words. A failure to allocate is remembered. */
typedef struct dnn_kind_list {
    const char **kinds;
    size_t count;
    dnn_heap *heap;
    dnn_error *error;
    bool failed;
} dnn_kind_list;

/* Adds the space-separated `kinds`. */
void dnn_list_kinds(dnn_kind_list *list, const char *kinds);

typedef struct dnn_model_format {
    bool (*probe)(const dnn_import *import);
    /* Builds nodes, inputs and outputs. Its messages leave out the model's file name. */
    bool (*read)(dnn_import *import);
    const char *name;
    void (*list)(dnn_kind_list *list); /* adds all that it reads */
    bool reads_own_text;   /* its text may be huge or hold raw bytes; these formats come first */
    bool is_channels_last; /* its images are NHWC, though the Graph has them as NCHW */
} dnn_model_format;

extern const dnn_model_format dnn_onnx_format, dnn_darknet_format, dnn_caffe_format,
    dnn_torch_format, dnn_tflite_format, dnn_tensorflow_format;

/* Counts through the formats from 0; NULL after the last. */
const dnn_model_format *dnn_model_format_at(int index);

/* A file, or else bytes in memory, which the graph borrows. */
typedef struct dnn_model_origin {
    const char *path;
    const void *bytes;
    size_t size;
} dnn_model_origin;

/* Reads a model of any format, applies and stores the options, and infers it. Returns the format,
 * or NULL after a failure. `outline` is optional. */
const dnn_model_format *dnn_import_model(dnn_graph *graph, dnn_model_origin origin,
                                         const dnn_model_options *options, dnn_run_test *can_run,
                                         dnn_outline *outline, dnn_error *error);

/* For readers that need shapes as they go: a float input, with the options' shape if any. */
dnn_value *dnn_import_input(dnn_import *import, const char *name, dnn_shape declared);

/* Lets a cut take the name of a layer for its result, however many nodes the layer has become. */
void dnn_import_name_layer(dnn_import *import, const char *name, dnn_value *result);

/* The tensor of that name, or else the result of the layer of that name; NULL and an error. */
dnn_value *dnn_import_find(const dnn_import *import, const char *name, dnn_error *error);

/* Whether all the tensors that the options cut to exist, so that a reader may stop. */
bool dnn_import_has_outputs(const dnn_import *import);

/* A seekable source that the graph owns. */
dnn_source *dnn_import_open(dnn_graph *graph, const char *path, dnn_error *error);

/* Opens the file of weights: the one in the options, or the sibling with this extension. */
dnn_source *dnn_import_weights(dnn_import *import, const char *extension);

/* What a constant is for, which decides the range of random stand-ins. */
typedef enum dnn_weight_use {
    DNN_USE_AS_FILTER,
    DNN_USE_AS_OFFSET, /* biases and means */
    DNN_USE_AS_FACTOR, /* scales and variances */
    DNN_USE_AS_SLOPE,
} dnn_weight_use;

/* Seeded by the name; scaled so that activations keep their size from layer to layer. */
const dnn_data *dnn_import_random(dnn_import *import, const char *name, const dnn_shape *shape,
                                  dnn_weight_use use);

#endif
