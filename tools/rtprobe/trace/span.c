/*
 * Look-ups in a finished timeline. Also finds the waits that a timer ended, and marks the wake-ups
 * after which a thread did no work.
 */
#include <errno.h>

#include "common/alloc.h"
#include "trace/timeline.h"
#include "util/quantity.h"
#include "util/text.h"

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

const struct timed_stack *timed_stacks_from(const struct timed_stacks *stacks, uint64_t time_ns)
{
    const struct timed_stack *before =
        search_last_up_to(stacks->items, stacks->count, sizeof(*stacks->items), time_ns - 1);

    if (!before)
        return stacks->items;
    return before + 1 < stacks->items + stacks->count ? before + 1 : NULL;
}

uint64_t quota_refill_before(const struct timeline *timeline, uint64_t time_ns)
{
    const uint64_t *refill_ns = search_last_up_to(
        timeline->quota_refills_ns, timeline->quota_refill_count, sizeof(uint64_t), time_ns);

    return refill_ns ? *refill_ns : 0;
}

uint64_t last_spawn_before(const struct timeline *timeline, uint64_t begin_ns)
{
    uint64_t found_ns = 0;

    for (size_t i = 0; i < timeline->program_count; i++) {
        uint64_t spawn_ns = timeline->programs[i]->root_spawn_ns;

        if (spawn_ns <= begin_ns && spawn_ns > found_ns)
            found_ns = spawn_ns;
    }
    return found_ns;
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

bool span_ends_polling(const struct span *span)
{
    const struct thread *thread = span->thread;
    uint64_t cpu_ns = 0;

    if (span + 1 < thread->spans + thread->span_count && span[1].idle)
        return false;
    while (span > thread->spans) {
        if (is_wait(--span))
            return cpu_ns < IDLE_CHECK_NS && span_is_sleep(span);
        cpu_ns += span->state == SPAN_RUNNING ? span->end_ns - span->begin_ns : 0;
    }
    return false;
}

/* A thread that sleeps in epoll is an event loop, and its timeouts are the program's timers. */
static bool is_monitor(const struct thread *thread)
{
    uint64_t cpu_ns = 0, sleeps = 0;

    for (size_t i = 0; i < thread->span_count; i++) {
        const struct span *span = &thread->spans[i];

        cpu_ns += span->state == SPAN_RUNNING ? span->end_ns - span->begin_ns : 0;
        sleeps += span_is_sleep(span) && !text_starts_with(span->call->name, "epoll");
    }
    /* Without a parent, the thread is older than the trace, and the main thread is not known. */
    return (!thread->parent || thread->tid != thread->now.program->leader) &&
           cpu_ns < sleeps * IDLE_CHECK_NS;
}

void thread_mark_idle_spans(struct thread *thread)
{
    struct span *spans = thread->spans;

    thread->is_monitor = is_monitor(thread);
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
        free(timeline->threads[i]->samples.items);
        free(timeline->threads[i]->waits.items);
        free(timeline->threads[i]);
    }
    for (size_t i = 0; i < timeline->program_count; i++) {
        free(timeline->programs[i]->open.paths);
        free(timeline->programs[i]->threads);
        free(timeline->programs[i]->mappings);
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
    free(timeline->quota_refills_ns);
    *timeline = (struct timeline){0};
}
