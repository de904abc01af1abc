/* The lifecycle suite: times each phase of a container. docs/lifecycle.md defines the metrics. */

#include "suite/suite.h"
#include "driver/user_bundle.h"
#include "suite/lifecycle/counts.h"
#include "suite/lifecycle/metrics.h"
#include "suite/lifecycle/migration_lock.h"
#include "suite/lifecycle/price.h"
#include "suite/lifecycle/priority.h"
#include "suite/lifecycle/response.h"
#include "suite/lifecycle/vary.h"
#include "suite/own_program.h"
#include "util/program.h"
#include "util/quantity.h"
#include "util/stop.h"

struct lifecycle_options {
    uint64_t gap_ns;
    bool gap_given;
    struct strings vary;
    uint64_t mounts;
    struct program_options program;
    char *ready;
    bool cold;
    bool counts;
};

#define FIELD(name) offsetof(struct lifecycle_options, name)

static const struct option_def options[] = {
    {"gap", OPTION_DURATION, FIELD(gap_ns), "TIME",
     "Idle time before each container; 0 for back to back, as with --detect", SCENARIO_DEFAULT_GAP,
     .max = 10e9, .given_offset = FIELD(gap_given)},
    {"vary", OPTION_WORDS, FIELD(vary), "FEATURE",
     "Measure what a feature costs, by turning it on and off; or sweep env=, masks=, mounts= or "
     "host-mounts= through counts, as in env=0,5000; or PATH= through JSON values. Repeatable",
     .choices = vary_features, .takes_assignments = true},
    {"mounts", OPTION_COUNT, FIELD(mounts), "N",
     "How many mounts --vary mounts and host-mounts add", "100", .min = 1, .max = 10000},
    PROGRAM_OPTION_DEFS(FIELD(program)),
    {"ready", OPTION_TEXT, FIELD(ready), "CHECK",
     "Time your program until it passes a check: log:TEXT, tcp:PORT or http:PORT/PATH"},
    {"cold", OPTION_FLAG, FIELD(cold), NULL,
     "Evict the runtime's and the container's files from the page cache before each container"},
    {"counts", OPTION_FLAG, FIELD(counts), NULL,
     "Also count each phase's system calls, page faults and instructions, in containers that are "
     "not timed"},
    {0},
};

/*
 * The state of one arm of the comparison. An arm is a target or, with --vary, a target with one
 * feature on or off, or at one value of a sweep.
 */
struct fixture {
    struct variant variant;
    struct own_program *program; /* shared by the arms that run it */
    struct error unsupported;    /* why the target refused this container, if it did */
    struct strings cold_files;
    const char *ruled_out[OP_COUNT]; /* why a phase is skipped, or NULL */
    unsigned failures[SCENARIO_COUNT];
    bool examined;
};

struct run {
    const struct lifecycle_options *options;
    const struct arm *last_arm;
    struct ready_check ready; /* its kind is READY_NONE without --ready */
};

static void rule_out(struct fixture *fixture, unsigned ops, const char *reason)
{
    for (size_t op = 0; op < OP_COUNT; op++)
        if (reason && ops & OP_BIT(op) && !fixture->ruled_out[op])
            fixture->ruled_out[op] = reason;
}

/* Only a driver knows which edits it can make, so prepare one container without running it. */
static int try_edits(struct target *target, struct fixture *fixture, struct error *err)
{
    const struct container_spec *spec = &fixture->variant.spec;
    AUTO_CONTAINER struct container *container = NULL;

    if (!spec->edits && !spec->image_command && !json_length(target->settings.edits))
        return 0;
    int r = container_new(target, spec, &container, err);
    if (r != -EOPNOTSUPP)
        return r;
    fixture->unsupported = *err;
    rule_out(fixture, ~0U, fixture->unsupported.message);
    return 0;
}

static int list_cold_files(const struct target *target, struct fixture *fixture, struct error *err)
{
    const char *runtime = json_get_text(target->info, "path");
    const char *bundle = fixture->variant.spec.bundle;
    AUTO_JSON json_object *config = NULL;
    AUTO_FREE char *root = NULL;

    strings_clear(&fixture->cold_files);
    if ((runtime && program_files(runtime, &fixture->cold_files, err) < 0) ||
        (bundle && user_bundle_read(bundle, &config, &root, err) < 0))
        return error_code(err);
    strings_add(&fixture->cold_files, root ? root : target->workspace->rootfs);
    return 0;
}

