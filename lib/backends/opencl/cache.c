#include "backends/opencl/cache.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "base/output.h"
#include "base/source.h"

enum { VERSION = 1, MAX_ENTRY_BYTES = 1 << 28 };

/* The binary follows, and then the key. */
typedef struct header {
    char magic[8];
    uint64_t version, binary_bytes, checksum;
} header;

static header header_of(const unsigned char *binary, size_t size)
{
    header result = {"dnn-cl\n", VERSION, size, 0};
    for (size_t i = 0; i < size; i++)
        result.checksum = dnn_scramble(result.checksum ^ binary[i]);
    return result;
}

/* As the XDG specification says, a relative path counts as none. */
static bool entry_path(const char *key, char path[PATH_MAX], dnn_error *error)
{
    const char *base = getenv("XDG_CACHE_HOME");
    bool is_given = base && base[0] == '/';
    if (!is_given)
        base = getenv("HOME");
    if (!base || base[0] != '/')
        return dnn_fail(error, "neither XDG_CACHE_HOME nor HOME is an absolute path");
    int length = snprintf(path, PATH_MAX, "%s%s/dnn-tools/opencl/%016" PRIx64, base,
                          is_given ? "" : "/.cache", dnn_hash_text(key));
    return length < PATH_MAX || dnn_fail(error, "the cache's path is too long");
}

static unsigned char *read_entry(dnn_source *source, const char *key, size_t *size,
                                 dnn_error *error)
{
    header stored;
    size_t key_bytes = strlen(key);
    if (source->size > MAX_ENTRY_BYTES || source->size <= sizeof stored + key_bytes)
        return NULL;
    *size = source->size - sizeof stored - key_bytes;
    unsigned char *binary = dnn_alloc(*size + key_bytes, 1, error);
    if (binary && dnn_source_read(source, 0, sizeof stored, &stored, error) &&
        dnn_source_read(source, sizeof stored, *size + key_bytes, binary, error)) {
        header expected = header_of(binary, *size);
        if (memcmp(&stored, &expected, sizeof stored) == 0 &&
            memcmp(binary + *size, key, key_bytes) == 0)
            return binary;
    }
    free(binary);
    return NULL;
}

unsigned char *dnn_cl_cache_read(const char *key, size_t *size)
{
    dnn_error ignored = {0};
    char path[PATH_MAX];
    dnn_source *source = entry_path(key, path, &ignored) ? dnn_source_open(path, &ignored) : NULL;
    unsigned char *binary = source ? read_entry(source, key, size, &ignored) : NULL;
    dnn_source_close(source);
    return binary;
}

static bool make_folders(char *path, dnn_error *error)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, 0700) != 0 && errno != EEXIST)
            return dnn_fail(error, "%s: %s", path, strerror(errno));
        *slash = '/';
    }
    return true;
}

bool dnn_cl_cache_write(const char *key, const unsigned char *binary, size_t size, dnn_error *error)
{
    char path[PATH_MAX];
    if (!entry_path(key, path, error) || !make_folders(path, error))
        return false;
    header start = header_of(binary, size);
    dnn_output *output = dnn_output_open(path, error);
    if (output && dnn_output_write(output, &start, sizeof start, error) &&
        dnn_output_write(output, binary, size, error) &&
        dnn_output_write(output, key, strlen(key), error))
        return dnn_output_commit(output, error);
    dnn_output_abandon(output);
    return false;
}
