#include "base/threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/interrupts.h"
#include "base/memory.h"
#include "base/numbers.h"

/* Layers follow one another within microseconds, so a waiter polls this long before it sleeps. */
static const double POLL_MS = 0.3;
enum { POLLS_PER_YIELD = 256 };

/* A member takes its own share of a round first, so that the same rows stay in the same cache from
 * layer to layer, and then what others have not begun. */
typedef struct member {
    _Alignas(DNN_CACHE_LINE) atomic_int unclaimed;
    int number;
    dnn_team *team;
    pthread_t thread;
} member;

struct dnn_team {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int size, started;
    atomic_int sleepers;
    atomic_bool stopping;
    /* The current round. */
    _Alignas(DNN_CACHE_LINE) atomic_int unfinished;
    int task_count;
    dnn_task *task;
    void *context;
    member members[];
};

double dnn_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static bool has_work(member *self)
{
    return self->unclaimed > 0 || self->team->stopping;
}

static bool is_done(member *self)
{
    return self->team->unfinished == 0;
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool poll_briefly(member *self, bool (*condition)(member *))
{
    for (double start = 0;; sched_yield()) { /* the thread that is awaited may need this CPU */
        for (int i = 0; i < POLLS_PER_YIELD; i++) {
            if (condition(self))
                return true;
            relax();
        }
        double now = dnn_clock_ms();
        start = start ? start : now;
        if (now - start > POLL_MS)
            return false;
    }
}

static void wait_until(member *self, bool (*condition)(member *))
{
    dnn_team *team = self->team;
    while (!poll_briefly(self, condition)) {
        pthread_mutex_lock(&team->lock);
        team->sleepers++;
        if (!condition(self))
            pthread_cond_wait(&team->changed, &team->lock);
        team->sleepers--;
        pthread_mutex_unlock(&team->lock);
    }
}

/* A sleeper counts itself before it tests its condition, so none can be missed. */
static void wake_sleepers(dnn_team *team)
{
    if (team->sleepers == 0)
        return;
    pthread_mutex_lock(&team->lock);
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);
}

/* Member i's share starts here. Member 0, which needs no waking, gets the odd tasks. */
static int share_start(const dnn_team *team, int number)
{
    return number * (team->task_count / team->size) +
           dnn_min(number, team->task_count % team->size);
}

/* A claim keeps its round from ending, so the round's fields are stable once one succeeds. */
static void run_tasks(const member *self)
{
    dnn_team *team = self->team;
    for (int i = 0; i < team->size; i++) {
        member *owner = &team->members[(self->number + i) % team->size];
        for (int left = owner->unclaimed; left > 0; left = owner->unclaimed) {
            if (!atomic_compare_exchange_weak(&owner->unclaimed, &left, left - 1))
                continue;
            team->task(team->context, share_start(team, owner->number + 1) - left, self->number);
            if (--team->unfinished == 0) {
                if (self->number != 0)
                    wake_sleepers(team);
                return;
            }
        }
    }
}

static void *work(void *argument)
{
    member *self = argument;
    while (!self->team->stopping) {
        wait_until(self, has_work);
        run_tasks(self);
    }
    return NULL;
}

dnn_team *dnn_team_create(int size, dnn_error *error)
{
    size = dnn_max(size, 1);
    size_t bytes = sizeof(dnn_team) + (size_t)size * sizeof(member);
    dnn_team *team = dnn_alloc_aligned(bytes, error);
    if (!team)
        return NULL;
    memset(team, 0, bytes);
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->changed, NULL);
    team->size = size;
    for (int i = 0; i < size; i++)
        team->members[i] = (member){.number = i, .team = team};
    for (team->started = 1; team->started < size; team->started++) {
        member *worker = &team->members[team->started];
        int cause = dnn_thread_start(&worker->thread, work, worker);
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
    if (count <= 1 || team->size == 1) {
        for (int i = 0; i < count; i++)
            task(context, i, 0);
        return;
    }
    team->task = task;
    team->context = context;
    team->task_count = count;
    team->unfinished = count;
    for (int i = 0; i < dnn_min(team->size, count); i++)
        team->members[i].unclaimed = share_start(team, i + 1) - share_start(team, i);
    wake_sleepers(team);
    run_tasks(&team->members[0]);
    wait_until(&team->members[0], is_done);
}

void dnn_team_destroy(dnn_team *team)
{
    if (!team)
        return;
    team->stopping = true;
    wake_sleepers(team);
    for (int i = 1; i < team->started; i++)
        pthread_join(team->members[i].thread, NULL);
    pthread_cond_destroy(&team->changed);
    pthread_mutex_destroy(&team->lock);
    free(team);
}
