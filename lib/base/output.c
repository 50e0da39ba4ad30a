#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/interrupts.h"
#include "base/numbers.h"
#include "base/system.h"

enum { MAX_SYMLINKS = 40, MAX_NAME_TRIES = 100 };

struct dnn_output {
    FILE *stream;
    bool is_borrowed;
    bool is_linkable; /* if not, the unnamed file must be copied to get a name */
    dnn_output *companion;
    char name[PATH_MAX];   /* for messages */
    char target[PATH_MAX]; /* the file to replace; empty when written in place */
    char staged[PATH_MAX]; /* the new file's name until then; empty while it has none */
};

static bool failed(const dnn_output *output, dnn_error *error)
{
    return dnn_fail(error, "%s: cannot write: %s", output->name, strerror(errno ? errno : EIO));
}

/* The length of the folder part of `path`, its last slash included. */
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

/* Unlike realpath, this also follows a link to a file that does not exist yet. */
static bool follow_links(char path[PATH_MAX])
{
    for (int hops = 0; hops < MAX_SYMLINKS; hops++) {
        char link[PATH_MAX];
        ssize_t length = readlink(path, link, sizeof link);
        if (length <= 0)
            return true;
        int kept = link[0] == '/' ? 0 : folder_length(path);
        if (kept + length >= PATH_MAX)
            break;
        memcpy(path + kept, link, (size_t)length);
        path[kept + length] = '\0';
    }
    errno = ELOOP;
    return false;
}

/* Gives the unnamed file `descriptor` a name beside the target, or, for -1, makes a file there.
 * The name depends on the target's, so that any number of files can be staged in one folder. */
static int name_file(dnn_output *output, int descriptor)
{
    unsigned tag = (unsigned)dnn_hash_text(output->target);
    for (unsigned attempt = 0; attempt < MAX_NAME_TRIES; attempt++) {
        snprintf(output->staged, sizeof output->staged, "%.*s.dnn-%ld-%08x",
                 folder_length(output->target), output->target, (long)getpid(), tag + attempt);
        int result = descriptor;
        if (descriptor < 0)
            result = open(output->staged, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        else if (!dnn_name_file(descriptor, output->staged))
            result = -1;
        if (result >= 0)
            return result;
        if (errno != EEXIST)
            break;
    }
    output->staged[0] = '\0';
    return -1;
}

/* No signal can leave an unnamed file behind. Where there is none, a new file is unlinked. */
static int open_unnamed(dnn_output *output)
{
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(output->target), output->target);
    int descriptor = dnn_open_unnamed_file(folder);
    output->is_linkable = descriptor >= 0;
    if (output->is_linkable)
        return descriptor;
    sigset_t interrupts = dnn_interrupts_hold();
    descriptor = name_file(output, -1);
    if (descriptor >= 0)
        unlink(output->staged);
    output->staged[0] = '\0';
    dnn_interrupts_restore(&interrupts);
    return descriptor;
}

static FILE *open_replacement(dnn_output *output, const struct stat *old)
{
    memcpy(output->target, output->name, sizeof output->target);
    if (!follow_links(output->target) || (old && access(output->target, W_OK) != 0))
        return NULL;
    int descriptor = open_unnamed(output);
    if (descriptor < 0)
        return NULL;
    if (old)
        fchmod(descriptor, old->st_mode & 0777);
    FILE *stream = fdopen(descriptor, "wb");
    if (!stream)
        close(descriptor);
    return stream;
}

static FILE *open_stream(dnn_output *output, const char *path)
{
    struct stat old;
    if (stat(path, &old) != 0)
        return errno == ENOENT ? open_replacement(output, NULL) : NULL;
    /* These name an open descriptor, whose file the shell may be appending to. */
    bool is_descriptor = strncmp(path, "/dev/std", 8) == 0 || strncmp(path, "/dev/fd/", 8) == 0;
    if (is_descriptor || !S_ISREG(old.st_mode))
        return fopen(path, "abe");
    return open_replacement(output, &old);
}

dnn_output *dnn_output_wrap(FILE *stream, dnn_error *error)
{
    dnn_output *output = dnn_alloc(1, sizeof *output, error);
    if (!output)
        return NULL;
    output->stream = stream;
    output->is_borrowed = true;
    snprintf(output->name, sizeof output->name, "%s",
             stream == stdout ? "standard output" : "the stream");
    return output;
}

dnn_output *dnn_output_open(const char *path, dnn_error *error)
{
    if (!path || strcmp(path, "-") == 0)
        return dnn_output_wrap(stdout, error);
    dnn_output *output = dnn_alloc(1, sizeof *output, error);
    if (!output)
        return NULL;
    snprintf(output->name, sizeof output->name, "%s", path);
    output->stream = open_stream(output, path);
    if (!output->stream) {
        failed(output, error);
        dnn_output_abandon(output);
        return NULL;
    }
    return output;
}

