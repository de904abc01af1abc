/* The explain suite: traces each scenario, and divides each phase's wall time among its causes. */
#include <string.h>
#include <unistd.h>

#include "host/machine.h"
#include "result/copy.h"
#include "suite/explain/command.h"
#include "suite/explain/keys.h"
#include "suite/explain/load.h"
#include "suite/explain/store.h"
#include "suite/scenario.h"
#include "suite/suite.h"
#include "util/quantity.h"

#define CONTAINERS_PER_ROUND 3
/*
 * In a virtual machine a sample takes about 30 us, so a lifecycle is sampled slowly, over many
 * rounds. A command runs only once.
 */
#define LIFECYCLE_FREQUENCY_HZ 500
#define COMMAND_FREQUENCY_HZ 2000
#define MIB ((uint64_t)1 << 20)
#define RING_BYTES (8 * MIB)
#define ALL_RINGS_BYTES (256 * MIB)

struct explain_options {
    struct strings phases;
    uint64_t gap_ns;
    uint64_t resolution;
    uint64_t buffer_bytes;
    uint64_t frequency_hz;
    bool has_frequency;
    struct load_level load;
    struct strings command;
    struct program_options program;
};

/*
 * explain traces the scenarios that run a container. These macros expand to the names of those
 * scenarios' phases.
 */
#define NAME_IN_BASIC(name) name,
#define NAME_IN_RUNNING(name) name,
#define NAME_IN_ONE_SHOT(name) name,
#define NAME_IN_IMAGE(name)
#define NAME_IN_NONE(name)
#define PHASE_NAME(id, name, scenario, ...) NAME_IN_##scenario(name)
static const char *const phase_names[] = {OP_TABLE(PHASE_NAME, OP_TABLE_IGNORE) NULL};

static const struct option_def explain_option_defs[] = {
    {"phases", OPTION_WORDS, offsetof(struct explain_options, phases), "LIST",
     "The phases to explain. Default: all that the target has", .choices = phase_names},
    {"gap", OPTION_DURATION, offsetof(struct explain_options, gap_ns), "TIME",
     "Idle time before each container, as for lifecycle", SCENARIO_DEFAULT_GAP, .max = 60e9},
    {"resolution", OPTION_COUNT, offsetof(struct explain_options, resolution), "N",
     "In the waterfall, merge steps shorter than 1/N of their phase", "500", .min = 1, .max = 1e9},
    {"buffer", OPTION_SIZE, offsetof(struct explain_options, buffer_bytes), "SIZE",
     "The trace buffer of each CPU; raise it if events are lost", .min = 4096, .max = 1 << 30},
    {"frequency", OPTION_COUNT, offsetof(struct explain_options, frequency_hz), "HZ",
     "How often each CPU's stack is sampled; 0 names no functions. Default: 500, and 2000 for a "
     "command",
     .max = 50000, .given_offset = offsetof(struct explain_options, has_frequency)},
    {"parallel", OPTION_COUNT, offsetof(struct explain_options, load.parallel), "N",
     "Run N lifecycles at once, and compare them with one alone", .min = 1, .max = 1000},
    {"alive", OPTION_COUNT, offsetof(struct explain_options, load.alive), "N",
     "Keep N other containers running meanwhile, and compare with having none", .min = 1,
     .max = 1e4},
    {EXPLAIN_COMMAND, OPTION_TEXTS, offsetof(struct explain_options, command), "WORD",
     "Explain this command instead of a lifecycle. Give its words one by one, or after --"},
    PROGRAM_OPTION_DEFS(offsetof(struct explain_options, program)),
    {0},
};

/* The context of the rounds. */
struct explainer {
    const struct explain_options *options;
    struct tracing tracing;
    struct fixture *fixtures;
    size_t fixture_count;
    int exit_status; /* of the user's command */
    bool command_has_run;
};

static bool has_load(const struct explain_options *options)
{
    return options->load.parallel || options->load.alive;
}

/* Under load, only the scenario from create to delete is run. */
static bool runs_scenario(const struct explain_options *options, enum scenario_kind kind)
{
    return !has_load(options) || kind == SCENARIO_BASIC;
}

