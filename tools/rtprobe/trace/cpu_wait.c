#include "trace/cpu_wait.h"

#include "common/alloc.h"
#include "util/quantity.h"

/* An idle CPU picks up a thread that may run far sooner than this. */
#define SUSPICIOUS_IDLE_NS (1000 * NS_PER_US)

const struct processor *cpu_waited_for(const struct timeline *timeline, const struct span *ready)
{
    const struct thread *thread = ready->thread;
    bool was_preempted = ready > thread->spans && ready[-1].state == SPAN_RUNNING;
    bool runs_later = ready + 1 < thread->spans + thread->span_count;
    /* A wake-up chooses a CPU anew, which shows only when the thread runs. */
    unsigned cpu = !was_preempted && runs_later ? ready[1].cpu : ready->cpu;

    return cpu < timeline->processor_count ? &timeline->processors[cpu] : NULL;
}

static uint64_t idle_ns(const struct processor *processor, uint64_t from_ns, uint64_t to_ns)
{
    uint64_t sum_ns = 0;

    for (const struct cpu_switch *cpu_switch;
         to_ns > from_ns && (cpu_switch = cpu_switch_before(processor, to_ns));) {
        uint64_t begin_ns = cpu_switch->begin_ns > from_ns ? cpu_switch->begin_ns : from_ns;

        sum_ns += cpu_switch->thread ? 0 : to_ns - begin_ns;
        to_ns = begin_ns;
    }
    return sum_ns;
}

/*
 * The kernel has no tracepoint for throttling. But a throttled thread goes on only after the timer
 * that refills its quota. That timer could be another cgroup's, so a second sign is needed: the
 * cgroup's own counter, or a CPU that stood idle while the thread was ready.
 */
uint64_t throttled_until_ns(const struct timeline *timeline, const struct span *ready,
                            bool has_quota)
{
    const struct processor *processor = cpu_waited_for(timeline, ready);
    uint64_t refill_ns = quota_refill_before(timeline, ready->end_ns);

    if (refill_ns <= ready->begin_ns)
        return 0;
    return has_quota || (processor &&
                         idle_ns(processor, ready->begin_ns, refill_ns) >= SUSPICIOUS_IDLE_NS)
               ? refill_ns
               : 0;
}

static const struct program_image *first_ancestor(const struct program_image *program)
{
    while (program->predecessor)
        program = program->predecessor;
    return program;
}

struct families {
    const struct program_image **ancestors;
    size_t count;
};

/*
 * The threads of a daemon outside our PID namespace seem to be separate processes, so the name
 * counts too.
 */
static bool families_include(const struct families *families, const struct program_image *program)
{
    const struct program_image *ancestor = first_ancestor(program);

    for (size_t i = 0; i < families->count; i++)
        if (families->ancestors[i] == ancestor ||
            (!ancestor->pid && ancestor->name && families->ancestors[i]->name == ancestor->name))
            return true;
    return false;
}

/*
 * A process is related if it descends from one that is on the path, such as rtprobe or a daemon, or
 * from one of the run's other containers.
 * Kernel threads are not other work, since they may be cleaning up after the runtime.
 */
void path_mark_other_work(struct path *path)
{
    struct families families = {0};

    for (size_t i = 0; i < path->count; i++) {
        const struct span *span = path->steps[i].span;

        if (span && !families_include(&families, span->program))
            *ARRAY_APPEND(families.ancestors, families.count) = first_ancestor(span->program);
    }
    for (size_t i = 0; i < path->count; i++) {
        const struct program_image *rival = path->steps[i].rival;

        path->steps[i].is_other_work = rival && rival->has_user_code && !rival->root_spawn_ns &&
                                       !first_ancestor(rival)->container &&
                                       !families_include(&families, rival);
    }
    free(families.ancestors);
}
