/* All that is particular to Linux: /proc, cgroups, affinity, huge pages and unnamed files. */
#include "base/system.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "base/threads.h"

static const char MEMBERSHIP[] = "/proc/self/cgroup", CGROUP_ROOT[] = "/sys/fs/cgroup";

/* The numbers after `key` on the first line that starts with it; 0 for those that are absent, and
 * for the word "max". */
static void read_numbers(const char *folder, const char *name, const char *key, int64_t *numbers,
                         int count)
{
    char path[PATH_MAX], line[256];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    bool is_found = false;
    while (file && !is_found && fgets(line, sizeof line, file))
        is_found = strncmp(line, key, strlen(key)) == 0;
    if (file)
        fclose(file);
    char *at = line + strlen(key);
    for (int i = 0; i < count; i++)
        numbers[i] = is_found ? strtoll(at, &at, 10) : 0;
}

static uint64_t read_amount(const char *folder, const char *name, const char *key)
{
    int64_t number;
    read_numbers(folder, name, key, &number, 1);
    return number > 0 ? (uint64_t)number : 0;
}

/* What one cgroup allows, or DNN_NO_LIMIT. Version 2 has a unified hierarchy. */
typedef uint64_t allowance_reader(const char *folder, bool is_unified);

static uint64_t read_cpus(const char *folder, bool is_unified)
{
    int64_t quota[2] = {0}; /* microseconds, and per how many */
    read_numbers(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us", "", quota,
                 is_unified ? 2 : 1);
    if (quota[0] > 0 && !is_unified)
        read_numbers(folder, "cpu.cfs_period_us", "", &quota[1], 1);
    return quota[0] > 0 && quota[1] > 0 ? (uint64_t)dnn_divide_up(quota[0], quota[1])
                                        : DNN_NO_LIMIT;
}

/* Version 1 gives a huge number where there is no limit. */
static uint64_t read_memory_limit(const char *folder, const char *name)
{
    uint64_t bytes = read_amount(folder, name, "");
    return bytes > 0 && bytes < UINT64_C(1) << 62 ? bytes : DNN_NO_LIMIT;
}

static uint64_t read_memory_left(const char *folder, bool is_unified)
{
    uint64_t limit = read_memory_limit(folder, is_unified ? "memory.max" : "memory.limit_in_bytes");
    if (is_unified)
        limit = dnn_min_size(limit, read_memory_limit(folder, "memory.high"));
    if (limit == DNN_NO_LIMIT)
        return limit;
    return dnn_left_of(
        limit, read_amount(folder, "memory.stat", is_unified ? "anon " : "total_rss ") +
                   read_amount(folder, "memory.stat", is_unified ? "shmem " : "total_shmem "));
}

/* A container may see its own group as the root, so folders that are missing do not end the walk.
 * `controller` is empty in the unified hierarchy. */
static uint64_t least_on_the_way_up(const char *root, const char *controller, const char *group,
                                    allowance_reader *read)
{
    char folder[PATH_MAX];
    bool is_unified = !*controller;
    size_t top = strlen(root) + (is_unified ? 0 : 1 + strlen(controller));
    snprintf(folder, sizeof folder, "%s%s%s%s", root, is_unified ? "" : "/", controller,
             strcmp(group, "/") == 0 ? "" : group);
    uint64_t least = read(folder, is_unified);
    for (char *slash; (slash = strrchr(folder, '/')) && (size_t)(slash - folder) >= top;) {
        *slash = '\0';
        least = dnn_min_size(least, read(folder, is_unified));
    }
    return least;
}

static bool lists(char *controllers, const char *wanted)
{
    for (char *name; (name = strsep(&controllers, ","));) {
        if (strcmp(name, wanted) == 0)
            return true;
    }
    return false;
}

static uint64_t least_allowance(const char *membership, const char *root, const char *controller,
                                allowance_reader *read)
{
    uint64_t least = DNN_NO_LIMIT;
    FILE *file = fopen(membership, "re");
    for (char line[PATH_MAX]; file && fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        char *group = line; /* "ID:CONTROLLERS:PATH"; version 2 names no controllers */
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        bool is_unified = group && !*controllers;
        if (group && (is_unified || lists(controllers, controller)))
            least = dnn_min_size(
                least, least_on_the_way_up(root, is_unified ? "" : controller, group, read));
    }
    if (file)
        fclose(file);
    return least;
}