static unsigned wanted_ops(const struct explain_options *options)
{
    unsigned ops = 0;

    for (enum op op = 0; op < OP_COUNT; op++)
        for (const char *const *name = phase_names; *name; name++)
            if (strcmp(*name, op_name(op)) == 0 &&
                (options->phases.count ? strings_contain(&options->phases, *name)
                                       : runs_scenario(options, op_table[op].scenario)))
                ops |= OP_BIT(op);
    return ops;
}

static int check(const struct run_settings *run, const void *settings, struct error *err)
{
    const struct explain_options *options = settings;
    const struct program_options *program = &options->program;

    if (options->command.count &&
        (options->phases.count || has_load(options) || program->bundles.count || program->ending ||
         run->has_image || run->has_gate || json_length(run->edits)))
        return error_set(err, EINVAL,
                         "a command runs as it is, so --phases, --parallel, --alive, --bundle, "
                         "--ending, --image, --set, --patch and the gates do not apply to it");
    for (enum op op = 0; op < OP_COUNT; op++)
        if (wanted_ops(options) & OP_BIT(op) && !runs_scenario(options, op_table[op].scenario))
            return error_set(err, EINVAL,
                             "--parallel and --alive trace the phases from create to delete, and "
                             "not %s",
                             op_name(op));
    return has_load(options)
               ? machine_reserve_descriptors(options->load.parallel + options->load.alive, err)
               : 0;
}

static int trace_scenario(struct trial *trial, struct tracing *tracing, struct scenario scenario,
                          struct error *err)
{
    struct timeline timeline;

    if (capture_begin(tracing->capture, err) < 0)
        return error_code(err);
    int r = scenario_run(trial_session(trial), trial->arm->target, &scenario, err);
    if ((r = tracing_end(tracing, trial, r, &timeline, err)) <= 0)
        return r;

    for (enum op op = 0; op < OP_COUNT; op++) {
        const struct phase *phase = &scenario.phases[op];

        if (scenario.ops & OP_BIT(op) && phase->done)
            tracing_record(tracing, trial, &timeline, op,
                           (struct phase_bounds){phase->begin_ns, phase->end_ns});
    }
    timeline_clear(&timeline);
    return 0;
}

static void skip_phase(struct recorder *recorder, const struct fixture *fixture, enum op op,
                       const char *why)
{
    AUTO_JSON json_object *params = json_add_missing(json_object_new_object(), fixture->params);

    json_set_text(params, EXPLAIN_PHASE, op_name(op));
    result_skip(
        recorder->result,
        &(struct series_key){"explain.*", fixture->target->spec.label, recorder->host, params},
        why);
}

/* Records a skip for each of `ops` that the program rules out, and returns the others. */
static unsigned keep_possible(struct trial *trial, unsigned ops)
{
    const struct fixture *fixture = trial->arm->data;

    for (enum op op = 0; op < OP_COUNT; op++) {
        const char *why = own_program_rules_out(fixture->program, op);

        if (why && ops & OP_BIT(op)) {
            skip_phase(trial->recorder, fixture, op, why);
            ops &= ~OP_BIT(op);
        }
    }
    return ops;
}

static int trace_scenarios(struct trial *trial, struct explainer *explainer, struct error *err)
{
    struct fixture *fixture = trial->arm->data;
    int r = 0;

    for (enum scenario_kind kind = 0; r == 0 && kind < SCENARIO_COUNT; kind++) {
        struct scenario scenario = {
            .kind = kind,
            .gap_ns = explainer->options->gap_ns,
            .exits_by_itself = fixture->program->ending == ENDING_EXIT,
            .ops = keep_possible(trial, scenario_ops(kind, fixture->target) &
                                            wanted_ops(explainer->options)),
            .after_phase = fixture_check_quota,
            .observer = fixture,
        };
        unsigned attempts = 0;

        own_program_select(fixture->program, &scenario.spec);
        if (!scenario.ops)
            continue;
        do
            r = trace_scenario(trial, &explainer->tracing, scenario, err);
        while (tracing_should_repeat(&explainer->tracing, r, ++attempts));
    }
    return r;
}

static int trace_load(struct trial *trial, struct explainer *explainer, struct error *err)
{
    const struct fixture *fixture = trial->arm->data;
    unsigned ops = scenario_ops(SCENARIO_BASIC, fixture->target) & wanted_ops(explainer->options);

    if (fixture->program->ending == ENDING_EXIT)
        return error_set(err, EOPNOTSUPP,
                         "--parallel and --alive need a program that keeps running");
    return load_measure(&explainer->tracing, trial, ops, explainer->options->gap_ns, err);
}

