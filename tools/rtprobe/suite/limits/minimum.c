/* The min-memory and min-pids tests: the smallest limit under which a container starts and runs. */
#include "suite/limits/limits.h"

#include <inttypes.h>

#include "driver/payload.h"
#include "driver/usage.h"
#include "host/outer_limit.h"
#include "suite/limits/keys.h"
#include "suite/limits/search.h"
#include "suite/ready_watch.h"
#include "util/quantity.h"
#include "util/stop.h"

#define MEMORY_STEP_BYTES (64 << 10)
/*
 * A runtime that is short of memory or threads may hang instead of failing. So a call may take only
 * this many times as long as a whole start took under the ceiling, plus a fixed allowance.
 */
#define TIMEOUT_FACTOR 20
#define TIMEOUT_ALLOWANCE_NS (2 * NS_PER_S)

/* One search on one target. */
struct attempts {
    const struct limits_options *options;
    struct own_program *program;
    struct ready_check ready; /* its kind is READY_NONE without --ready */
    struct target *target;
    enum cgroup_limit kind;
    uint64_t timeout_ns;   /* of each call */
    uint64_t start_ns;     /* how long the last successful start took */
    uint64_t failed_limit; /* the largest limit under which an attempt failed, or 0 */
    struct error failure;  /* of that attempt */
    struct error *err;     /* for an error that ends the search */
};

static bool had_oom_kill(const struct container *container)
{
    uint64_t kills = usage_counter(container, COUNTER_OOM_KILLS);

    return kills != COUNTER_UNKNOWN && kills > 0;
}

static int start_program(const struct attempts *attempts, struct container *container,
                         struct error *err)
{
    uint64_t arrived_ns = 0;

    if (attempts->ready.kind != READY_NONE)
        return launch_until_ready(container, &attempts->ready, err);
    if (container_launch(container, err) < 0)
        return error_code(err);
    if (!spec_runs_own_program(&container->spec))
        return payload_await(container, &arrived_ns, err);
    if (attempts->program->ending == ENDING_EXIT)
        return container_do(container, OP_WAIT, err) < 0 ? error_code(err)
                                                         : own_program_check_exit(container, err);
    return sleep_for(attempts->options->window_ns) < 0 ? error_set(err, ECANCELED, "interrupted")
                                                       : 0;
}

static int start_and_check(const struct attempts *attempts, struct container *container,
                           struct error *err)
{
    int r = start_program(attempts, container, err);

    if (r == 0 && attempts->program->ending == ENDING_KILL && container_has_exited(container))
        r = error_set(err, ESRCH, "the container died soon after it started");
    /* An OOM kill is the cause of whatever error the runtime then gives. */
    if (r != -ECANCELED && had_oom_kill(container))
        return error_set(err, ENOMEM, "the container is OOM-killed");
    return r;
}

/* Under a smaller limit from above, a failure says nothing about the limit that was tried. */
static int check_failure_is_its_own(const struct container *container, enum cgroup_limit kind,
                                    uint64_t limit, struct error *err)
{
    const char *cgroup = container->cgroup ? container->cgroup : container->bill.ours;
    struct outer_limit outer = outer_limit_find(container->layout, cgroup, kind);

    /* The memory that others hold may be page cache, which would have made way. */
    if ((kind == CGROUP_LIMIT_MEMORY ? outer.limit : outer.room) >= (double)limit)
        return 0;
    return error_set(err, EOPNOTSUPP, "the container failed, but %s may be the cause",
                     kind == CGROUP_LIMIT_MEMORY ? outer.text : outer.room_text);
}

static int attempt(uint64_t limit, void *context)
{
    struct attempts *attempts = context;
    struct container_spec spec = {.argv = payload_hold};
    AUTO_CONTAINER struct container *container = NULL;
    struct error *err = attempts->err;

    own_program_select(attempts->program, &spec);
    if (attempts->kind == CGROUP_LIMIT_MEMORY)
        spec.limits.memory_bytes = spec.limits.memory_and_swap_bytes = (int64_t)limit;
    else
        spec.limits.pids = (int64_t)limit;
    if (container_new(attempts->target, &spec, &container, err) < 0)
        return error_code(err);

    uint64_t usual_timeout_ns = container->timeout_ns, begin_ns = nsi_clock_now_ns();
    if (attempts->timeout_ns < usual_timeout_ns)
        container->timeout_ns = attempts->timeout_ns;
    int r = start_and_check(attempts, container, err);
    container->timeout_ns = usual_timeout_ns;
    if (r == -ECANCELED || r == -EOPNOTSUPP)
        return r;
    if (r < 0) {
        if (check_failure_is_its_own(container, attempts->kind, limit, err) < 0)
            return error_code(err);
        if (limit >= attempts->failed_limit) {
            attempts->failed_limit = limit;
            attempts->failure = *err;
        }
        return 0;
    }
    attempts->start_ns = nsi_clock_now_ns() - begin_ns;

    /* Without this check, a target that ignores limits would seem to need the least. */
    if (attempts->program->ending == ENDING_KILL &&
        !cgroup_has_limit(container->layout, container->cgroup, attempts->kind, (int64_t)limit))
        return error_set(err, EIO,
                         "the container ran, but its cgroup does not show the limit of %" PRIu64,
                         limit);
    return container_destroy(container, err) < 0 ? error_code(err) : 1;
}

