#include "trace/busy_threads.h"

#include "common/alloc.h"

/* An engine's daemon makes a few thousand calls, on all its threads, in a container's life. */
#define MANY_CALLS 10000

static int by_tid(const void *left, const void *right)
{
    pid_t a = *(const pid_t *)left, b = *(const pid_t *)right;

    return (a > b) - (a < b);
}

/* Sets the name. Returns false for a thread of rtprobe's, or one that began during the trace. */
static bool name_if_older(const struct event_log *log, struct busy_thread *thread)
{
    for (const struct event *event = log->events; event < log->events + log->count; event++) {
        if (event->kind == EVENT_SPAWN && event->other == thread->tid)
            return false;
        if (event->kind == EVENT_SWITCH && event->tid == thread->tid)
            thread->name = event->text;
    }
    return thread->tid != log->observer && thread->tid != log->reader;
}

struct busy_thread *busy_threads_find(const struct event_log *log, size_t *count)
{
    AUTO_FREE pid_t *callers = xcalloc(log->count + 1, sizeof(*callers));
    struct busy_thread *threads = NULL;
    size_t call_count = 0, thread_count = 0;

    for (size_t i = 0; i < log->count; i++)
        if (log->events[i].kind == EVENT_CALL)
            callers[call_count++] = log->events[i].tid;
    qsort(callers, call_count, sizeof(*callers), by_tid);
    for (size_t first = 0, end = 0; first < call_count; first = end) {
        struct busy_thread thread = {callers[first]};

        while (end < call_count && callers[end] == thread.tid)
            end++;
        if (end - first >= MANY_CALLS && name_if_older(log, &thread))
            *ARRAY_APPEND(threads, thread_count) = thread;
    }
    *count = thread_count;
    return threads;
}
