/*
 * Look-ups in a finished timeline. Also finds the waits that a timer ended, and marks the wake-ups
 * after which a thread did no work.
 */
#include <errno.h>

#include "common/alloc.h"
#include "trace/timeline.h"
#include "util/quantity.h"

/* A thread that wakes only to check for work uses less CPU time than this before it waits again. */
#define IDLE_CHECK_NS (100 * NS_PER_US)

/*
 * Binary search in structs that are sorted by their first member, a uint64_t. Returns the last one
 * in which that member is at most `limit`, or NULL.
 */
static const void *search_last_up_to(const void *items, size_t count, size_t item_size,
                                     uint64_t limit)
{
    size_t low = 0, high = count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (*(const uint64_t *)((const char *)items + middle * item_size) <= limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? (const char *)items + (low - 1) * item_size : NULL;
}

const struct span *thread_span_before(const struct thread *thread, uint64_t time_ns)
{
    const struct span *span =
        search_last_up_to(thread->spans, thread->span_count, sizeof(*thread->spans), time_ns - 1);

    return span && span->end_ns >= time_ns ? span : NULL;
}

const struct cpu_switch *cpu_switch_before(const struct processor *processor, uint64_t time_ns)
{
    return search_last_up_to(processor->switches, processor->switch_count,
                             sizeof(*processor->switches), time_ns - 1);
}

struct program_image *span_program(const struct span *span)
{
    return span->mode == MODE_CALL ? span->call->program : span->program;
}

/*
 * The trace does not say that a timer fired, so infer it. Timers wake a thread from a hard
 * interrupt, whereas devices do so from a soft interrupt or a thread. A wake-up from a soft
 * interrupt counts only if the call's result shows a timeout.
 */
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
    return span->state == SPAN_WAITING || span->state == SPAN_UNINTERRUPTIBLE;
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
        for (size_t j = i + 1; j < end && !works && cpu_ns < IDLE_CHECK_NS; j++)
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
        free(timeline->processors[i].switches);
    free(timeline->threads);
    free(timeline->programs);
    free(timeline->calls);
    free(timeline->processors);
    *timeline = (struct timeline){0};
}
