#include "suite/scenario.h"

#include <unistd.h>

#include "driver/payload.h"
#include "driver/readback.h"
#include "suite/own_program.h"
#include "util/stop.h"

/* A scenario in progress. */
struct runner {
    struct session *session;
    struct scenario *scenario;
    struct container *container;
    struct usage_parts so_far;
    struct ready_watch *watch;
    uint64_t counts_so_far[COUNTED_EVENTS];
};

unsigned scenario_ops(enum scenario_kind kind, const struct target *target)
{
    unsigned ops = 0;

    for (enum op op = 0; op < OP_COUNT; op++)
        if (op_table[op].scenario == kind)
            ops |= OP_BIT(op);
    return ops & target->ops & ~target->idle_ops;
}

static struct usage_parts cpu_since_last_reading(struct runner *runner)
{
    struct usage_parts before = runner->so_far;

    usage_read_parts(runner->container, &runner->so_far, &runner->scenario->no_cpu_why);
    return usage_parts_between(&before, &runner->so_far);
}

/* `counts` may be NULL, to discard the events. */
static void count_since_last_reading(struct runner *runner, uint64_t *counts)
{
    uint64_t totals[COUNTED_EVENTS] = {0};

    if (runner->scenario->counters)
        event_counters_read(runner->scenario->counters, totals);
    for (size_t i = 0; i < COUNTED_EVENTS; i++) {
        if (counts)
            counts[i] = totals[i] - runner->counts_so_far[i];
        runner->counts_so_far[i] = totals[i];
    }
}

/*
 * Evicts files from the page cache if asked to, and sleeps for --gap plus a random 0-10%. Some
 * kernel waits end on a timer tick, so with a fixed gap every container would start at the same
 * offset from a tick.
 */
static int wait_for_gap(struct runner *runner, struct error *err)
{
    struct scenario *scenario = runner->scenario;

    for (size_t i = 0; scenario->evict && i < scenario->evict->count; i++)
        page_cache_evict(scenario->evict->items[i], &scenario->eviction);
    if (scenario->gap_ns &&
        sleep_for(scenario->gap_ns +
                  random_below(&runner->session->schedule.random, scenario->gap_ns / 10)) < 0)
        return error_set(err, ECANCELED, "interrupted");
    cpu_since_last_reading(runner);
    count_since_last_reading(runner, NULL);
    return 0;
}

static bool has_payload(const struct runner *runner)
{
    return !spec_runs_own_program(&runner->scenario->spec);
}

static int check_not_started(struct container *container, struct error *err)
{
    char byte;

    if (!target_can(container->target, CAN_PASS_FDS) || read(container->output_fd, &byte, 1) <= 0)
        return 0;
    return error_set(err, EIO,
                     "create wrote to the container's stdout, or ran the payload before start");
}

/*
 * Adds up the durations of the runtime calls, and leaves out the time between them, which rtprobe
 * itself spends.
 */
static uint64_t time_to_ready(const struct scenario *scenario, const struct operation *start,
                              uint64_t arrived_ns)
{
    const struct phase *pod = &scenario->phases[OP_SANDBOX_CREATE],
                       *create = &scenario->phases[OP_CREATE];

    return pod->end_ns - pod->begin_ns + create->end_ns - create->begin_ns + arrived_ns -
           start->begin_ns;
}

static int await_response(struct runner *runner, const struct operation *start, struct error *err)
{
    struct scenario *scenario = runner->scenario;
    int r = ready_watch_finish(runner->watch, &scenario->readiness, err);

    if (r == -EOPNOTSUPP)
        scenario->no_response_why = *err;
    else if (r < 0)
        return r;
    else
        scenario->response_ns = time_to_ready(scenario, start, scenario->readiness.answered_ns);
    /* Discard the program's CPU time, which is not the runtime's. */
    cpu_since_last_reading(runner);
    count_since_last_reading(runner, NULL);
    return 0;
}

