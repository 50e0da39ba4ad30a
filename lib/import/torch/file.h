/* Torch7's serialization, binary and ASCII. Functions are stepped over; nothing is ever run. */
#ifndef DNN_IMPORT_TORCH_FILE_H
#define DNN_IMPORT_TORCH_FILE_H

#include "tensor/data.h"

typedef enum dnn_lua_kind {
    DNN_LUA_NIL,    /* functions too */
    DNN_LUA_NUMBER, /* booleans too, as 0 and 1 */
    DNN_LUA_STRING,
    DNN_LUA_TABLE,  /* objects of classes too */
    DNN_LUA_TENSOR, /* storages too, as one axis */
} dnn_lua_kind;

typedef struct dnn_lua_value {
    dnn_lua_kind kind;
    union {
        double number;
        const char *string;
        struct dnn_lua_table *table;
        struct dnn_lua_tensor *tensor;
    };
} dnn_lua_value;

typedef struct dnn_lua_entry {
    dnn_lua_value key, value;
} dnn_lua_entry;

/* Tables may be shared and may form cycles. */
typedef struct dnn_lua_table {
    const char *class_name; /* NULL for a plain table */
    dnn_lua_entry *entries;
    int count;
    void *result; /* for the importer */
} dnn_lua_table;

typedef struct dnn_lua_tensor {
    dnn_layout layout;                 /* rank 0 if it is empty; it stays within the storage */
    struct dnn_torch_storage *storage; /* NULL if it is empty */
} dnn_lua_tensor;

bool dnn_torch_probe(const uint8_t *head, size_t count);

/* Reads the file's first value into `heap`. Elements stay in the file. */
bool dnn_torch_parse(dnn_source *source, dnn_heap *heap, dnn_lua_value *root, dnn_error *error);

/* The elements of a tensor that is not empty, in order. The result outlives the tensor. */
const dnn_data *dnn_torch_elements(const dnn_lua_tensor *tensor, dnn_heap *heap, dnn_error *error);

/* Nil if absent. `table` may be NULL. Indices start at 1. */
dnn_lua_value dnn_lua_field(const dnn_lua_table *table, const char *name);
dnn_lua_value dnn_lua_item(const dnn_lua_table *table, int index);

/* NULL unless the value is a table. */
static inline dnn_lua_table *dnn_lua_as_table(dnn_lua_value value)
{
    return value.kind == DNN_LUA_TABLE ? value.table : NULL;
}

#endif
