/*
 * Finds the critical path. The walk starts on the observer (the rtprobe thread that times the
 * phase) at the end of the phase, and goes back in time. When it reaches a wake-up, it continues on
 * the thread that did the waking.
 */
#include "trace/path.h"

#include "common/alloc.h"
#include "trace/cpu_wait.h"

/*
 * The walk gives up after this many changes of thread in a row that do not move back in time. Only
 * a corrupt trace causes such a loop.
 */
#define MAX_JUMPS_IN_PLACE 16

struct walk {
    const struct timeline *timeline;
    struct path path;
    const struct phase_bounds *phase;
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

/* Adds `step` to the path, from its `begin_ns` up to the walk's position. */
static void add_step(struct walk *walk, struct step step)
{
    if (step.begin_ns >= walk->now_ns)
        return;
    step.end_ns = walk->now_ns;
    *ARRAY_APPEND(walk->path.steps, walk->path.count) = step;
    walk->now_ns = step.begin_ns;
}

static void step_back(struct walk *walk, uint64_t to_ns, const struct span *span)
{
    add_step(walk, (struct step){to_ns, .span = span});
}

/* Whether rtprobe started the program during the trace, and not for another container. */
static bool is_runtime(const struct walk *walk, const struct program_image *program)
{
    return program->root_spawn_ns && program->container == walk->phase->container;
}

/* Whether the thread belongs to rtprobe, or to a program that this phase or a later one started. */
static bool belongs_to_phase(const struct walk *walk, const struct thread *thread)
{
    const struct program_image *program = thread->now.program;

    return program == walk->timeline->observer->now.program ||
           (is_runtime(walk, program) && program->root_spawn_ns >= walk->path.root_spawn_ns);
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
    const struct processor *processor = cpu_waited_for(walk->timeline, ready);
    uint64_t unthrottled_ns =
        later(from_ns, throttled_until_ns(walk->timeline, ready, walk->phase->has_quota));

    while (walk->now_ns > unthrottled_ns) {
        const struct cpu_switch *cpu_switch =
            processor ? cpu_switch_before(processor, walk->now_ns) : NULL;
        const struct span *other = cpu_switch && cpu_switch->thread
                                       ? thread_span_before(cpu_switch->thread, walk->now_ns)
                                       : NULL;

        if (other && other->state == SPAN_RUNNING && is_runtime(walk, other->program) &&
            other->program != ready->program)
            step_back(walk, later(unthrottled_ns, other->begin_ns), other->idle ? ready : other);
        else
            add_step(walk,
                     (struct step){later(unthrottled_ns, cpu_switch ? cpu_switch->begin_ns : 0),
                                   .span = ready, .rival = other ? other->program : NULL});
    }
    add_step(walk, (struct step){from_ns, .span = ready, .is_throttled = true});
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
 * Walks back through a sleep. A sleep stands for another thread's work in two cases, and the walk
 * then continues on the thread that worked last:
 * - A monitor thread, such as Go's sysmon, sleeps while the others work.
 * - A thread polls, and another one finishes its work during the last of those sleeps.
 * Any other work during a sleep is work that nobody waits for.
 */
static void walk_sleep(struct walk *walk, const struct span *sleep, uint64_t from_ns)
{
    const struct thread *sleeper = walk->thread;
    bool may_wait_for_sibling = sleeper->is_monitor || span_ends_polling(sleep);
    uint64_t all_asleep_ns = from_ns;

    for (size_t i = 0; may_wait_for_sibling && i < sleep->program->thread_count; i++) {
        const struct thread *sibling = sleep->program->threads[i];
        uint64_t work_ns =
            sibling == sleeper ? 0 : last_work_ns(sibling, all_asleep_ns, walk->now_ns);

        if (work_ns > all_asleep_ns && (sleeper->is_monitor || work_ns < walk->now_ns)) {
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
     * processes or this thread's child. A wait for RCU, or for a lock that any other process
     * holds, is billed to the blocked call.
     */
    return wait->state == SPAN_WAITING || is_runtime(walk, wait->waker->now.program) ||
           wait->waker->parent == walk->thread;
}

/*
 * An engine driver's thread reads the clock, checks the container's state, and only then wakes the
 * observer, whose polls may time out meanwhile. Returns that thread, or NULL.
 */
static const struct thread *driver_thread_after(const struct walk *walk, const struct span *sleep)
{
    const struct thread *observer = sleep->thread;
    const struct span *span = sleep, *end = observer->spans + observer->span_count;

    while (span < end && (span->state != SPAN_WAITING || span_is_sleep(span)))
        span++;

    const struct thread *waker = span < end ? span->waker : NULL;
    return waker && waker->parent == observer && waker->now.program == observer->now.program &&
                   thread_span_before(waker, walk->now_ns)
               ? waker
               : NULL;
}

/*
 * The observer polls with a timeout. If the phase ends just as one poll times out, nothing wakes
 * the observer. This returns the thread that it was waiting for, which is the last to exit or else
 * an engine driver's; or NULL.
 */
static const struct thread *awaited_by_observer(const struct walk *walk, const struct span *sleep)
{
    const struct thread *found = NULL;

    for (size_t i = 0; i < walk->timeline->thread_count; i++) {
        const struct thread *thread = walk->timeline->threads[i];

        if (belongs_to_phase(walk, thread) && thread->exit_ns > sleep->end_ns &&
            thread->exit_ns <= walk->phase->end_ns && (!found || thread->exit_ns > found->exit_ns))
            found = thread;
    }
    return found ? found : driver_thread_after(walk, sleep);
}

static void advance(struct walk *walk)
{
    if (walk->client && walk->now_ns <= walk->client_since_ns) {
        walk->thread = walk->client;
        walk->client = NULL;
    }

    /* Nobody waited for what a thread did before it was killed. */
    if (walk->thread->killer && walk->now_ns == walk->thread->kill_ns) {
        walk->thread = walk->thread->killer;
        return;
    }

    const struct thread *thread = walk->thread;
    const struct span *span = thread_span_before(thread, walk->now_ns);
    uint64_t from_ns = later(walk->phase->begin_ns, walk->client ? walk->client_since_ns : 0);

    if (thread->killer && walk->now_ns > thread->kill_ns)
        from_ns = later(from_ns, thread->kill_ns);
    if (!span) {
        if (thread->parent)
            walk->thread = thread->parent;
        else
            step_back(walk, from_ns, NULL);
        return;
    }
    from_ns = later(from_ns, span->begin_ns);

    const struct thread *awaited = thread == walk->timeline->observer && span_is_sleep(span)
                                       ? awaited_by_observer(walk, span)
                                       : NULL;
    if (awaited)
        walk->thread = awaited;
    else if (span->state == SPAN_READY)
        walk_cpu_wait(walk, span, from_ns);
    else if (span_is_sleep(span))
        walk_sleep(walk, span, from_ns);
    else if (leads_to_waker(walk, span))
        follow_waker(walk, span);
    else
        step_back(walk, from_ns, span);
}

struct path path_find(const struct timeline *timeline, const struct phase_bounds *phase)
{
    uint64_t begin_ns = phase->begin_ns;
    struct walk walk = {timeline,
                        {.root_spawn_ns = last_spawn_before(timeline, begin_ns)},
                        phase,
                        phase->last_thread ? phase->last_thread : timeline->observer,
                        phase->end_ns};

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
    path_mark_other_work(&walk.path);
    return walk.path;
}
