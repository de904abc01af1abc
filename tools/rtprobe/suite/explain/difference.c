/*
 * Finds the costs in which two fixtures differ. The figures are means over the rounds that both
 * have, since means add up to the whole gap and medians do not.
 */
#include <math.h>

#include "stats/mean.h"
#include "stats/significance.h"
#include "suite/explain/keys.h"
#include "suite/explain/store.h"
#include "symbols/symbol_name.h"

/* Of a fixture's computing, for a function to be compared by itself. */
#define LEAST_FUNCTION_SHARE 0.01
/* Of the slower fixture's time, for a cost to be compared at all. */
#define LEAST_COST_SHARE 0.004
#define STORED_COSTS 30

static const char unnamed_functions[] = "functions without symbols";

enum {
    BASELINE,
    OWN,
    SIDES
};

/* One cost in one fixture, summed over its phases and processes. */
struct side {
    double *round_ns;
    double mean_ns, count;
    double phase_ns[PHASE_COUNT];
    struct tally processes, details;
    struct shares shares;
};

struct row {
    struct cost_key key;
    const char *function; /* only for computing */
    struct side sides[SIDES];
    /*
     * What sampling alone adds to the variance of the difference. A few rounds can hide that, by
     * happening to have the same number of samples.
     */
    double sampling_variance;
    struct mean difference;
};

struct comparer {
    const struct traced_target *traced[SIDES];
    bool has_phase[PHASE_COUNT];
    uint32_t *rounds;
    size_t round_count;
    struct tally functions;
    struct row *rows;
    size_t row_count;
};

/* How many containers the phase has in that round. */
static size_t profiles_in(const struct traced_phase *phase, uint32_t round)
{
    size_t count = 0;

    for (size_t i = 0; i < phase->count; i++)
        count += phase->rounds[i].round == round;
    return count;
}

static void find_common_rounds(struct comparer *comparer)
{
    const struct traced_phase *first = NULL;

    for (unsigned phase = 0; phase < PHASE_COUNT; phase++) {
        const struct traced_target *own = comparer->traced[OWN];

        comparer->has_phase[phase] = own->phases[phase].count && !phase_is_repeat(own, phase) &&
                                     comparer->traced[BASELINE]->phases[phase].count;
        first = !first && comparer->has_phase[phase] ? &own->phases[phase] : first;
    }
    for (size_t i = 0; first && i < first->count; i++) {
        uint32_t round = first->rounds[i].round;
        bool is_common = i == 0 || first->rounds[i - 1].round != round;

        for (unsigned phase = 0; is_common && phase < PHASE_COUNT; phase++)
            for (size_t side = 0; comparer->has_phase[phase] && side < SIDES; side++)
                is_common &= profiles_in(&comparer->traced[side]->phases[phase], round) > 0;
        if (is_common)
            *ARRAY_APPEND(comparer->rounds, comparer->round_count) = round;
    }
}

/* Two builds may name their processes differently, and one lock is taken in many places. */
static struct cost_key comparable_key(struct cost_key key)
{
    key.process = NULL;
    if (key.lock)
        key = (struct cost_key){key.kind, .lock = key.lock, .cause = key.cause};
    return key;
}

static struct row *row_for(struct comparer *comparer, const struct cost *cost, const char *function)
{
    struct cost_key key = comparable_key(cost->key);

    for (struct row *row = comparer->rows; row < comparer->rows + comparer->row_count; row++) {
        struct cost_key other = comparable_key(row->key);

        if (row->function == function && cost_key_equal(&other, &key))
            return row;
    }

    struct row *row = ARRAY_APPEND(comparer->rows, comparer->row_count);
    *row = (struct row){cost->key, function};
    for (size_t side = 0; side < SIDES; side++)
        row->sides[side].round_ns = xcalloc(comparer->round_count, sizeof(double));
    return row;
}

/* Where one profile's times go. */
struct destination {
    size_t side, round_index;
    unsigned phase;
    double weight; /* under load, a round's time is the mean of its containers */
};

