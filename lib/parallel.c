/* nsi_for_each(): a parallel loop. Each thread repeatedly takes a batch of consecutive indexes. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "procfs.h"

#define MAX_THREADS 8
#define LONGEST_RUN 8
#define RUNS_PER_THREAD 16 /* small batches let the threads finish at about the same time */

struct work {
    size_t count, run_length;
    int (*step)(size_t, void *);
    void *context;
    atomic_size_t next;
    atomic_int failure;
};

static void *take_runs(void *argument)
{
    struct work *work = argument;
    size_t length = work->run_length, first;

    while (!work->failure && (first = atomic_fetch_add(&work->next, length)) < work->count) {
        for (size_t i = first; i < first + length && i < work->count; i++) {
            int r = work->step(i, work->context);
            if (nsip_is_fatal(r))
                work->failure = r;
        }
    }
    return NULL;
}

/* Keeps a new thread off the current CPU, where it might wait for longer than the scan takes. */
static void avoid_this_cpu(pthread_attr_t *attributes)
{
    int here = sched_getcpu();
    cpu_set_t others;

    if (here < 0 || sched_getaffinity(0, sizeof(others), &others) < 0)
        return;
    CPU_CLR(here, &others);
    if (CPU_COUNT(&others))
        pthread_attr_setaffinity_np(attributes, sizeof(others), &others);
}

int nsi_for_each(size_t count, size_t steps_per_thread, size_t max_threads,
                 int (*step)(size_t index, void *context), void *context)
{
    struct work work = {count, 1, step, context};
    size_t started = 0, wanted = steps_per_thread ? count / steps_per_thread : count;
    pthread_t helpers[MAX_THREADS];
    pthread_attr_t attributes;
    sigset_t all, callers;

    if (wanted > max_threads)
        wanted = max_threads;
    if (wanted > MAX_THREADS)
        wanted = MAX_THREADS;
    if (wanted > 1 && pthread_attr_init(&attributes) == 0) {
        size_t even_length = 1 + count / (wanted * RUNS_PER_THREAD);

        work.run_length = even_length < LONGEST_RUN ? even_length : LONGEST_RUN;
        avoid_this_cpu(&attributes);
        /* Block all signals in the new threads, so that only the caller's threads receive them. */
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &callers);
        while (started + 1 < wanted &&
               pthread_create(&helpers[started], &attributes, take_runs, &work) == 0)
            started++;
        pthread_sigmask(SIG_SETMASK, &callers, NULL);
        pthread_attr_destroy(&attributes);
    }
    take_runs(&work);
    while (started)
        pthread_join(helpers[--started], NULL);
    return work.failure;
}
