/* Output files that are replaced only on success. */
#ifndef DNN_OUTPUT_H
#define DNN_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

#include "dnn/error.h"

typedef struct dnn_output dnn_output;

/* NULL or "-" is standard output. Devices and FIFOs are written in place; symlinks are followed. */
dnn_output *dnn_output_open(const char *path, dnn_error *error);

/* Writes to a stream that stays the caller's to close. */
dnn_output *dnn_output_wrap(FILE *stream, dnn_error *error);

FILE *dnn_output_stream(const dnn_output *output);

/* Fails for a terminal. Whatever writes binary checks this; a caller may ask before long work. */
bool dnn_output_expect_binary(const dnn_output *output, dnn_error *error);

/* Checks that every write succeeded, puts the file in place, and frees `output` either way. */
bool dnn_output_commit(dnn_output *output, dnn_error *error);

/* Frees `output`, which may be NULL, and leaves any old file as it was. */
void dnn_output_abandon(dnn_output *output);

#endif
