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

/* A worker takes its own share of a round first, so that the same rows stay in the same cache from
 * layer to layer, and then what others have not begun. */
typedef struct worker {
    _Alignas(DNN_CACHE_LINE) atomic_int unclaimed;
    int number;
    dnn_workers *workers;
    pthread_t thread;
} worker;

struct dnn_workers {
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
    worker items[];
};

double dnn_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static bool has_work(worker *self)
{
    return self->unclaimed > 0 || self->workers->stopping;
}

static bool is_done(worker *self)
{
    return self->workers->unfinished == 0;
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool poll_briefly(worker *self, bool (*condition)(worker *))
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

static void wait_until(worker *self, bool (*condition)(worker *))
{
    dnn_workers *workers = self->workers;
    while (!poll_briefly(self, condition)) {
        pthread_mutex_lock(&workers->lock);
        workers->sleepers++;
        if (!condition(self))
            pthread_cond_wait(&workers->changed, &workers->lock);
        workers->sleepers--;
        pthread_mutex_unlock(&workers->lock);
    }
}

/* A sleeper counts itself before it tests its condition, so none can be missed. */
static void wake_sleepers(dnn_workers *workers)
{
    if (workers->sleepers == 0)
        return;
    pthread_mutex_lock(&workers->lock);
    pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
}

/* Member i's share starts here. Member 0, which needs no waking, gets the odd tasks. */
static int share_start(const dnn_workers *workers, int number)
{
    return number * (workers->task_count / workers->size) +
           dnn_min(number, workers->task_count % workers->size);
}

/* A claim keeps its round from ending, so the round's fields are stable once one succeeds. */
static void run_tasks(const worker *self)
{
    dnn_workers *workers = self->workers;
    for (int i = 0; i < workers->size; i++) {
        worker *owner = &workers->items[(self->number + i) % workers->size];
        for (int left = owner->unclaimed; left > 0; left = owner->unclaimed) {
            if (!atomic_compare_exchange_weak(&owner->unclaimed, &left, left - 1))
                continue;
            workers->task(workers->context, share_start(workers, owner->number + 1) - left,
                          self->number);
            if (--workers->unfinished == 0) {
                if (self->number != 0)
                    wake_sleepers(workers);
                return;
            }
        }
    }
}

static void *work(void *argument)
{
    worker *self = argument;
    while (!self->workers->stopping) {
        wait_until(self, has_work);
        run_tasks(self);
    }
    return NULL;
}

dnn_workers *dnn_workers_create(int size, dnn_error *error)
{
    size = dnn_max(size, 1);
    size_t bytes = sizeof(dnn_workers) + (size_t)size * sizeof(worker);
    dnn_workers *workers = dnn_alloc_aligned(bytes, error);
    if (!workers)
        return NULL;
    memset(workers, 0, bytes);
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->changed, NULL);
    workers->size = size;
    for (int i = 0; i < size; i++)
        workers->items[i] = (worker){.number = i, .workers = workers};
    for (workers->started = 1; workers->started < size; workers->started++) {
        worker *added = &workers->items[workers->started];
        int cause = dnn_thread_start(&added->thread, work, added);
        if (cause != 0) {
            dnn_error_set(error, "cannot start %d threads: %s", size, strerror(cause));
            dnn_workers_destroy(workers);
            return NULL;
        }
    }
    return workers;
}

void dnn_workers_run(dnn_workers *workers, dnn_task *task, void *context, int count)
{
    if (count <= 1 || workers->size == 1) {
        for (int i = 0; i < count; i++)
            task(context, i, 0);
        return;
    }
    workers->task = task;
    workers->context = context;
    workers->task_count = count;
    workers->unfinished = count;
    for (int i = 0; i < dnn_min(workers->size, count); i++)
        workers->items[i].unclaimed = share_start(workers, i + 1) - share_start(workers, i);
    wake_sleepers(workers);
    run_tasks(&workers->items[0]);
    wait_until(&workers->items[0], is_done);
}

void dnn_workers_destroy(dnn_workers *workers)
{
    if (!workers)
        return;
    workers->stopping = true;
    wake_sleepers(workers);
    for (int i = 1; i < workers->started; i++)
        pthread_join(workers->items[i].thread, NULL);
    pthread_cond_destroy(&workers->changed);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}
