/* The workers, and cgroups' limits on CPUs and memory. */
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "base/threads.h"
#include "unit.h"

enum { WORKERS = 4, MOST_TASKS = 11 };

typedef struct tally {
    int runs[MOST_TASKS];
    atomic_int busy[WORKERS], clashes;
} tally;

static void count_task(void *context, int task, int worker)
{
    tally *self = context;
    self->clashes += self->busy[worker]++;
    self->runs[task]++;
    self->busy[worker]--;
}

static void every_task_runs_once_and_no_worker_twice_at_a_time(void **state)
{
    (void)state;
    dnn_error error = {0};
    dnn_workers *workers = dnn_workers_create(WORKERS, &error);
    require(workers, &error);
    for (int round = 0; round < 20000; round++) {
        tally counts = {0};
        int count = round % (MOST_TASKS + 1);
        if (round % 2000 == 0)
            usleep(2000); /* the workers fall asleep */
        dnn_workers_run(workers, count_task, &counts, count);
        for (int task = 0; task < MOST_TASKS; task++)
            assert_int_equal(counts.runs[task], task < count);
        assert_int_equal(counts.clashes, 0);
    }
    dnn_workers_destroy(workers);
}

/* A NULL text makes a folder. */
static const char *const CGROUP_FILES[][2] = {
    {"jobs", NULL},
    {"jobs/cpu.max", "250000 100000\n"},
    {"jobs/free", NULL},
    {"jobs/free/cpu.max", "max 100000\n"},
    {"jobs/tight", NULL},
    {"jobs/tight/cpu.max", "5000 100000\n"},
    {"cpu", NULL},
    {"cpu/cpu.cfs_quota_us", "400000\n"},
    {"cpu/cpu.cfs_period_us", "50000\n"},
    {"cpu/free", NULL},
    {"cpu/free/cpu.cfs_quota_us", "-1\n"},
    {"jobs/memory.max", "1000000\n"},
    {"jobs/memory.stat", "anon_thp 7\nanon 300000\nfile 650000\nshmem 50000\n"},
    {"jobs/free/memory.max", "max\n"},
    {"jobs/tight/memory.max", "900000\n"},
    {"jobs/tight/memory.high", "200000\n"},
    {"jobs/tight/memory.stat", "anon 80000\n"},
    {"memory", NULL},
    {"memory/memory.limit_in_bytes", "9223372036854771712\n"},
    {"memory/old", NULL},
    {"memory/old/memory.limit_in_bytes", "500000\n"},
    {"memory/old/memory.stat", "rss 5\ntotal_cache 9\ntotal_rss 100000\ntotal_shmem 1\n"},
    {"memory/full", NULL},
    {"memory/full/memory.limit_in_bytes", "4096\n"},
    {"memory/full/memory.stat", "total_rss 8192\n"},
    {"self", ""},
};

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int cpus_in(const char *membership)
{
    write_file("self", membership);
    return dnn_cgroup_cpus("self", ".");
}

static uint64_t memory_left_in(const char *membership)
{
    write_file("self", membership);
    return dnn_cgroup_memory_left("self", ".");
}

static void the_least_quota_on_the_way_up_counts(void **state)
{
    (void)state;
    char root[] = "cgroups-XXXXXX";
    assert_true(mkdtemp(root) && chdir(root) == 0);
    for (int i = 0; i < DNN_COUNT(CGROUP_FILES); i++) {
        if (CGROUP_FILES[i][1])
            write_file(CGROUP_FILES[i][0], CGROUP_FILES[i][1]);
        else
            assert_int_equal(mkdir(CGROUP_FILES[i][0], 0700), 0);
    }
    assert_int_equal(cpus_in("0::/\n"), DNN_MAX_THREADS);
    assert_int_equal(cpus_in("0::/jobs/free\n"), 3);
    assert_int_equal(cpus_in("0::/jobs/tight\n"), 1);
    assert_int_equal(cpus_in("3:cpuset:/jobs\n2:cpu,cpuacct:/free\n0::/\n"), 8);
    assert_int_equal(cpus_in("2:cpu:/seen/only/outside\n"), 8);
    assert_int_equal(cpus_in("3:cpuset:/\nnonsense\n"), DNN_MAX_THREADS);
    assert_int_equal(memory_left_in("0::/\n"), DNN_NO_LIMIT);
    assert_int_equal(memory_left_in("0::/jobs/free\n"), 650000);
    assert_int_equal(memory_left_in("0::/jobs/tight\n"), 120000);
    assert_int_equal(memory_left_in("4:memory:/\n2:cpu:/old\n"), DNN_NO_LIMIT);
    assert_int_equal(memory_left_in("4:memory:/old\n"), 399999);
    assert_int_equal(memory_left_in("4:memory:/full\n"), 0);
    for (int i = DNN_COUNT(CGROUP_FILES) - 1; i >= 0; i--)
        assert_int_equal(remove(CGROUP_FILES[i][0]), 0);
    assert_true(chdir("..") == 0 && rmdir(root) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_task_runs_once_and_no_worker_twice_at_a_time),
        cmocka_unit_test(the_least_quota_on_the_way_up_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
