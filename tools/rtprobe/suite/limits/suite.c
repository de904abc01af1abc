/* The limits suite: whether a target enforces the limits it accepts, and what a container gets. */
#include "suite/suite.h"

#include <stdarg.h>
#include <stdio.h>

#include "host/machine.h"
#include "host/outer_limit.h"
#include "host/rootfs.h"
#include "stats/stats.h"
#include "suite/limits/keys.h"
#include "suite/limits/limits.h"
#include "suite/ready_check.h"
#include "suite/siblings.h"
#include "util/quantity.h"

#define MIN_QUOTA_NS NS_PER_MS /* the kernel refuses a smaller quota */
#define MIN_PERIODS 10
#define PROCESS_BYTES (256 << 10)

#define FIELD(name) offsetof(struct limits_options, name)

static const struct option_def option_defs[] = {
    {"tests", OPTION_WORDS, FIELD(tests), "TEST,...", "The limits to test",
     "cpu,update,memory,pids",
     .choices = (const char *const[]){"cpu", LIMITS_UPDATE, "memory", "pids", LIMITS_MIN_MEMORY,
                                      LIMITS_MIN_PIDS, NULL}},
    {"cpu-quota", OPTION_DURATION, FIELD(quota_ns), "TIME", "CPU time allowed in each period",
     "1ms", .min = MIN_QUOTA_NS, .max = 1000e9},
    {"cpu-period", OPTION_DURATION, FIELD(period_ns), "TIME", "The period of the CPU quota", "10ms",
     .min = 1e6, .max = 1e9},
    {"window", OPTION_DURATION, FIELD(window_ns), "TIME", "Time over which CPU use is measured",
     "300ms", .min = 1e8, .max = 86400e9, .scales = true},
    {"raise-from", OPTION_PERCENT, FIELD(raise_from), "PERCENT",
     "The quota before the update, as a share of one CPU", "50%", .min = 0.001, .max = 1000},
    {"raise-to", OPTION_PERCENT, FIELD(raise_to), "PERCENT", "The quota after the update", "100%",
     .min = 0.001, .max = 1000},
    {"memory-limit", OPTION_SIZE, FIELD(memory_bytes), "SIZE",
     "The memory limit, with no swap; the most that min-memory tries", "128M", .min = 8 << 20,
     .max = 0x1p50},
    {"pids-limit", OPTION_COUNT, FIELD(pids), "N",
     "The limit of processes and threads; the most that min-pids tries", "64", .min = 8,
     .max = 1e4},
    {"attempts", OPTION_COUNT, FIELD(attempts), "N",
     "How many starts in a row must succeed under a limit, for min-memory and min-pids", "10",
     .min = 1, .max = 1e4, .omits_default = true},
    PROGRAM_OPTION_DEFS(FIELD(program)),
    {"ready", OPTION_TEXT, FIELD(ready), "CHECK",
     "For min-memory and min-pids, a check that your program must pass: log:TEXT, tcp:PORT or "
     "http:PORT/PATH"},
    {0},
};

const struct metric limits_metrics[] = {
    {"limits.cpu.share", "", BETTER_HIGHER, "CPUs used by a spinning container under the quota"},
    {"limits.update.before", "", BETTER_HIGHER, "CPUs used before the quota is raised"},
    {"limits.update.after", "", BETTER_HIGHER, "CPUs used after the quota is raised"},
    {"limits.update.call", "ns", BETTER_LOWER, "The update call"},
    {"limits.update.settle", "ns", BETTER_LOWER,
     "From the start of the update until CPU use rises"},
    {"limits.memory.reached", "B", BETTER_HIGHER, "Memory that the container could fill"},
    {"limits.pids.reached", "", BETTER_HIGHER, "Processes that the container could have"},
    {LIMITS_MEMORY_MINIMUM, "B", BETTER_LOWER,
     "The smallest memory limit under which a container reliably starts and runs"},
    {LIMITS_PIDS_MINIMUM, "", BETTER_LOWER,
     "The smallest pids limit under which a container reliably starts and runs"},
    {0},
};

static const struct limit_test *const tests[] = {&cpu_limit_test,    &update_limit_test,
                                                 &memory_limit_test, &pids_limit_test,
                                                 &min_memory_test,   &min_pids_test};

/* One test of one target. */
struct limit_arm {
    const struct limit_test *test;
    struct target *target;
    struct own_program *program;
    struct outcome outcome;
};

void outcome_set(struct outcome *outcome, enum limit_verdict verdict, const char *format, ...)
{
    va_list arguments;

    if (verdict < outcome->verdict)
        return;
    outcome->verdict = verdict;
    va_start(arguments, format);
    vsnprintf(outcome->detail, sizeof(outcome->detail), format, arguments);
    va_end(arguments);
}

int outcome_unprovable(struct outcome *outcome, struct error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *reason = xvasprintf(format, arguments);
    va_end(arguments);
    outcome_set(outcome, LIMIT_UNKNOWN, "%s", reason);
    return error_set(err, EOPNOTSUPP, "%s", reason);
}