int dnn_cgroup_cpus(const char *membership, const char *root)
{
    return (int)dnn_min_size(least_allowance(membership, root, "cpu", read_cpus), DNN_MAX_THREADS);
}

uint64_t dnn_cgroup_memory_left(const char *membership, const char *root)
{
    return least_allowance(membership, root, "memory", read_memory_left);
}

int dnn_allowed_cpus(void)
{
    cpu_set_t allowed[8]; /* room for 8192 CPUs: the call fails if the kernel's set is larger */
    if (sched_getaffinity(0, sizeof allowed, allowed) != 0)
        return 1;
    int count = dnn_max(CPU_COUNT_S(sizeof allowed, allowed), 1);
    return dnn_min(count, dnn_cgroup_cpus(MEMBERSHIP, CGROUP_ROOT));
}

static uint64_t status_bytes(const char *key)
{
    return read_amount("/proc/self", "status", key) * 1024;
}

uint64_t dnn_rss_bytes(void)
{
    return status_bytes("VmRSS:");
}

/* ru_maxrss inherits the peak of a large parent, so it serves only where there is no /proc. */
uint64_t dnn_peak_rss_bytes(void)
{
    struct rusage usage;
    uint64_t bytes = status_bytes("VmHWM:");
    return bytes == 0 && getrusage(RUSAGE_SELF, &usage) == 0 ? (uint64_t)usage.ru_maxrss * 1024
                                                             : bytes;
}

static size_t stack_bytes(void)
{
    pthread_attr_t defaults;
    size_t bytes = 0;
    if (pthread_attr_init(&defaults) == 0) {
        pthread_attr_getstacksize(&defaults, &bytes);
        pthread_attr_destroy(&defaults);
    }
    return bytes;
}

uint64_t dnn_memory_left(int threads)
{
    static const struct {
        int resource;
        const char *usage;
        bool counts_stacks; /* whole, however little of them is used */
    } LIMITS[] = {{RLIMIT_AS, "VmSize:", true},
                  {RLIMIT_DATA, "VmData:", true},
                  {RLIMIT_RSS, "VmRSS:", false}};
    uint64_t least = dnn_cgroup_memory_left(MEMBERSHIP, CGROUP_ROOT);
    for (int i = 0; i < DNN_COUNT(LIMITS); i++) {
        struct rlimit limit;
        if (getrlimit(LIMITS[i].resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
            continue;
        uint64_t stacks = LIMITS[i].counts_stacks ? (uint64_t)threads * stack_bytes() : 0;
        least = dnn_min_size(least,
                             dnn_left_of(limit.rlim_cur, status_bytes(LIMITS[i].usage) + stacks));
    }
    return least;
}

static bool is_in_ram(const struct statfs *system)
{
    return system->f_type == TMPFS_MAGIC || system->f_type == RAMFS_MAGIC;
}

bool dnn_folder_is_in_ram(const char *path)
{
    struct statfs system;
    return statfs(path, &system) == 0 && is_in_ram(&system);
}

bool dnn_file_is_in_ram(int descriptor)
{
    struct statfs system;
    return fstatfs(descriptor, &system) == 0 && is_in_ram(&system);
}

void dnn_prefer_huge_pages(void *block, size_t bytes)
{
    enum { HUGE_PAGE = 2 << 20 };
    size_t skipped = dnn_round_up((uintptr_t)block, HUGE_PAGE) - (uintptr_t)block;
    if (bytes >= skipped + HUGE_PAGE)
        madvise((char *)block + skipped, (bytes - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

/* Some file systems, such as NFS, lack O_TMPFILE; and naming the file takes /proc. */
int dnn_open_unnamed_file(const char *folder)
{
    return access("/proc/self/fd", X_OK) == 0 ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666)
                                              : -1;
}

bool dnn_name_file(int unnamed, const char *path)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", unnamed);
    return linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

bool dnn_copy_file(int from, int to, off_t bytes)
{
    for (off_t done = 0; done < bytes;) {
        if (sendfile(to, from, &done, (size_t)(bytes - done)) <= 0)
            return false;
    }
    return true;
}

struct timespec dnn_time_of_change(const struct stat *status)
{
    return status->st_mtim;
}

bool dnn_has_arm_bf16(void)
{
#ifdef __aarch64__
    return getauxval(AT_HWCAP2) & HWCAP2_BF16;
#else
    return false;
#endif
}

bool dnn_has_arm_dot_products(void)
{
#ifdef __aarch64__
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
    return false;
#endif
}
