#include "suite/explain/store.h"

#include "common/alloc.h"
#include "result/result.h"
#include "suite/explain/keys.h"

#define COSTS_FOR_EACH_PHASE 20
#define LARGEST_COSTS 3

static const struct cost *find_cost(const struct profile *profile, const struct cost_key *key)
{
    for (size_t i = 0; i < profile->cost_count; i++)
        if (cost_key_equal(&profile->costs[i].key, key))
            return &profile->costs[i];
    return NULL;
}

static int by_total(const void *left, const void *right)
{
    const struct cost *a = left, *b = right;

    return (a->total_ns < b->total_ns) - (a->total_ns > b->total_ns);
}

/*
 * Returns the cost from the round in which its total time was the median. Taking all figures from
 * one round keeps the time, count and bytes consistent.
 */
static struct cost median_cost(const struct traced_phase *phase, const struct cost_key *key)
{
    AUTO_FREE struct cost *costs = xcalloc(phase->count, sizeof(*costs));

    for (size_t i = 0; i < phase->count; i++) {
        const struct cost *cost = find_cost(&phase->rounds[i].profile, key);

        if (cost)
            costs[i] = *cost;
    }
    qsort(costs, phase->count, sizeof(*costs), by_total);
    return costs[(phase->count - 1) / 2];
}

static json_object *cost_to_json(const struct cost *cost, const char *phase)
{
    AUTO_FREE char *text = cost_describe(cost, phase);
    json_object *entry = json_object_new_object();

    json_set_text(entry, EXPLAIN_TEXT, text);
    json_set_text(entry, EXPLAIN_PHASE, phase);
    json_set_text(entry, EXPLAIN_CATEGORY, categories[cost->key.category].name);
    json_set_text(entry, EXPLAIN_PROCESS, cost->key.process);
    json_set_text(entry, EXPLAIN_WHAT, *cost->key.what ? cost->key.what : NULL);
    json_set_text(entry, "cause", cost->key.cause);
    json_set_text(entry, "site", cost->key.site);
    json_set_text(entry, EXPLAIN_SUBJECT, cost->detail);
    json_set_int(entry, EXPLAIN_TOTAL_NS, (int64_t)cost->total_ns);
    json_set_int(entry, "count", (int64_t)cost->count);
    if (cost->bytes)
        json_set_int(entry, "bytes", (int64_t)cost->bytes);
    return entry;
}

static json_object *costs_to_json(const struct traced_phase *phase, const char *name)
{
    json_object *list = json_object_new_array();
    struct profile all = {0};

    /*
     * A cost with a median above 0 occurs in at least half of the rounds, so it occurs in at least
     * one of these first rounds.
     */
    for (size_t i = 0; i <= phase->count / 2; i++) {
        const struct profile *profile = &phase->rounds[i].profile;

        for (size_t j = 0; j < profile->cost_count; j++) {
            const struct cost_key *key = &profile->costs[j].key;

            if (find_cost(&all, key))
                continue;
            struct cost *cost = ARRAY_APPEND(all.costs, all.cost_count);
            *cost = median_cost(phase, key);
            cost->key = *key;
        }
    }
    if (all.cost_count)
        qsort(all.costs, all.cost_count, sizeof(*all.costs), by_total);
    for (size_t i = 0; i < all.cost_count && i < COSTS_FOR_EACH_PHASE && all.costs[i].total_ns; i++)
        json_push(list, cost_to_json(&all.costs[i], name));
    profile_clear(&all);
    return list;
}

static json_object *waterfall_to_json(const struct traced_round *traced)
{
    const struct profile *profile = &traced->profile;
    json_object *waterfall = json_object_new_object();

    json_set_int(waterfall, RECORD_ROUND, traced->round);
    json_set_int(waterfall, EXPLAIN_WALL_NS, (int64_t)profile->wall_ns);
    json_object *sums = json_ensure_object(waterfall, EXPLAIN_CATEGORY_NS);
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        json_set_int(sums, categories[category].name, (int64_t)profile->category_ns[category]);

    json_object *processes = json_ensure_array(waterfall, EXPLAIN_PROCESSES);
    for (size_t i = 0; i < profile->lane_count; i++) {
        const struct lane *lane = &profile->lanes[i];
        json_object *entry = json_push(processes, json_object_new_object());

        json_set_text(entry, EXPLAIN_NAME, lane->name);
        json_set_int(entry, EXPLAIN_PID, lane->pid);
        json_set_int(entry, EXPLAIN_BEGIN_NS, (int64_t)lane->begin_ns);
        json_set_int(entry, EXPLAIN_END_NS, (int64_t)lane->end_ns);
        json_set_int(entry, EXPLAIN_PATH_NS, (int64_t)lane->path_ns);
    }

    json_object *slices = json_ensure_array(waterfall, EXPLAIN_SLICES);
    for (size_t i = 0; i < profile->slice_count; i++) {
        const struct slice *slice = &profile->slices[i];
        json_object *entry = json_push(slices, json_object_new_object());

        json_set_int(entry, EXPLAIN_BEGIN_NS, (int64_t)slice->begin_ns);
        json_set_int(entry, EXPLAIN_END_NS, (int64_t)slice->end_ns);
        json_set_int(entry, EXPLAIN_PROCESS, (int64_t)slice->lane);
        json_set_text(entry, EXPLAIN_CATEGORY, categories[slice->category].name);
        json_set_text(entry, EXPLAIN_WHAT, *slice->what ? slice->what : NULL);
        json_set_text(entry, EXPLAIN_SUBJECT, slice->detail);
    }
    return waterfall;
}