void record_unless_ignored(struct trial *trial, const struct outcome *outcome,
                           const struct metric *metric, double value)
{
    if (outcome->verdict == LIMIT_IGNORED)
        trial_count_failure(trial, metric);
    else
        trial_record(trial, metric, value);
}

static int check_cpu(const struct run_settings *run, const struct limits_options *options,
                     struct error *err)
{
    bool raises = strings_contain(&options->tests, LIMITS_UPDATE);
    int cpus = CPU_COUNT(&run->cpus);

    if (options->window_ns < MIN_PERIODS * options->period_ns)
        return error_set(err, EINVAL, "--window must be at least %d times --cpu-period",
                         MIN_PERIODS);
    if (options->quota_ns >= (uint64_t)cpus * options->period_ns)
        return error_set(err, EINVAL, "--cpu-quota would not limit anything on %d CPUs", cpus);
    if (raises && options->raise_to <= options->raise_from)
        return error_set(err, EINVAL, "--raise-to must be above --raise-from");
    if (raises && options->raise_to > cpus)
        return error_set(err, EINVAL, "--raise-to is more than the %d CPUs", cpus);
    if (raises && options->raise_from * (double)options->period_ns + 0.5 < MIN_QUOTA_NS)
        return error_set(
            err, EINVAL,
            "--raise-from of --cpu-period is under 1 ms, the smallest quota that Linux takes");
    return 0;
}

static int check_program(const struct limits_options *options, struct error *err)
{
    bool is_own = options->program.bundles.count || options->program.image_command;

    for (size_t i = 0; is_own && i < ARRAY_SIZE(tests); i++)
        if (!tests[i]->search && strings_contain(&options->tests, tests[i]->name))
            return error_set(
                err, EINVAL,
                "the %s test cannot run your program; give --tests min-memory,min-pids",
                tests[i]->name);
    return ready_option_check(options->ready, &options->program, err);
}

/*
 * If a target ignores a limit, the container takes twice the limit, so the machine must have that
 * much to spare.
 */
static int check(const struct run_settings *run, const void *settings, struct error *err)
{
    const struct limits_options *options = settings;
    double memory_bytes = (double)options->memory_bytes;

    if (worker_check_built(err) < 0 || check_program(options, err) < 0 ||
        check_cpu(run, options, err) < 0 ||
        (strings_contain(&options->tests, "memory") &&
         machine_check_memory("testing --memory-limit", 2 * memory_bytes, err) < 0))
        return error_code(err);
    return machine_check_memory("testing --pids-limit", 2 * (double)options->pids * PROCESS_BYTES,
                                err);
}

static uint64_t round_estimate_ns(const void *settings)
{
    const struct limits_options *options = settings;
    uint64_t searches = (uint64_t)strings_contain(&options->tests, LIMITS_MIN_MEMORY) +
                        strings_contain(&options->tests, LIMITS_MIN_PIDS);

    return 4 * options->window_ns + options->tests.count * 200 * NS_PER_MS +
           searches * (10 + 2 * options->attempts) * 50 * NS_PER_MS;
}

static int prepare(struct session *session, const void *options, struct error *err)
{
    (void)options;
    return rootfs_add_helper(session->workspace.rootfs, "strain", err);
}

static int launch(struct worker *worker, uint64_t timeout_ns, struct error *err)
{
    if (!worker_failed(worker) && (container_launch(worker->item.container, err) < 0 ||
                                   worker_wait(worker, timeout_ns, err) < 0))
        return error_code(err);
    return worker_result(worker, err);
}

/* A container that cannot have the CPU time anyway stays within any quota. */
static int check_cpu_is_available(const struct limits_options *options, struct limit_arm *arm,
                                  const struct container *container, struct error *err)
{
    double needed = arm->test->needs_update
                        ? options->raise_to
                        : (double)options->quota_ns / (double)options->period_ns;
    struct outer_limit outer =
        outer_limit_find(container->layout, container->cgroup, CGROUP_LIMIT_CPU);
    cpu_set_t cpus;

    if (outer.limit <= needed)
        return outcome_unprovable(&arm->outcome, err, "%s is not above the quota of %.4g%%",
                                  outer.text, 100 * needed);
    if (container->pid && sched_getaffinity(container->pid, sizeof(cpus), &cpus) == 0 &&
        CPU_COUNT(&cpus) < needed)
        return outcome_unprovable(&arm->outcome, err,
                                  "the container has %d CPU%s, too few for the quota of %.4g%%",
                                  CPU_COUNT(&cpus), CPU_COUNT(&cpus) == 1 ? "" : "s", 100 * needed);
    return 0;
}

static int try_limit(struct trial *trial, const struct limits_options *options,
                     struct limit_arm *arm, struct error *err)
{
    AUTO_STRINGS struct strings arguments = {0};
    struct container_spec spec = {0};
    struct worker worker;