static int measure_lifecycle(struct trial *trial, void *context, struct error *err)
{
    const struct fixture *fixture = trial->arm->data;
    int r = own_program_find_ending(fixture->program, fixture->target, err);

    if (r == 0)
        r = (fixture->load.parallel ? trace_load : trace_scenarios)(trial, context, err);
    if (r != -EOPNOTSUPP)
        return r;
    trial_skip(trial, &(struct metric){"explain.*"}, err->message);
    trial->arm->dropped = true;
    return 0;
}

/* A command that fails is still explained, but is not run again. */
static int measure_own_command(struct trial *trial, void *context, struct error *err)
{
    struct explainer *explainer = context;

    /* The rounds repeat a trial after a suspension. */
    if (explainer->command_has_run && trial->round == 0 && !trial->schedule->runs &&
        trial->schedule->warmup == WARMUP_AUTOMATIC)
        return error_set(err, EINTR, "rtprobe was suspended, and does not run the command twice");
    explainer->command_has_run = true;

    int r = command_measure(&explainer->tracing, trial, &explainer->options->command,
                            &explainer->exit_status, err);

    if (r == -ECANCELED || !explainer->exit_status)
        return r;
    if (r < 0)
        trial_report(trial, err);
    trial->arm->dropped = true;
    return 0;
}

static void discard(struct arm *arm, uint32_t round)
{
    traced_target_discard(&((struct fixture *)arm->data)->traced, round);
}

/*
 * Records a skip for each requested phase that the target does not support. Returns whether it
 * supports any requested phase.
 */
static bool skip_missing_phases(struct session *session, const struct fixture *fixture,
                                const struct explain_options *options)
{
    const struct target *target = fixture->target;
    unsigned wanted = wanted_ops(options), has = 0;

    for (enum scenario_kind kind = 0; kind < SCENARIO_COUNT; kind++)
        has |= scenario_ops(kind, target);
    for (enum op op = 0; op < OP_COUNT; op++) {
        if (!(wanted & ~has & OP_BIT(op)) ||
            (op_table[op].flags & OP_IS_RARE && !options->phases.count))
            continue;

        skip_phase(&session->recorder, fixture, op,
                   target_cannot(target, op) ?: "this target has no such phase");
    }
    return has & wanted;
}

static uint64_t frequency_hz(const struct explain_options *options)
{
    if (options->has_frequency)
        return options->frequency_hz;
    return options->command.count ? COMMAND_FREQUENCY_HZ : LIFECYCLE_FREQUENCY_HZ;
}

static size_t ring_bytes(const struct explain_options *options)
{
    uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t bytes = RING_BYTES;

    while (bytes > MIB && bytes * cpus > ALL_RINGS_BYTES)
        bytes /= 2;
    return options->buffer_bytes ? options->buffer_bytes : bytes;
}

/* With a load, each fixture is added twice: first alone, and then under that load. */
static void add_fixtures(struct explainer *explainer, struct target *target,
                         struct own_program *program)
{
    const struct load_level *load = &explainer->options->load;

    *ARRAY_APPEND(explainer->fixtures, explainer->fixture_count) = (struct fixture){
        .target = target, program, .params = own_program_add_params(program, NULL)};
    if (!has_load(explainer->options))
        return;

    struct fixture *alone = &explainer->fixtures[explainer->fixture_count - 1];
    struct fixture loaded = {.target = target,
                             program,
                             {load->parallel ? load->parallel : 1, load->alive},
                             json_add_missing(json_object_new_object(), alone->params)};

    alone->load.parallel = 1;
    alone->params = alone->params ? alone->params : json_object_new_object();
    json_set_text(alone->params, "load", "none");
    if (load->parallel)
        json_set_int(loaded.params, "parallel", (int64_t)load->parallel);
    if (load->alive)
        json_set_int(loaded.params, "alive", (int64_t)load->alive);
    *ARRAY_APPEND(explainer->fixtures, explainer->fixture_count) = loaded;
}

static bool add_difference(json_object *record, const struct fixture *fixture,
                           const struct fixture *baseline)
{
    json_object *difference = difference_to_json(fixture, baseline);

    if (!difference)
        return false;
    json_set_text(record, RECORD_BASELINE, baseline->target->spec.label);
    json_set(record, EXPLAIN_DIFFERENCE, difference);
    return true;
}

