/* The memory and pids tests: the container asks for twice its limit, and reports what it got. */
#include "suite/limits/limits.h"

#include <inttypes.h>

#include "driver/usage.h"
#include "host/outer_limit.h"
#include "util/quantity.h"

/* The kernel charges memory in batches, and a huge page at once. */
#define PEAK_SLACK_BYTES (2 << 20)

static int run_to_limit(struct trial *trial, struct worker *worker, uint64_t *reached,
                        struct error *err)
{
    const struct strings *output = &worker->helper.output;

    worker_send(worker, REQUEST_RUN);
    if (worker_wait(worker, trial_session(trial)->settings.timeout_ns, err) < 0)
        return error_code(err);
    *reached = 0;
    if (output->count)
        counter_parse(output->items[output->count - 1], "reached ", reached);
    return 0;
}

static void describe_memory(const struct limits_options *options, struct limits *limits,
                            struct strings *arguments)
{
    limits->memory_bytes = limits->memory_and_swap_bytes = (int64_t)options->memory_bytes;
    strings_addf(arguments, "bytes=%" PRIu64, 2 * options->memory_bytes);
}

/*
 * The kernel counts an OOM kill in the victim's cgroup, whichever limit caused it. So it proves the
 * container's own limit only if the container got that far. Where the peak cannot be read, it must
 * at least have had the room to.
 */
static bool reached_own_memory_limit(const struct container *container,
                                     const struct outer_limit *outer, uint64_t limit_bytes)
{
    uint64_t peak_bytes = usage_counter(container, COUNTER_MEMORY_PEAK);

    return peak_bytes == COUNTER_UNKNOWN ? outer->room > (double)limit_bytes
                                         : peak_bytes + PEAK_SLACK_BYTES >= limit_bytes;
}

/* A guest kernel counts an `oom` event in a cgroup only if that cgroup's own limit caused it. */
static bool killed_by_guest(const struct worker *worker)
{
    uint64_t hits = worker_reported(worker, "memory_limit_hits");

    return worker->item.container->guest_kernel && worker->helper.killed &&
           hits != COUNTER_UNKNOWN && hits > 0;
}

static int measure_memory(struct trial *trial, const struct limits_options *options,
                          struct worker *worker, struct outcome *outcome, struct error *err)
{
    const struct container *container = worker->item.container;
    struct quantity_text limit = format_quantity((double)options->memory_bytes, "B");
    struct outer_limit outer =
        outer_limit_find(container->layout, container->cgroup, CGROUP_LIMIT_MEMORY);
    uint64_t reached;

    /* Do not even try, since an OOM kill up there could hit someone else's process. */
    if (outer.limit <= (double)options->memory_bytes)
        return outcome_unprovable(outcome, err, "%s would stop it before its own limit of %s",
                                  outer.text, limit.text);
    if (run_to_limit(trial, worker, &reached, err) < 0)
        return error_code(err);
    struct quantity_text got = format_quantity((double)reached, "B");
    uint64_t oom_kills = usage_counter(container, COUNTER_OOM_KILLS);
    bool oom_killed = oom_kills != COUNTER_UNKNOWN && oom_kills > 0;

    if (reached > options->memory_bytes)
        outcome_set(outcome, LIMIT_IGNORED, "it filled %s under a limit of %s", got.text,
                    limit.text);
    else if (killed_by_guest(worker))
        outcome_set(outcome, LIMIT_ENFORCED,
                    "its guest kernel OOM-killed it after it filled %s of %s", got.text,
                    limit.text);
    else if (oom_killed && !reached_own_memory_limit(container, &outer, options->memory_bytes))
        return outcome_unprovable(
            outcome, err, "it was OOM-killed after filling %s, before its own limit of %s, by %s",
            got.text, limit.text,
            outer.room < (double)options->memory_bytes + PEAK_SLACK_BYTES
                ? outer.room_text
                : "another limit or for lack of memory");
    else if (oom_killed)
        outcome_set(outcome, LIMIT_ENFORCED, "it was OOM-killed after filling %s of %s", got.text,
                    limit.text);
    else if (worker->helper.killed && reached > 0)
        outcome_set(outcome, LIMIT_UNKNOWN,
                    "it died after filling %s of %s, but no cgroup shows an OOM kill", got.text,
                    limit.text);
    else if (worker_failed(worker))
        return worker_result(worker, err);
    else
        return error_set(err, EIO, "it stopped after filling %s of %s, but was not killed",
                         got.text, limit.text);
    record_unless_ignored(trial, outcome, &limits_metrics[METRIC_MEMORY_REACHED], (double)reached);
    return 0;
}

const struct limit_test memory_limit_test = {"memory", METRIC_MEMORY_REACHED, 1,
                                             false,    describe_memory,       measure_memory};

static void describe_pids(const struct limits_options *options, struct limits *limits,
                          struct strings *arguments)
{
    limits->pids = (int64_t)options->pids;
    strings_addf(arguments, "processes=%" PRIu64, 2 * options->pids);
}

/* The most processes and threads that the container has had; COUNTER_UNKNOWN before Linux 6.1. */
static uint64_t read_pids_peak(const struct container *container)
{
    if (!container->cgroup)
        return COUNTER_UNKNOWN;

    AUTO_FREE char *path =
        cgroup_file_path(container->layout, "pids", container->cgroup, "pids.peak");
    return counter_read(path, "");
}

static int measure_pids(struct trial *trial, const struct limits_options *options,
                        struct worker *worker, struct outcome *outcome, struct error *err)
{
    const struct container *container = worker->item.container;
    struct outer_limit outer =
        outer_limit_find(container->layout, container->cgroup, CGROUP_LIMIT_PIDS);
    uint64_t reached;

    if (outer.room <= (double)options->pids)
        return outcome_unprovable(outcome, err, "%s would stop it before its own limit of %" PRIu64,
                                  outer.room_text, options->pids);
    if (run_to_limit(trial, worker, &reached, err) < 0)
        return error_code(err);
    if (reached == 0 && worker_failed(worker))
        return worker_result(worker, err);

    const char *ending = worker_failed(worker) ? "the whole container died" : "fork failed";
    if (reached > options->pids)
        outcome_set(outcome, LIMIT_IGNORED,
                    "it ran %" PRIu64 " processes under a limit of %" PRIu64, reached,
                    options->pids);
    else if (read_pids_peak(container) < options->pids)
        return outcome_unprovable(outcome, err,
                                  "%s at %" PRIu64 " processes, before its own limit of %" PRIu64
                                  ", so something else stopped it",
                                  ending, reached, options->pids);
    else if (cgroup_has_limit(container->layout, container->cgroup, CGROUP_LIMIT_PIDS,
                              (int64_t)options->pids))
        outcome_set(outcome, LIMIT_ENFORCED, "%s at %" PRIu64 " processes of %" PRIu64, ending,
                    reached, options->pids);
    else
        outcome_set(outcome, LIMIT_UNKNOWN,
                    "%s at %" PRIu64 " processes, but no cgroup shows the limit of %" PRIu64,
                    ending, reached, options->pids);
    record_unless_ignored(trial, outcome, &limits_metrics[METRIC_PIDS_REACHED], (double)reached);
    return 0;
}

const struct limit_test pids_limit_test = {"pids", METRIC_PIDS_REACHED, 1,
                                           false,  describe_pids,       measure_pids};
