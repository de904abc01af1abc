/*
 * Finds the critical path. The walk starts on the observer (the rtprobe thread that times the
 * phase) at the end of the phase, and goes back in time. When it reaches a wake-up, it continues on
 * the thread that did the waking.
 */
#include "trace/path.h"

#include "common/alloc.h"

/*
 * The walk gives up after this many changes of thread in a row that do not move back in time. Only
 * a corrupt trace causes such a loop.
 */
#define MAX_JUMPS_IN_PLACE 16

struct walk {
    const struct timeline *timeline;
    struct path path;
    uint64_t begin_ns;
    const struct thread *thread;
    uint64_t now_ns; /* the path already covers the time from here to the end of the phase */
    /*
     * A thread that the phase did not start, such as a daemon's, may have been busy with other work
     * before the request came. While the walk is on such a thread, `client` is the thread that
     * waited for it. The walk returns to the client at `client_since_ns`, when that wait began.
     */
    const struct thread *client;
    uint64_t client_since_ns;
};

static uint64_t later(uint64_t a_ns, uint64_t b_ns)
{
    return a_ns > b_ns ? a_ns : b_ns;
}

/* Adds the time from `to_ns` to the walk's position to the path, billed to `span`. */
static void step_back(struct walk *walk, uint64_t to_ns, const struct span *span)
{
    if (to_ns >= walk->now_ns)
        return;
    *ARRAY_APPEND(walk->path.steps, walk->path.count) = (struct step){to_ns, walk->now_ns, span};
    walk->now_ns = to_ns;
}

/* Whether the thread belongs to rtprobe, or to a program that this phase or a later one started. */
static bool belongs_to_phase(const struct walk *walk, const struct thread *thread)
{
    uint64_t root_spawn_ns = thread->now.program->root_spawn_ns;

    return thread->now.program == walk->timeline->observer->now.program ||
           (root_spawn_ns && root_spawn_ns >= walk->path.root_spawn_ns);
}

/*
 * Returns when the thread began to wait. If its poll timed out and it polled again, the earlier
 * polls are part of the same wait.
 */
static uint64_t waiting_since_ns(const struct thread *thread, const struct span *wait)
{
    const struct span *first = wait;

    for (size_t i = (size_t)(wait - thread->spans); wait->mode == MODE_CALL && i-- > 0;) {
        const struct span *span = &thread->spans[i];

        if (span->state == SPAN_RUNNING || span->state == SPAN_READY)
            continue;
        if (!span_is_sleep(span) || span->call->name != wait->call->name)
            break;
        first = span;
    }
    return first->begin_ns;
}

static void follow_waker(struct walk *walk, const struct span *wait)
{
    if (belongs_to_phase(walk, wait->waker)) {
        walk->client = NULL;
    } else if (!walk->client) {
        walk->client = walk->thread;
        walk->client_since_ns = waiting_since_ns(walk->thread, wait);
    }
    walk->thread = wait->waker;
}

/*
 * Walks back through a wait for a CPU. A process that wakes another is often preempted by it, and
 * finds the reply ready when it runs again. It never blocked, but in effect it waited for the other
 * process. So if another of the runtime's processes had the CPU, bill the time to what that process
 * was doing.
 */
static void walk_cpu_wait(struct walk *walk, const struct span *ready, uint64_t from_ns)
{
    const struct timeline *timeline = walk->timeline;

    while (walk->now_ns > from_ns) {
        const struct cpu_switch *cpu_switch =
            ready->cpu < timeline->processor_count
                ? cpu_switch_before(&timeline->processors[ready->cpu], walk->now_ns)
                : NULL;
        const struct span *other = cpu_switch && cpu_switch->thread
                                       ? thread_span_before(cpu_switch->thread, walk->now_ns)
                                       : NULL;

        if (other && other->state == SPAN_RUNNING && other->program->root_spawn_ns &&
            other->program != ready->program)
            step_back(walk, later(from_ns, other->begin_ns), other->idle ? ready : other);
        else
            step_back(walk, later(from_ns, cpu_switch ? cpu_switch->begin_ns : 0), ready);
    }
}

