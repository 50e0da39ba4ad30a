/* Input data: arrays, tables and images, folders of those, and pipes. See dnn-inputs(7). */
#ifndef DNN_INPUTS_H
#define DNN_INPUTS_H

#include "dnn/error.h"
#include "dnn/tensor.h"

typedef struct dnn_inputs dnn_inputs;

/* "-" is standard input. The data is read once, in order, by whatever is given the handle. */
dnn_inputs *dnn_inputs_open(const char *const *paths, int count, dnn_error *error);

/* What an npy file would hold: one or several samples, or uint8 photos shaped N,H,W,C. */
typedef struct dnn_memory_array {
    dnn_type type;
    dnn_shape shape;
    const void *elements; /* in row-major order */
} dnn_memory_array;

/* Inputs from memory, each array like a file of its own. The elements must stay until the handle
 * is closed; the list need not. */
dnn_inputs *dnn_inputs_open_memory(const dnn_memory_array *arrays, int count, dnn_error *error);

/* All but the first are samples without headers, one after another, at the input's size. */
typedef enum dnn_input_format {
    DNN_INPUT_AUTO,   /* recognised by content */
    DNN_INPUT_RAW,    /* RGB for an input that takes images, and otherwise tensors */
    DNN_INPUT_TENSOR, /* the input's own type and shape */
    DNN_INPUT_RGB,    /* three bytes a pixel, which are preprocessed as any image */
    DNN_INPUT_GREY,   /* one byte a pixel, likewise */
} dnn_input_format;

dnn_inputs *dnn_inputs_open_as(const char *const *paths, int count, dnn_input_format format,
                               dnn_error *error);

/* Accepts NULL. */
void dnn_inputs_close(dnn_inputs *inputs);

#endif
