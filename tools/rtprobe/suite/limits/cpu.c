/*
 * The CPU quota tests. They divide a busy container's CPU time, read from its cgroup, by the time
 * elapsed on the host's clock. A virtual machine applies the quota inside, and its cgroup on the
 * host also counts the hypervisor and the guest kernel. There the work's own CPU time is used.
 */
#include "suite/limits/limits.h"

#include <math.h>

#include "driver/usage.h"
#include "host/outer_limit.h"
#include "util/quantity.h"
#include "util/stop.h"

#define TICK_NS (10 * NS_PER_MS) /* at HZ=100; a thread can overrun its quota by one tick */
#define SAMPLE_PERIOD_NS NS_PER_MS
#define CLEAR_RISE 1.2
#define UNCONFIRMED ", but its cgroup does not show that quota"

static struct limits limit_of(const struct limits_options *options, double share)
{
    int64_t period_us = (int64_t)(options->period_ns / NS_PER_US);

    return (struct limits){.cpu_quota_us = llround(share * (double)period_us),
                           .cpu_period_us = period_us};
}

static double quota_share(const struct limits_options *options)
{
    return (double)options->quota_ns / (double)options->period_ns;
}

/*
 * The highest CPU share that can be measured under an enforced quota. The measuring window can
 * overlap two extra quota periods.
 */
static double share_ceiling(const struct limits_options *options, double share)
{
    double overrun_ns = 2 * share * (double)options->period_ns + (floor(share) + 1) * TICK_NS;

    return 1.02 * (share + overrun_ns / (double)options->window_ns);
}

static int read_cpu_ns(const struct worker *worker, uint64_t *used_ns, struct error *err)
{
    const struct container *container = worker->item.container;

    *used_ns = usage_counter(container, COUNTER_CPU);
    /* A sandbox that got no cgroup of its own is still in that of its runtime. */
    if (*used_ns == COUNTER_UNKNOWN &&
        (!container->guest_kernel || usage_billed(container, COUNTER_CPU, used_ns, err) < 0))
        return error_set(err, EOPNOTSUPP, "its cgroup's CPU time cannot be read");
    return 0;
}

static bool host_shows_quota(const struct container *container, int64_t quota_us)
{
    return cgroup_has_limit(container->layout, container->cgroup, CGROUP_LIMIT_CPU, quota_us);
}

static bool shows_quota(const struct worker *worker, int64_t quota_us)
{
    const struct container *container = worker->item.container;

    return host_shows_quota(container, quota_us) ||
           (container->guest_kernel &&
            worker_reported(worker, "cpu_quota_us") == (uint64_t)quota_us);
}

/* Call it before any update. Under gVisor the quota is on the host, as for any container. */
static bool is_judged_inside(const struct worker *worker)
{
    const struct container *container = worker->item.container;

    return container->guest_kernel &&
           !host_shows_quota(container, container->spec.limits.cpu_quota_us);
}

/* The CPU time of the work, by its own kernel. COUNTER_UNKNOWN if that kernel does not tell. */
static int ask_cpu_ns(struct worker *worker, uint64_t *used_ns, struct error *err)
{
    worker_send(worker, REQUEST_CLOCK);
    if (worker_wait(worker, worker->item.container->timeout_ns, err) < 0)
        return error_code(err);
    *used_ns = worker_reported(worker, "cpu_ns");
    return worker_result(worker, err);
}

static int check_spinning(struct worker *worker, struct error *err)
{
    struct pollfd fds[HELPER_FDS];

    worker_watch(worker, fds);
    if (poll(fds, HELPER_FDS, 0) > 0)
        worker_receive(worker, fds);
    return worker_result(worker, err);
}

/*
 * The clock is read before and after the CPU time, so that a delay can only lower the share. A
 * guest kernel may count time in which the host did not run it, so the host's count caps its own.
 */
static int measure_share(struct worker *worker, bool inside, uint64_t window_ns, double *share,
                         struct error *err)
{
    uint64_t begin_ns = nsi_clock_now_ns(), first_ns, last_ns;
    uint64_t first_inside_ns = COUNTER_UNKNOWN, last_inside_ns = COUNTER_UNKNOWN;

    if (read_cpu_ns(worker, &first_ns, err) < 0 ||
        (inside && ask_cpu_ns(worker, &first_inside_ns, err) < 0))
        return error_code(err);
    if (sleep_for(window_ns) < 0)
        return error_set(err, ECANCELED, "interrupted");
    if ((inside && ask_cpu_ns(worker, &last_inside_ns, err) < 0) ||
        read_cpu_ns(worker, &last_ns, err) < 0)
        return error_code(err);
    if (inside && (last_inside_ns == COUNTER_UNKNOWN || last_inside_ns <= first_inside_ns))
        return error_set(err, EOPNOTSUPP, "its guest kernel does not report the work's CPU time");

