#include "suite/lifecycle/metrics.h"

#include <string.h>

#include "suite/lifecycle/response.h"

#include "suite/lifecycle/counts.h"

/* How the samples of a metric are computed from a scenario. */
struct source {
    enum op op; /* the metric's phase; for a sum of phases, one that must have run */
    enum {
        ONE_PHASE,
        SUM_READY,
        SUM_TOTAL,
    } phases;
    enum quantity {
        WALL_TIME,
        CPU_TIME,
        PEAK_MEMORY,
    } quantity;
};

/* Further metrics, named PHASE.SUFFIX, of each phase that has a .cpu metric. The memory.* rows
 * apply only to `start`. */
/* clang-format off */
#define PARTS(PART) \
    PART("*", "cpu.daemon", "ns", CPU_TIME, PART_DAEMON, \
         "The part of a phase's CPU time that an engine's daemons used") \
    PART("*", "cpu.runtime", "ns", CPU_TIME, PART_SHIM, \
         "The part that an engine's shim and the runtime's calls used") \
    PART("*", "cpu.container", "ns", CPU_TIME, PART_CONTAINER, \
         "The part that was used in the cgroup of an engine's container") \
    PART("*", "systemd_cpu", "ns", CPU_TIME, PART_SYSTEMD, \
         "With systemd's cgroup driver: systemd's own CPU time, which .cpu leaves out") \
    PART("start", "memory.daemon", "B", PEAK_MEMORY, PART_DAEMON, \
         "Private memory of an engine's daemons after start") \
    PART("start", "memory.shim", "B", PEAK_MEMORY, PART_SHIM, \
         "Private memory of an engine's shim after start") \
    PART("start", "memory.container", "B", PEAK_MEMORY, PART_CONTAINER, \
         "Peak memory of the cgroup of an engine's container, up to the end of start")
/* clang-format on */

/* These expand a row of the table of operations to one METRIC() for each of its metrics. */
#define METRICS_NONE(...)
#define METRICS_TIME(name, summary, per_engine, ...)                                               \
    METRIC(name, "ns", summary, per_engine, __VA_ARGS__, WALL_TIME)
#define METRICS_TIME_CPU(name, summary, per_engine, ...)                                           \
    METRICS_TIME(name, summary, per_engine, __VA_ARGS__)                                           \
    METRIC(name ".cpu", "ns", "CPU time of the runtime and its helpers for " name, per_engine,     \
           __VA_ARGS__, CPU_TIME)
#define METRICS_TIME_CPU_MEMORY(name, summary, per_engine, ...)                                    \
    METRICS_TIME_CPU(name, summary, per_engine, __VA_ARGS__)                                       \
    METRIC(name ".memory", "B", "Peak memory of the runtime and its helpers for " name, true,      \
           __VA_ARGS__, PEAK_MEMORY)
#define PHASE_METRICS(id, name, scenario, state, metrics, flags, summary)                          \
    METRICS_##metrics(name, summary, !((flags)&OP_IS_END_TO_END), OP_##id, ONE_PHASE)
#define SUM_METRICS(id, name, metrics, summary)                                                    \
    METRICS_##metrics(name, summary, false, OP_START, SUM_##id)

#define METRIC(name, unit, summary, per_engine, ...)                                               \
    {"lifecycle." name, unit, BETTER_LOWER, summary, per_engine},
#define PART_METRIC(phase, suffix, unit, quantity, part, summary)                                  \
    {"lifecycle." phase "." suffix, unit, BETTER_LOWER, summary, true},
const struct metric lifecycle_metrics[] = {
    OP_TABLE(PHASE_METRICS, SUM_METRICS) /* each phase's time, CPU and memory */
    PARTS(PART_METRIC)                   /* CPU and memory by component */
    {"lifecycle.*.price", "ns", BETTER_LOWER,
     "With --vary: the phase's time with a feature on, minus its time with the feature off"},
    {"lifecycle.*.per_item", "ns", BETTER_LOWER,
     "With --vary NAME=COUNT,COUNT: the time that one more item adds to the phase"},
    COUNT_METRICS /* from counts.c */
        RESPONSE_METRICS,
    {0},
};
#undef METRIC

