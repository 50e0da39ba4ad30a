/* How many CPUs the process may use. */
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/threads.h"

/* The numbers on a file's first line; 0 for those that are absent, and for the word "max". */
static void read_numbers(const char *folder, const char *name, int64_t *numbers, int count)
{
    char path[PATH_MAX], line[64] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(line, sizeof line, file))
        line[0] = '\0';
    if (file)
        fclose(file);
    char *at = line;
    for (int i = 0; i < count; i++)
        numbers[i] = strtoll(at, &at, 10);
}

static int quota_of(const char *folder, bool is_unified)
{
    int64_t quota[2] = {0}; /* microseconds, and per how many */
    read_numbers(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us", quota, is_unified ? 2 : 1);
    if (quota[0] > 0 && !is_unified)
        read_numbers(folder, "cpu.cfs_period_us", &quota[1], 1);
    if (quota[0] <= 0 || quota[1] <= 0)
        return DNN_MAX_THREADS;
    return (int)dnn_clamp(dnn_divide_up(quota[0], quota[1]), 1, DNN_MAX_THREADS);
}

/* A container may see its own group as the root, so folders that are missing do not end the walk.
 */
static int least_quota(const char *root, bool is_unified, const char *group)
{
    char folder[PATH_MAX];
    size_t top = strlen(root) + (is_unified ? 0 : strlen("/cpu"));
    snprintf(folder, sizeof folder, "%s%s%s", root, is_unified ? "" : "/cpu",
             strcmp(group, "/") == 0 ? "" : group);
    int least = quota_of(folder, is_unified);
    for (char *slash; (slash = strrchr(folder, '/')) && (size_t)(slash - folder) >= top;) {
        *slash = '\0';
        least = dnn_min(least, quota_of(folder, is_unified));
    }
    return least;
}

static bool lists_cpu(char *controllers)
{
    for (char *name; (name = strsep(&controllers, ","));) {
        if (strcmp(name, "cpu") == 0)
            return true;
    }
    return false;
}

int dnn_cgroup_cpus(const char *membership, const char *root)
{
    int least = DNN_MAX_THREADS;
    FILE *file = fopen(membership, "re");
    for (char line[PATH_MAX]; file && fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        char *group = line; /* "ID:CONTROLLERS:PATH"; version 2 names no controllers */
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        bool is_unified = group && !*controllers;
        if (group && (is_unified || lists_cpu(controllers)))
            least = dnn_min(least, least_quota(root, is_unified, group));
    }
    if (file)
        fclose(file);
    return least;
}

int dnn_allowed_cpus(void)
{
    cpu_set_t allowed[8]; /* room for 8192 CPUs: the call fails if the kernel's set is larger */
    if (sched_getaffinity(0, sizeof allowed, allowed) != 0)
        return 1;
    int count = dnn_max(CPU_COUNT_S(sizeof allowed, allowed), 1);
    return dnn_min(count, dnn_cgroup_cpus("/proc/self/cgroup", "/sys/fs/cgroup"));
}
