#include "base/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/interrupts.h"
#include "base/numbers.h"
#include "base/system.h"

enum { COPY_BYTES = 32 * 1024, NOTABLE_BYTES = 4 << 20 };

static dnn_source *new_source(const char *name, dnn_error *error)
{
    dnn_source *source = dnn_alloc(1, sizeof *source + strlen(name) + 1, error);
    if (!source)
        return NULL;
    source->name = memcpy(source + 1, name, strlen(name) + 1);
    source->descriptor = -1;
    return source;
}

static bool inspect(dnn_source *source, dnn_error *error)
{
    struct stat status;
    if (source->descriptor < 0 || fstat(source->descriptor, &status) != 0)
        return dnn_fail(error, "%s: %s", source->name, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return dnn_fail(error, "%s: is a directory", source->name);
    if (isatty(source->descriptor))
        return dnn_fail(error, "%s is a terminal: name a file or use a pipe", source->name);
    /* Standard input may be a file that something else has already read from. */
    off_t start = S_ISREG(status.st_mode) ? lseek(source->descriptor, 0, SEEK_CUR) : -1;
    source->is_pipe = start < 0 || start > status.st_size;
    source->size = source->is_pipe ? UINT64_MAX : (uint64_t)(status.st_size - start);
    source->bias = source->is_pipe ? 0 : start;
    source->is_watched = !source->is_pipe;
    source->file_size = status.st_size;
    source->modified = dnn_time_of_change(&status);
    return !source->is_pipe || (source->peeked = dnn_alloc(DNN_SOURCE_ARRIVED_BYTES, 1, error));
}

dnn_source *dnn_source_open(const char *path, dnn_error *error)
{
    bool is_standard_input = strcmp(path, "-") == 0;
    dnn_source *source = new_source(is_standard_input ? "standard input" : path, error);
    if (!source)
        return NULL;
    source->descriptor = is_standard_input ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    source->owns_descriptor = !is_standard_input && source->descriptor >= 0;
    if (!inspect(source, error)) {
        dnn_source_close(source);
        return NULL;
    }
    return source;
}

dnn_source *dnn_source_in_memory(const char *name, const void *bytes, size_t size, dnn_error *error)
{
    dnn_source *source = new_source(name, error);
    if (source) {
        source->memory = bytes;
        source->size = size;
    }
    return source;
}

dnn_source *dnn_source_duplicate(const dnn_source *source, dnn_error *error)
{
    dnn_source *copy = new_source(source->name, error);
    if (!copy)
        return NULL;
    copy->descriptor = fcntl(source->descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy->descriptor < 0) {
        dnn_error_set(error, "cannot read: %s", strerror(errno));
        free(copy);
        return NULL;
    }
    copy->owns_descriptor = true;
    copy->size = source->size;
    copy->bias = source->bias;
    copy->is_watched = source->is_watched;
    copy->file_size = source->file_size;
    copy->modified = source->modified;
    return copy;
}

void dnn_source_close(dnn_source *source)
{
    if (source && source->owns_descriptor)
        close(source->descriptor);
    if (source)
        free(source->peeked);
    free(source);
}

/* Reads until `*count` bytes have come or the source ends, and says how many came. */
static bool read_descriptor(const dnn_source *source, uint64_t offset, uint8_t *bytes,
                            size_t *count, dnn_error *error)
{
    if (source->memory) {
        *count = offset < source->size ? dnn_min_size(*count, source->size - offset) : 0;
        if (*count > 0)
            memcpy(bytes, source->memory + offset, *count);
        return true;
    }
    size_t done = 0;
    while (done < *count) {
        off_t place = (off_t)(offset + done) + source->bias;
        ssize_t got = source->is_pipe
                          ? read(source->descriptor, bytes + done, *count - done)
                          : pread(source->descriptor, bytes + done, *count - done, place);
        if (got < 0 && errno != EINTR)
            return dnn_fail(error, "cannot read: %s", strerror(errno));
        if (got == 0)
            break;
        done += got > 0 ? (size_t)got : 0;
    }
    *count = done;
    return true;
}

static bool consume(dnn_source *source, uint8_t *bytes, size_t *count, dnn_error *error)
{
    size_t held = dnn_min_size(*count, source->peeked_count);
    memcpy(bytes, source->peeked, held);
    source->peeked_count -= held;
    memmove(source->peeked, source->peeked + held, source->peeked_count);

    size_t rest = *count - held;
    if (!read_descriptor(source, 0, bytes + held, &rest, error))
        return false;
    *count = held + rest;
    source->position += *count;
    return true;
}

static bool truncated(uint64_t end, uint64_t wanted, dnn_error *error)
{
    return dnn_fail(error, "truncated: ends at byte %" PRIu64 ", but %" PRIu64 " are needed", end,
                    wanted);
}

static bool skip_to(dnn_source *source, uint64_t offset, dnn_error *error)
{
    if (offset < source->position)
        return dnn_fail(error, "cannot go back in a pipe: save the data in a file, and name that");
    while (source->position < offset) {
        uint8_t discarded[4096];
        size_t count = dnn_min_size(sizeof discarded, offset - source->position);
        if (!consume(source, discarded, &count, error))
            return false;
        if (count == 0)
            return truncated(source->position, offset, error);
    }
    return true;
}

/* A write sets the file's time before it changes any byte, so this comes after the reading. */
static bool check_unchanged(const dnn_source *source, dnn_error *error)
{
    struct stat status;
    if (!source->is_watched)
        return true;
    if (fstat(source->descriptor, &status) != 0)
        return dnn_fail(error, "cannot read: %s", strerror(errno));
    struct timespec modified = dnn_time_of_change(&status);
    bool is_same = status.st_size == source->file_size &&
                   modified.tv_sec == source->modified.tv_sec &&
                   modified.tv_nsec == source->modified.tv_nsec;
    return is_same ||
           dnn_fail(error, "was %s while in use: to replace it, rename a new file over it",
                    status.st_size < source->file_size ? "truncated" : "changed");
}

bool dnn_source_read(dnn_source *source, uint64_t offset, size_t count, void *bytes,
                     dnn_error *error)
{
    size_t got = count;
    bool ok = source->is_pipe
                  ? skip_to(source, offset, error) && consume(source, bytes, &got, error)
                  : read_descriptor(source, offset, bytes, &got, error);
    if (ok && got < count)
        return truncated(dnn_min_size(offset + got, source->size), offset + count, error);
    return ok && check_unchanged(source, error);
}

bool dnn_source_peek(dnn_source *source, uint64_t offset, uint8_t *bytes, size_t *count,
                     dnn_error *error)
{
    *count = dnn_min_size(*count, DNN_SOURCE_PEEK_BYTES);
    if (!source->is_pipe)
        return read_descriptor(source, offset, bytes, count, error);
    if (!skip_to(source, offset, error))
        return false;
    size_t more = *count - dnn_min_size(*count, source->peeked_count);
    if (!read_descriptor(source, 0, source->peeked + source->peeked_count, &more, error))
        return false;
    source->peeked_count += more;
    *count = dnn_min_size(*count, source->peeked_count);
    memcpy(bytes, source->peeked, *count);
    return true;
}

bool dnn_source_peek_arrived(dnn_source *source, uint64_t offset, uint8_t *bytes, size_t *count,
                             dnn_error *error)
{
    *count = DNN_SOURCE_ARRIVED_BYTES;
    if (!source->is_pipe)
        return read_descriptor(source, offset, bytes, count, error);
    if (!skip_to(source, offset, error))
        return false;
    while (source->peeked_count == 0) {
        ssize_t got = read(source->descriptor, source->peeked, DNN_SOURCE_ARRIVED_BYTES);
        if (got < 0 && errno != EINTR)
            return dnn_fail(error, "cannot read: %s", strerror(errno));
        if (got == 0)
            break;
        source->peeked_count = got > 0 ? (size_t)got : 0;
    }
    *count = source->peeked_count;
    memcpy(bytes, source->peeked, *count);
    return true;
}

bool dnn_source_spool(dnn_source *source, dnn_error *error)
{
    if (!source->is_pipe)
        return true;
    int descriptor = dnn_temporary_file(error);
    if (descriptor < 0)
        return false;
    uint64_t start = source->position;
    for (size_t count = COPY_BYTES; count == COPY_BYTES;) {
        uint8_t bytes[COPY_BYTES];
        uint64_t offset = source->position - start;
        if (!consume(source, bytes, &count, error) ||
            !dnn_temporary_write(descriptor, offset, count, bytes, error)) {
            close(descriptor);
            return false;
        }
    }
    if (source->owns_descriptor)
        close(source->descriptor);
    free(source->peeked);
    *source = (dnn_source){.name = source->name,
                           .descriptor = descriptor,
                           .owns_descriptor = true,
                           .size = source->position,
                           .bias = -(int64_t)start};
    if (source->size - start >= NOTABLE_BYTES && dnn_file_is_in_ram(descriptor))
        dnn_note(error,
                 "%s: its copy takes %" PRIu64 " bytes of RAM, which RSS does not show: name a "
                 "file, or set TMPDIR to a folder on a disk",
                 source->name, source->size - start);
    return true;
}

dnn_source *dnn_source_temporary(const char *name, dnn_error *error)
{
    dnn_source *source = new_source(name, error);
    if (!source)
        return NULL;
    source->descriptor = dnn_temporary_file(error);
    source->owns_descriptor = source->descriptor >= 0;
    if (source->owns_descriptor)
        return source;
    dnn_source_close(source);
    return NULL;
}

dnn_source *dnn_source_spool_part(dnn_source *source, uint64_t offset, uint64_t count,
                                  dnn_error *error)
{
    dnn_source *part = dnn_source_temporary(source->name, error);
    if (!part)
        return NULL;
    part->size = offset + count;
    part->bias = -(int64_t)offset;
    bool ok = true;
    for (uint64_t done = 0; ok && done < count; done += COPY_BYTES) {
        uint8_t bytes[COPY_BYTES];
        size_t length = dnn_min_size(COPY_BYTES, count - done);
        ok = dnn_source_read(source, offset + done, length, bytes, error) &&
             dnn_temporary_write(part->descriptor, done, length, bytes, error);
    }
    if (!ok) {
        dnn_source_close(part);
        return NULL;
    }
    return part;
}

/* Many systems keep /tmp in RAM, where a file would take the very memory that it is to spare. */
static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    if (folder && *folder)
        return folder;
    bool has_better = dnn_folder_is_in_ram("/tmp") && !dnn_folder_is_in_ram("/var/tmp") &&
                      access("/var/tmp", W_OK) == 0;
    return has_better ? "/var/tmp" : "/tmp";
}