/* sources[i] belongs to lifecycle_metrics[i]. */
#define METRIC(name, unit, summary, per_engine, ...) {__VA_ARGS__},
static const struct source sources[] = {OP_TABLE(PHASE_METRICS, SUM_METRICS)};

/* parts[i] belongs to part_metrics[i]. */
#define PART_ROW(phase, suffix, unit, quantity, part, summary) {suffix, quantity, part},
static const struct part {
    const char *suffix;
    enum quantity quantity;
    enum usage_part part;
} parts[] = {PARTS(PART_ROW)};
static const struct metric *const part_metrics = lifecycle_metrics + ARRAY_SIZE(sources);

/* The name of a part of lifecycle_metrics[i], or NULL if it has none. The caller frees it. */
static char *part_name(size_t i, const struct part *part)
{
    const struct source *source = &sources[i];
    const char *name = lifecycle_metrics[i].name;
    bool is_start = source->op == OP_START && source->phases == ONE_PHASE;

    if (source->quantity != CPU_TIME || (part->quantity == PEAK_MEMORY && !is_start))
        return NULL;
    return xasprintf("%.*s.%s", (int)(strrchr(name, '.') - name), name, part->suffix);
}

static bool is_wanted(const struct recorder *recorder, size_t i)
{
    for (const struct part *part = parts; part < parts + ARRAY_SIZE(parts); part++) {
        AUTO_FREE char *name = part_name(i, part);

        if (name && recorder_wants(recorder, name))
            return true;
    }
    return recorder_wants(recorder, lifecycle_metrics[i].name);
}

bool lifecycle_has_price(const struct metric *metric)
{
    size_t i = (size_t)(metric - lifecycle_metrics);

    return i < ARRAY_SIZE(sources) && sources[i].quantity == WALL_TIME;
}

bool lifecycle_has_item_cost(const struct metric *metric)
{
    size_t i = (size_t)(metric - lifecycle_metrics);

    return i < ARRAY_SIZE(sources) &&
           (sources[i].quantity == WALL_TIME || sources[i].quantity == CPU_TIME);
}

unsigned lifecycle_wanted_ops(const struct recorder *recorder, enum scenario_kind kind)
{
    unsigned ops = 0;

    for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
        if (op_table[sources[i].op].scenario == kind && is_wanted(recorder, i))
            ops |= OP_BIT(sources[i].op);
    return ops;
}

static double value_of(const struct scenario *scenario, const struct source *source)
{
    uint64_t value = 0;

    if (source->phases == SUM_READY)
        return (double)scenario->ready_ns;
    for (size_t op = 0; op < OP_COUNT; op++) {
        const struct phase *phase = &scenario->phases[op];

        if (!phase->done || (op != source->op && source->phases != SUM_TOTAL))
            continue;
        if (source->quantity == PEAK_MEMORY)
            value = phase->peak_memory_bytes > value ? phase->peak_memory_bytes : value;
        else
            value += source->quantity == CPU_TIME ? phase->used.total_cpu_ns
                                                  : phase->end_ns - phase->begin_ns;
    }
    return (double)value;
}

