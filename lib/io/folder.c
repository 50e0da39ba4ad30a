#include "io/folder.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Makes the folder that the first `length` bytes of `path` name, unless it exists. */
static bool make_folder(dnn_folder *folder, const char *path, size_t length, dnn_error *error)
{
    const char *name = dnn_heap_printf(&folder->heap, error, "%.*s", (int)length, path);
    const char **made = dnn_heap_extend(&folder->heap, (void *)folder->made, folder->made_count,
                                        sizeof name, error);
    if (!name || !made)
        return false;
    folder->made = made;
    if (mkdir(name, 0777) == 0)
        folder->made[folder->made_count++] = name;
    else if (errno != EEXIST)
        return dnn_fail(error, "%s: cannot make the folder: %s", name, strerror(errno));
    return true;
}

/* Returns the file's path. */
static const char *make_room_for(dnn_folder *folder, const char *name, dnn_error *error)
{
    const char *path = dnn_heap_printf(&folder->heap, error, "%s/%s", folder->path, name);
    bool ok = path && make_folder(folder, path, strlen(folder->path), error) &&
              make_folder(folder, path, (size_t)(strrchr(path, '/') - path), error);
    return ok ? path : NULL;
}

FILE *dnn_folder_add(dnn_folder *folder, dnn_error *error, const char *format, ...)
{
    char name[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    dnn_output **files = dnn_heap_extend(&folder->heap, (void *)folder->files, folder->file_count,
                                         sizeof(dnn_output *), error);
    if (!files)
        return NULL;
    folder->files = files;
    const char *path = folder->path ? make_room_for(folder, name, error) : "/dev/null";
    dnn_output *file = path ? dnn_output_open(path, error) : NULL;
    if (!file)
        return NULL;
    folder->files[folder->file_count++] = file;
    return dnn_output_stream(file);
}

bool dnn_folder_finish_file(dnn_folder *folder, dnn_error *error)
{
    if (!folder->holds_interrupts)
        folder->interrupts = dnn_interrupts_hold();
    folder->holds_interrupts = true;
    return dnn_output_stage(folder->files[folder->file_count - 1], error);
}

bool dnn_folder_close(dnn_folder *folder, bool ok, dnn_error *error)
{
    ok = dnn_outputs_commit(folder->files, folder->file_count, ok, error);
    while (!ok && folder->made_count > 0)
        rmdir(folder->made[--folder->made_count]);
    if (folder->holds_interrupts)
        dnn_interrupts_restore(&folder->interrupts);
    dnn_heap_release(&folder->heap);
    *folder = (dnn_folder){0};
    return ok;
}