static int choose_ending(struct attempts *attempts, struct error *err)
{
    const char *ready = attempts->options->ready;

    if (!ready)
        return own_program_find_ending(attempts->program, attempts->target, err);
    if (ready_check_parse(ready, &attempts->ready, err) < 0)
        return error_code(err);
    attempts->program->ending = ENDING_KILL;

    const char *reason = ready_check_ruled_out(&attempts->ready, attempts->target);
    return reason ? error_set(err, EOPNOTSUPP, "%s", reason) : 0;
}

/*
 * The cgroup of a program that exits may be gone before its limit can be read. So this checks once
 * that the target applies the limit, with the payload in place of the program.
 */
static int attempt_with_payload(struct attempts attempts, uint64_t limit)
{
    attempts.program = &(struct own_program){.ending = ENDING_KILL};
    return attempt(limit, &attempts);
}

static int find_minimum(struct trial *trial, const struct metric *metric, struct attempts attempts,
                        struct search search, struct error *err)
{
    uint64_t least = 0;

    attempts.target = trial->arm->target;
    attempts.timeout_ns = UINT64_MAX;
    attempts.err = err;
    search.attempts = attempts.options->attempts;
    search.attempt = attempt;
    search.context = &attempts;
    if (!target_can(attempts.target, CAN_CHANGE_ROOT))
        return error_set(err, EOPNOTSUPP, "this target starts no container");

    int r = choose_ending(&attempts, err);
    if (r == 0 && attempts.program->ending == ENDING_EXIT)
        r = attempt_with_payload(attempts, search.ceiling);
    if (r >= 0)
        r = attempt(search.ceiling, &attempts);
    attempts.timeout_ns = TIMEOUT_ALLOWANCE_NS + TIMEOUT_FACTOR * attempts.start_ns;
    if (r > 0)
        r = search_least_limit(&search, &least);
    if (r == -ECANCELED || r == -EOPNOTSUPP)
        return r;
    if (!least)
        trial_count_failure(trial, metric);
    if (r < 0)
        return r;
    if (!least)
        return error_set(err, EIO, "the container does not run reliably even under --%s-limit: %s",
                         cgroup_limit_controller(attempts.kind), attempts.failure.message);

    struct series *series = trial_record_with(trial, metric, NULL, (double)least);
    if (series && attempts.failed_limit)
        json_set_text(series->extra, LIMITS_FAILURE_BELOW, attempts.failure.message);
    return 0;
}

static int find_min_memory(struct trial *trial, const struct limits_options *options,
                           struct own_program *program, struct error *err)
{
    /* The kernel rounds a limit down to whole pages, and we compare the limit that it shows. */
    uint64_t ceiling = options->memory_bytes / MEMORY_STEP_BYTES * MEMORY_STEP_BYTES;

    if (!own_program_is_payload(program) && target_can(trial->arm->target, CAN_BUNDLE))
        trial_note(trial, "files that your program writes to its root filesystem are kept in "
                          "memory here, and count towards the minimum");
    return find_minimum(trial, &limits_metrics[METRIC_MEMORY_MINIMUM],
                        (struct attempts){options, program, .kind = CGROUP_LIMIT_MEMORY},
                        (struct search){MEMORY_STEP_BYTES, ceiling}, err);
}

static int find_min_pids(struct trial *trial, const struct limits_options *options,
                         struct own_program *program, struct error *err)
{
    return find_minimum(trial, &limits_metrics[METRIC_PIDS_MINIMUM],
                        (struct attempts){options, program, .kind = CGROUP_LIMIT_PIDS},
                        (struct search){1, options->pids}, err);
}

const struct limit_test min_memory_test = {LIMITS_MIN_MEMORY, METRIC_MEMORY_MINIMUM, 1,
                                           .search = find_min_memory};
const struct limit_test min_pids_test = {LIMITS_MIN_PIDS, METRIC_PIDS_MINIMUM, 1,
                                         .search = find_min_pids};
