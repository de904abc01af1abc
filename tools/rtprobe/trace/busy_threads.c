#include "trace/busy_threads.h"

#include "common/alloc.h"

/* An engine's daemon makes a few thousand calls, on all its threads, in a container's life. */
#define MANY_CALLS 10000

struct callers {
    struct busy_thread *items;
    size_t count;
};

static struct busy_thread *find(const struct callers *callers, pid_t tid)
{
    for (size_t i = 0; i < callers->count; i++)
        if (callers->items[i].tid == tid)
            return &callers->items[i];
    return NULL;
}

static int by_tid(const void *left, const void *right)
{
    pid_t a = *(const pid_t *)left, b = *(const pid_t *)right;

    return (a > b) - (a < b);
}

static struct callers with_many_calls(const struct event_log *log)
{
    AUTO_FREE pid_t *tids = xcalloc(log->count + 1, sizeof(*tids));
    struct callers callers = {0};
    size_t count = 0;

    for (size_t i = 0; i < log->count; i++)
        if (log->events[i].kind == EVENT_CALL)
            tids[count++] = log->events[i].tid;
    qsort(tids, count, sizeof(*tids), by_tid);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && tids[end] == tids[first])
            end++;
        if (end - first >= MANY_CALLS)
            *ARRAY_APPEND(callers.items, callers.count) = (struct busy_thread){tids[first]};
    }
    return callers;
}

static void drop(struct callers *callers, pid_t tid)
{
    struct busy_thread *thread = find(callers, tid);

    if (thread)
        *thread = callers->items[--callers->count];
}

struct busy_thread *busy_threads_find(const struct event_log *log, size_t *count)
{
    struct callers callers = with_many_calls(log);

    drop(&callers, log->observer);
    drop(&callers, log->reader);
    for (const struct event *event = log->events; event < log->events + log->count; event++) {
        struct busy_thread *thread =
            event->kind == EVENT_SWITCH ? find(&callers, event->tid) : NULL;

        if (thread)
            thread->name = event->text;
        if (event->kind == EVENT_SPAWN)
            drop(&callers, event->other);
    }
    *count = callers.count;
    return callers.items;
}
