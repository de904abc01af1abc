#include "suite/lifecycle/counts.h"

#include <string.h>

static const struct metric templates[COUNTED_EVENTS] = {COUNT_METRICS};

/* In place of an operation, this stands for the sum over the basic scenario. */
#define TOTAL OP_COUNT

static bool belongs_to(size_t op, enum scenario_kind kind)
{
    if (op == TOTAL)
        return kind == SCENARIO_BASIC;
    return op_table[op].scenario == kind && !(op_table[op].flags & OP_IS_RARE);
}

/* The caller frees it. */
static char *name_of(size_t op, size_t event)
{
    return xasprintf("lifecycle.%s%s", op == TOTAL ? "total" : op_name(op),
                     strrchr(templates[event].name, '.'));
}

struct wanted_counts counts_wanted(const struct recorder *recorder, enum scenario_kind kind)
{
    struct wanted_counts wanted = {0};

    for (size_t op = 0; op <= TOTAL; op++) {
        for (size_t event = 0; event < COUNTED_EVENTS && belongs_to(op, kind); event++) {
            AUTO_FREE char *name = name_of(op, event);

            if (!recorder_wants(recorder, name))
                continue;
            wanted.ops |= OP_BIT(op == TOTAL ? OP_START : op);
            wanted.events |= 1U << event;
        }
    }
    return wanted;
}

static void record(struct trial *trial, const struct scenario *scenario, size_t op, size_t event,
                   const char *reason)
{
    const struct error *why_not = scenario->counters ? &scenario->counters->why_not[event] : NULL;
    AUTO_FREE char *name = name_of(op, event);
    struct metric metric = templates[event];
    uint64_t count = 0;

    metric.name = name;
    for (size_t i = 0; i < OP_COUNT; i++)
        if (i == op || op == TOTAL)
            count += scenario->phases[i].counts[event];
    if (!why_not || why_not->code)
        trial_skip(trial, &metric, why_not ? why_not->message : reason);
    else if (op == TOTAL || scenario->phases[op].done)
        trial_record(trial, &metric, (double)count);
}

void counts_record(struct trial *trial, const struct scenario *scenario, const char *reason)
{
    for (size_t op = 0; op <= TOTAL; op++)
        for (size_t event = 0; event < COUNTED_EVENTS && belongs_to(op, scenario->kind); event++)
            record(trial, scenario, op, event, reason);
}