/*
 * Compares a fixture under load with the same one alone. Without a load, compares it with the first
 * target that ran the same program.
 */
static void compare_fixture(const struct explainer *explainer, size_t index, json_object *record)
{
    const struct fixture *fixture = &explainer->fixtures[index];

    if (has_load(explainer->options)) {
        if (index % 2)
            add_difference(record, fixture, fixture - 1);
        return;
    }
    for (const struct fixture *other = explainer->fixtures; other < fixture; other++)
        if (other->program == fixture->program && add_difference(record, fixture, other))
            return;
}

static void store_fixtures(struct session *session, struct explainer *explainer)
{
    json_object *records = json_ensure_array(session->recorder.result->document, EXPLAIN_RECORDS);
    const struct strings *command = &explainer->options->command;

    for (size_t i = 0; i < explainer->fixture_count; i++) {
        json_object *record =
            json_push(records, fixture_to_json(&explainer->fixtures[i], session->recorder.host));

        compare_fixture(explainer, i, record);
        if (command->count) {
            json_set(record, EXPLAIN_COMMAND, json_texts(strings_argv(command)));
            json_set_int(record, EXPLAIN_EXIT_STATUS, explainer->exit_status);
        }
    }
    for (size_t i = 0; i < explainer->fixture_count; i++) {
        traced_target_clear(&explainer->fixtures[i].traced);
        json_object_put(explainer->fixtures[i].params);
    }
    free(explainer->fixtures);
}

static int explain_lifecycles(struct session *session, struct explainer *explainer,
                              struct error *err)
{
    const struct program_options *program = &explainer->options->program;
    AUTO_FREE struct own_program *programs = own_programs_new(program);
    struct rounds rounds = {"explain",   measure_lifecycle,          explainer,     discard,
                            .warmup = 1, .budget_ns = 15 * NS_PER_S, .min_runs = 7, .max_runs = 30};

    for (size_t i = 0; i < own_program_count(program); i++)
        for (size_t j = 0; j < session->target_count; j++)
            add_fixtures(explainer, &session->targets[j], &programs[i]);
    for (size_t i = 0; i < explainer->fixture_count; i++) {
        struct fixture *fixture = &explainer->fixtures[i];

        if (skip_missing_phases(session, fixture, explainer->options))
            rounds_add_arm(&rounds, fixture->target, json_object_get(fixture->params), fixture);
    }
    int r = session_run_rounds(session, &rounds, err);
    store_fixtures(session, explainer);
    return r;
}

/* A command may have effects, so it runs only once unless the user asks for more. */
static int explain_own_command(struct session *session, struct explainer *explainer,
                               struct error *err)
{
    struct rounds rounds = {"explain", measure_own_command, explainer, discard, .max_runs = 1};
    struct fixture *fixture = ARRAY_APPEND(explainer->fixtures, explainer->fixture_count);

    fixture->target = session_control(session);
    rounds_add_arm(&rounds, fixture->target, NULL, fixture);
    int r = session_run_rounds(session, &rounds, err);
    store_fixtures(session, explainer);
    session->exit_status = explainer->exit_status;
    return r;
}

static int run(struct session *session, const void *settings, struct error *err)
{
    const struct explain_options *options = settings;
    struct explainer explainer = {options, .tracing.resolution = options->resolution};

    int r =
        tracing_open(&explainer.tracing, session,
                     (struct capture_settings){ring_bytes(options), frequency_hz(options)}, err);
    if (r == 0)
        r = (options->command.count ? explain_own_command : explain_lifecycles)(session, &explainer,
                                                                                err);
    tracing_close(&explainer.tracing);
    return r;
}

static uint64_t round_estimate_ns(const void *settings)
{
    const struct explain_options *options = settings;
    uint64_t containers = CONTAINERS_PER_ROUND + options->load.parallel + options->load.alive;

    return own_program_count(&options->program) *
           (CONTAINERS_PER_ROUND * options->gap_ns + containers * 60 * NS_PER_MS);
}

const struct suite explain_suite = {
    .name = "explain",
    .summary = "Where each phase's time goes",
    .options = explain_option_defs,
    .options_size = sizeof(struct explain_options),
    .operand_option = EXPLAIN_COMMAND,
    .metrics = explain_metrics,
    .check = check,
    .round_estimate_ns = round_estimate_ns,
    .run = run,
};
