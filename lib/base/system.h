/* What the library needs of the system beyond POSIX. linux.c has all of it. */
#ifndef DNN_BASE_SYSTEM_H
#define DNN_BASE_SYSTEM_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#define DNN_NO_LIMIT UINT64_MAX

/* The resident set now, or 0 where there is no /proc; and at its largest. */
uint64_t dnn_rss_bytes(void);
uint64_t dnn_peak_rss_bytes(void);

/* What can be allocated before a resource limit or a cgroup's is reached, once that many more
 * threads have started; or DNN_NO_LIMIT. */
uint64_t dnn_memory_left(int threads);

/* The same for the cgroups in the file `membership` and their parents, under the mount point
 * `root`. The page cache does not count as used, since the kernel can reclaim it. */
uint64_t dnn_cgroup_memory_left(const char *membership, const char *root);

/* Whether the folder or file is on a file system that takes RAM, which RSS does not count. */
bool dnn_folder_is_in_ram(const char *path);
bool dnn_file_is_in_ram(int descriptor);

/* A file without a name in that folder, open for writing; -1 where there is no such thing. */
int dnn_open_unnamed_file(const char *folder);

/* Gives it a name. These two set errno. */
bool dnn_name_file(int unnamed, const char *path);
bool dnn_copy_file(int from, int to, off_t bytes);

struct timespec dnn_time_of_change(const struct stat *status);

/* Whether the processor is an AArch64 with the instructions for dot products. */
bool dnn_has_arm_dot_products(void);

/* The same for bfloat16. */
bool dnn_has_arm_bf16(void);

static inline uint64_t dnn_left_of(uint64_t limit, uint64_t used)
{
    if (limit == DNN_NO_LIMIT)
        return limit;
    return limit > used ? limit - used : 0;
}

#endif
