/* FlatBuffers, read from the file on demand with every offset checked. Failures go to the builder;
 * after one, tables are absent, vectors are empty and fields have their defaults. */
#ifndef DNN_IMPORT_TFLITE_FLATBUFFER_H
#define DNN_IMPORT_TFLITE_FLATBUFFER_H

#include "graph/builder.h"

enum { DNN_FLAT_PAGES = 8, DNN_FLAT_PAGE_BYTES = 1024 };

typedef struct dnn_flat_file {
    dnn_source *source;
    dnn_builder *builder;
    uint64_t page_ends[DNN_FLAT_PAGES]; /* where in the file each cached page ends; 0 for none */
    uint8_t pages[DNN_FLAT_PAGES][DNN_FLAT_PAGE_BYTES];
} dnn_flat_file;

typedef struct dnn_flat_table {
    dnn_flat_file *file;
    uint64_t position; /* 0 if the table is absent */
} dnn_flat_table;

typedef struct dnn_flat_vector {
    dnn_flat_file *file;
    uint64_t position; /* of its first item */
    int count;
    dnn_type type;
} dnn_flat_vector;

dnn_flat_table dnn_flat_root(dnn_flat_file *file);

/* Of a flatbuffer inside this one. */
dnn_flat_table dnn_flat_root_at(dnn_flat_file *file, uint64_t position);

/* Fields are numbered from 0, in the order of the schema; a union takes two numbers. */
int64_t dnn_flat_integer(dnn_flat_table table, int field, dnn_type type, int64_t fallback);
float dnn_flat_float(dnn_flat_table table, int field);
dnn_flat_table dnn_flat_child(dnn_flat_table table, int field);
dnn_flat_vector dnn_flat_numbers(dnn_flat_table table, int field, dnn_type type);
dnn_flat_vector dnn_flat_tables(dnn_flat_table table, int field);

/* Lives in the graph's heap; "" if absent. */
const char *dnn_flat_string(dnn_flat_table table, int field);

/* Compares without allocating. */
bool dnn_flat_string_is(dnn_flat_table table, int field, const char *text);

/* An index past the end is a failure. */
int64_t dnn_flat_integer_at(dnn_flat_vector vector, int64_t index);
float dnn_flat_float_at(dnn_flat_vector vector, int64_t index);
dnn_flat_table dnn_flat_table_at(dnn_flat_vector vector, int64_t index);

#endif
