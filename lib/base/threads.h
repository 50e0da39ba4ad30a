/* A team of threads that share out numbered tasks. */
#ifndef DNN_BASE_THREADS_H
#define DNN_BASE_THREADS_H

#include "base/error.h"

enum { DNN_MAX_THREADS = 256 };

typedef struct dnn_team dnn_team;

/* `member` numbers the thread that runs the task, from 0 (the caller). */
typedef void dnn_task(void *context, int task, int member);

/* The CPUs that this process may run on, and no more than its cgroups' quota pays for. */
int dnn_allowed_cpus(void);

/* The least quota, in CPUs rounded up, of the cgroups in the file `membership` and of their
 * parents, under the mount point `root`; DNN_MAX_THREADS if there is none. */
int dnn_cgroup_cpus(const char *membership, const char *root);

/* `size` counts the calling thread. */
dnn_team *dnn_team_create(int size, dnn_error *error);

/* Runs tasks 0 to count - 1 and returns when all are done. Allocates nothing. */
void dnn_team_run(dnn_team *team, dnn_task *task, void *context, int count);

/* Accepts NULL. */
void dnn_team_destroy(dnn_team *team);

/* Milliseconds on a clock that never goes back. */
double dnn_clock_ms(void);

#endif
