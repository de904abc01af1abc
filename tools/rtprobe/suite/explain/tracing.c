#include "suite/explain/tracing.h"

#include <inttypes.h>
#include <string.h>

#include "common/cgroup_counters.h"
#include "suite/explain/keys.h"
#include "trace/busy_threads.h"
#include "util/quantity.h"
#include "util/stop.h"

/*
 * Later rounds still add samples to the series, but are left out of the costs, flame graphs and
 * waterfalls.
 */
#define MAX_DETAILED_ROUNDS 101
#define MAX_PROFILES 2000
#define MAX_ATTEMPTS 3
#define FIRST_LOOK_NS (50 * NS_PER_MS)

#define METRIC(constant, name, letter, colour, summary)                                            \
    {"explain." name, "ns", BETTER_LOWER, "a phase's critical path: " summary, .per_engine = true},
const struct metric explain_metrics[] = {CATEGORIES(METRIC){0}};

const char *phase_name(unsigned phase)
{
    return phase == PHASE_COMMAND ? EXPLAIN_COMMAND : op_name(phase);
}

bool phase_is_repeat(const struct traced_target *traced, unsigned phase)
{
    return phase == OP_RUN && traced->phases[OP_CREATE].count;
}

/* Returns whether there were any. */
static bool ignore_busy_threads(struct capture *capture, const struct event_log *log,
                                struct session *session)
{
    const struct series_key key = {NULL, session->machine.spec.label, session->recorder.host};
    size_t count;
    AUTO_FREE struct busy_thread *threads = busy_threads_find(log, &count);
    struct error err;

    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *thread = xasprintf("thread %d", threads[i].tid);
        AUTO_FREE char *note =
            xasprintf("%s makes too many system calls to trace, so they are left out",
                      threads[i].name ? threads[i].name : thread);

        if (capture_ignore_thread(capture, threads[i].tid, &err) < 0) {
            result_note(session->recorder.result, &key, err.message);
            return false;
        }
        result_note(session->recorder.result, &key, note);
    }
    return count > 0;
}

/* A user's command runs only once, so its trace must fit the buffers at the first attempt. */
static int ignore_threads_busy_now(struct capture *capture, struct session *session,
                                   struct error *err)
{
    if (capture_begin(capture, err) < 0)
        return error_code(err);
    sleep_for(FIRST_LOOK_NS);
    ignore_busy_threads(capture, capture_end(capture), session);
    return 0;
}

int tracing_open(struct tracing *tracing, struct session *session, struct capture_settings settings,
                 struct error *err)
{
    const struct series_key key = {NULL, session->machine.spec.label, session->recorder.host};
    struct result *result = session->recorder.result;

    if (settings.frequency_hz &&
        catalog_open(session->workspace.rootfs, &tracing->symbols.catalog, err) < 0) {
        error_prefix(err, "no functions are named");
        result_note(result, &key, err->message);
        settings.frequency_hz = 0;
    }
    if (capture_open(&session->workspace, &settings, &tracing->names, &tracing->capture, err) < 0)
        return error_code(err);

    tracing->symbols.kernel = capture_kernel_symbols(tracing->capture);
    if (!capture_sees_paths(tracing->capture))
        result_note(result, &key,
                    "this kernel's tracepoints carry no file names, so few paths are shown, and "
                    "most work on cgroup files counts as files");
    if (!tracing->symbols.kernel)
        result_note(result, &key,
                    "/proc/kallsyms hides its addresses (see kernel.kptr_restrict), so no kernel "
                    "function or lock is named, and throttling counts as waiting for a CPU");
    return ignore_threads_busy_now(tracing->capture, session, err);
}

void tracing_close(struct tracing *tracing)
{
    capture_close(tracing->capture);
    catalog_close(tracing->symbols.catalog);
    names_clear(&tracing->names);
}

int tracing_end(struct tracing *tracing, struct trial *trial, int outcome,
                struct timeline *timeline, struct error *err)
{
    struct fixture *fixture = trial->arm->data;
    const struct event_log *log = capture_end(tracing->capture);

    tracing->found_busy_threads = outcome >= 0 && log->lost &&
                                  ignore_busy_threads(tracing->capture, log, trial_session(trial));
    if (outcome < 0 || trial->warmup || trial_was_suspended(trial))
        return outcome;

