#ifndef DNN_BASE_OUTPUT_H
#define DNN_BASE_OUTPUT_H

#include <stddef.h>

#include "base/source.h"
#include "dnn/output.h"

/* A second file, named like the output with `suffix`, that is committed or abandoned with it.
 * `*name` is its name without the folder. Fails unless the output is a regular file. */
dnn_output *dnn_output_companion(dnn_output *output, const char *suffix, const char **name,
                                 dnn_error *error);

bool dnn_output_write(dnn_output *output, const void *bytes, size_t count, dnn_error *error);

/* Writes `count` bytes of `source`, from `offset` on. */
bool dnn_output_copy(dnn_output *output, dnn_source *source, uint64_t offset, uint64_t count,
                     dnn_error *error);

/* Hands what was written so far to the next program in a pipeline. */
bool dnn_output_flush(dnn_output *output, dnn_error *error);

/* Does all of a commit that a full disk could stop, so that several files can change together.
 * The stream is closed and the file has a hidden name: hold interrupts until the output is
 * committed or abandoned. */
bool dnn_output_stage(dnn_output *output, dnn_error *error);

/* Commits them all if `ok` and all can be staged. Otherwise abandons them, and they may be NULL. */
bool dnn_outputs_commit(dnn_output *const *outputs, int count, bool ok, dnn_error *error);

#endif
