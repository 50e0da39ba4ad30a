/* Reading, folding and writing models. In every options struct, zero means the default. */
#ifndef DNN_MODEL_H
#define DNN_MODEL_H

#include <stdbool.h>
#include <stddef.h>

#include "dnn/inputs.h"
#include "dnn/output.h"
#include "dnn/tensor.h"

typedef struct dnn_model dnn_model;

typedef enum dnn_resize {
    DNN_RESIZE_DEFAULT,
    DNN_RESIZE_STRETCH,
    DNN_RESIZE_CROP,
    DNN_RESIZE_LETTERBOX,
} dnn_resize;

typedef struct dnn_named_shape {
    const char *name; /* NULL for the model's only input */
    dnn_shape shape;
} dnn_named_shape;

/* The input starts at zero, and then takes the value that the output had in the pass before. */
typedef struct dnn_state_pair {
    const char *output, *input;
} dnn_state_pair;

typedef struct dnn_model_options {
    const char *weights; /* Caffe's or Darknet's second file; by default the sibling */
    bool random_weights;
    bool darknet_cpu_batch_norm;

    const dnn_named_shape *shapes;
    int shape_count;
    const char *const *from, *const *to; /* tensors that become the inputs, the outputs */
    int from_count, to_count;
    dnn_inputs *inputs; /* open dimensions come from these; nothing is consumed */

    /* Stored in the model. An image becomes (pixel - mean) / std. */
    const float *mean, *std; /* three each: red, green, blue */
    bool bgr, rgb;
    dnn_resize resize;
    const char *labels; /* a file with one class a line */

    int opset; /* for dnn_model_write: 13 to 29; by default 19, or higher if the model needs it */

    const dnn_state_pair *states; /* stored in the model */
    int state_count;

    /* Stored too. Unless `resize` is given, the first implies a letterbox and the second a crop. */
    const double *letterbox_fill; /* a grey from 0 to 255 */
    const double *crop_fraction;  /* the share of the resized image's side that the input takes */
    const double *background;     /* the grey that shows through transparent pixels */
    bool antialias, no_antialias;

    const char *detector; /* how dnn_decode reads the outputs, as in dnn-decode(1); stored */
} dnn_model_options;

/* "-" is standard input; the format is recognised by content; `options` may be NULL. Weights
 * stay in their files, and reading them fails once a file has been written to. */
dnn_model *dnn_model_open(const char *path, const dnn_model_options *options, dnn_error *error);

/* The same for the bytes of a model's file, which must stay as they are until the model is closed.
 * A second file of weights must be named in the options; ONNX's external data cannot be. */
dnn_model *dnn_model_open_memory(const void *bytes, size_t size, const dnn_model_options *options,
                                 dnn_error *error);

/* Accepts NULL. */
void dnn_model_close(dnn_model *model);

/* Folds batch norm, scales, biases, padding and constants, where the result stays the same.
 * With `explain`, a note says of each what was done, or why not. After a failure of this or any
 * other function that changes a model, the model can only be closed. */
bool dnn_model_fold(dnn_model *model, bool explain, dnn_error *error);

/* As ONNX. Past 2 GiB the output must be a file: the weights go to one beside it. */
bool dnn_model_write(const dnn_model *model, dnn_output *output, dnn_error *error);

/* Lists the operators that are read, by format. */
bool dnn_operator_report(dnn_output *output, dnn_error *error);

typedef struct dnn_port_info {
    const char *name;
    dnn_type type;
    dnn_shape shape;
} dnn_port_info;

/* The inputs and outputs of the model's state are left out. */
int dnn_model_input_count(const dnn_model *model);
int dnn_model_output_count(const dnn_model *model);
dnn_port_info dnn_model_input(const dnn_model *model, int index);
dnn_port_info dnn_model_output(const dnn_model *model, int index);

#endif
