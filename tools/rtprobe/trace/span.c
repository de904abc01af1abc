/* Questions to a finished timeline. */
#include <errno.h>

#include "common/alloc.h"
#include "trace/search.h"
#include "trace/timeline.h"
#include "util/quantity.h"

/* A thread that only looks whether there is work is back asleep within this much CPU time. */
#define IDLE_LOOK_NS (100 * NS_PER_US)

const struct span *thread_span_before(const struct thread *thread, uint64_t time_ns)
{
    const struct span *span =
        search_last_up_to(thread->spans, thread->span_count, sizeof(*thread->spans), time_ns - 1);

    return span && span->end_ns >= time_ns ? span : NULL;
}

const struct turn *turn_before(const struct processor *processor, uint64_t time_ns)
{
    return search_last_up_to(processor->turns, processor->turn_count, sizeof(*processor->turns),
                             time_ns - 1);
}

struct program_image *span_program(const struct span *span)
{
    return span->mode == MODE_CALL ? span->call->program : span->program;
}

/* Devices wake their waiters from a soft interrupt or a thread; timers do from a hard one. */
bool span_is_sleep(const struct span *span)
{
    if (span->state != SPAN_WAITING || span->mode != MODE_CALL || span->wake == WAKE_BY_THREAD)
        return false;

    const struct call *call = span->call;
    if (span->wake == WAKE_BY_HARDIRQ)
        return call->rule.traits & (CALL_WAITS | CALL_STREAM) && !call->path;
    return span->wake == WAKE_BY_SOFTIRQ && call->rule.traits & CALL_WAITS &&
           (call->result == 0 || call->result == -ETIMEDOUT);
}

static bool is_wait(const struct span *span)
{
    return span->state == SPAN_WAITING || span->state == SPAN_HELD;
}

void thread_mark_idle_spans(struct thread *thread)
{
    struct span *spans = thread->spans;

    for (size_t i = 0; i < thread->span_count; i++) {
        if (!span_is_sleep(&spans[i]))
            continue;

        size_t end = i + 1;
        uint64_t cpu_ns = 0;
        bool works = false;
        for (; end < thread->span_count && !is_wait(&spans[end]); end++) {
            if (spans[end].state == SPAN_RUNNING)
                cpu_ns += spans[end].end_ns - spans[end].begin_ns;
            works |= spans[end].mode == MODE_CALL && !(spans[end].call->rule.traits & CALL_WAITS);
        }
        for (size_t j = i + 1; j < end && !works && cpu_ns < IDLE_LOOK_NS; j++)
            spans[j].idle = true;
    }
}

void timeline_clear(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->thread_count; i++) {
        free(timeline->threads[i]->spans);
        free(timeline->threads[i]);
    }
    for (size_t i = 0; i < timeline->program_count; i++) {
        free(timeline->programs[i]->open.paths);
        free(timeline->programs[i]->threads);
        free(timeline->programs[i]);
    }
    for (size_t i = 0; i < timeline->call_count; i++)
        free(timeline->calls[i]);
    for (size_t i = 0; i < timeline->processor_count; i++)
        free(timeline->processors[i].turns);
    free(timeline->threads);
    free(timeline->programs);
    free(timeline->calls);
    free(timeline->processors);
    *timeline = (struct timeline){0};
}
