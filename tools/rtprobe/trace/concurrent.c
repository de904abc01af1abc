#include "trace/concurrent.h"

#include <limits.h>

static bool is_running(const struct thread *thread, uint64_t time_ns)
{
    const struct span *span = thread_span_before(thread, time_ns);

    return span && span->state == SPAN_RUNNING;
}

/* An engine's phase runs on a thread of its own, which reads the clock at both ends. */
static const struct thread *engine_thread(const struct timeline *timeline,
                                          const struct phase_bounds *phase)
{
    const struct program_image *own = timeline->observer->now.program;
    const struct thread *found = NULL;

    for (size_t i = 0; i < own->thread_count; i++) {
        const struct thread *thread = own->threads[i];

        if (thread->parent == timeline->observer && is_running(thread, phase->begin_ns) &&
            thread_span_before(thread, phase->end_ns) &&
            (!found || is_running(thread, phase->end_ns)))
            found = thread;
    }
    return found;
}

void concurrent_mark_programs(struct timeline *timeline, const struct phase_bounds *phase)
{
    if (!timeline->observer || engine_thread(timeline, phase))
        return;

    uint64_t spawn_ns = last_spawn_before(timeline, phase->begin_ns);
    for (size_t i = 0; spawn_ns && i < timeline->program_count; i++)
        if (timeline->programs[i]->root_spawn_ns == spawn_ns)
            timeline->programs[i]->container = phase->container;
}

/* A runtime's phase ends with an exit: that of the runtime, or after `kill` that of the container.
 */
void concurrent_find_end(const struct timeline *timeline, struct phase_bounds *phase)
{
    uint64_t last_exit_ns = phase->begin_ns;

    if (!timeline->observer || (phase->last_thread = engine_thread(timeline, phase)))
        return;
    for (size_t i = 0; i < timeline->thread_count; i++) {
        const struct thread *thread = timeline->threads[i];

        if (thread->now.program->container != phase->container || !thread->exit_ns)
            continue;

        /* The parent hears of an exit a little before the thread leaves its CPU for good. */
        uint64_t exit_ns = thread->exit_ns < phase->end_ns ? thread->exit_ns : phase->end_ns;
        const struct span *span = thread_span_before(thread, exit_ns);
        bool is_exiting = span && (exit_ns == thread->exit_ns || span->call == thread->now.call);
        if (is_exiting && exit_ns > last_exit_ns) {
            last_exit_ns = exit_ns;
            phase->last_thread = thread;
        }
    }
    if (phase->last_thread)
        phase->end_ns = last_exit_ns;
}

void concurrent_mark_bystanders(struct timeline *timeline, const struct pids *pids)
{
    for (size_t i = 0; i < timeline->program_count; i++) {
        struct program_image *program = timeline->programs[i];

        for (size_t j = 0; program->pid && !program->predecessor && j < pids->count; j++)
            if (program->pid == pids->items[j])
                program->container = UINT_MAX;
    }
}
