/* Files and pipes, read by offset. */
#ifndef DNN_BASE_SOURCE_H
#define DNN_BASE_SOURCE_H

#include <stdint.h>
#include <time.h>

#include "base/memory.h"

enum { DNN_SOURCE_PEEK_BYTES = 16, DNN_SOURCE_ARRIVED_BYTES = 8192 };

typedef struct dnn_source {
    char *name; /* for messages */
    int descriptor;
    bool owns_descriptor;
    const uint8_t *memory; /* read in place of the descriptor, if set */
    bool is_pipe;          /* can be read forwards only */
    uint64_t size;         /* UINT64_MAX while it is a pipe */
    int64_t bias;          /* added to an offset to get the descriptor's offset */
    /* A regular file as it was when it was opened. */
    bool is_watched;
    int64_t file_size;
    struct timespec modified;
    /* Pipes only: the next offset to be read, and the bytes from there that were peeked at. */
    uint64_t position;
    uint8_t *peeked;
    size_t peeked_count;
} dnn_source;

/* "-" is standard input. */
dnn_source *dnn_source_open(const char *path, dnn_error *error);

/* Borrows the bytes. */
dnn_source *dnn_source_in_memory(const char *name, const void *bytes, size_t size,
                                 dnn_error *error);

/* A second handle on a source that is a file. */
dnn_source *dnn_source_duplicate(const dnn_source *source, dnn_error *error);

/* Accepts NULL. */
void dnn_source_close(dnn_source *source);

/* Reads exactly `count` bytes. Safe on threads unless the source is a pipe. Fails if a file
 * has been written to since it was opened. Messages leave the file's name to the caller. */
bool dnn_source_read(dnn_source *source, uint64_t offset, size_t count, void *bytes,
                     dnn_error *error);

/* Looks at up to DNN_SOURCE_PEEK_BYTES without consuming them; fewer only at the end. */
bool dnn_source_peek(dnn_source *source, uint64_t offset, uint8_t *bytes, size_t *count,
                     dnn_error *error);

/* The same for up to DNN_SOURCE_ARRIVED_BYTES, of which it waits only for the first. */
bool dnn_source_peek_arrived(dnn_source *source, uint64_t offset, uint8_t *bytes, size_t *count,
                             dnn_error *error);

/* Fails if peeked bytes are the start of a Git LFS pointer. */
bool dnn_refuse_lfs_pointer(const uint8_t *head, size_t count, dnn_error *error);

/* Moves all that is left of a pipe to an unlinked temporary file. Offsets keep their meaning. */
bool dnn_source_spool(dnn_source *source, dnn_error *error);

/* A new seekable source with `count` bytes from `offset`, at the same offsets. */
dnn_source *dnn_source_spool_part(dnn_source *source, uint64_t offset, uint64_t count,
                                  dnn_error *error);

/* An empty source in a temporary file. Whoever writes to its descriptor sets its size. */
dnn_source *dnn_source_temporary(const char *name, dnn_error *error);

/* An unlinked file under TMPDIR; -1 on failure. */
int dnn_temporary_file(dnn_error *error);

bool dnn_temporary_write(int descriptor, uint64_t offset, size_t count, const void *bytes,
                         dnn_error *error);

#endif