    double used_ns = (double)(last_ns - first_ns);
    if (inside)
        used_ns = fmin(used_ns, (double)(last_inside_ns - first_inside_ns));
    *share = used_ns / (double)(nsi_clock_now_ns() - begin_ns);
    return check_spinning(worker, err);
}

static int measure_first_share(struct trial *trial, const struct limits_options *options,
                               struct worker *worker, double *share, struct error *err)
{
    worker_send(worker, REQUEST_LOAD);
    if (worker_wait(worker, trial_session(trial)->settings.timeout_ns, err) < 0)
        return error_code(err);
    return measure_share(worker, is_judged_inside(worker), options->window_ns, share, err);
}

static void describe_quota(const struct limits_options *options, struct limits *limits,
                           struct strings *arguments)
{
    *limits = limit_of(options, quota_share(options));
    strings_addf(arguments, "threads=%.0f", floor(quota_share(options)) + 1);
}

/*
 * A low CPU share proves nothing alone, since a busy machine has the same effect, so the quota must
 * also be set in the cgroup. If it is set there, we accept up to twice share_ceiling(), because one
 * stall of a virtual CPU is enough to push the share over that ceiling.
 */
static enum limit_verdict verdict_for_share(const struct limits_options *options,
                                            const struct worker *worker, double asked, double share)
{
    bool in_place = shows_quota(worker, limit_of(options, asked).cpu_quota_us);

    if (share > (in_place ? 2 : 1) * share_ceiling(options, asked))
        return LIMIT_IGNORED;
    return in_place ? LIMIT_ENFORCED : LIMIT_UNKNOWN;
}

static int measure_quota(struct trial *trial, const struct limits_options *options,
                         struct worker *worker, struct outcome *outcome, struct error *err)
{
    double asked = quota_share(options), share;

    if (measure_first_share(trial, options, worker, &share, err) < 0)
        return error_code(err);

    enum limit_verdict verdict = verdict_for_share(options, worker, asked, share);
    outcome_set(outcome, verdict, "it used %.1f%% of a CPU under a quota of %.4g%%%s", 100 * share,
                100 * asked, verdict == LIMIT_UNKNOWN ? UNCONFIRMED : "");
    record_unless_ignored(trial, outcome, &limits_metrics[METRIC_CPU_SHARE], share);
    return 0;
}

const struct limit_test cpu_limit_test = {"cpu", METRIC_CPU_SHARE, 1,
                                          false, describe_quota,   measure_quota};

/* Readings of CPU time before and after the quota is changed, one every SAMPLE_PERIOD_NS. */
struct trace {
    struct cpu_sample *samples;
    size_t count;
};

static int add_sample(struct trace *trace, const struct worker *worker, struct error *err)
{
    struct cpu_sample *sample = ARRAY_APPEND(trace->samples, trace->count);
    int r = read_cpu_ns(worker, &sample->used_ns, err);

    sample->at_ns = nsi_clock_now_ns();
    return r;
}

static int trace_for(struct trace *trace, const struct worker *worker, uint64_t duration_ns,
                     struct error *err)
{
    for (uint64_t end_ns = nsi_clock_now_ns() + duration_ns; nsi_clock_now_ns() < end_ns;) {
        if (add_sample(trace, worker, err) < 0)
            return error_code(err);
        if (sleep_for(SAMPLE_PERIOD_NS) < 0)
            return error_set(err, ECANCELED, "interrupted");
    }
    return 0;
}

static int trace_update(struct trace *trace, const struct worker *worker, struct operation *update,
                        struct error *err)
{
    int r = operation_begin(update, err);
    struct error ignored; /* the next reading fails in the same way */

    while (r == OPERATION_PENDING) {
        int ready = wait_readable(update->fd, nsi_clock_now_ns() + SAMPLE_PERIOD_NS);
        uint64_t now_ns = nsi_clock_now_ns();

        if (ready >= 0)
            r = operation_advance(update, now_ns, err);
        else if (ready != -ETIMEDOUT || now_ns >= update->deadline_ns)
            r = operation_abandon(update, ready, err);
        if (add_sample(trace, worker, &ignored) < 0)
            trace->count--;
    }
    return r;
}

uint64_t cpu_samples_crossing_ns(const struct cpu_sample *samples, size_t count, uint64_t span_ns,
                                 double share)
{
    for (size_t first = 0, last = 0; first < count; first++) {
        while (last < count && samples[last].at_ns < samples[first].at_ns + span_ns)
            last++;
        if (last == count)
            break;
        uint64_t elapsed_ns = samples[last].at_ns - samples[first].at_ns;
        if ((double)(samples[last].used_ns - samples[first].used_ns) >= share * (double)elapsed_ns)
            return samples[first].at_ns + elapsed_ns / 2;
    }
    return 0;
}

