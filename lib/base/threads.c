#include "base/threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/memory.h"
#include "base/numbers.h"

/* Layers follow one another within microseconds, so a waiter polls this long before it sleeps. */
static const double POLL_MS = 0.3;

struct dnn_team {
    pthread_mutex_t lock;
    pthread_cond_t work_posted, work_done;
    dnn_task *task;
    void *context;
    atomic_int unclaimed, unfinished; /* tasks of the current round */
    int task_count;
    atomic_int members_named;
    atomic_bool stopping;
    int worker_count;
    pthread_t workers[];
};

double dnn_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

int dnn_allowed_cpus(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return 1;
    return (int)dnn_clamp(CPU_COUNT(&allowed), 1, DNN_MAX_THREADS);
}

static bool has_work(dnn_team *team)
{
    return team->unclaimed > 0 || team->stopping;
}

static bool is_done(dnn_team *team)
{
    return team->unfinished == 0;
}

static void wait_until(dnn_team *team, bool (*condition)(dnn_team *), pthread_cond_t *signal)
{
    for (double start = dnn_clock_ms(); dnn_clock_ms() - start < POLL_MS;) {
        if (condition(team))
            return;
    }
    pthread_mutex_lock(&team->lock);
    while (!condition(team))
        pthread_cond_wait(signal, &team->lock);
    pthread_mutex_unlock(&team->lock);
}

static void announce(dnn_team *team, pthread_cond_t *signal)
{
    pthread_mutex_lock(&team->lock);
    pthread_cond_broadcast(signal);
    pthread_mutex_unlock(&team->lock);
}

/* A claim keeps its round from ending, so the round's fields are stable once one succeeds. */
static void run_tasks(dnn_team *team, int member)
{
    for (int left = team->unclaimed; left > 0; left = team->unclaimed) {
        if (!atomic_compare_exchange_weak(&team->unclaimed, &left, left - 1))
            continue;
        team->task(team->context, team->task_count - left, member);
        if (--team->unfinished == 0 && member != 0)
            announce(team, &team->work_done);
    }
}

static void *work(void *argument)
{
    dnn_team *team = argument;
    int member = ++team->members_named;
    while (!team->stopping) {
        wait_until(team, has_work, &team->work_posted);
        run_tasks(team, member);
    }
    return NULL;
}

dnn_team *dnn_team_create(int size, dnn_error *error)
{
    dnn_team *team = dnn_alloc(1, sizeof *team + (size_t)size * sizeof(pthread_t), error);
    if (!team)
        return NULL;
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->work_posted, NULL);
    pthread_cond_init(&team->work_done, NULL);
    for (; team->worker_count < size - 1; team->worker_count++) {
        int cause = pthread_create(&team->workers[team->worker_count], NULL, work, team);
        if (cause != 0) {
            dnn_error_set(error, "cannot start %d threads: %s", size, strerror(cause));
            dnn_team_destroy(team);
            return NULL;
        }
    }
    return team;
}

void dnn_team_run(dnn_team *team, dnn_task *task, void *context, int count)
{
    if (count <= 1 || team->worker_count == 0) {
        for (int i = 0; i < count; i++)
            task(context, i, 0);
        return;
    }
    team->task = task;
    team->context = context;
    team->task_count = count;
    team->unfinished = count;
    team->unclaimed = count;
    announce(team, &team->work_posted);
    run_tasks(team, 0);
    wait_until(team, is_done, &team->work_done);
}

void dnn_team_destroy(dnn_team *team)
{
    if (!team)
        return;
    team->stopping = true;
    announce(team, &team->work_posted);
    for (int i = 0; i < team->worker_count; i++)
        pthread_join(team->workers[i], NULL);
    pthread_cond_destroy(&team->work_posted);
    pthread_cond_destroy(&team->work_done);
    pthread_mutex_destroy(&team->lock);
    free(team);
}
