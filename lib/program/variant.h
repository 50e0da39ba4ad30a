/* The ways of lowering a graph that save memory and cost time. All give the same bits. */
#ifndef DNN_PROGRAM_VARIANT_H
#define DNN_PROGRAM_VARIANT_H

#include <stdbool.h>

enum { DNN_MOST_RELIEVED = 64 };

/* A zeroed variant is the plain one. */
typedef struct dnn_variant {
    /* Where a tensor would be one row, each pixel becomes a row: a time step, a token or a column.
     * Such layers can then go by bands. */
    bool turns_rows;
    /* Functions such as Swish stay operations of their own, as in the plans of release 0.1.0. */
    bool is_unfused;
    /* The serials of tensors that are not to be held whole; see lower/passes/relieve.c. */
    int relieved[DNN_MOST_RELIEVED];
    int relieved_count;
} dnn_variant;

#endif
