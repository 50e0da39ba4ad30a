/* Assembles, on the host, the buffer that layer.h describes. */
#ifndef DNN_OPENCL_TABLES_H
#define DNN_OPENCL_TABLES_H

#include "backends/opencl/layer.h"
#include "base/memory.h"

/* Tables start at multiples of this, and are followed by at least as many zeros: the size of the
 * largest vector, long16. */
enum { DNN_CL_TABLE_ALIGNMENT = 128 };

/* A failure is remembered, so it is enough to look at `failed` in the end. Free `bytes`. */
typedef struct dnn_cl_tables {
    char *bytes; /* with room for a dnn_cl_layer and its parameters at the start */
    size_t size;
    dnn_error *error;
    bool failed;
} dnn_cl_tables;

/* A new table of zeros, which may move when the next one is added. NULL after a failure. */
void *dnn_cl_tables_add(dnn_cl_tables *tables, size_t count, size_t size, dnn_cl_table *table);

dnn_cl_table dnn_cl_tables_copy(dnn_cl_tables *tables, const void *items, size_t count,
                                size_t size);

#endif
