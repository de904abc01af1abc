/*
 * Drives started containers: waits until all are ready, tells them to begin together, and collects
 * their results.
 */
#include "suite/workload/group.h"

#include <math.h>
#include <sys/resource.h>

#include "driver/readback.h"
#include "util/quantity.h"
#include "util/stop.h"

/* sysbench rounds its total time to 0.1 ms. */
#define TIMED_TOLERANCE 1.01
#define TIMED_SLACK_NS NS_PER_MS

static void send_request(const struct worker_group *group, struct group_member *member,
                         enum request request)
{
    worker_send(&member->worker, request);
    member->deadline_ns = nsi_clock_now_ns() + group->timeout_ns;
    member->measuring = request == REQUEST_RUN;
}

static int read_values(struct worker_group *group, const struct job *job,
                       const struct strings *output, struct run *run, struct error *err)
{
    size_t last = group->metrics->count - 1;
    double elapsed_ns = (double)(run->end_ns - run->begin_ns);

    run->values[last] = elapsed_ns;
    for (size_t i = 0; i < last; i++) {
        const char *name = metric_short_name(&group->metrics->items[i]);

        run->values[i] = NAN;
        int r = job->workload->read(job, name, output, &run->values[i], err);
        if (r == -ERANGE && !group->unresolved[i])
            group->unresolved[i] = xstrdup(err->message);
        if (r < 0 && r != -ERANGE)
            return error_wrap(err, "%s", name);
    }
    if (job->workload->read(job, READING_TIMED, output, &run->timed_ns, err) < 0)
        run->timed_ns = NAN;
    if (run->timed_ns > elapsed_ns * TIMED_TOLERANCE + TIMED_SLACK_NS)
        return error_set(err, ERANGE, "it reports %s of work, but the host measured %s",
                         format_quantity(run->timed_ns, "ns").text,
                         format_quantity(elapsed_ns, "ns").text);
    return 0;
}

static bool anyone_measuring(const struct worker_group *group)
{
    for (size_t i = 0; i < group->count; i++)
        if (!worker_failed(&group->members[i].worker) && group->members[i].measuring)
            return true;
    return false;
}

/* The next request is sent before the output is parsed, so that the load hardly pauses. */
static void finish_run(struct worker_group *group, struct group_member *member)
{
    struct worker *worker = &member->worker;
    struct usage after = usage_read(worker->item.container);
    AUTO_STRINGS struct strings output = helper_take_output(&worker->helper);
    struct run *run = ARRAY_APPEND(member->runs, member->run_count);
    struct error err;

    *run = (struct run){worker->begin_ns, worker->end_ns};
    member->measuring = false;
    if (member->run_count < member->job->options->runs_per_container)
        send_request(group, member, REQUEST_RUN);
    else
        send_request(group, member, anyone_measuring(group) ? REQUEST_LOAD : REQUEST_CLOCK);

    if (worker->item.container->cgroup)
        run->profile = usage_between(&member->before, &after);
    member->before = after;
    run->values = xcalloc(group->metrics->count, sizeof(*run->values));
    if (read_values(group, member->job, &output, run, &err) < 0)
        worker->item.failure = err;
}

static void handle_events(struct worker_group *group, struct group_member *member,
                          const struct pollfd *fds)
{
    struct worker *worker = &member->worker;

    worker_receive(worker, fds);
    if (member->measuring && !worker->running && !worker_failed(worker))
        finish_run(group, member);
    if (worker_is_awaited(worker) && nsi_clock_now_ns() >= member->deadline_ns)
        error_format(&worker->item.failure, ETIMEDOUT, "%s timed out after %s; see --timeout",
                     worker->ready ? "the work" : "the set-up",
                     format_quantity((double)group->timeout_ns, "ns").text);
}

/* Waits until every container has replied, failed or timed out. */
static int await_all(struct worker_group *group, struct error *err)
{
    AUTO_FREE struct pollfd *fds = xcalloc(group->count, HELPER_FDS * sizeof(*fds));

    for (;;) {
        uint64_t deadline_ns = NO_DEADLINE;

        for (size_t i = 0; i < group->count; i++) {
            const struct group_member *member = &group->members[i];

            worker_watch(&member->worker, &fds[i * HELPER_FDS]);
            if (worker_is_awaited(&member->worker) && member->deadline_ns < deadline_ns)
                deadline_ns = member->deadline_ns;
        }
        if (deadline_ns == NO_DEADLINE)
            return 0;
        int r = poll_until(fds, group->count * HELPER_FDS, deadline_ns);
        if (r < 0 && r != -ETIMEDOUT)
            return error_set(err, -r, "interrupted while waiting for the workload");
        for (size_t i = 0; i < group->count; i++)
            handle_events(group, &group->members[i], &fds[i * HELPER_FDS]);
    }
}

/* A container with more CPUs or looser limits than were asked for would seem to be faster. */
static void read_back(struct worker *worker)
{
    struct error wrong;

    if (!worker_failed(worker) && (readback_check(worker->item.container, NULL, &wrong) < 0 ||
                                   readback_require_limits(worker->item.container, &wrong) < 0))
        worker->item.failure = wrong;
}

static int work(struct worker_group *group, struct error *err)
{
    struct group_member *members = group->members;
    size_t measured = group->spec->count;
    struct error wrong;

    for (size_t i = 0; i < group->count; i++)
        members[i].deadline_ns = nsi_clock_now_ns() + group->timeout_ns;
    if (await_all(group, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < group->count; i++)
        read_back(&members[i].worker);
    for (size_t i = measured; i < group->count; i++)
        send_request(group, &members[i], REQUEST_LOAD);
    if (await_all(group, err) < 0)
        return error_code(err);

    /* Read all the counters first, so that the requests go out back to back. */
    for (size_t i = 0; i < measured; i++)
        if (!worker_failed(&members[i].worker))
            members[i].before = usage_read(members[i].worker.item.container);
    group->barrier_ns = nsi_clock_now_ns();
    for (size_t i = 0; i < measured; i++)
        send_request(group, &members[i], REQUEST_RUN);
    if (await_all(group, err) < 0)
        return error_code(err);

    for (size_t i = 0; i < measured; i++) {
        struct worker *worker = &members[i].worker;

        if (!worker_failed(worker) &&
            clock_check(&worker->first_clock, &worker->last_clock, &wrong) < 0)
            worker->item.failure = wrong;
    }
    return 0;
}

/*
 * Raises our priority if that is allowed. Otherwise the first container that we tell to begin
 * preempts us before we have told the last, and we notice the end of a run several time slices
 * late. A real-time priority would be unsafe: a container that prints a lot could keep us running
 * and starve the machine. Nothing is forked meanwhile, so nothing inherits the priority.
 */
int group_work(struct worker_group *group, struct error *err)
{
    int usual = getpriority(PRIO_PROCESS, 0);
    bool raised = setpriority(PRIO_PROCESS, 0, PRIO_MIN) == 0;
    int r = work(group, err);

    if (raised)
        setpriority(PRIO_PROCESS, 0, usual);
    return r;
}