    /* Discard an incomplete trace: one missing wake-up would bill time to the wrong process. */
    fixture->traced.lost_events += log->lost;
    if (log->has_too_many_events)
        return error_set(err, E2BIG,
                         "the trace passed its limit of 8 million events; trace less work, or use "
                         "a quieter machine");
    if (log->lost)
        return error_set(err, ENOBUFS,
                         "%" PRIu64 " trace events were lost, so this trace is left out; raise "
                         "--buffer, or use a quieter machine",
                         log->lost);
    /* The early stacks alone would be given the time of the late ones too. */
    tracing->has_stacks = tracing->symbols.catalog && !log->has_too_many_stacks;
    if (log->has_too_many_stacks)
        trial_note(trial, "a trace had more than 1 GiB of stacks, so they are left out; lower "
                          "--frequency, or use a quieter machine");
    fixture->traced.lost_stacks += log->lost_stacks;
    for (size_t i = 0; tracing->symbols.catalog && i < log->count; i++)
        if (log->events[i].kind == EVENT_MAPPING)
            catalog_note(tracing->symbols.catalog, log->events[i].mapping);
    timeline_build(timeline, log, &tracing->names);
    return 1;
}

bool tracing_should_repeat(const struct tracing *tracing, int outcome, unsigned attempts)
{
    return (outcome == -ENOBUFS || outcome == -E2BIG) && tracing->found_busy_threads &&
           attempts < MAX_ATTEMPTS;
}

void tracing_record(struct tracing *tracing, struct trial *trial, const struct timeline *timeline,
                    unsigned phase, struct phase_bounds bounds)
{
    struct fixture *fixture = trial->arm->data;
    struct traced_phase *traced = &fixture->traced.phases[phase];
    /* A round is kept whole or not at all. */
    bool is_kept = traced->count && traced->rounds[traced->count - 1].round == trial->round;
    AUTO_JSON json_object *params = json_object_new_object();
    struct profile profile;

    if (bounds.end_ns <= bounds.begin_ns)
        return;
    is_kept |= trial->round < MAX_DETAILED_ROUNDS && traced->count < MAX_PROFILES;
    bounds.has_quota = fixture->has_quota;
    profile_make(&profile, timeline, &bounds,
                 is_kept && tracing->has_stacks ? &tracing->symbols : NULL, tracing->resolution);

    json_set_text(params, EXPLAIN_PHASE, phase_name(phase));
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        trial_record_with(trial, &explain_metrics[category], params,
                          (double)profile.category_ns[category]);
    if (is_kept)
        *ARRAY_APPEND(traced->rounds, traced->count) = (struct traced_round){trial->round, profile};
    else
        profile_clear(&profile);
}

static uint64_t throttles_of(const struct container *container, const char *cgroup)
{
    uint64_t throttles = cgroup_counter(container->layout, cgroup, COUNTER_THROTTLES);

    return throttles == COUNTER_UNKNOWN ? 0 : throttles;
}

void fixture_check_quota(void *observer, const struct container *container)
{
    struct fixture *fixture = observer;
    uint64_t above = 1;

    if (!container->cgroup)
        return;

    AUTO_FREE char *cgroup = xstrdup(container->cgroup);
    fixture->has_quota |= throttles_of(container, cgroup) > 0;
    for (char *end; (end = strrchr(cgroup, '/'));) {
        *end = '\0';
        above += throttles_of(container, cgroup);
    }
    fixture->has_quota |= fixture->throttles_above && above > fixture->throttles_above;
    fixture->throttles_above = above;
}

void traced_target_discard(struct traced_target *traced, uint32_t round)
{
    for (struct traced_phase *phase = traced->phases; phase < traced->phases + PHASE_COUNT; phase++)
        while (phase->count && phase->rounds[phase->count - 1].round == round)
            profile_clear(&phase->rounds[--phase->count].profile);
}

void traced_target_clear(struct traced_target *traced)
{
    for (struct traced_phase *phase = traced->phases; phase < traced->phases + PHASE_COUNT;
         phase++) {
        for (size_t i = 0; i < phase->count; i++)
            profile_clear(&phase->rounds[i].profile);
        free(phase->rounds);
    }
    *traced = (struct traced_target){0};
}
