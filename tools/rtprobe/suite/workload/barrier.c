/* Drives started containers: waits until all are ready, releases them, and collects their runs. */
#include "suite/workload/group.h"

#include <math.h>
#include <sys/resource.h>

#include "driver/usage.h"
#include "util/quantity.h"
#include "util/stop.h"

/* sysbench rounds its total time to 0.1 ms. */
#define TIMED_TOLERANCE 1.01
#define TIMED_SLACK_NS NS_PER_MS

struct progress {
    struct usage before;
    uint64_t deadline_ns;
    bool measuring;
};

struct barrier {
    struct worker_group *group;
    struct progress *progress; /* one for each member */
    uint64_t timeout_ns;
};

static void send_request(struct barrier *barrier, size_t index, enum request request)
{
    worker_send(&barrier->group->members[index].worker, request);
    barrier->progress[index].deadline_ns = nsi_clock_now_ns() + barrier->timeout_ns;
    barrier->progress[index].measuring = request == REQUEST_RUN;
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

static bool anyone_measuring(const struct barrier *barrier)
{
    for (size_t i = 0; i < barrier->group->count; i++)
        if (!worker_failed(&barrier->group->members[i].worker) && barrier->progress[i].measuring)
            return true;
    return false;
}

/* The next request is sent before the output is parsed, so that the load hardly pauses. */
static void finish_run(struct barrier *barrier, size_t index)
{
    struct group_member *member = &barrier->group->members[index];
    struct worker *worker = &member->worker;
    struct progress *progress = &barrier->progress[index];
    struct usage after = usage_read(worker->item.container);
    AUTO_STRINGS struct strings output = helper_take_output(&worker->helper);
    struct run *run = ARRAY_APPEND(member->runs, member->run_count);
    struct error err;

    *run = (struct run){worker->begin_ns, worker->end_ns};
    progress->measuring = false;
    if (member->run_count < member->job->options->runs_per_container)
        send_request(barrier, index, REQUEST_RUN);
    else
        send_request(barrier, index, anyone_measuring(barrier) ? REQUEST_LOAD : REQUEST_CLOCK);

    if (worker->item.container->cgroup)
        run->profile = usage_between(&progress->before, &after);
    progress->before = after;
    run->values = xcalloc(barrier->group->metrics->count, sizeof(*run->values));
    if (read_values(barrier->group, member->job, &output, run, &err) < 0)
        worker->item.failure = err;
}

static void handle_events(struct barrier *barrier, size_t index, const struct pollfd *fds)
{
    struct worker *worker = &barrier->group->members[index].worker;
    struct progress *progress = &barrier->progress[index];

    worker_receive(worker, fds);
    if (progress->measuring && !worker->running && !worker_failed(worker))
        finish_run(barrier, index);
    if (worker_is_awaited(worker) && nsi_clock_now_ns() >= progress->deadline_ns)
        error_format(&worker->item.failure, ETIMEDOUT, "%s timed out after %s; see --timeout",
                     worker->ready ? "the work" : "the set-up",
                     format_quantity((double)barrier->timeout_ns, "ns").text);
}

/* Waits until every container has replied, failed or timed out. */
static int await_all(struct barrier *barrier, struct error *err)
{
    const struct worker_group *group = barrier->group;
    AUTO_FREE struct pollfd *fds = xcalloc(group->count, HELPER_FDS * sizeof(*fds));

    for (;;) {
        uint64_t deadline_ns = NO_DEADLINE;

        for (size_t i = 0; i < group->count; i++) {
            worker_watch(&group->members[i].worker, &fds[i * HELPER_FDS]);
            if (worker_is_awaited(&group->members[i].worker) &&
                barrier->progress[i].deadline_ns < deadline_ns)
                deadline_ns = barrier->progress[i].deadline_ns;
        }
        if (deadline_ns == NO_DEADLINE)
            return 0;
        int r = poll_until(fds, group->count * HELPER_FDS, deadline_ns);
        if (r < 0 && r != -ETIMEDOUT)
            return error_set(err, -r, "interrupted while waiting for the workload");
        for (size_t i = 0; i < group->count; i++)
            handle_events(barrier, i, &fds[i * HELPER_FDS]);
    }
}

static int work(struct worker_group *group, uint64_t timeout_ns, struct error *err)
{
    AUTO_FREE struct progress *progress = xcalloc(group->count, sizeof(*progress));
    struct barrier barrier = {group, progress, timeout_ns};
    struct error wrong;

    for (size_t i = 0; i < group->count; i++)
        progress[i].deadline_ns = nsi_clock_now_ns() + timeout_ns;
    if (await_all(&barrier, err) < 0)
        return error_code(err);
    for (size_t i = group->spec->count; i < group->count; i++)
        send_request(&barrier, i, REQUEST_LOAD);
    if (await_all(&barrier, err) < 0)
        return error_code(err);

    /* Read all the counters first, so that the requests go out back to back. */
    for (size_t i = 0; i < group->spec->count; i++)
        if (!worker_failed(&group->members[i].worker))
            progress[i].before = usage_read(group->members[i].worker.item.container);
    group->barrier_ns = nsi_clock_now_ns();
    for (size_t i = 0; i < group->spec->count; i++)
        send_request(&barrier, i, REQUEST_RUN);
    if (await_all(&barrier, err) < 0)
        return error_code(err);

    for (size_t i = 0; i < group->spec->count; i++) {
        struct worker *worker = &group->members[i].worker;

        if (!worker_failed(worker) &&
            clock_check(&worker->first_clock, &worker->last_clock, &wrong) < 0)
            worker->item.failure = wrong;
    }
    return 0;
}

/*
 * Raises our priority if that is allowed. Otherwise the first container that we release preempts
 * us before we release the last, and we see the end of a run several time slices late. A real-time
 * priority would be unsafe: a container that prints a lot could keep us running and starve the
 * machine. Nothing is forked meanwhile, so nothing inherits the priority.
 */
int group_work(struct worker_group *group, uint64_t timeout_ns, struct error *err)
{
    int usual = getpriority(PRIO_PROCESS, 0);
    bool raised = setpriority(PRIO_PROCESS, 0, PRIO_MIN) == 0;
    int r = work(group, timeout_ns, err);

    if (raised)
        setpriority(PRIO_PROCESS, 0, usual);
    return r;
}