/* Before an arm's first round, finds the phases that it cannot run and the files to evict. */
static int examine(const struct lifecycle_options *settings, struct target *target,
                   struct fixture *fixture, struct error *err)
{
    rule_out(fixture, ~0U, fixture->variant.impossible);
    rule_out(fixture, ~0U, target_cannot_run(target, &fixture->variant.spec));
    if (settings->cold && !target_can(target, CAN_LIST_FILES))
        rule_out(fixture, ~0U, "--cold cannot reach the files that an engine keeps");
    if (!fixture->ruled_out[OP_START] && try_edits(target, fixture, err) < 0)
        return error_code(err);
    if (!fixture->ruled_out[OP_START] &&
        ((settings->cold && list_cold_files(target, fixture, err) < 0) ||
         own_program_find_ending(fixture->program, target, err) < 0))
        return error_code(err);
    for (enum op op = 0; op < OP_COUNT; op++)
        rule_out(fixture, OP_BIT(op), own_program_rules_out(fixture->program, op));
    fixture->examined = true;
    return 0;
}

static int run_scenario(struct trial *trial, const struct run *run, struct scenario *scenario,
                        struct error *err)
{
    const struct fixture *fixture = trial->arm->data;
    struct workspace *workspace = &trial_session(trial)->workspace;

    scenario->spec = fixture->variant.spec;
    scenario->gap_ns = scenario->counters ? 0 : run->options->gap_ns;
    scenario->evict = &fixture->cold_files;
    scenario->exits_by_itself = fixture->program->ending == ENDING_EXIT;
    if (run->ready.kind != READY_NONE && !ready_check_ruled_out(&run->ready, trial->arm->target))
        scenario->ready = &run->ready;
    int r = variant_enter(&fixture->variant, workspace, err);
    if (r == 0)
        r = scenario_run(trial_session(trial), trial->arm->target, scenario, err);
    variant_leave(&fixture->variant, workspace);

    if (scenario->eviction.total_bytes && trial->round == 0 && !trial->warmup &&
        scenario->kind == SCENARIO_BASIC)
        trial_note(
            trial,
            "--cold evicts %s of files; %s more stay cached, because they are mapped or on a tmpfs",
            format_quantity(
                (double)(scenario->eviction.total_bytes - scenario->eviction.kept_bytes), "B")
                .text,
            format_quantity((double)scenario->eviction.kept_bytes, "B").text);
    return r;
}

/*
 * With a short gap, a container pays for the previous one's deferred clean-up, and gains from its
 * warm caches. So on switching to another target or --vary setting, pause and then run one
 * unmeasured container. That would take most of a gate's budget, and two builds of one runtime
 * leave much the same work behind, so a gate does neither unless it was given a --gap.
 */
static int warm_up_after_switch(struct trial *trial, struct run *run, struct error *err)
{
    struct trial unmeasured = {trial->recorder, trial->arm, .warmup = true};
    struct scenario scenario = {.kind = SCENARIO_BASIC};

    if (run->last_arm == trial->arm || run->options->gap_ns >= SCENARIO_DEFAULT_GAP_NS ||
        !run->options->gap_given)
        return 0;
    run->last_arm = trial->arm;
    if (sleep_for(SCENARIO_DEFAULT_GAP_NS) < 0)
        return error_set(err, ECANCELED, "interrupted");
    return run_scenario(&unmeasured, run, &scenario, err);
}

/* Those of the `wanted` phases that the trial's arm can run. */
static unsigned possible_ops(const struct trial *trial, enum scenario_kind kind, unsigned wanted)
{
    const struct fixture *fixture = trial->arm->data;
    unsigned ops = wanted & scenario_ops(kind, trial->arm->target) & fixture->variant.ops;

    for (size_t op = 0; op < OP_COUNT; op++)
        if (fixture->ruled_out[op])
            ops &= ~OP_BIT(op);
    return ops;
}

static int count_scenario(struct trial *trial, struct run *run, enum scenario_kind kind,
                          struct event_counters *counters, struct error *err)
{
    unsigned wanted = counts_wanted(trial->recorder, kind).ops;
    struct scenario scenario = {
        .kind = kind, .ops = possible_ops(trial, kind, wanted), .counters = counters};

