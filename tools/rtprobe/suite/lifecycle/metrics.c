#include "suite/lifecycle/metrics.h"

/* How the samples of a metric are computed from a scenario. */
struct source {
    enum op op; /* the metric's phase; for a sum of phases, one that must have run */
    enum {
        ONE_PHASE,
        SUM_READY,
        SUM_TOTAL,
    } phases;
    enum {
        WALL_TIME,
        CPU_TIME,
        PEAK_MEMORY,
    } quantity;
};

/* These expand a row of the table of operations to one METRIC() for each of its metrics. */
#define METRICS_NONE(...)
#define METRICS_TIME(name, summary, per_engine, ...)                                               \
    METRIC(name, "ns", summary, per_engine, __VA_ARGS__, WALL_TIME)
#define METRICS_TIME_CPU(name, summary, per_engine, ...)                                           \
    METRICS_TIME(name, summary, per_engine, __VA_ARGS__)                                           \
    METRIC(name ".cpu", "ns", "CPU time of the runtime and its helpers for " name, true,           \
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
const struct metric lifecycle_metrics[] = {
    OP_TABLE(PHASE_METRICS, SUM_METRICS) /* and the metrics that vary.c derives from these: */
    {"lifecycle.*.price", "ns", BETTER_LOWER,
     "With --vary: the phase's time with a feature on, minus its time with the feature off"},
    {0},
};
#undef METRIC

/* sources[i] belongs to lifecycle_metrics[i]. */
#define METRIC(name, unit, summary, per_engine, ...) {__VA_ARGS__},
static const struct source sources[] = {OP_TABLE(PHASE_METRICS, SUM_METRICS)};

bool lifecycle_has_price(const struct metric *metric)
{
    size_t i = (size_t)(metric - lifecycle_metrics);

    return i < ARRAY_SIZE(sources) && sources[i].quantity == WALL_TIME;
}

unsigned lifecycle_wanted_ops(const struct recorder *recorder, enum scenario_kind kind)
{
    unsigned ops = 0;

    for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
        if (op_table[sources[i].op].scenario == kind &&
            recorder_wants(recorder, lifecycle_metrics[i].name))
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
            value += source->quantity == CPU_TIME ? phase->cpu_ns : phase->end_ns - phase->begin_ns;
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
    if (source->phases == SUM_READY && scenario->spec.bundle)
        return "it needs rtprobe's payload, but the bundle runs its own program";
    if (source->quantity == WALL_TIME)
        return NULL;
    if (!target_can(target, CAN_TRACK_RUNTIME))
        return "an engine's daemon runs the runtime, outside rtprobe's cgroups";
    return !target->workspace->cgroup ? target->workspace->no_cgroup_why
           : unmeasured->code         ? unmeasured->message
                                      : NULL;
}

void lifecycle_record(struct trial *trial, const struct scenario *scenario, bool failed,
                      const char *const ruled_out[OP_COUNT])
{
    const struct target *target = trial->arm->target;

    for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
        const struct metric *metric = &lifecycle_metrics[i];
        const struct source *source = &sources[i];
        const struct op_info *info = &op_table[source->op];

        if (info->scenario != scenario->kind ||
            (info->flags & OP_IS_RARE && !target_offers(target, source->op)))
            continue;

        const char *reason = reason_to_skip(target, scenario, source, ruled_out);
        if (reason)
            trial_skip(trial, metric, reason);
        else if (scenario->phases[source->op].done && !(failed && source->phases == SUM_TOTAL))
            trial_record(trial, metric, value_of(scenario, source));
        else if (failed)
            trial_count_failure(trial, metric);
    }
}
