#include "suite/explain/store.h"

#include <math.h>

#include "result/copy.h"
#include "suite/explain/keys.h"

#define COSTS_FOR_EACH_PHASE 20
#define LARGEST_COSTS 3
/* Of a phase's computing, for a function to be a cost by itself. */
#define LEAST_FUNCTION_SHARE 0.04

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

json_object *cost_identity_to_json(const struct cost *cost)
{
    json_object *entry = json_object_new_object();

    json_set_text(entry, EXPLAIN_CATEGORY, categories[cost->key.category].name);
    json_set_text(entry, EXPLAIN_PROCESS, cost->key.process);
    json_set_text(entry, EXPLAIN_WHAT, *cost->key.what ? cost->key.what : NULL);
    json_set_text(entry, "cause", cost->key.cause);
    json_set_text(entry, "site", cost->key.site);
    json_set_text(entry, "lock", cost->key.lock);
    json_set_text(entry, "function", cost->function);
    json_set_text(entry, "kernel_function", cost->kernel_function);
    json_set_text(entry, EXPLAIN_SUBJECT, cost->detail);
    return entry;
}

static json_object *cost_to_json(const struct cost *cost, const char *phase)
{
    AUTO_FREE char *text = cost_describe(cost, phase);
    json_object *entry = cost_identity_to_json(cost);

    json_set_text(entry, EXPLAIN_TEXT, text);
    json_set_text(entry, EXPLAIN_PHASE, phase);
    json_set_int(entry, EXPLAIN_TOTAL_NS, (int64_t)cost->total_ns);
    json_set_int(entry, EXPLAIN_COUNT, (int64_t)cost->count);
    if (cost->bytes)
        json_set_int(entry, "bytes", (int64_t)cost->bytes);
    return entry;
}

/* Returns a profile that has only costs: each one's median. Other work is no cost of the runtime.
 */
static struct profile median_costs(const struct traced_phase *phase)
{
    struct profile all = {0};

    /*
     * A cost with a median above 0 occurs in at least half of the rounds, so it occurs in at least
     * one of these first rounds.
     */
    for (size_t i = 0; i <= phase->count / 2; i++) {
        const struct profile *profile = &phase->rounds[i].profile;

        for (size_t j = 0; j < profile->cost_count; j++) {
            const struct cost_key *key = &profile->costs[j].key;

            if (key->kind == COST_OTHER_WORK || find_cost(&all, key))
                continue;
            struct cost *cost = ARRAY_APPEND(all.costs, all.cost_count);
            *cost = median_cost(phase, key);
            cost->key = *key;
        }
    }
    return all;
}

/* Adds `whole` to `parts`: computing as one cost for each function, and anything else in one piece.
 */
static void split_by_function(const struct cost *whole, const struct shares *shares,
                              const struct tally *functions, struct profile *parts)
{
    AUTO_SHARES struct shares own = {0};
    AUTO_TALLY struct tally times = {0};

    for (size_t i = 0; i < shares->count; i++)
        if (cost_key_equal(&shares->items[i].cost->key, &whole->key)) {
            shares_add(&own, &shares->items[i]);
            tally_add(&times, share_function(&shares->items[i], functions), shares->items[i].ns);
        }
    for (size_t i = 0; i < times.count; i++) {
        struct cost *part = ARRAY_APPEND(parts->costs, parts->cost_count);
        AUTO_SHARES struct shares of_part = {0};

        *part = *whole;
        part->function = times.entries[i].key;
        if (times.count > 1) {
            part->total_ns = (uint64_t)llround((double)whole->total_ns * times.entries[i].sum /
                                               shares_total_ns(&own));
            part->detail = NULL;
            part->is_remainder = !part->function;
        }
        for (size_t j = 0; j < own.count; j++)
            if (share_function(&own.items[j], functions) == part->function)
                shares_add(&of_part, &own.items[j]);
        shares_describe(&of_part, part);
    }
}

static json_object *costs_to_json(const struct traced_phase *phase, const struct shares *shares,
                                  const char *name)
{
    json_object *list = json_object_new_array();
    struct profile medians = median_costs(phase), all = {0};
    AUTO_TALLY struct tally functions = {0};

    shares_choose_functions(shares, LEAST_FUNCTION_SHARE, &functions);
    for (size_t i = 0; i < medians.cost_count; i++)
        if (medians.costs[i].total_ns)
            split_by_function(&medians.costs[i], shares, &functions, &all);
    if (all.cost_count)
        qsort(all.costs, all.cost_count, sizeof(*all.costs), by_total);
    for (size_t i = 0; i < all.cost_count && i < COSTS_FOR_EACH_PHASE; i++)
        json_push(list, cost_to_json(&all.costs[i], name));
    profile_clear(&all);
    profile_clear(&medians);
    return list;
}