    if (scenario.ops && counters && run_scenario(trial, run, &scenario, err) < 0)
        return error_code(err);
    if (scenario.ops)
        counts_record(
            trial, &scenario,
            "an engine's daemon starts the runtime, so rtprobe's counters do not follow it");
    return 0;
}

/* Counting slows what it counts, so it gets containers of its own, whose times are discarded. */
static int count_scenarios(struct trial *trial, struct run *run, struct error *err)
{
    bool possible = target_can(trial->arm->target, CAN_TRACK_RUNTIME);
    struct event_counters counters;
    unsigned events = 0;
    int r = 0;

    for (enum scenario_kind kind = 0; possible && kind < SCENARIO_COUNT; kind++)
        events |= counts_wanted(trial->recorder, kind).events;
    event_counters_open(&counters, events);
    for (enum scenario_kind kind = 0; r == 0 && kind < SCENARIO_COUNT; kind++) {
        r = count_scenario(trial, run, kind, possible ? &counters : NULL, err);
        if (r < 0 && r != -ECANCELED && r != -ETIMEDOUT && kind != SCENARIO_BASIC) {
            trial_report(trial, err);
            r = 0;
        }
    }
    /* Closing takes long enough for caches to cool, as after a switch to another arm. */
    event_counters_close(&counters);
    run->last_arm = NULL;
    return r;
}

static int measure_scenario(struct trial *trial, struct run *run, enum scenario_kind kind,
                            struct error *err)
{
    const struct fixture *fixture = trial->arm->data;
    bool times_response = kind == SCENARIO_BASIC && run->ready.kind != READY_NONE;
    unsigned wanted =
        lifecycle_wanted_ops(trial->recorder, kind) |
        (times_response && response_is_wanted(trial->recorder) ? OP_BIT(OP_START) : 0);
    struct scenario scenario = {
        .kind = kind, .spec = fixture->variant.spec, .ops = possible_ops(trial, kind, wanted)};
    int r = 0;

    if (scenario.ops && (r = warm_up_after_switch(trial, run, err)) == 0)
        r = run_scenario(trial, run, &scenario, err);
    if (r != -ECANCELED)
        lifecycle_record(trial, &scenario, r < 0, fixture->variant.ops, fixture->ruled_out);
    if (r != -ECANCELED && times_response)
        response_record(trial, &scenario, r < 0,
                        fixture->ruled_out[OP_START]
                            ?: ready_check_ruled_out(&run->ready, trial->arm->target));
    return r;
}

/* The note is the same for every arm that runs the program, so it names no target. */
static void note_what_total_covers(const struct trial *trial, const struct run *run)
{
    const struct own_program *program = ((const struct fixture *)trial->arm->data)->program;
    const struct recorder *recorder = trial->recorder;
    AUTO_JSON json_object *params = own_program_add_params(program, NULL);

    if (own_program_is_payload(program) || program->ending == ENDING_UNKNOWN ||
        !recorder_wants(recorder, "lifecycle.total"))
        return;
    result_note(recorder->result, &(struct series_key){.host = recorder->host, .params = params},
                program->ending == ENDING_EXIT
                    ? "lifecycle.total is create + start + delete: your program exits by itself, "
                      "and the wait for that is left out (--ending exit)"
                : run->ready.kind != READY_NONE
                    ? "lifecycle.total is create + start + kill + delete: your program is killed "
                      "once it is ready, and the wait for that is left out"
                    : "lifecycle.total is create + start + kill + delete: your program is killed "
                      "as soon as start returns (--ending kill)");
}

static int measure(struct trial *trial, void *context, struct error *err)
{
    struct run *run = context;
    struct fixture *fixture = trial->arm->data;

    if (!fixture->examined && examine(run->options, trial->arm->target, fixture, err) < 0)
        return error_code(err);

    note_what_total_covers(trial, run);

    /* Only the basic scenario can fail the trial. A failure of any other is just reported. */
    int r = measure_scenario(trial, run, SCENARIO_BASIC, err);
    for (enum scenario_kind kind = SCENARIO_BASIC + 1; r == 0 && kind < SCENARIO_COUNT; kind++) {
        r = measure_scenario(trial, run, kind, err);
        if (r == 0 || r == -ECANCELED || trial_was_suspended(trial))
            continue;
        trial_report(trial, err);
        if (r == -ETIMEDOUT || ++fixture->failures[kind] == 3)
            rule_out(fixture, scenario_ops(kind, trial->arm->target),
                     "not tried again after a timeout or three failures");
        r = 0;
    }
    return r == 0 && run->options->counts ? count_scenarios(trial, run, err) : r;
}

