#include "io/zip.h"

#include <errno.h>
#include <unzip.h>

#include "base/numbers.h"

/* What minizip takes for a file. */
typedef struct cursor {
    dnn_source *source;
    uint64_t position;
    bool failed;
} cursor;

static void *open_cursor(void *self, const void *path, int mode)
{
    (void)path, (void)mode;
    return self;
}

static uLong read_bytes(void *context, void *stream, void *bytes, uLong count)
{
    (void)context;
    cursor *self = stream;
    dnn_error ignored = {0};
    count = dnn_min_size(count, self->source->size - self->position);
    if (!dnn_source_read(self->source, self->position, count, bytes, &ignored)) {
        self->failed = true;
        return 0;
    }
    self->position += count;
    return count;
}

static ZPOS64_T tell(void *context, void *stream)
{
    (void)context;
    return ((cursor *)stream)->position;
}

static long seek(void *context, void *stream, ZPOS64_T offset, int origin)
{
    (void)context;
    cursor *self = stream;
    if (origin == ZLIB_FILEFUNC_SEEK_CUR)
        offset += self->position;
    else if (origin == ZLIB_FILEFUNC_SEEK_END)
        offset += self->source->size;
    if (offset > self->source->size)
        return -1;
    self->position = offset;
    return 0;
}

/* Serves for closing too. */
static int status(void *context, void *stream)
{
    (void)context;
    return ((cursor *)stream)->failed;
}

static char *read_member(unzFile zip, const char *name, size_t most_bytes, dnn_heap *heap,
                         dnn_error *error)
{
    enum { MATCH_CASE = 1 };
    unz_file_info64 info;
    if (!zip || unzLocateFile(zip, name, MATCH_CASE) != UNZ_OK ||
        unzGetCurrentFileInfo64(zip, &info, NULL, 0, NULL, 0, NULL, 0) != UNZ_OK) {
        dnn_error_set(error, "there is no zip file that holds '%s'", name);
        return NULL;
    }
    if (info.uncompressed_size > most_bytes) {
        dnn_error_set(error, "'%s' has more than %zu bytes, which is the limit", name, most_bytes);
        return NULL;
    }
    int size = (int)info.uncompressed_size;
    char *bytes = dnn_heap_alloc(heap, (size_t)size + 1, 1, error);
    if (!bytes)
        return NULL;
    /* Closing compares the checksum. */
    if (unzOpenCurrentFile(zip) != UNZ_OK || unzReadCurrentFile(zip, bytes, size) != size ||
        unzCloseCurrentFile(zip) != UNZ_OK) {
        dnn_error_set(error, "'%s' cannot be unpacked", name);
        return NULL;
    }
    return bytes;
}

char *dnn_zip_read(dnn_source *source, const char *name, size_t most_bytes, dnn_heap *heap,
                   dnn_error *error)
{
    cursor file = {.source = source};
    zlib_filefunc64_def functions = {
        .zopen64_file = open_cursor,
        .zread_file = read_bytes,
        .ztell64_file = tell,
        .zseek64_file = seek,
        .zclose_file = status,
        .zerror_file = status,
        .opaque = &file,
    };
    errno = 0; /* minizip has no other word for a failed allocation */
    unzFile zip = unzOpen2_64(source->name, &functions);
    char *bytes = read_member(zip, name, dnn_min_size(most_bytes, INT32_MAX), heap, error);
    if (!bytes && errno == ENOMEM)
        dnn_error_set_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
    if (zip)
        unzClose(zip);
    return bytes;
}