/* Returns the last time at which the thread did work between `from_ns` and `to_ns`, or 0. */
static uint64_t last_work_ns(const struct thread *thread, uint64_t from_ns, uint64_t to_ns)
{
    const struct span *span = thread_span_before(thread, to_ns);

    for (size_t i = span ? (size_t)(span - thread->spans) + 1 : 0; i-- > 0;) {
        span = &thread->spans[i];
        if (span->end_ns <= from_ns)
            break;
        if (span->state != SPAN_WAITING && !span->idle)
            return span->end_ns < to_ns ? span->end_ns : to_ns;
    }
    return 0;
}

/*
 * Walks back through a sleep. Only the part during which no other thread of the process worked is
 * billed as sleep, because a monitor thread (such as Go's sysmon) sleeps while others work. The
 * walk then continues on the thread that worked last.
 */
static void walk_sleep(struct walk *walk, const struct span *sleep, uint64_t from_ns)
{
    const struct thread *sleeper = walk->thread;
    uint64_t all_asleep_ns = from_ns;

    for (size_t i = 0; i < sleep->program->thread_count; i++) {
        const struct thread *sibling = sleep->program->threads[i];
        uint64_t work_ns =
            sibling == sleeper ? 0 : last_work_ns(sibling, all_asleep_ns, walk->now_ns);

        if (work_ns > all_asleep_ns) {
            all_asleep_ns = work_ns;
            walk->thread = sibling;
        }
    }
    step_back(walk, all_asleep_ns, sleep);
}

/* Whether the walk should leave this wait and continue on the thread that ended it. */
static bool leads_to_waker(const struct walk *walk, const struct span *wait)
{
    /*
     * The first wait that the walk meets may end after the phase does, because an engine driver's
     * thread reads the clock and only then wakes the observer.
     */
    bool at_its_end = wait->end_ns == walk->now_ns || walk->path.count == 0;

    if (!wait->waker || wait->waker == walk->thread || !at_its_end)
        return false;
    /*
     * After an uninterruptible wait, continue on the waker only if it is one of the runtime's
     * processes or this thread's child. A wait for RCU, or for a lock that an unrelated process
     * holds, is billed to the blocked call.
     */
    return wait->state == SPAN_WAITING || wait->waker->now.program->root_spawn_ns ||
           wait->waker->parent == walk->thread;
}

static void advance(struct walk *walk)
{
    if (walk->client && walk->now_ns <= walk->client_since_ns) {
        walk->thread = walk->client;
        walk->client = NULL;
    }

    const struct thread *thread = walk->thread;
    const struct span *span = thread_span_before(thread, walk->now_ns);
    uint64_t from_ns = later(walk->begin_ns, walk->client ? walk->client_since_ns : 0);

    if (!span) {
        if (thread->parent)
            walk->thread = thread->parent;
        else
            step_back(walk, from_ns, NULL);
        return;
    }
    from_ns = later(from_ns, span->begin_ns);
    if (span->state == SPAN_READY)
        walk_cpu_wait(walk, span, from_ns);
    else if (span_is_sleep(span))
        walk_sleep(walk, span, from_ns);
    else if (leads_to_waker(walk, span))
        follow_waker(walk, span);
    else
        step_back(walk, from_ns, span);
}

/*
 * Returns when the observer last spawned a process before `begin_ns`. That process carries out the
 * phase, since it is spawned just before the phase's clock starts.
 */
static uint64_t last_spawn_before(const struct timeline *timeline, uint64_t begin_ns)
{
    uint64_t found_ns = 0;

    for (size_t i = 0; i < timeline->program_count; i++)
        if (timeline->programs[i]->root_spawn_ns <= begin_ns)
            found_ns = later(found_ns, timeline->programs[i]->root_spawn_ns);
    return found_ns;
}

struct path path_find(const struct timeline *timeline, uint64_t begin_ns, uint64_t end_ns)
{
    struct walk walk = {timeline,
                        {.root_spawn_ns = last_spawn_before(timeline, begin_ns)},
                        begin_ns,
                        timeline->observer,
                        end_ns};

    for (unsigned jumps = 0; walk.thread && walk.now_ns > begin_ns && jumps < MAX_JUMPS_IN_PLACE;) {
        uint64_t before_ns = walk.now_ns;

        advance(&walk);
        jumps = walk.now_ns == before_ns ? jumps + 1 : 0;
    }
    step_back(&walk, begin_ns, NULL);

    struct step *steps = walk.path.steps;
    for (size_t i = 0, j = walk.path.count; i + 1 < j; i++, j--) {
        struct step first = steps[i];

        steps[i] = steps[j - 1];
        steps[j - 1] = first;
    }
    return walk.path;
}