static int by_wall(const void *left, const void *right)
{
    uint64_t a = ((const struct traced_round *)left)->profile.wall_ns;
    uint64_t b = ((const struct traced_round *)right)->profile.wall_ns;

    return (a > b) - (a < b);
}

static json_object *phase_to_json(const struct traced_phase *phase, const char *name)
{
    AUTO_FREE double *shares = xcalloc(phase->count, sizeof(*shares));
    json_object *entry = json_object_new_object();

    for (size_t i = 0; i < phase->count; i++) {
        const struct profile *profile = &phase->rounds[i].profile;

        shares[i] =
            1 - (double)profile->category_ns[CATEGORY_UNEXPLAINED] / (double)profile->wall_ns;
    }
    qsort(phase->rounds, phase->count, sizeof(*phase->rounds), by_wall);

    json_set_text(entry, EXPLAIN_PHASE, name);
    json_set_int(entry, EXPLAIN_ROUNDS, (int64_t)phase->count);
    json_set_number(entry, EXPLAIN_EXPLAINED, stats_median(shares, phase->count));
    json_set(entry, EXPLAIN_COSTS, costs_to_json(phase, name));
    json_set(entry, EXPLAIN_WATERFALL, waterfall_to_json(&phase->rounds[(phase->count - 1) / 2]));
    return entry;
}

static int by_stored_total(const void *left, const void *right)
{
    int64_t a = json_get_int(*(json_object **)left, EXPLAIN_TOTAL_NS);
    int64_t b = json_get_int(*(json_object **)right, EXPLAIN_TOTAL_NS);

    return (a < b) - (a > b);
}

json_object *traced_target_to_json(const struct traced_target *traced, const char *label,
                                   const char *host)
{
    json_object *entry = json_object_new_object();

    json_set_text(entry, RECORD_TARGET, label);
    json_set_text(entry, RECORD_HOST, host);
    json_set_int(entry, EXPLAIN_LOST_EVENTS, (int64_t)traced->lost_events);
    json_object *largest = json_ensure_array(entry, EXPLAIN_LARGEST);
    json_object *phases = json_ensure_array(entry, EXPLAIN_PHASES);

    for (enum op op = 0; op < OP_COUNT; op++) {
        if (!traced->phases[op].count)
            continue;
        json_object *phase = json_push(phases, phase_to_json(&traced->phases[op], op_name(op)));
        json_object *costs = json_get(phase, EXPLAIN_COSTS, json_type_array);

        /* `run` repeats the work of `create`, so the same costs would be listed twice. */
        if (op == OP_RUN && traced->phases[OP_CREATE].count)
            continue;
        json_array_foreach (costs, cost)
            json_push(largest, json_object_get(cost));
    }
    json_object_array_sort(largest, by_stored_total);
    if (json_length(largest) > LARGEST_COSTS)
        json_object_array_del_idx(largest, LARGEST_COSTS, json_length(largest) - LARGEST_COSTS);
    return entry;
}

void traced_target_discard(struct traced_target *traced, uint32_t round)
{
    for (struct traced_phase *phase = traced->phases; phase < traced->phases + OP_COUNT; phase++)
        while (phase->count && phase->rounds[phase->count - 1].round == round)
            profile_clear(&phase->rounds[--phase->count].profile);
}

void traced_target_clear(struct traced_target *traced)
{
    for (enum op op = 0; op < OP_COUNT; op++) {
        for (size_t i = 0; i < traced->phases[op].count; i++)
            profile_clear(&traced->phases[op].rounds[i].profile);
        free(traced->phases[op].rounds);
    }
    *traced = (struct traced_target){0};
}
