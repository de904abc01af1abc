/* A crowd at work: the barrier, the measured runs, and the filling until the last has ended. */
#include "suite/workload/crowd.h"

#include <math.h>
#include <sys/resource.h>

#include "driver/usage.h"
#include "util/quantity.h"
#include "util/stop.h"

/* sysbench rounds its total time to 0.1 ms. */
#define TIMED_TOLERANCE 1.01
#define TIMED_SLACK_NS NS_PER_MS

struct turn {
    struct usage before;
    uint64_t deadline_ns;
    bool measuring;
};

struct shift {
    struct crowd *crowd;
    struct turn *turns; /* one for each member */
    uint64_t timeout_ns;
};

static void send_request(struct shift *shift, size_t index, enum request request)
{
    worker_send(&shift->crowd->members[index].worker, request);
    shift->turns[index].deadline_ns = nsi_clock_now_ns() + shift->timeout_ns;
    shift->turns[index].measuring = request == REQUEST_RUN;
}

static int read_values(struct crowd *crowd, const struct job *job, const struct strings *output,
                       struct run *run, struct error *err)
{
    size_t last = crowd->metrics->count - 1;
    double elapsed_ns = (double)(run->end_ns - run->begin_ns);

    run->values[last] = elapsed_ns;
    for (size_t i = 0; i < last; i++) {
        const char *name = metric_short_name(&crowd->metrics->items[i]);

        run->values[i] = NAN;
        int r = job->workload->read(job, name, output, &run->values[i], err);
        if (r == -ERANGE && !crowd->unresolved[i])
            crowd->unresolved[i] = xstrdup(err->message);
        if (r < 0 && r != -ERANGE)
            return error_wrap(err, "%s", name);
    }
    if (job->workload->read(job, READING_TIMED, output, &run->timed_ns, err) < 0)
        run->timed_ns = NAN;
    if (run->timed_ns > elapsed_ns * TIMED_TOLERANCE + TIMED_SLACK_NS)
        return error_set(err, ERANGE, "it reports %s of work in %s of the host's clock",
                         format_quantity(run->timed_ns, "ns").text,
                         format_quantity(elapsed_ns, "ns").text);
    return 0;
}

static bool anyone_measuring(const struct shift *shift)
{
    for (size_t i = 0; i < shift->crowd->count; i++)
        if (!worker_failed(&shift->crowd->members[i].worker) && shift->turns[i].measuring)
            return true;
    return false;
}

/* The next order goes out before the output is read, so that the load hardly pauses. */
static void finish_run(struct shift *shift, size_t index)
{
    struct crowd_member *member = &shift->crowd->members[index];
    struct worker *worker = &member->worker;
    struct turn *turn = &shift->turns[index];
    struct usage after = usage_read(worker->item.container);
    AUTO_STRINGS struct strings output = helper_take_output(&worker->helper);
    struct run *run = ARRAY_APPEND(member->runs, member->run_count);
    struct error err;

    *run = (struct run){worker->begin_ns, worker->end_ns};
    turn->measuring = false;
    if (member->run_count < member->job->options->runs_per_container)
        send_request(shift, index, REQUEST_RUN);
    else
        send_request(shift, index, anyone_measuring(shift) ? REQUEST_LOAD : REQUEST_CLOCK);

    if (usage_cgroup(worker->item.container))
        run->profile = usage_between(&turn->before, &after);
    turn->before = after;
    run->values = xcalloc(shift->crowd->metrics->count, sizeof(*run->values));
    if (read_values(shift->crowd, member->job, &output, run, &err) < 0)
        worker->item.failure = err;
}

static void attend(struct shift *shift, size_t index, const struct pollfd *fds)
{
    struct worker *worker = &shift->crowd->members[index].worker;
    struct turn *turn = &shift->turns[index];

    worker_receive(worker, fds);
    if (turn->measuring && !worker->running && !worker_failed(worker))
        finish_run(shift, index);
    if (worker_is_awaited(worker) && nsi_clock_now_ns() >= turn->deadline_ns)
        error_format(&worker->item.failure, ETIMEDOUT, "%s timed out after %s; see --timeout",
                     worker->ready ? "the work" : "the set-up",
                     format_quantity((double)shift->timeout_ns, "ns").text);
}

/* Sleeps until no container owes an answer. */
static int await_all(struct shift *shift, struct error *err)
{
    const struct crowd *crowd = shift->crowd;
    AUTO_FREE struct pollfd *fds = xcalloc(crowd->count, HELPER_FDS * sizeof(*fds));

    for (;;) {
        uint64_t deadline_ns = NO_DEADLINE;

        for (size_t i = 0; i < crowd->count; i++) {
            worker_watch(&crowd->members[i].worker, &fds[i * HELPER_FDS]);
            if (worker_is_awaited(&crowd->members[i].worker) &&
                shift->turns[i].deadline_ns < deadline_ns)
                deadline_ns = shift->turns[i].deadline_ns;
        }
        if (deadline_ns == NO_DEADLINE)
            return 0;
        int r = poll_until(fds, crowd->count * HELPER_FDS, deadline_ns);
        if (r < 0 && r != -ETIMEDOUT)
            return error_set(err, -r, "the wait for the work was cut short");
        for (size_t i = 0; i < crowd->count; i++)
            attend(shift, i, &fds[i * HELPER_FDS]);
    }
}

static void release_barrier(struct shift *shift)
{
    struct crowd *crowd = shift->crowd;

    for (size_t i = 0; i < crowd->lineup->count; i++)
        if (!worker_failed(&crowd->members[i].worker))
            shift->turns[i].before = usage_read(crowd->members[i].worker.item.container);
    crowd->barrier_ns = nsi_clock_now_ns();
    for (size_t i = 0; i < crowd->lineup->count; i++)
        send_request(shift, i, REQUEST_RUN);
}

static int work(struct crowd *crowd, uint64_t timeout_ns, struct error *err)
{
    AUTO_FREE struct turn *turns = xcalloc(crowd->count, sizeof(*turns));
    struct shift shift = {crowd, turns, timeout_ns};
    struct error wrong;

    for (size_t i = 0; i < crowd->count; i++)
        turns[i].deadline_ns = nsi_clock_now_ns() + timeout_ns;
    if (await_all(&shift, err) < 0)
        return error_code(err);
    for (size_t i = crowd->lineup->count; i < crowd->count; i++)
        send_request(&shift, i, REQUEST_LOAD);
    if (await_all(&shift, err) < 0)
        return error_code(err);
    release_barrier(&shift);
    if (await_all(&shift, err) < 0)
        return error_code(err);

    for (size_t i = 0; i < crowd->lineup->count; i++) {
        struct worker *worker = &crowd->members[i].worker;

        if (!worker_failed(worker) &&
            clock_check(&worker->first_clock, &worker->last_clock, &wrong) < 0)
            worker->item.failure = wrong;
    }
    return 0;
}

/*
 * Where we may, we go ahead of the crowd. Otherwise the first container to be released preempts us
 * before the last is, and the end of a run is seen time slices late. A real-time priority would let
 * a talkative container starve the machine through us. The work forks nothing that could inherit.
 */
int crowd_work(struct crowd *crowd, uint64_t timeout_ns, struct error *err)
{
    int usual = getpriority(PRIO_PROCESS, 0);
    bool ahead = setpriority(PRIO_PROCESS, 0, PRIO_MIN) == 0;
    int r = work(crowd, timeout_ns, err);

    if (ahead)
        setpriority(PRIO_PROCESS, 0, usual);
    return r;
}