static void add_arms(struct rounds *rounds, struct target *target,
                     const struct lifecycle_options *settings, struct own_program *program,
                     struct fixture *fixtures)
{
    for (size_t i = 0; i < variant_count(&settings->vary); i++) {
        struct fixture *fixture = &fixtures[rounds->arm_count];
        json_object *params =
            variant_init(&fixture->variant, target, &settings->vary, i, settings->mounts);

        fixture->program = program;
        own_program_select(program, &fixture->variant.spec);
        rounds_add_arm(rounds, target, own_program_add_params(program, params), fixture);
    }
}

/* An engine's or systemd's cgroups would not share the priority, which would be unfair. */
static bool can_raise_priority(const struct session *session)
{
    for (size_t i = 0; i < session->target_count; i++)
        if (!target_can(&session->targets[i], CAN_TRACK_RUNTIME))
            return false;
    return !session->workspace.systemd;
}

/* Returns whether the lock must be released. The note tells the reader what the times leave out. */
static bool remove_migration_wait(struct session *session, struct migration_lock *lock)
{
    const struct recorder *recorder = &session->recorder;
    struct error err;

    int r = migration_lock_keep_ready(lock, &session->workspace.layout, &err);
    if (r < 0)
        error_wrap(&err, "the kernel's wait on a move into a cgroup may slow the gate");
    result_note(recorder->result, &(struct series_key){.host = recorder->host},
                r < 0 ? err.message
                      : "the times leave out the kernel's random wait on a move into a cgroup; "
                        "--gap 100ms includes it");
    return r == 0;
}

/*
 * A gate goes ahead of other work. Without --filter, it spends its budget on the totals, and a
 * sweep's exec.
 */
static int run_gated(struct session *session, struct rounds *rounds,
                     const struct lifecycle_options *settings, struct error *err)
{
    static const char *const names[] = {"lifecycle.total",        "lifecycle.total.cpu",
                                        "lifecycle.total.memory", "lifecycle.total.syscalls",
                                        "lifecycle.total.faults", "lifecycle.total.instructions",
                                        LIFECYCLE_RESPONSE,       NULL};
    struct recorder *recorder = &session->recorder;
    const struct strings *filters = recorder->filters;
    AUTO_STRINGS struct strings totals = {0};

    if (can_raise_priority(session) && priority_raise(&session->workspace, err) < 0) {
        error_wrap(err, "other work may slow the gate");
        result_note(recorder->result, &(struct series_key){.host = recorder->host}, err->message);
    }
    strings_add_all(&totals, names);
    if (vary_covers_exec(&settings->vary))
        strings_add_all(&totals,
                        (const char *const[]){"lifecycle.exec", "lifecycle.exec.cpu", NULL});
    recorder->filters = filters->count ? filters : &totals;

    struct migration_lock lock;
    bool has_lock = !settings->gap_given && remove_migration_wait(session, &lock);
    int r = session_run_rounds(session, rounds, err);
    if (has_lock)
        migration_lock_release(&lock);
    recorder->filters = filters;
    priority_restore(&session->workspace);
    return r;
}

/* In a plan with several cells, the filters may be meant for another. */
static int check_filters_fit_counts(const struct session *session, bool counts, struct error *err)
{
    unsigned timed = 0, counted = 0;

    for (enum scenario_kind kind = 0; kind < SCENARIO_COUNT; kind++) {
        timed |= lifecycle_wanted_ops(&session->recorder, kind);
        counted |= counts_wanted(&session->recorder, kind).ops;
    }
    if (session->cell_count == 1 && counts && !counted)
        return error_set(err, EINVAL,
                         "--counts needs --filter to keep a count, such as 'lifecycle.total*'");
    if (session->cell_count == 1 && !counts && counted && !timed)
        return error_set(err, EINVAL, "--filter keeps only counts, which need --counts");
    return 0;
}

static bool keeps_only_responses(const struct recorder *recorder)
{
    for (enum scenario_kind kind = 0; kind < SCENARIO_COUNT; kind++)
        if (lifecycle_wanted_ops(recorder, kind) || counts_wanted(recorder, kind).ops)
            return false;
    return response_is_wanted(recorder);
}

/*
 * The ending decides what the total covers. Recording one that was found as if it had been given
 * lets `compare` and `merge` notice two runs that differ in it.
 */
