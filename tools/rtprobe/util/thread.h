/* Starts helper threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "common/error.h"

/*
 * Starts a thread with all signals blocked, so that Ctrl-C wakes the main thread. If the caller is
 * real-time, so is the thread.
 */
int thread_start(pthread_t *thread, void *(*body)(void *), void *argument, struct error *err);

/* A thread whose body polls `cancel_fd`, and returns once that is readable. Zeroed, it is ended. */
struct cancellable_thread {
    pthread_t thread;
    int cancel_fd;
    bool is_running;
};

int cancellable_thread_start(struct cancellable_thread *thread, void *(*body)(void *),
                             void *argument, struct error *err);

/* Cancels the thread and waits for it. Does nothing if it has been ended, or never started. */
void cancellable_thread_end(struct cancellable_thread *thread);
