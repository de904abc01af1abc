/* Starts helper threads. */
#pragma once

#include <pthread.h>

#include "common/error.h"

/*
 * Starts a thread with all signals blocked, so that Ctrl-C wakes the main thread. If the caller is
 * real-time, so is the thread.
 */
int thread_start(pthread_t *thread, void *(*body)(void *), void *argument, struct error *err);
