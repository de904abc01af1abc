/* The scale suite: starts many containers, leaves them idle, and destroys them. */
#include "suite/suite.h"

#include <math.h>

#include "driver/payload.h"
#include "driver/usage.h"
#include "host/machine.h"
#include "stats/stats.h"
#include "suite/batch.h"
#include "suite/own_program.h"
#include "suite/scale/keys.h"
#include "suite/scale/memory.h"
#include "suite/scale/rate.h"
#include "suite/siblings.h"
#include "util/quantity.h"
#include "util/stop.h"

#define GROWTH_MIN_CONTAINERS 4
#define ESTIMATED_CONTAINER_NS (40 * NS_PER_MS)

struct options {
    struct rate_options paced; /* must be first: rate.c reads it from other cells */
    struct counts containers, parallel;
    uint64_t hold_ns;
    struct program_options program;
};

#define FIELD(name) offsetof(struct options, name)

static const struct option_def option_defs[] = {
    {"containers", OPTION_COUNTS, FIELD(containers), "N,...", "Containers alive at once", "5,10,50",
     .min = 1, .max = 1e5, .scales = true},
    {"parallel", OPTION_COUNTS, FIELD(parallel), "N,...",
     "How many containers are started or destroyed at a time", "1,5", .min = 1, .max = 1e5},
    {"hold", OPTION_DURATION, FIELD(hold_ns), "TIME",
     "How long the containers stay idle before their memory is read", "100ms", .max = 86400e9},
    PROGRAM_OPTION_DEFS(FIELD(program)),
    {"rate", OPTION_COUNTS, FIELD(paced.rates), "N,...",
     "Begin this many operations a second, in place of --containers and --parallel", .min = 1,
     .max = 1e5},
    {"op", OPTION_TEXT, FIELD(paced.op), "OP", "The operation for --rate. Default: start",
     .choices = (const char *const[]){"start", "exec", NULL}},
    {"duration", OPTION_DURATION, FIELD(paced.duration_ns), "TIME",
     "How long each rate lasts in a round", "3s", .min = 1e8, .max = 86400e9, .scales = true,
     .omits_default = true},
    {"backlog", OPTION_COUNT, FIELD(paced.backlog), "N",
     "With --rate: the most operations in progress; any that fall due beyond that are dropped",
     "64", .min = 1, .max = 1e4, .omits_default = true},
    {0},
};

/* Indexes into metrics[]. START and DESTROY each have a RATE, a LATENCY and a TAIL latency. */
enum {
    RATE,
    LATENCY,
    TAIL,
    PHASE_METRICS
};
enum {
    START = 0,
    DESTROY = PHASE_METRICS,
    GROWTH = 2 * PHASE_METRICS,
    MEMORY
};

static const struct metric metrics[] = {
    {"scale.start.rate", "1/s", BETTER_HIGHER, "Containers created and started"},
    {"scale.start.latency", "ns", BETTER_LOWER, "From a container's first call to its first byte"},
    {"scale.start.p99", "ns", BETTER_LOWER, "The 99th percentile of that latency within a round"},
    {"scale.destroy.rate", "1/s", BETTER_HIGHER, "Containers killed and deleted"},
    {"scale.destroy.latency", "ns", BETTER_LOWER, "Killing and deleting one container"},
    {"scale.destroy.p99", "ns", BETTER_LOWER, "The 99th percentile of that latency within a round"},
    {"scale.start.growth", "", BETTER_LOWER,
     "Median start latency of the last quarter of containers, divided by that of the first"},
    {"scale.memory", "B", BETTER_LOWER, "One idle container, with its helpers and sandbox"},
    RATE_METRICS,
    {0},
};

/* One combination of --containers, --parallel and --bundle. */
struct load {
    size_t count, parallel;
    struct own_program *program;
};

static int check(const struct run_settings *run, const void *settings, struct error *err)
{
    const struct options *options = settings;

    (void)run;
    if (options->paced.rates.count)
        return rate_check(&options->paced, err);
    if (options->paced.op)
        return error_set(err, EINVAL, "--op needs --rate");
    for (size_t i = 0; i < options->containers.count; i++)
        if (scale_check_memory(options->containers.items[i], false, err) < 0 ||
            machine_reserve_descriptors(options->containers.items[i], err) < 0)
            return error_code(err);
    return 0;
}

static uint64_t round_estimate_ns(const void *settings)
{
    const struct options *options = settings;
    uint64_t total_ns = 0;

    if (options->paced.rates.count)
        return rate_round_estimate_ns(&options->paced) * own_program_count(&options->program);
    for (size_t i = 0; i < options->containers.count; i++)
        total_ns += options->containers.items[i] * ESTIMATED_CONTAINER_NS + options->hold_ns;
    return total_ns * options->parallel.count * own_program_count(&options->program);
}

