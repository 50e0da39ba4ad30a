#include "base/interrupts.h"

sigset_t dnn_interrupts_hold(void)
{
    sigset_t held, before;
    sigemptyset(&held);
    sigaddset(&held, SIGHUP);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGQUIT);
    sigaddset(&held, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    return before;
}

void dnn_interrupts_restore(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

int dnn_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t before = dnn_interrupts_hold();
    int cause = pthread_create(thread, NULL, run, argument);
    dnn_interrupts_restore(&before);
    return cause;
}
