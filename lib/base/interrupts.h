/* Keeping SIGINT, SIGTERM and their like from striking while a temporary file has a name. */
#ifndef DNN_BASE_INTERRUPTS_H
#define DNN_BASE_INTERRUPTS_H

#include <pthread.h>
#include <signal.h>

/* They wait until the result is given to dnn_interrupts_restore. Holds may nest. */
sigset_t dnn_interrupts_hold(void);

void dnn_interrupts_restore(const sigset_t *before);

/* As pthread_create, for a thread that leaves interrupts to the others. */
int dnn_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
