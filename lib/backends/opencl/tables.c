#include "backends/opencl/tables.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { MAX_BYTES = INT32_MAX - 2 * DNN_CL_TABLE_ALIGNMENT };

void *dnn_cl_tables_add(dnn_cl_tables *tables, size_t count, size_t size, dnn_cl_table *table)
{
    size_t start =
        dnn_round_up(dnn_max_size(tables->size, sizeof(dnn_cl_layer) + DNN_CL_PARAMETER_BYTES),
                     DNN_CL_TABLE_ALIGNMENT);
    if (tables->failed)
        return NULL;
    tables->failed = true;
    if (start > MAX_BYTES || count > (MAX_BYTES - start) / size) {
        dnn_error_set_as(tables->error, DNN_ERROR_NOT_FOR_OPENCL, "its constants pass 2 GiB");
        return NULL;
    }
    size_t end =
        dnn_round_up(start + count * size, DNN_CL_TABLE_ALIGNMENT) + DNN_CL_TABLE_ALIGNMENT;
    char *bytes = realloc(tables->bytes, end);
    if (!bytes) {
        dnn_error_set_as(tables->error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
        return NULL;
    }
    memset(bytes + tables->size, 0, end - tables->size);
    *tables = (dnn_cl_tables){bytes, end, tables->error};
    *table = (dnn_cl_table)start;
    return bytes + start;
}

dnn_cl_table dnn_cl_tables_copy(dnn_cl_tables *tables, const void *items, size_t count, size_t size)
{
    dnn_cl_table table = 0;
    void *copy = dnn_cl_tables_add(tables, count, size, &table);
    if (copy)
        memcpy(copy, items, count * size);
    return table;
}