static bool find_destination(const struct comparer *comparer, size_t side, unsigned phase,
                             uint32_t round, struct destination *to)
{
    for (size_t i = 0; i < comparer->round_count; i++)
        if (comparer->rounds[i] == round) {
            size_t count = profiles_in(&comparer->traced[side]->phases[phase], round);

            *to = (struct destination){side, i, phase, 1 / (double)count};
            return true;
        }
    return false;
}

static void add_time(const struct comparer *comparer, struct row *row, const struct destination *to,
                     const struct cost *cost, double ns, bool is_sample)
{
    struct side *side = &row->sides[to->side];
    double mean_weight = to->weight / (double)comparer->round_count;

    side->round_ns[to->round_index] += ns * to->weight;
    side->mean_ns += ns * mean_weight;
    side->phase_ns[to->phase] += ns * mean_weight;
    tally_add(&side->processes, cost->key.process, ns);
    if (cost->key.kind == COST_COMPUTE) {
        row->sampling_variance += is_sample ? pow(ns * mean_weight, 2) : 0;
        return;
    }
    side->count += (double)cost->count * mean_weight;
    tally_add(&side->details, cost->detail, (double)cost->detail_ns * mean_weight);
}

/* The same function has another offset in another build, so all such functions make one row. */
static const char *comparable_function(const struct comparer *comparer, const struct share *share)
{
    const char *function = share_function(share, &comparer->functions);

    return function && symbol_is_offset(function) ? unnamed_functions : function;
}

/* Computing is split by its samples. Every other cost has its exact time. */
static void add_side(struct comparer *comparer, size_t side, const struct shares *shares)
{
    const struct traced_target *traced = comparer->traced[side];
    const struct traced_round *round = NULL;
    struct destination to;
    bool is_common = false;

    for (const struct share *share = shares->items; share < shares->items + shares->count;
         share++) {
        if (share->round != round) {
            round = share->round;
            is_common = find_destination(comparer, side, share->phase, round->round, &to);
        }

        struct row *row = row_for(comparer, share->cost, comparable_function(comparer, share));
        shares_add(&row->sides[side].shares, share);
        if (is_common && share->cost->key.kind == COST_COMPUTE)
            add_time(comparer, row, &to, share->cost,
                     share->ns * (double)traced->phases[share->phase].count,
                     share->stack->is_sample);
    }
    for (unsigned phase = 0; phase < PHASE_COUNT; phase++) {
        for (size_t i = 0; comparer->has_phase[phase] && i < traced->phases[phase].count; i++) {
            const struct profile *profile = &traced->phases[phase].rounds[i].profile;

            if (!find_destination(comparer, side, phase, traced->phases[phase].rounds[i].round,
                                  &to))
                continue;
            for (const struct cost *cost = profile->costs;
                 cost < profile->costs + profile->cost_count; cost++)
                if (cost->key.kind != COST_COMPUTE)
                    add_time(comparer, row_for(comparer, cost, NULL), &to, cost,
                             (double)cost->total_ns, false);
        }
    }
}

static void fill_rows(struct comparer *comparer)
{
    struct shares shares[SIDES] = {0};

    for (size_t side = 0; side < SIDES; side++) {
        for (unsigned phase = 0; phase < PHASE_COUNT; phase++)
            if (comparer->has_phase[phase])
                shares_add_phase(&shares[side], comparer->traced[side], phase);
        shares_choose_functions(&shares[side], LEAST_FUNCTION_SHARE, &comparer->functions);
    }
    for (size_t side = 0; side < SIDES; side++) {
        add_side(comparer, side, &shares[side]);
        shares_clear(&shares[side]);
    }
}

static void set_difference(json_object *entry, struct mean mean)
{
    json_set_number(entry, EXPLAIN_DIFFERENCE_NS, round(mean.value));
    if (isfinite(mean.low))
        json_set(entry, EXPLAIN_INTERVAL, interval_to_json(round(mean.low), round(mean.high)));
}

