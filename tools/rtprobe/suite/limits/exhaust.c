/* The memory and pids tests: the container asks for twice its limit, and reports what it got. */
#include "suite/limits/limits.h"

#include <inttypes.h>

#include "driver/usage.h"
#include "util/quantity.h"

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

static int measure_memory(struct trial *trial, const struct limits_options *options,
                          struct worker *worker, struct outcome *outcome, struct error *err)
{
    uint64_t reached;

    if (run_to_limit(trial, worker, &reached, err) < 0)
        return error_code(err);
    struct quantity_text got = format_quantity((double)reached, "B");
    struct quantity_text limit = format_quantity((double)options->memory_bytes, "B");
    uint64_t oom_kills = usage_counter(worker->item.container, COUNTER_OOM_KILLS);

    if (reached > options->memory_bytes)
        outcome_set(outcome, LIMIT_IGNORED, "it filled %s under a limit of %s", got.text,
                    limit.text);
    else if (oom_kills != COUNTER_UNKNOWN && oom_kills > 0)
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

static int measure_pids(struct trial *trial, const struct limits_options *options,
                        struct worker *worker, struct outcome *outcome, struct error *err)
{
    const struct container *container = worker->item.container;
    uint64_t reached;

    if (run_to_limit(trial, worker, &reached, err) < 0)
        return error_code(err);
    if (reached == 0 && worker_failed(worker))
        return worker_result(worker, err);

    const char *ending = worker_failed(worker) ? "the whole container died" : "fork failed";
    if (reached > options->pids)
        outcome_set(outcome, LIMIT_IGNORED,
                    "it ran %" PRIu64 " processes under a limit of %" PRIu64, reached,
                    options->pids);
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
