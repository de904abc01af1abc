#include "util/thread.h"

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
    return code ? error_set(err, code, "cannot start a thread: %s", strerror(code)) : 0;
}
