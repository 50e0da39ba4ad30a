/* Threads that share out numbered tasks. */
#ifndef DNN_BASE_THREADS_H
#define DNN_BASE_THREADS_H

#include "base/error.h"

enum { DNN_MAX_THREADS = 256 };

typedef struct dnn_workers dnn_workers;

/* `worker` numbers the thread that runs the task, from 0 (the caller). */
typedef void dnn_task(void *context, int task, int worker);

/* The CPUs that this process may run on, and no more than its cgroups' quota pays for. */
int dnn_allowed_cpus(void);

/* The least quota, in CPUs rounded up, of the cgroups in the file `membership` and of their
 * parents, under the mount point `root`; DNN_MAX_THREADS if there is none. */
int dnn_cgroup_cpus(const char *membership, const char *root);

/* `size` counts the calling thread. */
dnn_workers *dnn_workers_create(int size, dnn_error *error);

/* Runs tasks 0 to count - 1 and returns when all are done. Allocates nothing. */
void dnn_workers_run(dnn_workers *workers, dnn_task *task, void *context, int count);

/* Accepts NULL. */
void dnn_workers_destroy(dnn_workers *workers);

/* Milliseconds on a clock that never goes back. */
double dnn_clock_ms(void);

#endif