/*
 * Removes failed containers from the batch, and reports their errors. The latest error is held back
 * in `last`, since the caller returns it if no container is left.
 */
static void drop_failures(struct trial *trial, struct batch *batch, const struct metric *metric,
                          struct error *last)
{
    size_t kept = 0;

    for (size_t i = 0; i < batch->count; i++) {
        if (!batch->items[i]->failure.code) {
            batch->items[kept++] = batch->items[i];
            continue;
        }
        if (last->code)
            trial_report(trial, last);
        *last = batch->items[i]->failure;
        trial_count_failure(trial, metric);
    }
    batch->count = kept;
}

/* Returns a quantile of the latencies of the items from `first` up to `end`. */
static double latency_quantile(const struct batch *batch, size_t first, size_t end, double fraction)
{
    AUTO_FREE double *sorted = xcalloc(end - first, sizeof(*sorted));

    for (size_t i = first; i < end; i++)
        sorted[i - first] = (double)(batch->items[i]->end_ns - batch->items[i]->begin_ns);
    stats_sort(sorted, end - first);
    return stats_quantile(sorted, end - first, fraction);
}

/*
 * Records the latencies in the order in which the containers began. Records no rate if any
 * container failed.
 */
static void record_phase(struct trial *trial, const struct batch *batch, const struct metric *phase)
{
    const struct load *load = trial->arm->data;
    uint64_t end_ns = 0;

    for (size_t i = 0; i < batch->count; i++)
        end_ns = batch->items[i]->end_ns > end_ns ? batch->items[i]->end_ns : end_ns;
    if (batch->count == load->count)
        trial_record(trial, &phase[RATE],
                     (double)batch->count * NS_PER_S /
                         (double)(end_ns - batch->items[0]->begin_ns));
    else
        trial_count_failure(trial, &phase[RATE]);
    for (size_t i = 0; i < batch->count; i++)
        trial_record(trial, &phase[LATENCY],
                     (double)(batch->items[i]->end_ns - batch->items[i]->begin_ns));
    if (batch->count)
        trial_record(trial, &phase[TAIL], round(latency_quantile(batch, 0, batch->count, 0.99)));
}

/*
 * Records how the start latency grows with the number of containers. Only for --parallel 1:
 * overlapping starts slow each other down, which would hide the growth.
 */
static void record_growth(struct trial *trial, const struct batch *batch)
{
    size_t count = batch->count, quarter = (count + 3) / 4;

    if (batch->parallel == 1 && count >= GROWTH_MIN_CONTAINERS)
        trial_record(trial, &metrics[GROWTH],
                     latency_quantile(batch, count - quarter, count, 0.5) /
                         latency_quantile(batch, 0, quarter, 0.5));
}

static void record_memory(struct trial *trial, const struct batch *batch)
{
    AUTO_FREE struct container **containers = xcalloc(batch->count, sizeof(struct container *));
    struct error why;
    uint64_t bytes;

    if (!batch->count || !recorder_wants(trial->recorder, metrics[MEMORY].name))
        return;
    for (size_t i = 0; i < batch->count; i++)
        containers[i] = batch->items[i]->container;
    if (usage_footprint(containers, batch->count, &bytes, &why) < 0)
        trial_skip(trial, &metrics[MEMORY], why.message);
    else
        trial_record(trial, &metrics[MEMORY], round((double)bytes / (double)batch->count));
}

static int hold(const struct batch *batch, uint64_t hold_ns, struct error *err)
{
    if (sleep_for(hold_ns) < 0)
        return error_set(err, ECANCELED, "interrupted");
    for (size_t i = 0; i < batch->count; i++) {
        struct batch_item *item = batch->items[i];

        if (container_has_exited(item->container))
            error_format(&item->failure, ESRCH, "an idle container died");
    }
    return 0;
}

static int start_hold_destroy(struct trial *trial, struct batch *batch, uint64_t hold_ns,
                              struct error *err)
{
    struct error last = {0};

    if (batch_start(batch, err) < 0)
        return error_code(err);
    drop_failures(trial, batch, &metrics[START + LATENCY], &last);
    record_phase(trial, batch, &metrics[START]);
    record_growth(trial, batch);

    if (hold(batch, hold_ns, err) < 0)
        return error_code(err);
    drop_failures(trial, batch, &metrics[MEMORY], &last);
    record_memory(trial, batch);

