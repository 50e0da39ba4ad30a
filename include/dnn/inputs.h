/* Input data: npy arrays, ONNX tensors, PNG and JPEG files, folders of those, and pipes. */
#ifndef DNN_INPUTS_H
#define DNN_INPUTS_H

#include "dnn/error.h"

typedef struct dnn_inputs dnn_inputs;

/* "-" is standard input. The data is read once, in order, by whatever is given the handle. */
dnn_inputs *dnn_inputs_open(const char *const *paths, int count, dnn_error *error);

/* Accepts NULL. */
void dnn_inputs_close(dnn_inputs *inputs);

#endif
