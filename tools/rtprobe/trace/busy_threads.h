/* Finds the threads of other processes whose system calls fill the trace buffers. */
#pragma once

#include "trace/event.h"

struct busy_thread {
    pid_t tid;
    const char *name; /* NULL if the trace does not tell */
};

/*
 * Returns the threads that made very many calls, apart from rtprobe's own and those that began
 * during the trace, which may be the runtime's. The caller frees the array.
 */
struct busy_thread *busy_threads_find(const struct event_log *log, size_t *count);