/* Stores the gap, which leaves out other work. Returns the time of the slower fixture. */
static double store_gap(const struct comparer *comparer, json_object *entry)
{
    AUTO_FREE double *gaps_ns = xcalloc(comparer->round_count, sizeof(*gaps_ns));
    double total_ns[SIDES] = {0}, other_work_ns[SIDES] = {0};

    for (const struct row *row = comparer->rows; row < comparer->rows + comparer->row_count;
         row++) {
        bool is_other_work = row->key.kind == COST_OTHER_WORK;

        for (size_t side = 0; side < SIDES; side++)
            (is_other_work ? other_work_ns : total_ns)[side] += row->sides[side].mean_ns;
        for (size_t i = 0; !is_other_work && i < comparer->round_count; i++)
            gaps_ns[i] += row->sides[OWN].round_ns[i] - row->sides[BASELINE].round_ns[i];
    }
    json_set_number(entry, EXPLAIN_BASELINE_NS, round(total_ns[BASELINE]));
    json_set_number(entry, EXPLAIN_TOTAL_NS, round(total_ns[OWN]));
    set_difference(entry, mean_of(gaps_ns, comparer->round_count, SIGNIFICANCE_LEVEL, 0));
    json_set_number(entry, EXPLAIN_BASELINE_OTHER_WORK_NS, round(other_work_ns[BASELINE]));
    json_set_number(entry, EXPLAIN_OTHER_WORK_NS, round(other_work_ns[OWN]));
    return fmax(total_ns[BASELINE], total_ns[OWN]);
}

static bool is_compared(const struct row *row, double whole_ns)
{
    return row->key.kind != COST_OTHER_WORK &&
           fmax(row->sides[BASELINE].mean_ns, row->sides[OWN].mean_ns) >=
               LEAST_COST_SHARE * whole_ns;
}

static bool is_proven(const struct row *row)
{
    return row->difference.low > 0 || row->difference.high < 0;
}

/* Noise alone can make a large difference, so the proven ones come first. */
static int by_difference(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    double first = fabs(a->difference.value), second = fabs(b->difference.value);

    if (is_proven(a) != is_proven(b))
        return is_proven(a) ? -1 : 1;
    return (first < second) - (first > second);
}

/*
 * A few slow rounds widen the interval on both sides. But a cost that one fixture has in every
 * round, and the other in none, differs by no less than it did in its quickest round.
 */
static void bound_one_sided_cost(struct row *row, size_t round_count)
{
    size_t side = row->sides[OWN].mean_ns > 0 ? OWN : BASELINE;
    double least_ns = INFINITY;

    for (size_t i = 0; i < round_count; i++)
        least_ns = fmin(least_ns, row->sides[side].round_ns[i]);
    if (round_count < STATS_MIN_ROUNDS || least_ns == 0 ||
        row->sides[side == OWN ? BASELINE : OWN].mean_ns > 0)
        return;
    if (side == OWN)
        row->difference.low = fmax(row->difference.low, least_ns);
    else
        row->difference.high = fmin(row->difference.high, -least_ns);
}

/* The intervals are widened so that they all hold at once (Bonferroni). */
static void rank_rows(struct comparer *comparer, double whole_ns)
{
    AUTO_FREE double *differences_ns = xcalloc(comparer->round_count, sizeof(*differences_ns));
    size_t compared = 0;

    for (size_t i = 0; i < comparer->row_count; i++)
        compared += is_compared(&comparer->rows[i], whole_ns);
    for (struct row *row = comparer->rows; row < comparer->rows + comparer->row_count; row++) {
        if (!is_compared(row, whole_ns))
            continue;
        for (size_t i = 0; i < comparer->round_count; i++)
            differences_ns[i] = row->sides[OWN].round_ns[i] - row->sides[BASELINE].round_ns[i];
        row->difference =
            mean_of(differences_ns, comparer->round_count, SIGNIFICANCE_LEVEL / (double)compared,
                    sqrt(row->sampling_variance));
        bound_one_sided_cost(row, comparer->round_count);
    }
    if (comparer->row_count)
        qsort(comparer->rows, comparer->row_count, sizeof(*comparer->rows), by_difference);
}

