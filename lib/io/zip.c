#include "io/zip.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unzip.h>

#include "base/numbers.h"
#include "base/text.h"

/* What minizip takes for a file. */
typedef struct cursor {
    dnn_source *source;
    uint64_t position;
    bool failed;
} cursor;

struct dnn_zip {
    cursor file;
    unzFile archive;
};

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

/* minizip has no other word for a failed allocation than errno, which callers clear first. */
static bool fail(dnn_error *error, const char *cause)
{
    return errno == ENOMEM ? dnn_fail_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory")
                           : dnn_fail(error, "%s", cause);
}

dnn_zip *dnn_zip_open(dnn_source *source, dnn_error *error)
{
    dnn_zip *zip = dnn_alloc(1, sizeof *zip, error);
    if (!zip)
        return NULL;
    zip->file.source = source;
    zlib_filefunc64_def functions = {
        .zopen64_file = open_cursor,
        .zread_file = read_bytes,
        .ztell64_file = tell,
        .zseek64_file = seek,
        .zclose_file = status,
        .zerror_file = status,
        .opaque = &zip->file,
    };
    errno = 0;
    zip->archive = unzOpen2_64(source->name, &functions);
    if (zip->archive)
        return zip;
    fail(error, "the zip file is truncated or damaged");
    free(zip);
    return NULL;
}

void dnn_zip_close(dnn_zip *zip)
{
    if (zip)
        unzClose(zip->archive);
    free(zip);
}

bool dnn_zip_list(dnn_zip *zip, dnn_heap *heap, dnn_zip_member **members, int *count,
                  dnn_error *error)
{
    *members = NULL;
    *count = 0;
    errno = 0;
    int state = unzGoToFirstFile(zip->archive);
    for (; state == UNZ_OK && *count < INT_MAX; state = unzGoToNextFile(zip->archive)) {
        char name[PATH_MAX] = "";
        unz64_file_pos place;
        if (unzGetCurrentFileInfo64(zip->archive, NULL, name, sizeof name - 1, NULL, 0, NULL, 0) !=
                UNZ_OK ||
            unzGetFilePos64(zip->archive, &place) != UNZ_OK)
            break;
        char *copy = dnn_heap_printf(heap, error, "%s", name);
        *members = dnn_heap_extend(heap, *members, (size_t)*count, sizeof **members, error);
        if (!copy || !*members)
            return false;
        (*members)[(*count)++] =
            (dnn_zip_member){copy, place.pos_in_zip_directory, place.num_of_file};
    }
    return state == UNZ_END_OF_LIST_OF_FILE || fail(error, "the zip file's directory is damaged");
}

/* Closing a member compares its checksum. */
static bool copy_member(unzFile archive, dnn_source *copy, dnn_error *error)
{
    int count = unzOpenCurrentFile(archive) == UNZ_OK ? 1 : -1;
    while (count > 0) {
        uint8_t bytes[32 * 1024];
        count = unzReadCurrentFile(archive, bytes, sizeof bytes);
        if (count > 0 &&
            !dnn_temporary_write(copy->descriptor, copy->size, (size_t)count, bytes, error))
            return false;
        copy->size += (uint64_t)dnn_max(count, 0);
    }
    return (count == 0 && unzCloseCurrentFile(archive) == UNZ_OK) ||
           fail(error, "cannot be unpacked");
}

dnn_source *dnn_zip_unpack(dnn_zip *zip, const dnn_zip_member *member, dnn_error *error)
{
    dnn_source *copy = dnn_source_temporary(zip->file.source->name, error);
    unz64_file_pos place = {member->entry_offset, member->number};
    errno = 0;
    if (copy &&
        (unzGoToFilePos64(zip->archive, &place) == UNZ_OK || fail(error, "cannot be unpacked")) &&
        copy_member(zip->archive, copy, error))
        return copy;
    dnn_source_close(copy);
    return NULL;
}

static char *read_text(unzFile zip, const char *name, size_t most_bytes, dnn_heap *heap,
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
    if (unzOpenCurrentFile(zip) != UNZ_OK || unzReadCurrentFile(zip, bytes, size) != size ||
        unzCloseCurrentFile(zip) != UNZ_OK) {
        dnn_error_set(error, "'%s' cannot be unpacked", name);
        return NULL;
    }
    char *text = dnn_text_decode(bytes, (size_t)size, heap, error);
    if (!text)
        dnn_error_locate(error, "'%s'", name);
    return text;
}

char *dnn_zip_read(dnn_source *source, const char *name, size_t most_bytes, dnn_heap *heap,
                   dnn_error *error)
{
    dnn_zip *zip = dnn_zip_open(source, error);
    char *text = read_text(zip ? zip->archive : NULL, name, dnn_min_size(most_bytes, INT32_MAX),
                           heap, error);
    if (!text && errno == ENOMEM)
        dnn_error_set_as(error, DNN_ERROR_OUT_OF_MEMORY, "out of memory");
    dnn_zip_close(zip);
    return text;
}
