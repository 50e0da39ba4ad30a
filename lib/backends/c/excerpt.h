/* Definitions from the library's own source, copied with all that they use. This is how emitted
 * code gets the reference kernels, so that those are written only once. */
#ifndef DNN_C_EXCERPT_H
#define DNN_C_EXCERPT_H

#include <stdio.h>

#include "base/map.h"

/* Zeroed but for its file, it is empty. */
typedef struct dnn_excerpt {
    FILE *file;
    dnn_heap heap;
    dnn_map definitions;
} dnn_excerpt;

/* Appends what `wanted` means in the source file `path`, after whatever that needs and the excerpt
 * lacks. Returns its name there, or NULL after a failure. */
const char *dnn_excerpt_add(dnn_excerpt *excerpt, const char *path, const char *wanted,
                            dnn_error *error);

#endif
