/* The explain suite: traces each scenario, and divides each phase's wall time among its causes. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "suite/explain/keys.h"
#include "suite/explain/store.h"
#include "suite/own_program.h"
#include "suite/scenario.h"
#include "suite/suite.h"
#include "trace/capture.h"
#include "util/quantity.h"

/*
 * Rounds after this many still add samples to the series, but are left out of the costs and
 * waterfalls.
 */
#define MAX_DETAILED_ROUNDS 101
#define CONTAINERS_PER_ROUND 3
#define MIB ((uint64_t)1 << 20)
#define RING_BYTES (8 * MIB)
#define ALL_RINGS_BYTES (256 * MIB)

struct explain_options {
    struct strings phases;
    uint64_t gap_ns;
    uint64_t resolution;
    uint64_t buffer_bytes;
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
    PROGRAM_OPTION_DEFS(offsetof(struct explain_options, program)),
    {0},
};

#define METRIC(constant, name, letter, colour, summary)                                            \
    {"explain." name, "ns", BETTER_LOWER, "a phase's critical path: " summary, .per_engine = true},
static const struct metric metrics[] = {CATEGORIES(METRIC){0}};

struct tracing {
    const struct explain_options *options;
    struct names names;
    struct capture *capture;
};

/* One target with one program. An arm's `data` points to this, and so also to `traced`. */
struct fixture {
    struct traced_target traced;
    struct target *target;
    struct own_program *program;
};

static unsigned wanted_ops(const struct explain_options *options)
{
    unsigned ops = 0;

    for (enum op op = 0; op < OP_COUNT; op++)
        for (const char *const *name = phase_names; *name; name++)
            if (strcmp(*name, op_name(op)) == 0 &&
                (!options->phases.count || strings_contain(&options->phases, *name)))
                ops |= OP_BIT(op);
    return ops;
}

static json_object *phase_params(enum op op)
{
    json_object *params = json_object_new_object();

    json_set_text(params, EXPLAIN_PHASE, op_name(op));
    return params;
}

static void record_phase(struct trial *trial, enum op op, struct profile *profile)
{
    struct traced_target *traced = trial->arm->data;
    struct traced_phase *phase = &traced->phases[op];
    AUTO_JSON json_object *params = phase_params(op);

    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        trial_record_with(trial, &metrics[category], params,
                          (double)profile->category_ns[category]);
    if (phase->count < MAX_DETAILED_ROUNDS)
        *ARRAY_APPEND(phase->rounds, phase->count) = (struct traced_round){trial->round, *profile};
    else
        profile_clear(profile);
}

static void record_scenario(struct trial *trial, struct tracing *tracing,
                            const struct scenario *scenario, const struct event_log *log)
{
    struct timeline timeline;

    timeline_build(&timeline, log, &tracing->names);
    for (enum op op = 0; op < OP_COUNT; op++) {
        const struct phase *phase = &scenario->phases[op];
        struct profile profile;

        if (!(scenario->ops & OP_BIT(op)) || !phase->done || phase->end_ns <= phase->begin_ns)
            continue;
        profile_make(&profile, &timeline, phase->begin_ns, phase->end_ns,
                     tracing->options->resolution);
        record_phase(trial, op, &profile);
    }
    timeline_clear(&timeline);
}

static int trace_scenario(struct trial *trial, struct tracing *tracing, struct scenario *scenario,
                          struct error *err)
{
    struct traced_target *traced = trial->arm->data;

    if (capture_begin(tracing->capture, err) < 0)
        return error_code(err);
    int r = scenario_run(trial_session(trial), trial->arm->target, scenario, err);
    const struct event_log *log = capture_end(tracing->capture);
    if (r < 0 || trial->warmup || trial_was_suspended(trial))
        return r;

    /* Discard an incomplete trace: one missing wake-up would bill time to the wrong process. */
    traced->lost_events += log->lost;
    if (log->lost)
        return error_set(err, ENOBUFS,
                         "%" PRIu64
                         " trace events were lost, so this container's trace is left out; raise "
                         "--buffer, or use a quieter machine",
                         log->lost);
    record_scenario(trial, tracing, scenario, log);
    return 0;
}

