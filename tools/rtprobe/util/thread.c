#include "util/thread.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

#include "common/file.h"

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

int cancellable_thread_start(struct cancellable_thread *thread, void *(*body)(void *),
                             void *argument, struct error *err)
{
    *thread = (struct cancellable_thread){.cancel_fd = eventfd(0, EFD_CLOEXEC)};
    if (thread->cancel_fd < 0)
        return error_errno(err, "cannot make an eventfd");
    if (thread_start(&thread->thread, body, argument, err) < 0) {
        fd_close(&thread->cancel_fd);
        return error_code(err);
    }
    thread->is_running = true;
    return 0;
}

void cancellable_thread_end(struct cancellable_thread *thread)
{
    if (!thread->is_running)
        return;
    eventfd_write(thread->cancel_fd, 1);
    pthread_join(thread->thread, NULL);
    fd_close(&thread->cancel_fd);
    thread->is_running = false;
}