static uint64_t span_ns(const struct limits_options *options)
{
    return 4 * (options->period_ns > TICK_NS ? options->period_ns : TICK_NS);
}

static void record_settling(struct trial *trial, const struct limits_options *options,
                            const struct outcome *outcome, const struct trace *trace,
                            uint64_t begin_ns, const double shares[2])
{
    const struct metric *metric = &limits_metrics[METRIC_UPDATE_SETTLE];
    uint64_t at_ns = cpu_samples_crossing_ns(trace->samples, trace->count, span_ns(options),
                                             (shares[0] + shares[1]) / 2);

    /* Quotas apply per period, so a quick rise can appear up to one period before the update. */
    if (shares[1] < CLEAR_RISE * shares[0] || at_ns + options->period_ns <= begin_ns)
        trial_skip(trial, metric, "the CPU share did not rise clearly enough to be timed");
    else
        record_unless_ignored(trial, outcome, metric,
                              fmax((double)at_ns - (double)begin_ns, SAMPLE_PERIOD_NS));
}

/* `first` is the verdict on the quota before the update. */
static void set_raise_outcome(const struct limits_options *options, const struct worker *worker,
                              enum limit_verdict first, const double shares[2],
                              struct outcome *outcome)
{
    enum limit_verdict verdict = verdict_for_share(options, worker, options->raise_to, shares[1]);
    const struct container *container = worker->item.container;

    /* No quota above was this small before the update, so it is the old one, on a scope. */
    if (shows_quota(worker, container->spec.limits.cpu_quota_us) ||
        outer_limit_find(container->layout, container->cgroup, CGROUP_LIMIT_CPU).limit <
            (options->raise_from + options->raise_to) / 2)
        verdict = LIMIT_IGNORED;
    else if (verdict != LIMIT_IGNORED && first != LIMIT_ENFORCED)
        verdict = first;
    outcome_set(outcome, verdict,
                "it used %.1f%% of a CPU and then %.1f%%, under quotas of %.4g%% and then %.4g%%%s",
                100 * shares[0], 100 * shares[1], 100 * options->raise_from,
                100 * options->raise_to,
                verdict == LIMIT_UNKNOWN ? UNCONFIRMED
                : verdict == LIMIT_ENFORCED && shares[1] < CLEAR_RISE * shares[0]
                    ? "; the new quota is in place, but went unused, as on a busy machine"
                    : "");
}

static void describe_raise(const struct limits_options *options, struct limits *limits,
                           struct strings *arguments)
{
    *limits = limit_of(options, options->raise_from);
    strings_addf(arguments, "threads=%.0f", ceil(options->raise_to));
}

static int measure_raise(struct trial *trial, const struct limits_options *options,
                         struct worker *worker, struct outcome *outcome, struct error *err)
{
    struct limits raised = limit_of(options, options->raise_to);
    struct operation update = {OP_UPDATE, worker->item.container, .limits = &raised};
    struct trace trace = {0};
    double shares[2] = {0};

    if (measure_first_share(trial, options, worker, &shares[0], err) < 0)
        return error_code(err);
    bool inside = is_judged_inside(worker);
    enum limit_verdict first = verdict_for_share(options, worker, options->raise_from, shares[0]);
    bool done = trace_for(&trace, worker, span_ns(options), err) == 0 &&
                trace_update(&trace, worker, &update, err) == 0 &&
                trace_for(&trace, worker, options->window_ns, err) == 0 &&
                measure_share(worker, inside, options->window_ns, &shares[1], err) == 0;

    if (done) {
        set_raise_outcome(options, worker, first, shares, outcome);
        record_unless_ignored(trial, outcome, &limits_metrics[METRIC_UPDATE_BEFORE], shares[0]);
        record_unless_ignored(trial, outcome, &limits_metrics[METRIC_UPDATE_AFTER], shares[1]);
        record_unless_ignored(trial, outcome, &limits_metrics[METRIC_UPDATE_CALL],
                              (double)operation_elapsed_ns(&update));
        if (inside)
            trial_skip(trial, &limits_metrics[METRIC_UPDATE_SETTLE],
                       "a guest kernel's CPU time cannot be read every millisecond");
        else
            record_settling(trial, options, outcome, &trace, update.begin_ns, shares);
    }
    free(trace.samples);
    return done ? 0 : error_code(err);
}

const struct limit_test update_limit_test = {"update", METRIC_UPDATE_BEFORE, 4,
                                             true,     describe_raise,       measure_raise};
