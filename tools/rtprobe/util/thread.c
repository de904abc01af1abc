#include "util/thread.h"

#include <sched.h>
#include <signal.h>
#include <string.h>

#define STACK_BYTES (1 << 20)

int thread_start(pthread_t *thread, void *(*body)(void *), void *argument, struct error *err)
{
    pthread_attr_t attributes;
    sigset_t all;

    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int code = pthread_create(thread, &attributes, body, argument);
    pthread_attr_destroy(&attributes);
    if (code)
        return error_set(err, code, "cannot start a thread: %s", strerror(code));

    /* SCHED_RESET_ON_FORK is meant for our children, but it also resets a new thread. */
    struct sched_param priority;
    if (sched_getparam(0, &priority) == 0 && priority.sched_priority > 0)
        pthread_setschedparam(*thread, sched_getscheduler(0), &priority);
    return 0;
}
