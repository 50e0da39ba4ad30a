/* Members of a zip file, which may follow other data. */
#ifndef DNN_IO_ZIP_H
#define DNN_IO_ZIP_H

#include "base/source.h"

/* A member's bytes and a zero after them. The source must be seekable. */
char *dnn_zip_read(dnn_source *source, const char *name, size_t most_bytes, dnn_heap *heap,
                   dnn_error *error);

#endif
