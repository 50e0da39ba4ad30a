/* Members of a zip file, which may follow other data. The source must be seekable. */
#ifndef DNN_IO_ZIP_H
#define DNN_IO_ZIP_H

#include "base/source.h"

typedef struct dnn_zip dnn_zip;

typedef struct dnn_zip_member {
    char *name;
    uint64_t entry_offset, number; /* its place in the directory */
} dnn_zip_member;

/* Borrows the source. */
dnn_zip *dnn_zip_open(dnn_source *source, dnn_error *error);

/* Accepts NULL. */
void dnn_zip_close(dnn_zip *zip);

bool dnn_zip_list(dnn_zip *zip, dnn_heap *heap, dnn_zip_member **members, int *count,
                  dnn_error *error);

/* Into a temporary file. */
dnn_source *dnn_zip_unpack(dnn_zip *zip, const dnn_zip_member *member, dnn_error *error);

/* A member's text, as dnn_text_read gives that of a file. */
char *dnn_zip_read(dnn_source *source, const char *name, size_t most_bytes, dnn_heap *heap,
                   dnn_error *error);

#endif
