/* Preloaded into a tool, this plays a file system with the faults that the environment names:
 *   FAULT_NO_TMPFILE          O_TMPFILE is not supported, as on NFS
 *   FAULT_FULL_AT_NAME=N      the disk is full when the Nth finished file is to get a name
 *   FAULT_SIGNAL_AT_RENAME=N  the process is sent signal N just before each rename
 */
#undef _FILE_OFFSET_BITS /* which would make open another name for open64 */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

static long setting(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

static bool is_full(void)
{
    static long names;
    if (++names != setting("FAULT_FULL_AT_NAME"))
        return false;
    errno = ENOSPC;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names */
int open64(const char *path, int flags, ...)
{
    bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    if (is_unnamed && setting("FAULT_NO_TMPFILE")) {
        errno = EOPNOTSUPP;
        return -1;
    }
    va_list arguments;
    va_start(arguments, flags);
    int mode = is_unnamed || flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    return openat(AT_FDCWD, path, flags, mode);
}

int linkat(int old_folder, const char *old_path, int folder, const char *path, int flags)
{
    return is_full() ? -1 : (int)syscall(SYS_linkat, old_folder, old_path, folder, path, flags);
}

ssize_t sendfile64(int to, int from, off64_t *offset, size_t count)
{
    return is_full() ? -1 : syscall(SYS_sendfile, to, from, offset, count);
}

int rename(const char *old_path, const char *path)
{
    kill(getpid(), (int)setting("FAULT_SIGNAL_AT_RENAME"));
    return renameat(AT_FDCWD, old_path, AT_FDCWD, path);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