    if (batch_destroy(batch, err) < 0)
        return error_code(err);
    drop_failures(trial, batch, &metrics[DESTROY + LATENCY], &last);
    record_phase(trial, batch, &metrics[DESTROY]);
    if (batch->count == 0) {
        *err = last;
        return error_code(err);
    }
    if (last.code)
        trial_report(trial, &last);
    return 0;
}

static int check_stays(struct trial *trial, struct own_program *program, struct error *err)
{
    if (own_program_find_ending(program, trial->arm->target, err) < 0)
        return error_code(err);
    if (program->ending == ENDING_EXIT)
        return error_set(err, EOPNOTSUPP,
                         "your program exits by itself, so it cannot be held idle");
    if (!own_program_is_payload(program))
        trial_note(trial, "with your own program, a start ends when the start call returns");
    return 0;
}

static int measure(struct trial *trial, void *context, struct error *err)
{
    const struct options *options = context;
    const struct load *load = trial->arm->data;
    const struct session *session = trial_session(trial);
    struct container_spec spec = {.argv = payload_hold};
    AUTO_FREE struct batch_item *items = xcalloc(load->count, sizeof(*items));
    AUTO_FREE struct batch_item **pointers = xcalloc(load->count, sizeof(struct batch_item *));
    uint64_t starts_per_cpu = 1 + (load->parallel - 1) / (size_t)CPU_COUNT(&session->settings.cpus);
    struct batch batch = {pointers, load->count, load->parallel,
                          session->settings.timeout_ns * starts_per_cpu};
    int r = check_stays(trial, load->program, err);

    own_program_select(load->program, &spec);
    batch.await_payload = !spec_runs_own_program(&spec);
    for (size_t i = 0; i < load->count && r == 0; i++) {
        pointers[i] = &items[i];
        r = container_new(trial->arm->target, &spec, &items[i].container, err);
    }
    if (r == 0)
        r = start_hold_destroy(trial, &batch, options->hold_ns, err);
    for (size_t i = 0; i < load->count; i++)
        container_free(items[i].container);
    if (r != -EOPNOTSUPP)
        return r;
    for (const struct metric *metric = metrics; metric <= &metrics[MEMORY]; metric++)
        trial_skip(trial, metric, err->message);
    trial->arm->dropped = true;
    return 0;
}

static bool has_no_rate(const void *settings, __attribute__((unused)) const void *context)
{
    const struct options *options = settings;

    return !options->paced.rates.count;
}

static void add_arms(struct session *session, struct rounds *rounds, struct load *load)
{
    static const char *const in_params[] = {"containers", "parallel", NULL};

    for (size_t i = 0; i < session->target_count; i++) {
        struct target *target = &session->targets[i];
        AUTO_JSON json_object *params = json_object_new_object();
        struct error err;

        json_set_int(params, SCALE_PARAM_CONTAINERS, (int64_t)load->count);
        json_set_int(params, "parallel", (int64_t)load->parallel);
        own_program_add_params(load->program, params);
        siblings_tell_apart(session, in_params, has_no_rate, NULL, params);
        if (target->guest_kernel && scale_check_memory(load->count, true, &err) < 0)
            recorder_report(&session->recorder, target, params, &err);
        else
            rounds_add_arm(rounds, target, json_object_get(params), load);
    }
}

static int run(struct session *session, const void *settings, struct error *err)
{
    const struct options *options = settings;
    size_t program_count = own_program_count(&options->program);
    AUTO_FREE struct own_program *programs = own_programs_new(&options->program);
    AUTO_FREE struct load *loads = xcalloc(
        program_count * options->containers.count * options->parallel.count, sizeof(*loads));
    struct load *load = loads;
    struct rounds rounds = {.title = "scale",
                            .measure = measure,
                            .context = (void *)options,
                            .warmup = 1,
                            .budget_ns = 45 * NS_PER_S,
                            .min_runs = 1,
                            .max_runs = 20};

    if (options->paced.rates.count)
        return rate_run(session, &options->paced, programs, program_count, err);
    for (size_t i = 0; i < options->parallel.count; i++) {
        for (size_t k = 0; k < options->containers.count; k++) {
            for (size_t j = 0; j < program_count; j++, load++) {
                *load = (struct load){options->containers.items[k], options->parallel.items[i],
                                      &programs[j]};
                add_arms(session, &rounds, load);
            }
        }
    }
    return session_run_rounds(session, &rounds, err);
}

const struct suite scale_suite = {
    .name = "scale",
    .summary = "Starting, holding and destroying many containers, or load at a set rate",
    .options = option_defs,
    .options_size = sizeof(struct options),
    .metrics = metrics,
    .check = check,
    .round_estimate_ns = round_estimate_ns,
    .run = run,
};