static unsigned most_different_phase(const struct row *row)
{
    double sign = row->difference.value < 0 ? -1 : 1, most_ns = -INFINITY;
    unsigned found = 0;

    for (unsigned phase = 0; phase < PHASE_COUNT; phase++) {
        double ns = sign * (row->sides[OWN].phase_ns[phase] - row->sides[BASELINE].phase_ns[phase]);

        if (ns > most_ns) {
            most_ns = ns;
            found = phase;
        }
    }
    return found;
}

static void find_largest_unnamed(const struct comparer *comparer, const struct shares *shares,
                                 struct cost *cost)
{
    AUTO_TALLY struct tally times = {0};

    for (size_t i = 0; i < shares->count; i++)
        tally_add(&times, share_function(&shares->items[i], &comparer->functions),
                  shares->items[i].ns);
    cost->detail = tally_largest(&times).key;
    cost->detail_ns = (uint64_t)tally_largest(&times).sum;
}

/* Describes the cost as it is in the fixture where it is larger. */
static json_object *row_to_json(const struct comparer *comparer, const struct row *row)
{
    const struct side *side = &row->sides[row->difference.value < 0 ? BASELINE : OWN];
    struct tally_entry detail = tally_largest(&side->details);
    struct cost cost = {row->key, (uint64_t)side->mean_ns, .detail = detail.key,
                        .detail_ns = (uint64_t)detail.sum, .function = row->function};

    cost.key.process = tally_largest(&side->processes).key;
    cost.is_remainder = row->key.kind == COST_COMPUTE && !row->function;
    if (row->function == unnamed_functions)
        find_largest_unnamed(comparer, &side->shares, &cost);
    else
        shares_describe(&side->shares, &cost);

    json_object *entry = cost_identity_to_json(&cost);
    AUTO_FREE char *title = cost_title(&cost);
    json_set_text(entry, EXPLAIN_TEXT, title);
    json_set_text(entry, EXPLAIN_PHASE, phase_name(most_different_phase(row)));
    json_set_number(entry, EXPLAIN_BASELINE_NS, round(row->sides[BASELINE].mean_ns));
    json_set_number(entry, EXPLAIN_TOTAL_NS, round(row->sides[OWN].mean_ns));
    set_difference(entry, row->difference);
    if (row->key.kind == COST_CALL || row->key.kind == COST_FAULT) {
        json_set_number(entry, EXPLAIN_BASELINE_COUNT, round(row->sides[BASELINE].count));
        json_set_number(entry, EXPLAIN_COUNT, round(row->sides[OWN].count));
    }
    return entry;
}

static void comparer_clear(struct comparer *comparer)
{
    for (size_t i = 0; i < comparer->row_count; i++)
        for (struct side *side = comparer->rows[i].sides; side < comparer->rows[i].sides + SIDES;
             side++) {
            free(side->round_ns);
            tally_clear(&side->processes);
            tally_clear(&side->details);
            shares_clear(&side->shares);
        }
    free(comparer->rows);
    free(comparer->rounds);
    tally_clear(&comparer->functions);
}

json_object *difference_to_json(const struct fixture *fixture, const struct fixture *baseline)
{
    __attribute__((cleanup(comparer_clear))) struct comparer comparer = {
        {&baseline->traced, &fixture->traced}};

    find_common_rounds(&comparer);
    if (!comparer.round_count)
        return NULL;
    fill_rows(&comparer);

    json_object *entry = json_object_new_object();
    json_set_int(entry, EXPLAIN_ROUNDS, (int64_t)comparer.round_count);
    json_object *phases = json_ensure_array(entry, EXPLAIN_PHASES);
    for (unsigned phase = 0; phase < PHASE_COUNT; phase++)
        if (comparer.has_phase[phase])
            json_push(phases, json_text(phase_name(phase)));

    double whole_ns = store_gap(&comparer, entry);
    json_object *costs = json_ensure_array(entry, EXPLAIN_COSTS);
    rank_rows(&comparer, whole_ns);
    for (size_t i = 0; i < comparer.row_count && json_length(costs) < STORED_COSTS; i++)
        if (is_compared(&comparer.rows[i], whole_ns))
            json_push(costs, row_to_json(&comparer, &comparer.rows[i]));
    return entry;
}