int dnn_temporary_file(dnn_error *error)
{
    const char *folder = temporary_folder();
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/dnn-XXXXXX", folder);
    sigset_t interrupts = dnn_interrupts_hold();
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        dnn_error_set(error, "cannot make a temporary file in %s (set TMPDIR): %s", folder,
                      strerror(errno));
    else
        unlink(path);
    dnn_interrupts_restore(&interrupts);
    return descriptor;
}

bool dnn_temporary_write(int descriptor, uint64_t offset, size_t count, const void *bytes,
                         dnn_error *error)
{
    for (size_t done = 0; done < count;) {
        ssize_t put =
            pwrite(descriptor, (const char *)bytes + done, count - done, (off_t)(offset + done));
        if (put < 0 && errno != EINTR)
            return dnn_fail(error, "cannot write a temporary file (see TMPDIR): %s",
                            strerror(errno));
        done += put > 0 ? (size_t)put : 0;
    }
    return true;
}

bool dnn_refuse_lfs_pointer(const uint8_t *head, size_t count, dnn_error *error)
{
    static const char start[] = "version https://";
    return count < strlen(start) || memcmp(head, start, strlen(start)) != 0 ||
           dnn_fail(error, "is a Git LFS pointer, not the file itself: run 'git lfs pull'");
}