/* Stores each program's mean time on the critical path, and the time that other work took. */
static void store_programs(json_object *entry, const struct shares *shares)
{
    json_object *programs = json_ensure_array(entry, EXPLAIN_PROGRAMS);
    AUTO_TALLY struct tally times = {0};
    double other_work_ns = 0;

    for (const struct share *share = shares->items; share < shares->items + shares->count;
         share++) {
        if (share->cost->key.kind == COST_OTHER_WORK)
            other_work_ns += share->ns;
        else
            tally_add(&times, share->cost->key.process, share->ns);
    }
    tally_sort(&times);
    for (size_t i = 0; i < times.count; i++) {
        json_object *program = json_push(programs, json_object_new_object());

        json_set_text(program, EXPLAIN_NAME, times.entries[i].key);
        json_set_number(program, EXPLAIN_PATH_NS, round(times.entries[i].sum));
    }
    json_set_number(entry, EXPLAIN_OTHER_WORK_NS, round(other_work_ns));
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

static json_object *phase_to_json(const struct traced_target *traced, unsigned number)
{
    const struct traced_phase *phase = &traced->phases[number];
    AUTO_FREE double *explained = xcalloc(phase->count, sizeof(*explained));
    AUTO_FREE struct traced_round *sorted = xcalloc(phase->count, sizeof(*sorted));
    AUTO_SHARES struct shares shares = {0};
    json_object *entry = json_object_new_object();

    for (size_t i = 0; i < phase->count; i++) {
        const struct profile *profile = &phase->rounds[i].profile;

        sorted[i] = phase->rounds[i];
        explained[i] =
            1 - (double)profile->category_ns[CATEGORY_UNEXPLAINED] / (double)profile->wall_ns;
    }
    qsort(sorted, phase->count, sizeof(*sorted), by_wall);
    shares_add_phase(&shares, traced, number);

    json_set_text(entry, EXPLAIN_PHASE, phase_name(number));
    json_set_int(entry, EXPLAIN_ROUNDS, (int64_t)phase->count);
    json_set_number(entry, EXPLAIN_EXPLAINED, stats_median(explained, phase->count));
    json_set(entry, EXPLAIN_COSTS, costs_to_json(phase, &shares, phase_name(number)));
    store_programs(entry, &shares);
    json_set(entry, EXPLAIN_WATERFALL, waterfall_to_json(&sorted[(phase->count - 1) / 2]));
    json_set(entry, EXPLAIN_FLAME, flame_to_json(&shares));
    return entry;
}

static int by_stored_total(const void *left, const void *right)
{
    int64_t a = json_get_int(*(json_object **)left, EXPLAIN_TOTAL_NS);
    int64_t b = json_get_int(*(json_object **)right, EXPLAIN_TOTAL_NS);

    return (a < b) - (a > b);
}

json_object *fixture_to_json(const struct fixture *fixture, const char *host)
{
    const struct traced_target *traced = &fixture->traced;
    json_object *entry = json_object_new_object();
    AUTO_SHARES struct shares shares = {0};

    json_set_text(entry, RECORD_TARGET, fixture->target->spec.label);
    json_set_text(entry, RECORD_HOST, host);
    if (fixture->params)
        json_add_missing(json_ensure_object(entry, RECORD_PARAMS), fixture->params);
    json_set_int(entry, EXPLAIN_LOST_EVENTS, (int64_t)traced->lost_events);
    json_set_int(entry, EXPLAIN_LOST_STACKS, (int64_t)traced->lost_stacks);
    json_object *largest = json_ensure_array(entry, EXPLAIN_LARGEST);
    json_object *phases = json_ensure_array(entry, EXPLAIN_PHASES);

    for (unsigned number = 0; number < PHASE_COUNT; number++) {
        if (!traced->phases[number].count)
            continue;
        json_object *phase = json_push(phases, phase_to_json(traced, number));
        json_object *costs = json_get(phase, EXPLAIN_COSTS, json_type_array);

        if (phase_is_repeat(traced, number))
            continue;
        shares_add_phase(&shares, traced, number);
        json_array_foreach (costs, cost)
            json_push(largest, json_object_get(cost));
    }
    json_object_array_sort(largest, by_stored_total);
    if (json_length(largest) > LARGEST_COSTS)
        json_object_array_del_idx(largest, LARGEST_COSTS, json_length(largest) - LARGEST_COSTS);

    json_object *symbols = symbols_to_json(&shares);
    if (symbols)
        json_set(entry, EXPLAIN_SYMBOLS, symbols);
    return entry;
}