static const char *reason_to_skip(const struct target *target, const struct scenario *scenario,
                                  const struct source *source,
                                  const char *const ruled_out[OP_COUNT])
{
    const struct error *unmeasured =
        source->quantity == CPU_TIME ? &scenario->no_cpu_why : &scenario->no_memory_why;
    enum op op = source->op;

    if (ruled_out[op])
        return ruled_out[op];
    if (target->idle_ops & OP_BIT(op))
        return target->cannot[op] ? target->cannot[op] : "this target has no such phase";
    if (target_cannot(target, op))
        return target_cannot(target, op);
    if (source->phases == SUM_READY && spec_runs_own_program(&scenario->spec))
        return "it needs rtprobe's payload, but the container runs your own program";
    if (source->quantity == WALL_TIME)
        return NULL;
    if (!target_can(target, CAN_TRACK_RUNTIME) && source->quantity == PEAK_MEMORY)
        return "an engine's cgroups outlive a container, and so do their peaks; see "
               "lifecycle.start.memory.*";
    if (target_can(target, CAN_TRACK_RUNTIME) && !target->workspace->cgroup)
        return target->workspace->no_cgroup_why;
    return unmeasured->code ? unmeasured->message : NULL;
}

/* Returns COUNTER_UNKNOWN if the target has no such part. */
static uint64_t part_value(const struct scenario *scenario, const struct source *source,
                           const struct part *part)
{
    uint64_t sum_ns = 0;

    if (part->quantity == PEAK_MEMORY)
        return scenario->phases[source->op].used.memory_bytes[part->part];
    for (size_t op = 0; op < OP_COUNT; op++) {
        const struct phase *phase = &scenario->phases[op];

        if (!phase->done || (op != source->op && source->phases != SUM_TOTAL))
            continue;
        if (phase->used.cpu_ns[part->part] == COUNTER_UNKNOWN)
            return COUNTER_UNKNOWN;
        sum_ns += phase->used.cpu_ns[part->part];
    }
    return sum_ns;
}

/* `reason` says why the whole was skipped, or is NULL. */
static void record_parts(struct trial *trial, const struct scenario *scenario, size_t i,
                         const char *reason)
{
    bool mixed = false;

    for (size_t op = 0; op < OP_COUNT; op++)
        mixed = mixed || scenario->phases[op].used.shim_with_container;
    for (size_t j = 0; j < ARRAY_SIZE(parts); j++) {
        const struct part *part = &parts[j];
        AUTO_FREE char *name = part_name(i, part);
        struct metric metric = part_metrics[j];

        if (!(metric.name = name))
            continue;
        uint64_t value = part_value(scenario, &sources[i], part);
        bool is_mixed = mixed && part->quantity == CPU_TIME &&
                        (part->part == PART_SHIM || part->part == PART_CONTAINER);
        /* A part that is missing needs no entry if PHASE.cpu has samples or is skipped itself. */
        if (!reason && is_mixed)
            trial_skip(trial, &metric,
                       "this engine puts its shim and the container below one parent cgroup");
        else if (!reason && value != COUNTER_UNKNOWN)
            trial_record(trial, &metric, (double)value);
        else if (!recorder_wants(trial->recorder, lifecycle_metrics[i].name))
            trial_skip(trial, &metric, reason ? reason : "this target has no such part");
    }
}

void lifecycle_record(struct trial *trial, const struct scenario *scenario, bool failed,
                      unsigned ops, const char *const ruled_out[OP_COUNT])
{
    const struct target *target = trial->arm->target;

    for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
        const struct metric *metric = &lifecycle_metrics[i];
        const struct source *source = &sources[i];
        const struct op_info *info = &op_table[source->op];

        if (info->scenario != scenario->kind || !(ops & OP_BIT(source->op)) ||
            (info->flags & OP_IS_RARE && !target_offers(target, source->op)))
            continue;

        if (scenario->phases[source->op].done && target->caveats[source->op])
            trial_note(trial, "%s", target->caveats[source->op]);

        const char *reason = reason_to_skip(target, scenario, source, ruled_out);
        bool measured =
            scenario->phases[source->op].done && !(failed && source->phases == SUM_TOTAL);
        if (reason)
            trial_skip(trial, metric, reason);
        else if (measured)
            trial_record(trial, metric, value_of(scenario, source));
        else if (failed)
            trial_count_failure(trial, metric);
        if (reason || measured)
            record_parts(trial, scenario, i, reason);
    }
}