static void record_endings(struct session *session, const struct own_program *programs,
                           size_t count)
{
    json_object *all = json_ensure_object(session->recorder.result->document, "settings");
    AUTO_STRINGS struct strings names = {0};

    for (size_t i = 0; i < count; i++)
        if (!own_program_is_payload(&programs[i]) && programs[i].ending != ENDING_UNKNOWN)
            strings_add(&names, ending_names[programs[i].ending]);

    AUTO_FREE char *joined = strings_join(&names, ",");
    if (names.count)
        json_set_text(json_ensure_object(all, "lifecycle"), "ending", joined);
}

static int run(struct session *session, const void *values, struct error *err)
{
    const struct lifecycle_options *settings = values;
    size_t program_count = own_program_count(&settings->program);
    AUTO_FREE struct own_program *programs = own_programs_new(&settings->program);
    size_t count = program_count * session->target_count * variant_count(&settings->vary);
    AUTO_FREE struct fixture *fixtures = xcalloc(count, sizeof(struct fixture));
    struct run state = {settings};
    struct rounds rounds = {
        "lifecycle",    measure,         &state, .warmup = 2, .budget_ns = 30 * NS_PER_S,
        .min_runs = 10, .max_runs = 1000};

    if (settings->ready && ready_check_parse(settings->ready, &state.ready, err) < 0)
        return error_code(err);
    if (!settings->ready && session->cell_count == 1 && keeps_only_responses(&session->recorder))
        return error_set(err, EINVAL,
                         "--filter keeps only " LIFECYCLE_RESPONSE ", which needs --ready");
    for (size_t i = 0; settings->ready && i < program_count; i++)
        programs[i].ending = ENDING_KILL;
    if (check_filters_fit_counts(session, settings->counts, err) < 0)
        return error_code(err);
    if (settings->vary.count && session->cell_count == 1 &&
        !vary_is_wanted(&settings->vary, &session->recorder) &&
        !response_is_wanted(&session->recorder))
        return error_set(err, EINVAL,
                         "--vary needs --filter to keep a phase from create to delete, such as "
                         "lifecycle.total; its .price metric is then kept too");
    for (size_t i = 0; i < program_count; i++)
        for (size_t j = 0; j < session->target_count; j++)
            add_arms(&rounds, &session->targets[j], settings, &programs[i], fixtures);
    int r = session->settings.detect > 0 ? run_gated(session, &rounds, settings, err)
                                         : session_run_rounds(session, &rounds, err);

    record_endings(session, programs, program_count);
    for (size_t i = 0; i < program_count; i++)
        for (size_t j = 0; j < settings->vary.count; j++)
            prices_add(session, &programs[i], settings->vary.items[j]);
    for (size_t i = 0; i < count; i++) {
        variant_clear(&fixtures[i].variant);
        strings_clear(&fixtures[i].cold_files);
    }
    return r;
}

static int prepare(struct session *session, const void *values, struct error *err)
{
    const struct lifecycle_options *settings = values;

    return vary_prepare(&settings->vary, session->workspace.rootfs, err);
}

static int check(const struct run_settings *run, const void *values, struct error *err)
{
    const struct lifecycle_options *settings = values;

    if (ready_option_check(settings->ready, &settings->program, err) < 0)
        return error_code(err);
    return vary_check(&settings->vary, &settings->program, run, err);
}

/* Back to back, several times as many rounds fit the budget. */
static void adapt_to_gate(void *values)
{
    struct lifecycle_options *settings = values;

    if (!settings->gap_given)
        settings->gap_ns = 0;
}

static uint64_t round_estimate_ns(const void *values)
{
    const struct lifecycle_options *settings = values;
    uint64_t containers = own_program_count(&settings->program) *
                          (settings->vary.count ? vary_containers(&settings->vary) : 3);

    return containers * (settings->gap_ns + (settings->counts ? 240 : 80) * NS_PER_MS);
}

const struct suite lifecycle_suite = {
    .name = "lifecycle",
    .summary = "Time each phase of a container's life, with its CPU and memory cost",
    .options = options,
    .options_size = sizeof(struct lifecycle_options),
    .metrics = lifecycle_metrics,
    .check = check,
    .prepare = prepare,
    .adapt_to_gate = adapt_to_gate,
    .round_estimate_ns = round_estimate_ns,
    .run = run,
};