dnn_output *dnn_output_companion(dnn_output *output, const char *suffix, const char **name,
                                 dnn_error *error)
{
    char path[PATH_MAX];
    if (!output->target[0] || output->companion ||
        snprintf(path, sizeof path, "%s%s", output->name, suffix) >= PATH_MAX) {
        dnn_error_set(error, "%s cannot have a second file beside it: use -o FILE", output->name);
        return NULL;
    }
    output->companion = dnn_output_open(path, error);
    if (output->companion)
        *name = output->companion->name + folder_length(path);
    return output->companion;
}

FILE *dnn_output_stream(const dnn_output *output)
{
    return output->stream;
}

bool dnn_output_expect_binary(const dnn_output *output, dnn_error *error)
{
    if (isatty(fileno(output->stream)))
        return dnn_fail(error, "%s is a terminal, and the result is binary: use -o FILE or a pipe",
                        output->name);
    return true;
}

bool dnn_output_write(dnn_output *output, const void *bytes, size_t count, dnn_error *error)
{
    return fwrite(bytes, 1, count, output->stream) == count || failed(output, error);
}

bool dnn_output_copy(dnn_output *output, dnn_source *source, uint64_t offset, uint64_t count,
                     dnn_error *error)
{
    uint8_t bytes[32 * 1024];
    for (uint64_t done = 0; done < count; done += sizeof bytes) {
        size_t length = dnn_min_size(sizeof bytes, count - done);
        if (!dnn_source_read(source, offset + done, length, bytes, error) ||
            !dnn_output_write(output, bytes, length, error))
            return false;
    }
    return true;
}

bool dnn_output_flush(dnn_output *output, dnn_error *error)
{
    return (fflush(output->stream) == 0 && !ferror(output->stream)) || failed(output, error);
}

static bool copy_to_named_file(dnn_output *output, int unnamed)
{
    struct stat status;
    int copy = fstat(unnamed, &status) == 0 ? name_file(output, -1) : -1;
    if (copy < 0)
        return false;
    fchmod(copy, status.st_mode & 0777);
    bool ok = dnn_copy_file(unnamed, copy, status.st_size);
    return close(copy) == 0 && ok;
}

bool dnn_output_stage(dnn_output *output, dnn_error *error)
{
    if (output->staged[0])
        return true;
    if (!dnn_output_flush(output, error))
        return false;
    if (!output->target[0])
        return true;
    int unnamed = fileno(output->stream);
    if (output->is_linkable ? name_file(output, unnamed) < 0 : !copy_to_named_file(output, unnamed))
        return failed(output, error);
    int closed = fclose(output->stream);
    output->stream = NULL;
    return closed == 0 || failed(output, error);
}

static bool put_in_place(dnn_output *output, dnn_error *error)
{
    if (output->staged[0] && rename(output->staged, output->target) != 0)
        return failed(output, error);
    output->staged[0] = '\0';
    return true;
}

bool dnn_output_commit(dnn_output *output, dnn_error *error)
{
    dnn_output *companion = output->companion;
    /* A flush may wait long for the reader of a pipe, so it is open to interrupts. */
    bool ok = !output->stream || dnn_output_flush(output, error);
    sigset_t interrupts = dnn_interrupts_hold();
    ok = ok && dnn_output_stage(output, error) &&
         (!companion || (dnn_output_stage(companion, error) && put_in_place(companion, error))) &&
         put_in_place(output, error);
    dnn_output_abandon(output);
    dnn_interrupts_restore(&interrupts);
    return ok;
}

bool dnn_outputs_commit(dnn_output *const *outputs, int count, bool ok, dnn_error *error)
{
    sigset_t interrupts = dnn_interrupts_hold();
    for (int i = 0; ok && i < count; i++)
        ok = dnn_output_stage(outputs[i], error);
    for (int i = 0; i < count; i++) {
        if (ok)
            ok = dnn_output_commit(outputs[i], error);
        else
            dnn_output_abandon(outputs[i]);
    }
    dnn_interrupts_restore(&interrupts);
    return ok;
}

static void discard(dnn_output *output)
{
    if (!output)
        return;
    if (output->stream && !output->is_borrowed)
        fclose(output->stream);
    if (output->staged[0])
        unlink(output->staged);
    free(output);
}

void dnn_output_abandon(dnn_output *output)
{
    if (output)
        discard(output->companion);
    discard(output);
}
