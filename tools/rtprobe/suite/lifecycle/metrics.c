#include "suite/lifecycle/metrics.h"

#include <string.h>

#define TIME(name, summary, per_engine)                                                            \
    {                                                                                              \
        "lifecycle." name, "ns", BETTER_LOWER, summary, per_engine                                 \
    }
#define CPU(name) TIME(name ".cpu", "CPU time of the runtime and its helpers for " name, true)
#define MEMORY(name)                                                                               \
    {                                                                                              \
        "lifecycle." name ".memory", "B", BETTER_LOWER,                                            \
            "Peak memory of the runtime and its helpers for " name, true                           \
    }

const struct metric lifecycle_metrics[] = {
    TIME("sandbox_create", "Make the pod's sandbox (CRI)", true),
    TIME("create", "The create call", true),
    CPU("create"),
    MEMORY("create"),
    TIME("start", "The start call", true),
    CPU("start"),
    TIME("ready", "From calling create to the payload's first instruction", false),
    TIME("kill", "From calling kill until the process is gone", true),
    CPU("kill"),
    TIME("delete", "The delete call, on a stopped container", true),
    CPU("delete"),
    TIME("sandbox_delete", "Stop and remove the pod's sandbox (CRI)", true),
    TIME("total", "create + start + kill + delete, and over CRI the two sandbox phases", false),
    CPU("total"),
    MEMORY("total"),
    TIME("exec", "Run the payload in a running container, until the call returns", true),
    CPU("exec"),
    TIME("pause", "The pause call", true),
    CPU("pause"),
    TIME("resume", "The resume call", true),
    CPU("resume"),
    TIME("force_delete", "Delete a running container, until its process is gone", true),
    CPU("force_delete"),
    TIME("run", "Create, start, wait and delete in one call", false),
    CPU("run"),
    MEMORY("run"),
    TIME("build", "Build an image from the root filesystem (engines that build)", true),
    TIME("image_remove", "Remove that image", true),
    {"lifecycle.*.price", "ns", BETTER_LOWER,
     "With --vary: the phase with a feature on, less with it off"},
    {0},
};

#define PLAIN_OPS                                                                                  \
    (OP_BIT(OP_SANDBOX_CREATE) | OP_BIT(OP_CREATE) | OP_BIT(OP_START) | OP_BIT(OP_KILL) |          \
     OP_BIT(OP_DELETE) | OP_BIT(OP_SANDBOX_DELETE))
/* Most targets have no pods and build no images, which is no news and so no skip. */
#define RARE_OPS                                                                                   \
    (OP_BIT(OP_SANDBOX_CREATE) | OP_BIT(OP_SANDBOX_DELETE) | OP_BIT(OP_BUILD) |                    \
     OP_BIT(OP_IMAGE_REMOVE))

/* What a metric is, read from its name. */
struct meaning {
    enum life_kind kind;
    enum op op; /* the last phase that it needs */
    enum {
        WALL_TIME,
        CPU_TIME,
        PEAK_MEMORY
    } quantity;
    bool is_ready, is_total;
};

static bool is_named(const char *name, const char *word)
{
    return strcspn(name, ".") == strlen(word) && strncmp(name, word, strlen(word)) == 0;
}

static bool interpret(const struct metric *metric, struct meaning *meaning)
{
    const char *name = strchr(metric->name, '.') + 1;
    enum op op = 0;

    while (op < OP_COUNT && !is_named(name, op_name(op)))
        op++;
    *meaning = (struct meaning){
        .quantity = strstr(name, ".cpu")      ? CPU_TIME
                    : strstr(name, ".memory") ? PEAK_MEMORY
                                              : WALL_TIME,
        .is_ready = is_named(name, "ready"),
        .is_total = is_named(name, "total"),
    };
    meaning->op = op = meaning->is_ready || meaning->is_total ? OP_START : op;
    meaning->kind = OP_BIT(op) & PLAIN_OPS  ? LIFE_PLAIN
                    : OP_BIT(op) & RARE_OPS ? LIFE_IMAGE
                    : op == OP_RUN          ? LIFE_ONE_SHOT
                                            : LIFE_EVENTFUL;
    return op < OP_COUNT;
}

unsigned lifecycle_wanted_ops(const struct recorder *recorder, enum life_kind kind)
{
    struct meaning meaning;
    unsigned ops = 0;

    for (const struct metric *metric = lifecycle_metrics; metric->name; metric++)
        if (interpret(metric, &meaning) && meaning.kind == kind &&
            recorder_wants(recorder, metric->name))
            ops |= OP_BIT(meaning.op);
    return ops;
}

static double value_of(const struct life *life, const struct meaning *meaning)
{
    uint64_t value = 0;

    if (meaning->is_ready)
        return (double)life->ready_ns;
    for (size_t op = 0; op < OP_COUNT; op++) {
        const struct phase *phase = &life->phases[op];

        if (!phase->done || (op != meaning->op && !meaning->is_total))
            continue;
        if (meaning->quantity == PEAK_MEMORY)
            value = phase->peak_memory_bytes > value ? phase->peak_memory_bytes : value;
        else
            value +=
                meaning->quantity == CPU_TIME ? phase->cpu_ns : phase->end_ns - phase->begin_ns;
    }
    return (double)value;
}

static const char *reason_to_skip(const struct target *target, const struct life *life,
                                  const struct meaning *meaning,
                                  const char *const ruled_out[OP_COUNT])
{
    const struct error *unmeasured =
        meaning->quantity == CPU_TIME ? &life->no_cpu_why : &life->no_memory_why;
    enum op op = meaning->op;

    if (ruled_out[op])
        return ruled_out[op];
    if (target->idle_ops & OP_BIT(op))
        return target->cannot[op] ? target->cannot[op] : "this target has no such phase";
    if (target_cannot(target, op))
        return target_cannot(target, op);
    if (meaning->is_ready && life->spec.bundle)
        return "it needs our payload, and the bundle runs its own program";
    if (meaning->quantity == WALL_TIME)
        return NULL;
    if (!target_can(target, CAN_TRACK_RUNTIME))
        return "an engine's daemon runs the runtime, outside our cgroups";
    return !target->workspace->cgroup ? target->workspace->no_cgroup_why
           : unmeasured->code         ? unmeasured->message
                                      : NULL;
}

void lifecycle_record(struct trial *trial, const struct life *life, bool failed,
                      const char *const ruled_out[OP_COUNT])
{
    const struct target *target = trial->arm->target;
    struct meaning meaning;

    for (const struct metric *metric = lifecycle_metrics; metric->name; metric++) {
        if (!interpret(metric, &meaning) || meaning.kind != life->kind ||
            OP_BIT(meaning.op) & RARE_OPS & ~target->ops)
            continue;

        const char *reason = reason_to_skip(target, life, &meaning, ruled_out);
        if (reason)
            trial_skip(trial, metric, reason);
        else if (life->phases[meaning.op].done && !(failed && meaning.is_total))
            trial_record(trial, metric, value_of(life, &meaning));
        else if (failed)
            trial_count_failure(trial, metric);
    }
}