static void skip_phase(struct recorder *recorder, const struct fixture *fixture, enum op op,
                       const char *why)
{
    AUTO_JSON json_object *params = own_program_add_params(fixture->program, phase_params(op));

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

static int measure(struct trial *trial, void *context, struct error *err)
{
    struct tracing *tracing = context;
    const struct fixture *fixture = trial->arm->data;
    int r = own_program_find_ending(fixture->program, fixture->target, err);

    for (enum scenario_kind kind = 0; r == 0 && kind < SCENARIO_COUNT; kind++) {
        struct scenario scenario = {
            .kind = kind,
            .gap_ns = tracing->options->gap_ns,
            .exits_by_itself = fixture->program->ending == ENDING_EXIT,
            .ops = keep_possible(trial, scenario_ops(kind, fixture->target) &
                                            wanted_ops(tracing->options)),
        };

        own_program_select(fixture->program, &scenario.spec);
        if (scenario.ops)
            r = trace_scenario(trial, tracing, &scenario, err);
    }
    if (r != -EOPNOTSUPP)
        return r;
    trial_skip(trial, &(struct metric){"explain.*"}, err->message);
    trial->arm->dropped = true;
    return 0;
}

static void discard(struct arm *arm, uint32_t round)
{
    traced_target_discard(arm->data, round);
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

static void note_missing_detail(struct session *session, const struct capture *capture)
{
    const struct series_key key = {NULL, session->machine.spec.label, session->recorder.host};

    if (!capture_sees_paths(capture))
        result_note(session->recorder.result, &key,
                    "this kernel's tracepoints carry no file names, so few paths are shown, and "
                    "most work on cgroup files counts as files");
    if (!capture_sees_stacks(capture))
        result_note(session->recorder.result, &key,
                    "/proc/kallsyms hides its addresses (see kernel.kptr_restrict), so waits "
                    "inside the kernel are named only by their system call");
}

static size_t ring_bytes(const struct explain_options *options)
{
    uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t bytes = RING_BYTES;

    while (bytes > MIB && bytes * cpus > ALL_RINGS_BYTES)
        bytes /= 2;
    return options->buffer_bytes ? options->buffer_bytes : bytes;
}

static void store_fixture(struct session *session, struct fixture *fixture)
{
    json_object *params = own_program_add_params(fixture->program, NULL);
    json_object *record =
        json_push(json_ensure_array(session->recorder.result->document, EXPLAIN_RECORDS),
                  traced_target_to_json(&fixture->traced, fixture->target->spec.label,
                                        session->recorder.host));

    if (params)
        json_set(record, RECORD_PARAMS, params);
    traced_target_clear(&fixture->traced);
}

static int run(struct session *session, const void *options, struct error *err)
{
    const struct program_options *program = &((const struct explain_options *)options)->program;
    size_t count = own_program_count(program) * session->target_count;
    struct tracing tracing = {options};
    struct rounds rounds = {"explain",     measure,       &tracing,
                            discard,       .warmup = 1,   .budget_ns = 5 * NS_PER_S,
                            .min_runs = 7, .max_runs = 15};

    if (capture_open(&session->workspace, ring_bytes(options), &tracing.names, &tracing.capture,
                     err) < 0)
        return error_code(err);
    note_missing_detail(session, tracing.capture);

    AUTO_FREE struct own_program *programs = own_programs_new(program);
    AUTO_FREE struct fixture *fixtures = xcalloc(count + 1, sizeof(*fixtures));
    for (size_t i = 0; i < count; i++) {
        struct fixture *fixture = &fixtures[i];

        fixture->target = &session->targets[i % session->target_count];
        fixture->program = &programs[i / session->target_count];
        if (skip_missing_phases(session, fixture, options))
            rounds_add_arm(&rounds, fixture->target, own_program_add_params(fixture->program, NULL),
                           fixture);
    }
    int r = session_run_rounds(session, &rounds, err);

    for (size_t i = 0; i < count; i++)
        store_fixture(session, &fixtures[i]);
    capture_close(tracing.capture);
    names_clear(&tracing.names);
    return r;
}

static uint64_t round_estimate_ns(const void *options)
{
    const struct explain_options *settings = options;

    return own_program_count(&settings->program) * CONTAINERS_PER_ROUND *
           (settings->gap_ns + 60 * NS_PER_MS);
}

const struct suite explain_suite = {
    .name = "explain",
    .summary = "Where each phase's time goes",
    .options = explain_option_defs,
    .options_size = sizeof(struct explain_options),
    .metrics = metrics,
    .round_estimate_ns = round_estimate_ns,
    .run = run,
};
