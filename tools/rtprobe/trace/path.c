/* Walks back in time from the end of the phase, and at each wake-up over to the waker. */
#include "trace/path.h"

#include "common/alloc.h"

/* Only a broken trace sends the walk round in a circle. */
#define MAX_JUMPS_IN_PLACE 16

struct walk {
    const struct timeline *timeline;
    struct path path;
    uint64_t begin_ns;
    const struct thread *thread;
    uint64_t now_ns; /* all from here to the end is accounted for */
    /*
     * A thread that the phase did not start, such as a daemon's, had a life before it was needed.
     * It answers only for the time during which this client waited.
     */
    const struct thread *client;
    uint64_t client_since_ns;
};

static uint64_t later(uint64_t a_ns, uint64_t b_ns)
{
    return a_ns > b_ns ? a_ns : b_ns;
}

static void step_back(struct walk *walk, uint64_t to_ns, const struct span *span)
{
    if (to_ns >= walk->now_ns)
        return;
    *ARRAY_APPEND(walk->path.steps, walk->path.count) = (struct step){to_ns, walk->now_ns, span};
    walk->now_ns = to_ns;
}

static bool is_of_phase(const struct walk *walk, const struct thread *thread)
{
    uint64_t lineage_ns = thread->now.program->lineage_ns;

    return thread->now.program == walk->timeline->observer->now.program ||
           (lineage_ns && lineage_ns >= walk->path.lineage_ns);
}

/* A client whose poll times out, and which polls again, has been waiting all along. */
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
    if (is_of_phase(walk, wait->waker)) {
        walk->client = NULL;
    } else if (!walk->client) {
        walk->client = walk->thread;
        walk->client_since_ns = waiting_since_ns(walk->thread, wait);
    }
    walk->thread = wait->waker;
}

/*
 * A process that wakes another often loses its CPU to it, and finds the answer there when it runs
 * again. It never blocks, and yet it waited for that process's work.
 */
static void pass_ready(struct walk *walk, const struct span *ready, uint64_t from_ns)
{
    const struct timeline *timeline = walk->timeline;

    while (walk->now_ns > from_ns) {
        const struct turn *turn = ready->cpu < timeline->processor_count
                                      ? turn_before(&timeline->processors[ready->cpu], walk->now_ns)
                                      : NULL;
        const struct span *other =
            turn && turn->thread ? thread_span_before(turn->thread, walk->now_ns) : NULL;

        if (other && other->state == SPAN_RUNNING && other->program->lineage_ns &&
            other->program != ready->program)
            step_back(walk, later(from_ns, other->begin_ns), other->idle ? ready : other);
        else
            step_back(walk, later(from_ns, turn ? turn->begin_ns : 0), ready);
    }
}

/* When the thread last worked in the interval; 0 if it did not. */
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

/* A sleep counts only while its whole process rests: a monitor thread naps while others work. */
static void pass_sleep(struct walk *walk, const struct span *sleep, uint64_t from_ns)
{
    const struct thread *sleeper = walk->thread;
    uint64_t rest_ns = from_ns;

    for (size_t i = 0; i < sleep->program->thread_count; i++) {
        const struct thread *sibling = sleep->program->threads[i];
        uint64_t work_ns = sibling == sleeper ? 0 : last_work_ns(sibling, rest_ns, walk->now_ns);

        if (work_ns > rest_ns) {
            rest_ns = work_ns;
            walk->thread = sibling;
        }
    }
    step_back(walk, rest_ns, sleep);
}

static bool leads_to_waker(const struct walk *walk, const struct span *wait)
{
    /* A driver's own thread may take the end time, and only then wake the observer. */
    bool at_its_end = wait->end_ns == walk->now_ns || walk->path.count == 0;

    if (!wait->waker || wait->waker == walk->thread || !at_its_end)
        return false;
    /* A wait for RCU or for a stranger's lock is the price of the call that is held. */
    return wait->state == SPAN_WAITING || wait->waker->now.program->lineage_ns ||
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
        pass_ready(walk, span, from_ns);
    else if (span_is_sleep(span))
        pass_sleep(walk, span, from_ns);
    else if (leads_to_waker(walk, span))
        follow_waker(walk, span);
    else
        step_back(walk, from_ns, span);
}

/* The process that carries out a phase is spawned just before its clock starts. */
static uint64_t lineage_at(const struct timeline *timeline, uint64_t begin_ns)
{
    uint64_t found_ns = 0;

    for (size_t i = 0; i < timeline->program_count; i++)
        if (timeline->programs[i]->lineage_ns <= begin_ns)
            found_ns = later(found_ns, timeline->programs[i]->lineage_ns);
    return found_ns;
}

struct path path_find(const struct timeline *timeline, uint64_t begin_ns, uint64_t end_ns)
{
    struct walk walk = {timeline,
                        {.lineage_ns = lineage_at(timeline, begin_ns)},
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