static int time_phase(struct runner *runner, enum op op, struct error *err)
{
    struct scenario *scenario = runner->scenario;
    struct container *container = runner->container;
    struct operation operation = {.op = op, .container = container, .argv = payload_once};
    bool reports = (has_payload(runner) || op == OP_EXEC) && op_table[op].flags & OP_RUNS_PROGRAM;
    uint64_t arrived_ns = 0;

    if (!(scenario_ops(scenario->kind, container->target) & OP_BIT(op)))
        return target_offers(container->target, op) ? container_do(container, op, err) : 0;

    if (op == OP_START && scenario->ready &&
        ready_watch_begin(scenario->ready, container, false, &runner->watch, err) < 0)
        return error_code(err);
    if (operation_run(&operation, reports && op == OP_START ? &arrived_ns : NULL, err) < 0)
        return error_code(err);
    /* The probe's connection stays open until the kill, since a reset might crash the server. */
    if (op == OP_KILL)
        ready_watch_release(&runner->watch);
    if (reports && payload_await(container, &arrived_ns, err) < 0)
        return err->code == ECANCELED ? -ECANCELED
                                      : error_wrap(err, "%s reported success", op_name(op));
    if (op == OP_START && !has_payload(runner))
        readback_check_cgroups(container);
    if (op == OP_RUN && !has_payload(runner) && own_program_check_exit(container, err) < 0)
        return error_code(err);
    if (op == OP_CREATE && has_payload(runner) && check_not_started(container, err) < 0)
        return error_code(err);

    struct phase *phase = &scenario->phases[op];
    *phase =
        (struct phase){true, operation.begin_ns, operation.end_ns, cpu_since_last_reading(runner)};
    count_since_last_reading(runner, phase->counts);
    usage_billed(container, COUNTER_MEMORY_PEAK, &phase->peak_memory_bytes,
                 &scenario->no_memory_why);
    if (scenario->after_phase)
        scenario->after_phase(scenario->observer, container);
    if (reports && op == OP_START)
        scenario->ready_ns = time_to_ready(scenario, &operation, arrived_ns);
    return op == OP_START && runner->watch ? await_response(runner, &operation, err) : 0;
}

/* Takes the place of the kill when the container's program exits by itself. */
static int await_exit(struct runner *runner, struct error *err)
{
    if (container_do(runner->container, OP_WAIT, err) < 0 ||
        own_program_check_exit(runner->container, err) < 0)
        return error_code(err);
    /* Discard the program's CPU time, which is not the runtime's. */
    cpu_since_last_reading(runner);
    count_since_last_reading(runner, NULL);
    return 0;
}

/* A phase that needs a running container must not be timed on one that has stopped. */
static int time_if_running(struct runner *runner, enum op op, struct error *err)
{
    struct container *container = runner->container;
    bool needs_process = op == OP_KILL || op_table[op].scenario == SCENARIO_RUNNING;

    if (has_payload(runner) || !needs_process || !container_has_exited(container))
        return time_phase(runner, op, err);
    if (container_do(container, OP_WAIT, err) < 0 || own_program_check_exit(container, err) < 0)
        return error_code(err);
    return error_set(err, ESRCH, "the program exited before %s; --ending exit waits for that",
                     op_name(op));
}

/* Waits for the gap, and then runs the scenario's phases that are in `ops`, in table order. */
static int run_phases(struct runner *runner, unsigned ops, struct error *err)
{
    const struct scenario *scenario = runner->scenario;
    int r = wait_for_gap(runner, err);

    for (enum op op = 0; r == 0 && op < OP_COUNT; op++)
        if (op_table[op].scenario == scenario->kind && ops & OP_BIT(op))
            r = op == OP_KILL && scenario->exits_by_itself ? await_exit(runner, err)
                                                           : time_if_running(runner, op, err);
    return r;
}

/*
 * Sleeps for --gap after the start and not before it, since these phases act on a container that
 * has been running for a while.
 */
static int run_on_started_container(struct runner *runner, struct error *err)
{
    const unsigned pause_and_resume = OP_BIT(OP_PAUSE) | OP_BIT(OP_RESUME);
    struct container *container = runner->container;
    unsigned ops = scenario_ops(SCENARIO_RUNNING, container->target) & runner->scenario->ops;
    uint64_t arrived_ns = 0;

    if (ops & pause_and_resume)
        ops |= pause_and_resume;

    const struct ready_check *ready = runner->scenario->ready;
    int r = ready ? launch_until_ready(container, ready, err) : container_launch(container, err);
    if ((r < 0 && !(ready && r == -EOPNOTSUPP)) ||
        (has_payload(runner) && payload_await(container, &arrived_ns, err) < 0) ||
        run_phases(runner, ops, err) < 0)
        return error_code(err);
    return ops & OP_BIT(OP_FORCE_DELETE) ? time_phase(runner, OP_SANDBOX_DELETE, err)
                                         : container_destroy(container, err);
}

int scenario_run(struct session *session, struct target *target, struct scenario *scenario,
                 struct error *err)
{
    AUTO_CONTAINER struct container *container = NULL;

    scenario->spec.argv = scenario->kind == SCENARIO_ONE_SHOT ? payload_once : payload_hold;
    if (container_new(target, &scenario->spec, &container, err) < 0)
        return error_code(err);

    struct runner runner = {session, scenario, container};
    int r = scenario->kind == SCENARIO_RUNNING ? run_on_started_container(&runner, err)
                                               : run_phases(&runner, ~0U, err);
    ready_watch_release(&runner.watch);
    return r;
}