    if (arm->test->search)
        return arm->test->search(trial, options, arm->program, err);
    if (arm->test->needs_update && target_cannot(arm->target, OP_UPDATE))
        return error_set(err, EOPNOTSUPP, "%s", target_cannot(arm->target, OP_UPDATE));
    arm->test->describe(options, &spec.limits, &arguments);
    worker_open(&worker, arm->target, &spec, "strain", &arguments);
    int r = launch(&worker, trial_session(trial)->settings.timeout_ns, err);
    if (r == 0 && spec.limits.cpu_quota_us)
        r = check_cpu_is_available(options, arm, worker.item.container, err);
    if (r == 0)
        r = arm->test->measure(trial, options, &worker, &arm->outcome, err);
    worker_begin_exit(&worker);
    if (r == 0)
        r = worker_await_exit(&worker, trial_session(trial)->settings.timeout_ns, err);
    if (r == 0 && !worker_failed(&worker))
        r = container_destroy(worker.item.container, err);
    worker_close(&worker);
    return r;
}

static bool belongs_to(const struct metric *metric, const struct limit_test *test)
{
    const struct metric *first = &limits_metrics[test->first_metric];

    return metric >= first && metric < first + test->metric_count;
}

static int measure(struct trial *trial, void *options, struct error *err)
{
    struct limit_arm *arm = trial->arm->data;
    const struct outcome before = arm->outcome;
    int r = try_limit(trial, options, arm, err);

    if (trial_was_suspended(trial)) {
        arm->outcome = before;
        return r;
    }
    if (r != -EOPNOTSUPP)
        return r < 0 ? error_wrap(err, "the %s test", arm->test->name) : 0;
    for (const struct metric *metric = limits_metrics; metric->name; metric++)
        if (belongs_to(metric, arm->test))
            trial_skip(trial, metric, err->message);
    trial->arm->dropped = true;
    return 0;
}

static void add_arm(struct session *session, struct rounds *rounds, struct limit_arm *arm,
                    json_object *params)
{
    for (const struct metric *metric = limits_metrics; metric->name; metric++) {
        if (belongs_to(metric, arm->test) && recorder_wants(&session->recorder, metric->name)) {
            json_object *own = NULL;

            json_object_deep_copy(params, &own, NULL);
            rounds_add_arm(rounds, arm->target, own_program_add_params(arm->program, own), arm);
            return;
        }
    }
}

static void record_verdict(struct session *session, const struct limit_arm *arm,
                           json_object *params)
{
    static const char *const names[] = {[LIMIT_UNKNOWN] = "unknown",
                                        [LIMIT_ENFORCED] = LIMITS_ENFORCED,
                                        [LIMIT_IGNORED] = LIMITS_IGNORED};
    enum limit_verdict verdict = arm->outcome.verdict;

    if (verdict == LIMIT_UNTESTED)
        return;
    json_object *entry =
        json_push(json_ensure_array(session->recorder.result->document, LIMITS_RECORDS),
                  json_object_new_object());
    json_set_text(entry, LIMITS_LIMIT, arm->test->name);
    json_set_text(entry, RECORD_TARGET, arm->target->spec.label);
    json_set_text(entry, RECORD_HOST, session->recorder.host);
    json_set(entry, RECORD_PARAMS, json_object_get(params));
    json_set_text(entry, LIMITS_VERDICT, names[verdict]);
    json_set_text(entry, LIMITS_DETAIL, arm->outcome.detail);
    session->finding |= verdict == LIMIT_IGNORED;
}

static int run(struct session *session, const void *settings, struct error *err)
{
    const struct limits_options *options = settings;
    AUTO_FREE struct own_program *programs = own_programs_new(&options->program);
    size_t per_program = ARRAY_SIZE(tests) * session->target_count;
    size_t count = own_program_count(&options->program) * per_program;
    AUTO_FREE struct limit_arm *arms = xcalloc(count, sizeof(*arms));
    AUTO_JSON json_object *params = json_object_new_object();
    struct rounds rounds = {.title = "limits",
                            .measure = measure,
                            .context = (void *)options,
                            .min_runs = STATS_MIN_ROUNDS,
                            .max_runs = STATS_MIN_ROUNDS};

    siblings_tell_apart(session, (const char *const[]){"tests", NULL}, NULL, NULL, params);
    for (size_t i = 0; i < count; i++) {
        arms[i].program = &programs[i / per_program];
        arms[i].test = tests[i % per_program / session->target_count];
        arms[i].target = &session->targets[i % session->target_count];
        if (strings_contain(&options->tests, arms[i].test->name))
            add_arm(session, &rounds, &arms[i], params);
    }
    int r = session_run_rounds(session, &rounds, err);
    for (size_t i = 0; i < count; i++)
        record_verdict(session, &arms[i], params);
    /* An ignored limit is a finding, whatever could not be told of the others. */
    for (size_t i = 0; i < count && !session->finding; i++)
        session->recorder.incomplete |=
            arms[i].outcome.verdict == LIMIT_UNKNOWN && arms[i].target->named;
    return r;
}

const struct suite limits_suite = {
    .name = "limits",
    .summary = "Whether CPU, memory and process limits hold, and how soon a change does",
    .options = option_defs,
    .options_size = sizeof(struct limits_options),
    .metrics = limits_metrics,
    .check = check,
    .round_estimate_ns = round_estimate_ns,
    .prepare = prepare,
    .run = run,
};
